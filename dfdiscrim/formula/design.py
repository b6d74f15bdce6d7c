"""The design: which columns each term gives, with patsy choosing and building the contrasts.

A term gives one or more pieces, each a product of numeric columns and contrasts. An excerpt is the
plan for producing some of the design's columns, which `matrix` carries out on a frame.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import patsy
import scipy
from patsy.contrasts import code_contrast_matrix
from patsy.redundancy import pick_contrasts_for_term

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.expressions import MAX_TERM_COLUMNS, ColumnRun, check_width, term_name
from dfdiscrim.formula.factors import Factor, cannot_compute


@dataclass(frozen=True, eq=False)
class Design:
    """A learned formula: its factors, its terms, and the pieces that give their columns.

    A run of columns has one entry in each of the three. `term_names`, `term_factors` and
    `term_of_column` count every column of a run as a term, as the user does.
    """

    formula: str
    factors: tuple[Factor, ...]
    terms: tuple[tuple[int, ...], ...]
    pieces: tuple[Piece, ...]
    _excerpts: dict[bytes | None, Excerpt] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(itertools.chain.from_iterable(piece.names for piece in self.pieces))

    @cached_property
    def term_of_column(self) -> Array:
        """Each column's position in `term_names`."""
        counts = [len(self._names_of(term)) for term in self.terms]
        firsts = list(itertools.accumulate(counts, initial=0))
        numbers = np.empty(len(self.names), dtype=int)
        start = 0
        for piece in self.pieces:
            stop = start + len(piece.names)
            numbers[start:stop] = np.arange(firsts[piece.term], firsts[piece.term + 1])
            start = stop
        return numbers

    @cached_property
    def term_names(self) -> tuple[Hashable, ...]:
        return tuple(itertools.chain.from_iterable(map(self._names_of, self.terms)))

    @property
    def term_factors(self) -> list[tuple[int, ...]]:
        """For each of `term_names`, the positions of its factors."""
        copies = (itertools.repeat(term, len(self._names_of(term))) for term in self.terms)
        return list(itertools.chain.from_iterable(copies))

    def inputs(self, columns: Array | None = None) -> dict[Hashable, bool]:
        """The frame's columns that these design columns need, each marked as numeric or not."""
        inputs: dict[Hashable, bool] = {}
        for piece, kept in _wanted_pieces(self.pieces, columns):
            if labels := _bare_labels(self.factors, piece, kept):
                inputs.update(dict.fromkeys(labels, True))
                continue
            for position in self.terms[piece.term]:
                inputs.update(self.factors[position].inputs)
        return inputs

    def excerpt(self, wanted: Array | None) -> Excerpt:
        """The `wanted` columns, or all. It is kept, since each prediction asks for it again."""
        if wanted is not None and len(wanted) == len(self.names):
            wanted = None
        key = None if wanted is None else wanted.tobytes()
        if key not in self._excerpts:
            self._excerpts[key] = Excerpt.of(self.factors, self.pieces, wanted)
        return self._excerpts[key]

    def _names_of(self, term: tuple[int, ...]) -> Sequence[Hashable]:
        first = self.factors[term[0]].tree
        if isinstance(first, ColumnRun):
            return first.labels
        return [term_name([self.factors[position].name for position in term])]


@dataclass(frozen=True, eq=False)
class Piece:
    """The product of some of a term's factors, the first varying fastest.

    `codings` maps each factor's position to its contrast matrix (levels x columns), or to None if
    it is numeric.
    """

    term: int
    codings: dict[int, Array | None]
    names: tuple[Hashable, ...]


# Coding the terms

_MAX_CROSSED = 8  # patsy looks at every subset of a term's categorical factors


def code(
    formula: str,
    factors: Sequence[Factor],
    terms: tuple[tuple[int, ...], ...],
    contrasts: dict[int, Any] | None,
) -> Design:
    """Code the terms with these contrasts, given by the factor's position, or treatment ones.

    If `contrasts` is None, every level gets its own indicator: such moments can be merged.
    """

    @functools.cache
    def contrast(position: int, full: bool) -> Any:
        return _contrast(factors[position], (contrasts or {}).get(position), full)

    plans = _plan_pieces(factors, terms, contrasts is None)
    _check_contrasts_fit(factors)
    pieces = []
    for number, members, is_full in plans:
        coded = {position: contrast(position, full) for position, full in is_full.items()}
        # The first factor varies fastest, and in itertools.product the last does.
        parts = [_names(factors[position], coded.get(position)) for position in members]
        products = (term_name(names[::-1]) for names in itertools.product(*parts[::-1]))
        names = tuple(parts[0] if len(parts) == 1 else products)
        codings = {
            position: coded[position].matrix.astype(float) if position in coded else None
            for position in members
        }
        pieces.append(Piece(number, codings, names))
    return Design(formula, tuple(factors), terms, tuple(pieces))


