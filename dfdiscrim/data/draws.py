"""Other samples from the same rows: bootstrap draws, permutations and subsamples."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.copies import Copies, row_hashes, with_ids
from dfdiscrim.data.dataset import Dataset, Subjects
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.moments.sample import Block, Part, Sample, StoredRows, join

_SPARE_COPIES = 100_000  # up to this many copies beyond the rows are drawn one by one

_MOST_COPIES = 10**6  # beyond the rows themselves


class Draw(NamedTuple):
    """A bootstrap sample, and the share of each entry that it left out."""

    sample: Sample
    left_out: Array


class Bootstrap:
    """Draws entries. Each is `sizes` copies of the row in `rows`, and they are sorted by group.

    Small weights give one entry for each copy, which makes the draws those of repeated rows.
    Large ones give one entry for each row, so that the cost follows the rows. With subjects, the
    entries of a subject are drawn together, and so are equal rows in the groups that are `copied`.
    """

    def __init__(self, sample: Sample, copied: Array | None = None) -> None:
        self._sample = sample
        (self._part,) = sample.parts
        self._subjects = Subjects.of(sample) if sample.has_subjects else None
        frequencies = self._part.frequencies()
        order = self._part.codes.argsort(kind="stable")
        self._by_copy = frequencies.sum() <= len(frequencies) + _SPARE_COPIES
        if self._by_copy:
            self.rows = np.repeat(order, frequencies[order])
            self.sizes = np.ones(len(self.rows), dtype=np.int64)
        else:
            self.rows = order[frequencies[order] > 0]
            self.sizes = frequencies[self.rows]
        self.codes = self._part.codes[self.rows]
        self._distinct = None if copied is None or not copied.any() else self._number_rows(copied)

    def draws(self, count: int, seed: int) -> Iterator[Draw]:
        random = np.random.default_rng(seed)
        for _ in range(count):
            drawn, left_out = self._draw(random)
            frequencies = np.bincount(self.rows, drawn, len(self._part.codes))
            yield Draw(self._sample.with_parts([self._part.counted(frequencies)]), left_out)

    def _draw(self, random: np.random.Generator) -> tuple[Array, Array]:
        """How many copies of each entry are drawn, and the share of its copies that are not."""
        times = None
        if self._subjects is not None:
            times = self._draw_subjects(self._subjects, random)
        elif self._distinct is not None:
            codes, places = self._distinct
            times = _draw_within(codes, random)[places]
        if times is not None:
            return times * self.sizes, np.where(times > 0, 0.0, 1.0)
        if self._by_copy:
            drawn = _draw_within(self.codes, random)
        else:
            groups = np.split(self.sizes, np.bincount(self.codes).cumsum()[:-1])
            drawn = np.concatenate([random.multinomial(n.sum(), n / n.sum()) for n in groups])
        # Each of d draws of an entry misses a given one of its w copies with chance 1 - 1 / w.
        return drawn, (1 - 1 / self.sizes) ** drawn

    def _number_rows(self, copied: Array) -> tuple[Array, Array]:
        """The group of each distinct row, in order, and each entry's place among those rows."""
        ((_, ids),) = with_ids(self._sample).parts
        keys = np.where(copied[self.codes], ids[self.rows].view(np.int64), range(len(self.rows)))
        cells, places = np.unique([self.codes, keys], axis=1, return_inverse=True)
        return cells[0], places

    def _draw_subjects(self, subjects: Subjects, random: np.random.Generator) -> Array:
        """How often each entry's subject is drawn, in a draw that holds every group."""
        strata = subjects.main_groups if subjects.are_nested else np.zeros_like(subjects.ids)
        order = strata.argsort(kind="stable")
        times = np.zeros(len(order), dtype=np.int64)
        while not (times @ subjects.counts).all():
            times[order] = _draw_within(strata[order], random)
        return times[subjects.places(self._part.subjects[self.rows])]


def _draw_within(strata: Array, random: np.random.Generator) -> Array:
    """How often each of the items, which are sorted by stratum, is drawn."""
    lengths = np.bincount(strata)
    starts = lengths.cumsum() - lengths
    return np.bincount(starts[strata] + random.integers(lengths[strata]), minlength=len(strata))


def permutations(data: Dataset, seed: int) -> Iterator[Sample]:
    """Whole subjects move if each belongs to one group. Otherwise labels move within subjects.

    Where most rows are copies, labels move between the distinct rows.
    """
    sample = data.rows("Permuting")
    random = np.random.default_rng(seed)
    if data.is_mostly_copies:
        return _between_distinct_rows(sample, data.copies, random)
    subjects = Subjects.of(sample) if sample.has_subjects else None
    if subjects is not None and subjects.are_nested:
        parts = _between_subjects(sample.parts[0], subjects, random)
    else:
        parts = _between_rows(_written_out(sample), random)
    return (sample.with_parts([part]) for part in parts)


