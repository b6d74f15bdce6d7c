"""What a rule is trained on: groups, moments, and the rows if they can be read."""

import enum
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.copies import Copies, shows_no_copies
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.formula.design import Design, shares_of
from dfdiscrim.moments.missing import complete_and_incomplete, first_moments, observed_sums
from dfdiscrim.moments.moments import DenseScatter, Moments
from dfdiscrim.moments.sample import Block, Part, Sample, StoredRows

_MOST_VALUES_GATHERED = 2**21  # 16 MiB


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
class Variables:
    """Each column's name, its term and its ColumnKind.

    `factors` numbers the factors of each term. Where a number appears only split by level, as in
    `f / x`, `shares` has for each column the number that it is part of (or -1), and its weight in
    the sum that gives that number back.
    """

    names: Sequence[Hashable]
    terms: Array
    kinds: Array
    factors: Sequence[Sequence[int]] = ()
    shares: tuple[Array, Array] | None = None

    @classmethod
    def numeric(cls, names: Sequence[Hashable]) -> Variables:
        """Measurements that are each a term of their own."""
        return cls(names, np.arange(len(names)), np.full(len(names), ColumnKind.NUMERIC))

    @classmethod
    def of_design(cls, design: Design) -> Variables:
        kinds = np.full(len(design.names), ColumnKind.NUMERIC)
        if any(factor.levels is not None for factor in design.factors):
            start = 0
            for piece in design.pieces:
                coded = [coding is not None for coding in piece.codings.values()]
                if any(coded):
                    kind = ColumnKind.INDICATOR if all(coded) else ColumnKind.MIXED
                    kinds[start : start + len(piece.names)] = kind
                start += len(piece.names)
        shares = shares_of(design) if (kinds == ColumnKind.MIXED).any() else None
        return cls(design.names, design.term_of_column, kinds, design.term_factors, shares)

    def of_columns(self, columns: Array) -> Variables:
        names = [self.names[column] for column in columns.tolist()]
        shares = self.shares and (self.shares[0][columns], self.shares[1][columns])
        return Variables(names, self.terms[columns], self.kinds[columns], self.factors, shares)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Groups, moments and, if they can be read again, the rows, with their weights and subjects.

    `sample` is None after a stream, a table or a file. If it has missing values, `moments` are
    only a start for EM.

    A `resampled` set is a fold, a bootstrap draw or a permutation. Training makes do with it where
    it would refuse the user's own rows, as when a column happens to separate the groups. A
    `trial` set serves only to rank settings or labellings, so estimates that iterate may stop
    early. `may_be_copies` is False for part of a set that was found not to be mostly copies.
    """

    groups: tuple[Any, ...]
    variables: Variables
    moments: Moments
    sample: Sample | None = None
    has_subjects: bool = False
    resampled: bool = False
    trial: bool = False
    may_be_copies: bool = True

    @property
    def has_missing(self) -> bool:
        return self.moments.iterated if self.sample is None else self.sample.has_missing

    @cached_property
    def subjects(self) -> Subjects:
        return Subjects.of(self.rows("Keeping subjects whole"))

    @cached_property
    def copies(self) -> Copies:
        return Copies.of(self.rows("Finding equal rows"))

    @cached_property
    def copies_per_row(self) -> Array:
        """For each group, how many rows count as one. It is 1 unless most of them are copies."""
        sample = self.sample
        if sample is None or sample.has_subjects or not self.may_be_copies:
            return np.ones(len(self.groups))
        if shows_no_copies(sample, self.moments.counts):
            return np.ones(len(self.groups))
        return self.copies.per_row()

    @property
    def is_mostly_copies(self) -> bool:
        """Whether that is so of any group, as when a small one was oversampled."""
        return bool(self.copies_per_row.max() > 1)

    @property
    def distinct_counts(self) -> Array:
        """Each group's rows, with a row and its copies as one if most rows are copies."""
        if not self.is_mostly_copies:
            return self.moments.counts
        return np.round(self.moments.counts / self.copies_per_row)

    @property
    def independent_counts(self) -> Array:
        """Each group's subjects, or without those its `distinct_counts`."""
        has_subjects = self.sample is not None and self.sample.has_subjects
        return self.subjects.per_group if has_subjects else self.distinct_counts

    @cached_property
    def kinds(self) -> Array:
        """Each column's ColumnKind. A dummy that was coded by hand counts as a factor does."""
        variables = self.variables
        is_dummy = two_valued(self.moments)
        kinds = np.where(is_dummy, ColumnKind.INDICATOR, variables.kinds)
        if not variables.factors or not is_dummy.any():
            return kinds

        # So does its interaction with a number.
        alone = (variables.factors[term] for term in variables.terms[is_dummy])
        dummies = {factors[0] for factors in alone if len(factors) == 1}
        crossed = [
            term
            for term, factors in enumerate(variables.factors)
            if len(factors) > 1 and not dummies.isdisjoint(factors)
        ]
        kinds[np.isin(variables.terms, crossed) & (kinds == ColumnKind.NUMERIC)] = ColumnKind.MIXED
        return kinds

    def name_columns(self, positions: Array) -> str:
        return listing(self.variables.names[position] for position in positions)

    def name_groups(self, mask: Array) -> str:
        """The marked groups for a message, or an empty text if there are none."""
        return listing(self.groups[position] for position in mask.nonzero()[0])

    def rows(self, what: str, instead: str = "Refit on the data.") -> Sample:
        """The sample, or a refusal of `what` that advises `instead`."""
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

    def need_counts(self, what: str) -> None:
        if self.moments.known:
            raise DiscriminantError(
                f"{what} needs the group sizes. Give counts= to from_statistics()."
            )

    def of_columns(self, columns: Array) -> Dataset:
        if len(columns) == self.moments.width:
            return self
        return replace(
            self,
            variables=self.variables.of_columns(columns),
            moments=self.moments.of_columns(columns),
            sample=self.sample and self.sample.of_columns(columns),
        )

    def of_moments(self, moments: Moments) -> Dataset:
        """The same groups and variables with these moments, and without rows."""
        return Dataset(self.groups, self.variables, moments, has_subjects=self.has_subjects)

    def for_refits(self, by_group: bool) -> Dataset:
        """The same set, made ready for many subsets that need each group's scatter or do not."""
        moments = self.moments if by_group else self.moments.pooled()
        sample = self.sample and self.sample.for_reuse()
        return replace(self, moments=moments, sample=sample, may_be_copies=self.is_mostly_copies)

    def gathered_if_small(self) -> Dataset:
        """Many passes over a few rows cost far less in memory than through Dask."""
        if self.sample is None or not self.sample.lazy or not self.is_small:
            return self
        return replace(self, sample=in_memory(self.sample, self.sample.gathered()))

    @property
    def is_small(self) -> bool:
        return bool(self.moments.counts.sum() * (self.moments.width + 1) <= _MOST_VALUES_GATHERED)

    def subset(self, kept: Sample, left_out: Sample | None = None) -> Dataset:
        """The set of the `kept` rows. Given the rows `left_out`, only those have to be read."""
        by_group = self.moments.by_group
        moments = None
        can_subtract = not kept.has_missing and isinstance(self.moments.scatter, DenseScatter)
        if left_out is not None and can_subtract:
            moments = self.moments.without(left_out.moments(by_group))
        moments = moments or first_moments(kept, by_group)
        return replace(self, moments=moments, sample=kept, resampled=True)

    def with_rows(self, sample: Sample) -> Dataset:
        """From the moments of the complete rows, the set that holds all the rows."""
        if not sample.has_missing:
            return replace(self, sample=sample)
        sample = sample.for_reuse()
        for group, column in np.argwhere(observed_sums(sample)[0] == 0)[:1].tolist():
            raise DiscriminantError(
                f"{self.variables.names[column]!r} has no value in group {self.groups[group]!r}, "
                "so its mean there is unknown. Leave out the column or the group."
            )
        return replace(self, moments=first_moments(sample, self.moments.by_group), sample=sample)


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


def complete_rows(data: Dataset, what: str) -> Dataset:
    """For statistics that must not count a missing value as observed. Refuses too few rows."""
    if data.sample is None or not data.sample.has_missing:
        return data
    complete, _ = complete_and_incomplete(data.sample)
    moments = complete.moments(data.moments.by_group)
    if few := data.name_groups(moments.counts < 2):
        raise DiscriminantError(
            f"{what} uses the complete rows, and there are fewer than two in {few}. Leave out the "
            "columns with the most missing values."
        )
    return replace(data, moments=moments, sample=complete)


def in_memory(sample: Sample, rows: Block) -> Sample:
    """Some rows of the sample, as a sample of their own."""
    part = Part(StoredRows(rows.values), rows.codes, rows.weights, subjects=rows.subjects)
    return replace(sample, parts=[part], lazy=False)