def _plan_pieces(
    factors: Sequence[Factor], terms: tuple[tuple[int, ...], ...], indicators: bool
) -> list[tuple[int, list[int], dict[int, bool]]]:
    """Each piece's term, its factors, and whether each categorical one has a column per level."""
    categorical = {position for position, factor in enumerate(factors) if factor.levels is not None}
    # For each product of numeric factors, patsy's record of what earlier terms span.
    spanned: dict[frozenset[int], set[Any]] = defaultdict(set)
    plans = []
    width = 0
    for number, term in enumerate(terms):
        crossed = [position for position in term if position in categorical]
        choices = [dict.fromkeys(crossed, True)]
        if crossed:
            _check_crossing([factors[position] for position in crossed])

        # Use contrasts where earlier terms, or the intercept, span the rest, as R does.
        if categorical and not indicators:
            numeric = frozenset(term) - categorical
            if not numeric:
                pick_contrasts_for_term(patsy.INTERCEPT, numeric, spanned[numeric])
            choices = pick_contrasts_for_term(patsy.Term(term), numeric, spanned[numeric])

        for is_full in choices:
            members = [f for f in term if f in is_full or f not in categorical]
            width += math.prod(_size(factors[f], is_full.get(f, True)) for f in members)
            plans.append((number, members, is_full))
        check_width(width)
    return plans


def _contrast(factor: Factor, chosen: Any, full: bool) -> Any:
    levels = list(factor.levels.values)  # type: ignore[union-attr]
    if len(levels) < 2:
        # A lone level keeps its constant column, so that dropping it is reported.
        chosen = None
        full = True
    try:
        coded = code_contrast_matrix(full, levels, chosen, default=patsy.Treatment)
    except Exception as error:
        raise cannot_compute(factor.name, error) from error
    if len(coded.matrix) != len(levels):
        raise cannot_compute(
            factor.name, f"the contrast needs one row for each of its {len(levels)} levels"
        )
    return coded


def _names(factor: Factor, contrast: Any) -> Sequence[Hashable]:
    if contrast is not None:
        return [f"{factor.name}{suffix}" for suffix in contrast.column_suffixes]
    if isinstance(factor.tree, ColumnRun):
        return factor.tree.labels
    if factor.width == 1:
        return [factor.name]
    return [f"{factor.name}[{column}]" for column in range(factor.width)]


def _size(factor: Factor, full: bool = True) -> int:
    if factor.levels is None:
        return factor.width
    return len(factor.levels) if full else len(factor.levels) - 1


def _check_crossing(crossed: list[Factor]) -> None:
    name = term_name([factor.name for factor in crossed])
    check_width(math.prod(map(_size, crossed)) - 1, f"The term {name!r}", MAX_TERM_COLUMNS)
    if len(crossed) > _MAX_CROSSED:
        raise DiscriminantError(
            f"The term {name!r} crosses more than the limit of {_MAX_CROSSED} categorical "
            "factors. Use interactions of a lower order."
        )


def _check_contrasts_fit(factors: Sequence[Factor]) -> None:
    """A factor's contrasts take about levels x levels numbers."""
    categorical = [factor for factor in factors if factor.levels is not None]
    if sum(_size(factor, full=False) ** 2 for factor in categorical) > MAX_TERM_COLUMNS**2:
        raise DiscriminantError(
            f"The contrasts of {max(categorical, key=_size).name!r} and the other factors are past "
            f"the limit, which is the size of those of {MAX_TERM_COLUMNS:,} levels. Merge some "
            "levels, or leave out a factor."
        )


# Some of the columns


@dataclass(frozen=True, eq=False)
class Excerpt:
    """How to produce some of a design's columns: which are copied, and which computed.

    `bare` has the labels of the numeric columns that stand in it as they are in the frame.
    `factors` has, by position, those that the `computed` pieces need.
    """

    names: tuple[Hashable, ...]
    bare: tuple[Hashable, ...]
    copied: list[Copied]
    computed: list[Computed]
    factors: dict[int, Factor]

    @cached_property
    def numeric_inputs(self) -> tuple[Hashable, ...]:
        """The labels of the numeric columns that the computed pieces read."""
        inputs = (pair for factor in self.factors.values() for pair in factor.inputs.items())
        return tuple(dict.fromkeys(label for label, is_numeric in inputs if is_numeric))

    @classmethod
    def of(
        cls, factors: Sequence[Factor], pieces: Sequence[Piece], wanted: Array | None
    ) -> Excerpt:
        names: list[Hashable] = []
        bare: list[Hashable] = []
        copied: list[Copied] = []
        computed = []
        for piece, kept in _wanted_pieces(pieces, wanted):
            if labels := _bare_labels(factors, piece, kept):
                more = Copied(len(names), len(bare), len(labels))
                adjoins_last = copied and copied[-1].start + copied[-1].width == more.start
                if adjoins_last:
                    last = copied.pop()
                    more = last._replace(width=last.width + more.width)
                copied.append(more)
                bare += labels
            else:
                computed.append(Computed(len(names), piece, kept))
            names += _picked(piece.names, kept)
        needed = {position: factors[position] for one in computed for position in one.piece.codings}
        return cls(tuple(names), tuple(bare), copied, computed, needed)


