"""Other samples from the same rows: folds, bootstrap draws and permutations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Subjects
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.moments.sample import Part, Sample, StoredRows

DEFAULT_FOLDS = 10
_MOST_ORDERS = 997  # random orders are reused in a cycle; a prime avoids periods in the data

_SPARE_COPIES = 100_000  # up to this many copies beyond the rows are drawn one by one

_MOST_COPIES = 10**6  # beyond the rows themselves


class Split(NamedTuple):
    training: Sample
    test: Sample


@dataclass(frozen=True, eq=False)
class Folds:
    """`count` splits, each made by `split(fold)` when it is needed."""

    count: int
    split: Callable[[int], Split]

    def __iter__(self) -> Iterator[Split]:
        return map(self.split, range(self.count))


class _Rank(NamedTuple):
    """Ranks within a group, as whole runs of `folds` rows and a place in the next run.

    `order` says which of the random orders that next run follows.
    """

    runs: Array
    place: Array
    order: Array


def stratified(sample: Sample, folds: int, seed: int) -> Folds:
    """Cut each group's rows into runs of `folds`, and give each fold one row of a run at random.

    A row's fold follows from its rank in its group, so weights and partitions give the folds of
    the same rows written out in one frame.
    """
    groups = sample.groups
    by_part = np.array(sample.map(lambda part: part.counts(groups)))
    full_runs, remainders = np.divmod(by_part.sum(axis=0), folds)
    cycle = int(min(_MOST_ORDERS, full_runs.sum() + 1))
    places = _places_of_folds(folds, cycle, remainders, np.random.default_rng(seed))
    earlier_runs = full_runs.cumsum() - full_runs

    def rank_of(ranks: Array, codes: Array) -> _Rank:
        runs, place = np.divmod(ranks, folds)
        in_short_run = runs == full_runs[codes]
        order = np.where(in_short_run, cycle + codes, (runs + earlier_runs[codes]) % cycle)
        return _Rank(runs, place.astype(np.int32), order)

    def ranked(part: Part, earlier: Array) -> tuple[Part, _Rank, _Rank]:
        """The ranks at which each row's copies start and end, given the rows in earlier parts."""
        frequencies = part.frequencies()
        codes = np.maximum(part.codes, 0)
        counts = part.counts(groups)
        by_group = codes.argsort(kind="stable")
        ends = np.empty_like(frequencies)
        ends[by_group] = frequencies[by_group].cumsum()
        ends += (earlier - counts.cumsum() + counts)[codes]
        return part, rank_of(ends - frequencies, codes), rank_of(ends, codes)

    def copies_before(rank: _Rank, fold: int) -> Array:
        """How many of the group's rows before this rank go to the fold."""
        return np.where(places[fold].take(rank.order) < rank.place, rank.runs + 1, rank.runs)

    def divide(ranks: tuple[Part, _Rank, _Rank], fold: int) -> tuple[Part, Part]:
        part, start, end = ranks
        return divided(part, copies_before(end, fold) - copies_before(start, fold))

    ranks = sample.derive(ranked, list(by_part.cumsum(axis=0) - by_part))
    return Folds(folds, lambda fold: split_by(ranks, partial(divide, fold=fold)))


def by_label(sample: Sample, labels: Array, present: Array) -> Folds:
    """One fold for each of the `present` labels, of a sample in memory."""

    def divide(part: Part, fold: int) -> tuple[Part, Part]:
        return divided(part, np.where(labels == present[fold], part.frequencies(), 0))

    return Folds(len(present), lambda fold: split_by(sample, partial(divide, fold=fold)))


def split_by(sample: Sample, divide: Callable[..., tuple[Part, Part]]) -> Split:
    pairs = sample.derive(divide)
    return Split(pairs.derive(lambda pair: pair[0]), pairs.derive(lambda pair: pair[1]))


def divided(part: Part, held_out: Array) -> tuple[Part, Part]:
    """The part without, and with only, so many copies of each row."""
    return part.counted(part.frequencies() - held_out), part.counted(held_out)


def _places_of_folds(
    folds: int, cycle: int, remainders: Array, random: np.random.Generator
) -> Array:
    """Folds x orders: the place in a run that goes to each fold.

    There are `cycle` orders for full runs, then one for each group's short last run. Short runs
    take turns over the folds, so that the folds stay equal in size.
    """
    orders = [random.permuted(np.tile(np.arange(folds), (cycle, 1)), axis=1)]
    for length, turn in zip(remainders, remainders.cumsum() - remainders):
        order = np.append(random.permutation(length), np.arange(length, folds))
        orders.append(np.roll(order, turn)[None])
    return np.vstack(orders).T.astype(np.int32)


def by_subject(sample: Sample, subjects: Subjects, folds: int, seed: int) -> Folds:
    """Folds of whole subjects, with each group's subjects spread evenly over them.

    With as many folds as subjects, each is left out alone.
    """
    count = len(subjects.ids)
    shuffled = np.random.default_rng(seed).permutation(count)
    by_group = shuffled[subjects.main_groups[shuffled].argsort(kind="stable")]
    fold_of_subject = np.empty(count, dtype=int)
    fold_of_subject[by_group] = np.arange(count) % folds

    def with_folds(part: Part) -> tuple[Part, Array]:
        assert part.subjects is not None
        return part, fold_of_subject[subjects.places(part.subjects)]

    def divide(assigned: tuple[Part, Array], fold: int) -> tuple[Part, Part]:
        part, fold_of_row = assigned
        return divided(part, np.where(fold_of_row == fold, part.frequencies(), 0))

    assigned = sample.derive(with_folds)
    return Folds(min(folds, count), lambda fold: split_by(assigned, partial(divide, fold=fold)))


class Draw(NamedTuple):
    """A bootstrap sample, and the share of each entry that it left out."""

    sample: Sample
    left_out: Array


class Bootstrap:
    """Draws entries. Each is `sizes` copies of the row in `rows`, and they are sorted by group.

    Small weights give one entry for each copy, which makes the draws those of repeated rows.
    Large ones give one entry for each row, so that the cost follows the rows. With subjects, the
    entries of a subject are drawn together.
    """

    def __init__(self, sample: Sample) -> None:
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

    def draws(self, count: int, seed: int) -> Iterator[Draw]:
        random = np.random.default_rng(seed)
        for _ in range(count):
            drawn, left_out = self._draw(random)
            frequencies = np.bincount(self.rows, drawn, len(self._part.codes))
            yield Draw(self._sample.with_parts([self._part.counted(frequencies)]), left_out)

    def _draw(self, random: np.random.Generator) -> tuple[Array, Array]:
        """How many copies of each entry are drawn, and the share of its copies that are not."""
        if self._subjects is not None:
            times = self._draw_subjects(self._subjects, random)
            return times * self.sizes, np.where(times > 0, 0.0, 1.0)
        if self._by_copy:
            drawn = _draw_within(self.codes, random)
        else:
            groups = np.split(self.sizes, np.bincount(self.codes).cumsum()[:-1])
            drawn = np.concatenate([random.multinomial(n.sum(), n / n.sum()) for n in groups])
        # Each of d draws of an entry misses a given one of its w copies with chance 1 - 1 / w.
        return drawn, (1 - 1 / self.sizes) ** drawn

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


def permutations(sample: Sample, seed: int) -> Iterator[Sample]:
    """Whole subjects move if each belongs to one group. Otherwise labels move within subjects."""
    random = np.random.default_rng(seed)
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
