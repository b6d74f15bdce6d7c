"""What a classifier makes of a block of rows. This is all that a rule sees."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.moments.sample import Block, join, of_group


class Detail(enum.IntEnum):
    """How much to work out. Each step includes the earlier ones."""

    DENSITIES = 0
    DISTANCES = 1
    TYPICALITY = 2


class Scores(NamedTuple):
    """Arrays of groups x rows, as far as the Detail goes.

    `distances` are squared. Typicality is the tail area of `scaled_distances`, under the F
    distribution on `df_num` and `df_denom`. `missing` (columns x rows) marks the missing
    values, for a classifier that answers in spite of them.
    """

    log_densities: Array
    distances: Array | None = None
    scaled_distances: Array | None = None
    df_num: Array | None = None
    df_denom: Array | None = None
    missing: Array | None = None

    def where(self, rows: Array | slice) -> Scores:
        return Scores._make(None if values is None else values[:, rows] for values in self)

    def copy(self) -> Scores:
        return Scores._make(None if values is None else values.copy() for values in self)

    def overwrite(self, rows: Array | slice, others: Scores) -> None:
        for values, new in zip(self, others):
            if values is not None and new is not None:
                values[:, rows] = new

    def unusable(self) -> Array | None:
        """The rows without finite scores or without any value, or None if there are none."""
        arrays = [values for values in self[:2] if values is not None]
        empty = False if self.missing is None else self.missing.all(axis=0)
        if np.isfinite(sum(values.sum() for values in arrays)) and not np.any(empty):
            return None
        by_row = np.add.reduce([values.sum(axis=0) for values in arrays])
        return ~np.isfinite(by_row) | empty


def join_scores(blocks: Sequence[Scores]) -> Scores:
    return Scores._make(None if some[0] is None else np.hstack(some) for some in zip(*blocks))


def margins(log_densities: Array, codes: Array) -> Array:
    """How far each row's own log density lies above the best of the others."""
    own = np.arange(len(log_densities))[:, None] == codes
    return of_group(log_densities, codes) - np.where(own, -np.inf, log_densities).max(axis=0)


class Scored(NamedTuple):
    """A block of rows, which may have lost its values, with its scores and its fold.

    `temperature` is that of the classifier which scored them.
    """

    rows: Block
    scores: Scores
    fold: int = 0
    temperature: float = 1.0


def without_values(scored: Scored) -> Scored:
    return scored._replace(rows=scored.rows.without_values())


def join_scored(blocks: list[Scored]) -> Scored:
    rows = join([block.rows for block in blocks])
    return Scored(rows, join_scores([block.scores for block in blocks]))


def by_position(scored: Scored) -> Scored:
    """Rows of a sample in memory, each once and in their order.

    A weighted row whose copies lie in several folds takes the scores of the first.
    """
    first = np.unique(scored.rows.positions, return_index=True)[1]
    return Scored(scored.rows.where(first), scored.scores.where(first))