class Copied(NamedTuple):
    """`width` neighbouring columns, from `start` in the excerpt and from `source` in its `bare`."""

    start: int
    source: int
    width: int


class Computed(NamedTuple):
    """The `kept` columns of a piece, which come from `start` on in the excerpt."""

    start: int
    piece: Piece
    kept: Sequence[int]


def _wanted_pieces(
    pieces: Sequence[Piece], wanted: Array | None
) -> Iterator[tuple[Piece, Sequence[int]]]:
    """Each piece that has a wanted column, and which of its columns those are."""
    if wanted is None:
        yield from ((piece, range(len(piece.names))) for piece in pieces)
        return
    starts = np.cumsum([0, *(len(piece.names) for piece in pieces)])
    columns = np.unique(wanted)
    cuts = columns.searchsorted(starts).tolist()
    for piece, start, first, stop in zip(pieces, starts, cuts, cuts[1:]):
        if first < stop:
            yield piece, (columns[first:stop] - start).tolist()


def _bare_labels(
    factors: Sequence[Factor], piece: Piece, kept: Sequence[int]
) -> Sequence[Hashable]:
    """The frame's columns that the `kept` ones of a piece are. Empty if they are computed."""
    position, *others = piece.codings
    factor = factors[position]
    if others or factor.levels is not None or not factor.is_bare:
        return ()
    if isinstance(factor.tree, ColumnRun):
        return _picked(factor.tree.labels, kept)
    return tuple(factor.inputs)


def _picked(values: Sequence[Hashable], kept: Sequence[int]) -> Sequence[Hashable]:
    return values if len(kept) == len(values) else [values[position] for position in kept]


# From an indicator for every level to contrasts


def conversion(indicators: Design, target: Design) -> Any:
    """The sparse matrix that turns the columns of an indicator design into those of `target`."""
    # An indicator design has one piece for each term.
    sources = list(itertools.accumulate((len(p.names) for p in indicators.pieces), initial=0))
    entries = []
    start = 0
    for piece in target.pieces:
        term = target.terms[piece.term]
        is_numeric = all(target.factors[position].levels is None for position in term)
        if is_numeric:
            rows = columns = np.arange(len(piece.names))
            values = np.ones(len(rows))
        else:
            block = _from_indicators(indicators, target, piece)
            rows, columns = np.nonzero(block)
            values = block[rows, columns]
        entries.append((values, rows + sources[piece.term], columns + start))
        start += len(piece.names)
    values, rows, columns = map(np.concatenate, zip(*entries))
    return scipy.sparse.csr_array((values, (rows, columns)), shape=(sources[-1], start))


def _from_indicators(indicators: Design, target: Design, piece: Piece) -> Array:
    """The matrix that turns the indicators of a piece's term into the piece."""
    block: Array = np.ones((1, 1))
    for position in target.terms[piece.term]:
        factor = indicators.factors[position]
        coding = piece.codings.get(position)
        if factor.levels is None:
            part = np.eye(factor.width)
        elif coding is None:
            part = np.ones((len(factor.levels), 1))
        else:
            places = target.factors[position].levels.positions  # type: ignore[union-attr]
            part = coding[[places[level] for level in factor.levels.values]]
        block = np.kron(part, block)
    return block


# Numbers that are split by level, as x is in f:x


def shares_of(design: Design) -> tuple[Array, Array]:
    """For each column, the number that it is part of (or -1), and its weight in the sum."""
    numbers = np.full(len(design.names), -1)
    weights = np.zeros(len(design.names))
    start = 0
    for piece in design.pieces:
        if _is_split_by_level(piece):
            matrix = _summing_matrix(design, piece)
            columns, sums = matrix.nonzero()
            numbers[start + columns] = start + sums
            weights[start + columns] = matrix[columns, sums]
        start += len(piece.names)
    return numbers, weights


def _is_split_by_level(piece: Piece) -> bool:
    """A factor gets a column for every level only where the numbers have none of their own."""
    codings = [coding for coding in piece.codings.values() if coding is not None]
    is_mixed = 0 < len(codings) < len(piece.codings)
    return is_mixed and all(coding.shape[0] == coding.shape[1] for coding in codings)


def _summing_matrix(design: Design, piece: Piece) -> Array:
    """The piece's columns x its numbers. Each factor's columns are weighted to add up to 1."""
    matrix: Array = np.ones((1, 1))
    for position, coding in piece.codings.items():
        if coding is None:
            part: Array = np.eye(design.factors[position].width)
        else:
            part = np.linalg.lstsq(coding, np.ones((len(coding), 1)), rcond=None)[0]
        matrix = np.kron(part, matrix)
    return matrix
