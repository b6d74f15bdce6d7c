"""Equal rows: which are copies of each other, and whether they coincide by chance.

A weighted row is so many equal rows. Copies say no more than one row does, so they share a fold.
But in a frequency table, such as the Titanic's passengers by sex and class, different people have
equal rows by chance. That shows in rows that are also equal to those of another group, or in
columns of so few levels that as many rows would coincide anyway.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array, spans
from dfdiscrim.moments.sample import Block, Part, Sample

_MOST_LISTED = 20_000  # of a group's distinct rows; chance alone gives more of them even folds
_MOST_COLUMNS_RANKED = 64  # evenly spaced ones, which hardly ever leave two distinct rows tied
_CODE_BITS = np.uint64(2**11 - 1)  # which hold the code of any of the 2,000 groups
_HALF = np.uint64(32)
_FEWEST_COPIES = 10  # fewer than this, beyond the distinct rows, are a small group's accident
_SHARE_BY_CHANCE = 0.1  # of the equal pairs, if columns were independent; correlation adds the rest
_MOST_LEVELS = 10  # a column with more is a measurement, which one copied column could pass for
_MOST_COLUMNS_OF_A_TABLE = 64  # in more, different rows hardly ever coincide
_PAIRS_EXPECTED = 40  # among rows drawn from copies, so that none has the chance exp(-40)


@dataclass(frozen=True, eq=False)
class Copies:
    """Each group's distinct rows: their `ids` in order, their groups' `codes`, and their `counts`.

    A group that is not `listed` whole is stood for by its least ids, which are a random sample.
    `identified` pairs each Part of the sample with the ids of all its rows.
    """

    sample: Sample
    identified: Sample
    ids: Array
    codes: Array
    counts: Array
    listed: Array

    @classmethod
    def of(cls, sample: Sample) -> Copies:
        identified = with_ids(sample)
        by_part = identified.map(partial(_cells_of, groups=sample.groups))
        cells, counts = by_part[0]
        if len(by_part) > 1:
            cells, counts = map(np.concatenate, zip(*by_part))
            cells, counts = _least_cells(cells, counts, sample.groups)
        codes = (cells & _CODE_BITS).astype(np.intp)
        listed = np.bincount(codes, minlength=sample.groups) <= _MOST_LISTED
        return cls(sample, identified, cells & ~_CODE_BITS, codes, counts, listed)

    @cached_property
    def is_frequency_table(self) -> bool:
        if self._are_shared_between_groups():
            return True
        are_most = self.counts[self.counts > 1].sum() > self.counts.sum() / 2
        return bool(are_most) and self._coincide_by_chance

    @cached_property
    def distinct(self) -> Array:
        """Each group's number of distinct rows, as far as they are listed."""
        return np.bincount(self.codes, minlength=self.sample.groups)

    def per_row(self) -> Array:
        """For each group, the copies of each distinct row if most of its rows have copies."""
        # A group of one distinct row cannot be held out with its copies.
        is_copied = self._is_copied & (self.distinct > 1)
        rows = self._by_group(self.counts)
        are_few = (rows - self.distinct)[is_copied].sum() < _FEWEST_COPIES
        if are_few or self.is_frequency_table or self._coincide_by_chance:
            return np.ones(len(rows))
        return np.where(is_copied, rows / np.maximum(self.distinct, 1), 1)

    @cached_property
    def _is_copied(self) -> Array:
        """For each group, whether most of its rows have an equal in it."""
        with_an_equal = self._by_group(np.where(self.counts > 1, self.counts, 0))
        return with_an_equal > self._by_group(self.counts) / 2

    def _by_group(self, of_cells: Array) -> Array:
        return np.bincount(self.codes, of_cells, self.sample.groups)

    @cached_property
    def _coincide_by_chance(self) -> bool:
        """Whether chance explains the equal rows of every group in which those are most."""
        chances = _chances_of_equal_rows(self.sample) if self.listed.all() else None
        if chances is None:
            return False
        rows = self._by_group(self.counts)
        pairs = self._by_group(self.counts * (self.counts - 1.0))
        is_explained = chances * rows * (rows - 1) >= _SHARE_BY_CHANCE * pairs
        return bool(is_explained[self._is_copied].all())

    def _are_shared_between_groups(self) -> bool:
        """Whether most of the rows that have an equal have one in another group."""
        # Only up to the last id of a group that is cut short can every equal be seen.
        seen = len(self.ids)
        for group in np.flatnonzero(~self.listed):
            seen = min(seen, int(np.flatnonzero(self.codes == group)[-1]))
        counts = self.counts[:seen]
        same_as_next = self.ids[:seen][:-1] == self.ids[:seen][1:]
        is_shared = np.append(same_as_next, [False]) | np.append([False], same_as_next)
        return bool(counts[is_shared].sum() > counts[~is_shared & (counts > 1)].sum())


def _chances_of_equal_rows(sample: Sample) -> Array | None:
    """In each group, if its columns were independent. None unless all of them have few levels."""

    def tabulate(block: Block) -> pd.DataFrame | None:
        if len(block.values) > _MOST_COLUMNS_OF_A_TABLE:
            return None
        tables: dict[tuple[int, str], Array] = {}
        for column, values in enumerate(block.values):
            levels, places = np.unique(values, return_inverse=True)
            if len(levels) > _MOST_LEVELS:
                return None
            counts = np.zeros((len(levels), sample.groups))
            np.add.at(counts, (places, block.codes), block.frequencies)
            tables |= {(column, str(level + 0.0)): row for level, row in zip(levels, counts)}
        return pd.DataFrame(list(tables.values()), pd.MultiIndex.from_tuples(tables))

    tables = sample.scan(tabulate)
    if any(table is None for table in tables):
        return None
    counts = pd.concat(tables).groupby(level=[0, 1]).sum()
    by_column = counts.groupby(level=0)
    if by_column.size().max() > _MOST_LEVELS:
        return None
    shares = counts / by_column.transform("sum")
    return (shares**2).groupby(level=0).sum().prod().to_numpy()


