"""From a formula and a frame to blocks of numbers.

    text         tokens, terms, reading    a `Formula`, with an expression tree for each factor
    training     learning, design          a `Design`: fixed factors, and the columns of each term
    any frame    factors, matrix           a `Matrix`, which is read in blocks

`functions` is the table of all that an expression can call, and `evaluation` runs an expression by
it. The entries are computed in `operations`, `missing` and `transforms`.
"""
