"""Numbered specimens: an ID that the dot takes in gives the groups away if they came in order."""

import re
from collections.abc import Hashable

import numpy as np

from dfdiscrim.errors import warn
from dfdiscrim.formula.design import Design
from dfdiscrim.frames.tables import in_formula
from dfdiscrim.moments.moments import Moments

_NAMED_AS_ID = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z](Id|ID)")
_FEWEST_ROWS = 20  # fewer measurements may be consecutive numbers by design


def warn_of_identifiers(design: Design, moments: Moments) -> None:
    """Only of the frame's own columns, and of those that the formula does not name."""
    names = design.names
    suspects: list[Hashable] = [
        name
        for name in names
        if isinstance(name, str) and name[-1:] in "dD" and _NAMED_AS_ID.fullmatch(name)
    ]
    if (position := _counter(moments)) is not None:
        suspects.append(names[position])
    for name in dict.fromkeys(suspects):
        is_named = re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", design.formula)
        if not is_named and name in design.inputs():
            warn(
                f"The dot takes in {name!r}, which looks like an ID and may give the groups away. "
                f"Write - {in_formula(name)} to leave it out, or + {in_formula(name)} if it is a "
                "measurement."
            )


def _counter(moments: Moments) -> int | None:
    """The one column, among others, that holds consecutive numbers. Several would be ranks.

    n consecutive numbers have a sum of squares of n (n^2 - 1) / 12 about their mean.
    """
    rows = moments.df + len(moments.counts)
    if rows < _FEWEST_ROWS or moments.width < 2:
        return None
    squares = moments.within_diagonal + moments.between_diagonal
    expected = rows * (rows**2 - 1) / 12
    (positions,) = np.nonzero(np.abs(squares - expected) < 1e-12 * expected)
    return int(positions[0]) if len(positions) == 1 else None