def shows_no_copies(sample: Sample, sizes: Array) -> bool:
    """A quick look at many rows in memory, sure to find equal ones if most of a group have copies.

    Among m of a group's n such rows, at least m^2 / (4 n) pairs are expected to be equal.
    """
    part = sample.parts[0]
    if sample.lazy or part.weights is not None or len(part.codes) <= _MOST_LISTED:
        return False
    shares = np.append(np.sqrt(4 * _PAIRS_EXPECTED / np.maximum(sizes, 1)), 0)  # code -1 is dropped
    picks = np.flatnonzero(np.random.default_rng(0).random(len(part.codes)) < shares[part.codes])
    blocks = spans(len(part.codes), part.rows.width)
    by_block = np.split(picks, picks.searchsorted([rows.stop for rows in blocks]))
    hashes = [
        row_hashes(part.rows.block(rows, some - rows.start))
        for rows, some in zip(blocks, by_block)
        if len(some)
    ]
    return len(np.unique(np.concatenate(hashes))) == len(picks)


def with_ids(sample: Sample) -> Sample:
    """Pairs each Part with a number for each row, which is the same for equal rows only.

    Its upper half, `lots`, is as good as random. For a few rows in memory that is a hash of their
    ranks in each column, so that neither their order nor their units change it.
    """
    by_ranks = not sample.lazy and np.count_nonzero(sample.parts[0].codes >= 0) <= _MOST_LISTED
    return sample.derive(partial(_with_ids, groups=sample.groups, by_ranks=bool(by_ranks)))


def lots(ids: Array, seed: int = 0) -> Array:
    """For each id, a random number of 32 bits to order it by."""
    offset = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return pd.util.hash_array((ids >> _HALF) + offset) >> _HALF


def row_hashes(values: Array) -> Array:
    """From columns x rows. All missing values are equal, and so are 0 and -0."""
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)
    bits[np.isnan(values)] = 1
    bits ^= bits >> _HALF  # a small whole number has only high bits, which products would lose
    bits *= pd.util.hash_array(np.arange(1, len(values) + 1))[:, None] | np.uint64(1)
    return pd.util.hash_array(bits.sum(axis=0, dtype=np.uint64))


def _with_ids(part: Part, groups: int, by_ranks: bool) -> tuple[Part, Array]:
    step = max(-(-part.rows.width // _MOST_COLUMNS_RANKED), 1)
    ids = np.zeros(len(part.codes), dtype=np.uint64)

    def read(block: Block) -> Array:
        if step > 1 or not by_ranks:
            ids[block.positions] = row_hashes(block.values)
        return block.values[::step].copy() if by_ranks else np.empty((0, 0))

    ranked = part.scan(read, groups)
    if by_ranks and ranked:
        used = part.codes >= 0
        ranks = _oriented(_dense_ranks(np.hstack(ranked)), part.frequencies()[used])
        ids[used] = row_hashes(ranks) ^ (ids[used] >> _HALF)
    return part, ids & ~_CODE_BITS


def _dense_ranks(values: Array) -> Array:
    """Within each column of columns x rows, about the middle rank. Missing values stay so."""
    places = (np.arange(len(values))[:, None], values.argsort(axis=1))
    ordered = values[places]
    rises = np.zeros(values.shape)
    rises[:, 1:] = ordered[:, 1:] > ordered[:, :-1]
    ranks = np.empty(values.shape)
    ranks[places] = rises.cumsum(axis=1) - rises.sum(axis=1, keepdims=True) / 2
    return np.where(np.isnan(values), np.nan, ranks)


def _oriented(ranks: Array, frequencies: Array) -> Array:
    """Turned so that reversing a column, as from age to year of birth, changes nothing."""
    votes = frequencies * (row_hashes(np.abs(ranks)) >> np.uint64(48)).astype(float)
    return np.where(np.nan_to_num(ranks) @ votes < 0, -1, 1)[:, None] * ranks


def _cells_of(identified: tuple[Part, Array], groups: int) -> tuple[Array, Array]:
    part, ids = identified
    used = part.codes >= 0
    cells = ids[used] | part.codes[used].astype(np.uint64)
    return _least_cells(cells, None if part.weights is None else part.weights[used], groups)


def _least_cells(cells: Array, weights: Array | None, groups: int) -> tuple[Array, Array]:
    """The distinct cells and their counts, but of each group at most one more than are listed."""
    if weights is None:
        cells, counts = np.unique(cells, return_counts=True)
    else:
        cells, places = np.unique(cells, return_inverse=True)
        counts = np.bincount(places, weights).astype(np.int64)
    codes = (cells & _CODE_BITS).astype(np.int16)
    kept = np.ones(len(cells), dtype=bool)
    for group in np.flatnonzero(np.bincount(codes, minlength=groups) > _MOST_LISTED):
        kept[np.flatnonzero(codes == group)[_MOST_LISTED + 1 :]] = False
    return cells[kept], counts[kept]
