"""What a rule is trained on: groups, moments, and the rows if they can be read."""

import enum
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.moments.missing import first_moments, observed_sums
from dfdiscrim.moments.moments import DenseScatter, Moments
from dfdiscrim.moments.sample import Block, Part, Sample


class Subjects(NamedTuple):
    """The sorted `ids` of the subjects in use, and their rows in each group (subjects x groups)."""

    ids: Array
    counts: Array

    @classmethod
    def of(cls, sample: Sample) -> Subjects:
        groups = sample.groups
        parts = sample.map(lambda part: _in_part(part, groups))
        if len(parts) == 1:
            return parts[0]
        ids, places = np.unique(np.concatenate([part.ids for part in parts]), return_inverse=True)
        counts = np.zeros((len(ids), groups))
        np.add.at(counts, places, np.vstack([part.counts for part in parts]))
        return cls(ids, counts)

    @property
    def per_group(self) -> Array:
        return np.count_nonzero(self.counts, axis=0)

    @property
    def are_nested(self) -> bool:
        """Whether each subject belongs to one group."""
        return bool(self.per_group.sum() == len(self.ids))

    @property
    def main_groups(self) -> Array:
        return self.counts.argmax(axis=1)

    def places(self, ids: Array) -> Array:
        """Each id's position among the subjects. That of a row not in use is arbitrary."""
        return np.minimum(self.ids.searchsorted(ids), len(self.ids) - 1)


def _in_part(part: Part, groups: int) -> Subjects:
    assert part.subjects is not None
    used = part.codes >= 0
    ids, places = np.unique(part.subjects[used], return_inverse=True)
    cells = places * groups + part.codes[used]
    counts = np.bincount(cells, part.frequencies()[used], len(ids) * groups)
    return Subjects(ids, counts.reshape(len(ids), groups))


class ColumnKind(enum.IntEnum):
    """What a design column is made of. A MIXED one is a number times an indicator."""

    NUMERIC = 0
    INDICATOR = 1
    MIXED = 2


@dataclass(frozen=True, eq=False)
class Layout:
    """The names of the groups and columns, each column's term and ColumnKind, and whether the
    rows belong to subjects.

    `factors` numbers the factors of each term. Where a number appears only split by level, as in
    `f / x`, `shares` has for each column the number that it is part of (or -1), and its weight in
    the sum that gives that number back.
    """

    groups: tuple[Any, ...]
    columns: Sequence[Hashable]
    terms: Array
    kinds: Array
    has_subjects: bool = False
    factors: Sequence[Sequence[int]] = ()
    shares: tuple[Array, Array] | None = None

    def of_columns(self, columns: Array) -> Layout:
        names = [self.columns[column] for column in columns.tolist()]
        shares = self.shares and (self.shares[0][columns], self.shares[1][columns])
        return replace(
            self, columns=names, terms=self.terms[columns], kinds=self.kinds[columns], shares=shares
        )

    def name_columns(self, positions: Array) -> str:
        return listing(self.columns[position] for position in positions)

    def name_groups(self, mask: Array) -> str:
        """The marked groups for a message, or an empty text if there are none."""
        return listing(self.groups[position] for position in mask.nonzero()[0])


