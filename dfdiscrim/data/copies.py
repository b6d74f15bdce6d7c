"""Equal rows: which are copies of each other, and whether they coincide by chance.

A weighted row is so many equal rows. Copies say no more than one row does, so they share a fold.
But in a frequency table, such as the Titanic's passengers by sex and class, different people have
equal rows by chance. That shows in rows that are also equal to those of another group.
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
_FEWEST_IN_ONE_CELL = 10  # a group that is one row so many times is a cell, and no accident
_PAIRS_EXPECTED = 40  # among rows drawn from copies, so that none has the chance exp(-40)


@dataclass(frozen=True, eq=False)
class Copies:
    """Each group's distinct rows: their `ids` in order, their groups' `codes`, and their `counts`.

    A group that is not `listed` whole is stood for by its least ids, which are a random sample.
    `identified` pairs each Part of the sample with the ids of all its rows.
    """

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
        return cls(identified, cells & ~_CODE_BITS, codes, counts, listed)

    @cached_property
    def is_frequency_table(self) -> bool:
        """Whether most of the rows that have an equal have one in another group."""
        distinct = np.bincount(self.codes)
        if ((distinct[self.codes] == 1) & (self.counts >= _FEWEST_IN_ONE_CELL)).any():
            return True
        # Only up to the last id of a group that is cut short can every equal be seen.
        seen = len(self.ids)
        for group in np.flatnonzero(~self.listed):
            seen = min(seen, int(np.flatnonzero(self.codes == group)[-1]))
        counts = self.counts[:seen]
        same_as_next = self.ids[:seen][:-1] == self.ids[:seen][1:]
        is_shared = np.append(same_as_next, [False]) | np.append([False], same_as_next)
        return bool(counts[is_shared].sum() > counts[~is_shared & (counts > 1)].sum())

    def per_row(self, sizes: Array) -> Array:
        """For groups of these sizes, the copies of each distinct row if most rows have copies."""
        groups = len(sizes)
        distinct = np.bincount(self.codes, minlength=groups)
        rows = np.maximum(np.bincount(self.codes, self.counts, groups), 1)
        copied = np.bincount(self.codes, np.where(self.counts > 1, self.counts, 0), groups)
        are_most = sizes @ (copied / rows) > sizes.sum() / 2
        # A group of one distinct row cannot be held out with its copies.
        if not are_most or self.is_frequency_table or distinct.min() < 2:
            return np.ones(groups)
        return rows / distinct


def shows_no_copies(sample: Sample) -> bool:
    """A quick look at many rows in memory, which is sure to find equal ones if most have copies.

    Among m of n such rows, at least m^2 / (4 n) pairs are expected to be equal.
    """
    part = sample.parts[0]
    if sample.lazy or part.weights is not None or len(part.codes) <= _MOST_LISTED:
        return False
    used = np.flatnonzero(part.codes >= 0)
    size = min(int(np.sqrt(4 * _PAIRS_EXPECTED * len(used))), len(used))
    picks = np.sort(np.random.default_rng(0).choice(used, size, replace=False))
    blocks = spans(len(part.codes), part.rows.width)
    by_block = np.split(picks, picks.searchsorted([rows.stop for rows in blocks]))
    hashes = [
        row_hashes(part.rows.block(rows, some - rows.start))
        for rows, some in zip(blocks, by_block)
        if len(some)
    ]
    return len(np.unique(np.concatenate(hashes))) == size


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
