"""Rows with missing values: their patterns, and moments to start an iteration from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.moments.moments import Moments
from dfdiscrim.moments.sample import Block, Part, Rows, Sample
from dfdiscrim.moments.scatter import DenseScatter

MAX_COLUMNS_WITH_GAPS = 2_000


class Patterns(NamedTuple):
    """The distinct patterns of gaps (columns x patterns), and which of them each row has."""

    gaps: Array
    of_row: Array

    @classmethod
    def of(cls, gaps: Array) -> Patterns:
        """`gaps` is columns x rows."""
        packed = np.packbits(gaps, axis=0)
        if len(packed) <= 8:  # one whole number for each row, which sorts fastest
            keys = 256 ** np.arange(len(packed), dtype=np.uint64) @ packed
        else:
            keys = np.ascontiguousarray(packed.T).view(f"V{len(packed)}")[:, 0]
        _, first, of_row = np.unique(keys, return_index=True, return_inverse=True)
        return cls(gaps[:, first], of_row)

    def rows_by_pattern(self) -> Iterator[tuple[Array, Array]]:
        """Each pattern, with the positions of the rows that have it."""
        order = self.of_row.argsort(kind="stable")
        return zip(self.gaps.T, np.split(order, np.bincount(self.of_row).cumsum()[:-1]))


def observed_sums(sample: Sample) -> tuple[Array, Array]:
    """For groups x columns, the count of the values that are there, and their sum."""
    groups = sample.groups

    def of_block(block: Block) -> Array:
        present = ~np.isnan(block.values)
        members = np.where(np.arange(groups)[:, None] == block.codes, block.frequencies, 0)
        return np.array([members @ present.T, members @ np.where(present, block.values, 0).T])

    counts, sums = np.sum(sample.scan(of_block), axis=0)
    return counts, sums


def first_moments(sample: Sample, by_group: bool) -> Moments:
    """The moments of the rows, with any gap filled by its group's mean.

    Those understate the scatter, and serve only to start from. A column that some group has no
    value in is made constant, so that training leaves it out.
    """
    if not sample.has_gaps:
        return sample.moments(by_group)
    counts, sums = observed_sums(sample)
    if counts.shape[1] > MAX_COLUMNS_WITH_GAPS:
        raise DiscriminantError(
            "Training on incomplete rows needs the whole covariance, for up to "
            f'{MAX_COLUMNS_WITH_GAPS:,} columns. Fill in the gaps, or use missing="drop".'
        )
    means = np.where(counts.all(axis=0), sums / np.maximum(counts, 1), np.nan)

    def filled(part: Part) -> Part:
        return replace(part, rows=_MeanFilled(part.rows, part.codes, means))

    moments = sample.derive(filled).moments(by_group)
    scatter = moments.scatter if by_group else moments.scatter.pooled()
    return replace(moments, scatter=DenseScatter(scatter.matrices, by_group))


class _MeanFilled:
    def __init__(self, source: Rows, codes: Array, means: Array) -> None:
        self.source = source
        self.codes = codes
        self.means = means
        self.rows = source.rows
        self.width = source.width

    def block(self, rows: slice, picks: Array | None = None) -> Array:
        values = self.source.block(rows, picks)
        codes = self.codes[rows] if picks is None else self.codes[rows][picks]
        filled = np.where(np.isnan(values), self.means.T[:, codes], values)
        filled[np.isnan(self.means[0])] = 0
        return filled