def least_pvalue(counts: Array, are_alike: bool) -> float:
    """The share of all permutations that give the true labels back, or labels just as good.

    `counts` (strata x groups) are of the rows or subjects that move within each stratum. If the
    rule treats the groups alike, those with the same counts may also swap their names.
    """
    log_factorial = scipy.special.gammaln
    log_ways = log_factorial(counts.sum(axis=1) + 1).sum() - log_factorial(counts + 1).sum()
    if are_alike:
        log_ways -= log_factorial(np.unique(counts, axis=1, return_counts=True)[1] + 1).sum()
    return float(np.exp(-log_ways))


def _between_subjects(
    part: Part, subjects: Subjects, random: np.random.Generator
) -> Iterator[Part]:
    assert part.subjects is not None
    places = subjects.places(part.subjects)
    groups = subjects.main_groups.astype(part.codes.dtype)
    while True:
        codes = np.where(part.codes >= 0, random.permutation(groups)[places], part.codes)
        yield replace(part, codes=codes)


def _between_distinct_rows(
    sample: Sample, copies: Copies, random: np.random.Generator
) -> Iterator[Sample]:
    """The number of copies goes with the label, since a group may have been oversampled."""
    ((part, ids),) = copies.identified.parts
    used = np.flatnonzero(part.codes >= 0)
    cells = ids[used] + part.codes[used].astype(np.uint64)
    _, first, places = np.unique(cells, return_index=True, return_inverse=True)
    distinct = used[first]
    counts = np.bincount(places, part.frequencies()[used])
    while True:
        order = random.permutation(len(distinct))
        codes = part.codes.copy()
        codes[distinct] = part.codes[distinct[order]]
        frequencies = np.bincount(distinct, counts[order], len(codes))
        yield sample.with_parts([replace(part, codes=codes).counted(frequencies)])


def _between_rows(part: Part, random: np.random.Generator) -> Iterator[Part]:
    if part.subjects is None:
        while True:
            yield replace(part, codes=random.permutation(part.codes))
    by_subject = part.subjects.argsort(kind="stable")
    while True:
        codes = np.empty_like(part.codes)
        codes[by_subject] = part.codes[np.lexsort((random.random(len(codes)), part.subjects))]
        yield replace(part, codes=codes)


def _written_out(sample: Sample) -> Part:
    """The rows in use, each as often as its weight, since its copies may get different labels."""
    rows = sample.gathered()
    if rows.weights is not None:
        if rows.weights.sum() > len(rows.codes) + _MOST_COPIES:
            raise DiscriminantError(
                f"A permutation moves each copy of a weighted row, for up to {_MOST_COPIES:,} "
                "copies. With so many, use manova() or the intervals of error_rates()."
            )
        rows = rows.where(np.repeat(np.arange(len(rows.codes)), rows.weights.astype(np.int64)))
    return Part(StoredRows(np.ascontiguousarray(rows.values)), rows.codes, subjects=rows.subjects)


def _shares_to_keep(sizes: Array, most: float) -> Array:
    """Of each group, to leave about `most` rows. A small group keeps more than its proportion."""
    if sizes.sum() <= most:
        return np.ones(len(sizes))
    portions = np.maximum(sizes / sizes.sum(), 1 / (2 * len(sizes)))
    return np.minimum(most * portions / np.maximum(sizes, 1), 1)


def subsample(rows: Block, shares: Array, *, by_values: bool = False) -> Array:
    """How many copies of each row to keep, so that each group keeps its share.

    `by_values`, the choice does not depend on the order of the rows, at the cost of reading them.
    Otherwise it goes by their positions, and a row keeps all its copies or none.
    """
    share = shares[rows.codes]
    if not by_values:
        random = np.random.default_rng([rows.part, *rows.positions[:1]])
        return np.where(random.random(len(share)) < share, rows.frequencies, 0)

    # Equal rows are laid end to end, and one is taken at every 1 / share from a random start.
    hashes = row_hashes(rows.values)
    order = np.lexsort((rows.codes, hashes))
    is_first = np.append([True], (np.diff(hashes[order]) != 0) | (np.diff(rows.codes[order]) != 0))
    before = rows.frequencies[order].cumsum() - rows.frequencies[order]
    starts = np.empty(len(order))
    starts[order] = before - np.maximum.accumulate(np.where(is_first, before, 0))
    offsets = (hashes % np.uint64(2**32)) / 2**32
    ends = starts + rows.frequencies
    return np.floor(ends * share + offsets) - np.floor(starts * share + offsets)


def thinned(sample: Sample, sizes: Array, most: int) -> Block:
    """About `most` rows in memory, in any order of the rows the same. The groups have `sizes`."""
    shares = _shares_to_keep(sizes, most)
    if shares.min() == 1:
        return sample.gathered()

    def thin(block: Block) -> Block:
        kept = subsample(block, shares, by_values=True)
        weights = kept if kept.max() > 1 else None
        return block._replace(weights=weights).where(kept > 0)

    return join(sample.scan(thin))
