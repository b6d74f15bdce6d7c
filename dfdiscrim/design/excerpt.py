"""Some of a design's columns, sorted into those that are copied and those that are computed."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.design.expressions import ColumnRun
from dfdiscrim.design.factors import Factor


@dataclass(frozen=True, eq=False)
class Piece:
    """The product of some of a term's factors, the first varying fastest.

    `codings` maps each factor's position to its contrast matrix (levels x columns), or to None if
    it is numeric.
    """

    term: int
    codings: dict[int, Array | None]
    names: tuple[Hashable, ...]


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


@dataclass(frozen=True, eq=False)
class Excerpt:
    """`bare` has the labels of the numeric columns that stand in it as they are in the frame.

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
        for piece, kept in wanted_pieces(pieces, wanted):
            if labels := bare_labels(factors, piece, kept):
                more = Copied(len(names), len(bare), len(labels))
                if copied and copied[-1].start + copied[-1].width == more.start:
                    last = copied.pop()
                    more = last._replace(width=last.width + more.width)
                copied.append(more)
                bare += labels
            else:
                computed.append(Computed(len(names), piece, kept))
            names += _picked(piece.names, kept)
        needed = {position: factors[position] for one in computed for position in one.piece.codings}
        return cls(tuple(names), tuple(bare), copied, computed, needed)


def wanted_pieces(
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


def bare_labels(factors: Sequence[Factor], piece: Piece, kept: Sequence[int]) -> Sequence[Hashable]:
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