@dataclass(frozen=True, eq=False)
class Dataset:
    """`sample` is None after a stream, a table or a file.

    A `resampled` set is a fold, a bootstrap draw or a permutation. Training makes do with it where
    it would refuse the user's own rows, as when a column happens to separate the groups. A
    `trial` set serves only to rank settings or labellings, so estimates that iterate may stop
    early.
    """

    layout: Layout
    moments: Moments
    sample: Sample | None = None
    resampled: bool = False
    trial: bool = False

    @classmethod
    def of(cls, layout: Layout, complete: Moments, sample: Sample | None) -> Dataset:
        """From the moments of the `complete` rows. With gaps, the set's are only a start for EM."""
        if sample is None or not sample.has_missing:
            return cls(layout, complete, sample)
        sample = sample.for_reuse()
        for group, column in np.argwhere(observed_sums(sample)[0] == 0)[:1].tolist():
            raise DiscriminantError(
                f"{layout.columns[column]!r} has no value in group {layout.groups[group]!r}, so "
                "its mean there is unknown. Leave out the column or the group."
            )
        return cls(layout, first_moments(sample, complete.by_group), sample)

    @property
    def has_missing(self) -> bool:
        return self.moments.iterated if self.sample is None else self.sample.has_missing

    @cached_property
    def subjects(self) -> Subjects:
        return Subjects.of(self.rows("Keeping subjects whole", "Refit on the data."))

    def rows(self, what: str, instead: str) -> Sample:
        if self.sample is None:
            raise DiscriminantError(
                f"{what} needs the training rows, and a model that was loaded, or fitted from a "
                f"stream or from statistics, cannot go back to them. {instead}"
            )
        return self.sample

    def rows_in_memory(self, what: str, instead: str) -> Sample:
        sample = self.rows(what, instead)
        if sample.lazy:
            raise DiscriminantError(f"{what} needs the rows in memory, not in Dask. {instead}")
        return sample

    def of_columns(self, columns: Array) -> Dataset:
        if len(columns) == self.moments.width:
            return self
        return Dataset(
            self.layout.of_columns(columns),
            self.moments.of_columns(columns),
            self.sample and self.sample.of_columns(columns),
            self.resampled,
            self.trial,
        )

    def for_refits(self, by_group: bool) -> Dataset:
        """The same set, made ready for many subsets that need each group's scatter or do not."""
        moments = self.moments if by_group else self.moments.pooled()
        return replace(self, moments=moments, sample=self.sample and self.sample.for_reuse())

    def subset(self, kept: Sample, left_out: Sample | None = None) -> Dataset:
        """The set of the `kept` rows. Given the rows `left_out`, only those have to be read."""
        by_group = self.moments.by_group
        moments = None
        if (
            left_out is not None
            and not kept.has_missing
            and isinstance(self.moments.scatter, DenseScatter)
        ):
            moments = self.moments.without(left_out.moments(by_group))
        moments = moments or first_moments(kept, by_group)
        return Dataset(self.layout, moments, kept, resampled=True, trial=self.trial)


def two_valued(moments: Moments) -> Array:
    """Which columns hold two consecutive whole numbers only, as a dummy coded 0 and 1 does.

    With a share s of a group's n rows at the upper number, n s is whole and the scatter is
    n s (1 - s).
    """
    if moments.known:
        return np.zeros(moments.width, dtype=bool)
    shares = moments.means - np.floor(moments.grand_mean)
    uppers = moments.counts[:, None] * shares
    whole = (np.abs(uppers - np.round(uppers)) < 1e-6).all(axis=0)
    expected = (uppers * (1 - shares)).sum(axis=0)
    return whole & (np.abs(moments.within_diagonal - expected) <= 1e-9 * expected)


def kinds_of(layout: Layout, moments: Moments) -> Array:
    """Each column's ColumnKind. A dummy that was coded by hand counts as a factor does."""
    is_dummy = two_valued(moments)
    kinds = np.where(is_dummy, ColumnKind.INDICATOR, layout.kinds)
    if not layout.factors or not is_dummy.any():
        return kinds
    alone = (layout.factors[term] for term in layout.terms[is_dummy])
    dummies = {factors[0] for factors in alone if len(factors) == 1}
    crossed = [
        term
        for term, factors in enumerate(layout.factors)
        if len(factors) > 1 and not dummies.isdisjoint(factors)
    ]
    kinds[np.isin(layout.terms, crossed) & (kinds == ColumnKind.NUMERIC)] = ColumnKind.MIXED
    return kinds


def complete_rows(data: Dataset, what: str) -> Dataset:
    """Refuses, in the name of `what`, if they are too few."""
    sample = data.sample
    if sample is None or not sample.has_missing:
        return data
    groups = sample.groups

    def with_gaps(block: Block) -> Array:
        return block.positions[np.isnan(block.values).any(axis=0)]

    def without_gaps(part: Part) -> Part:
        codes = part.codes.copy()
        for positions in part.scan(with_gaps, groups):
            codes[positions] = -1
        return replace(part, codes=codes)

    complete = replace(sample.derive(without_gaps), has_missing=False)
    moments = complete.moments(data.moments.by_group)
    if few := data.layout.name_groups(moments.counts < 2):
        raise DiscriminantError(
            f"{what} uses the complete rows, and there are fewer than two in {few}. Leave out the "
            "columns with the most gaps."
        )
    return replace(data, moments=moments, sample=complete)
