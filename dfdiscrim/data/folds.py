"""Folds that depend on the rows' values alone, and keep subjects and copies whole.

The units, which are subjects or else distinct rows, are put in a random order that follows from
their values, and dealt to the folds one group after another. The groups take their turns in an
order that follows from their rows too. So the order of the rows, the names of the groups and the
units of measurement change nothing, and every pass over a Dask frame finds the same folds.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.copies import lots, with_ids
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.moments.sample import Part, Sample

DEFAULT_FOLDS = 10
_MOST_COPIES_SHUFFLED = 10**6  # beyond the rows; with more, chance alone makes the folds even


class Split(NamedTuple):
    training: Sample
    test: Sample


@dataclass(frozen=True, eq=False)
class Folds:
    """`count` splits, each made by `split(fold)` when it is needed.

    They are `complementary` if each trains on all the rows that it does not score.
    """

    count: int
    split: Callable[[int], Split]
    complementary: bool = True

    def __iter__(self) -> Iterator[Split]:
        return map(self.split, range(self.count))


def stratified(data: Dataset, count: int, seed: int) -> Folds:
    """So many folds, or one for each unit if those are fewer."""
    sample = data.rows("Cross-validation")
    count = int(min(count, count_units(data)))
    if sample.has_subjects:
        return _of_subjects(data, count, seed)
    copies = data.copies
    if copies.is_frequency_table:
        turns = _turns(copies.codes, lots(copies.ids), sample.groups)
        dealt = copies.identified.derive(partial(_deal_copies, turns=turns, count=count, seed=seed))
        return Folds(count, partial(_split, dealt, _held_out_copies))

    is_listed = copies.listed[copies.codes]
    ids, units = np.unique(copies.ids[is_listed], return_inverse=True)
    cells = (units, copies.codes[is_listed], copies.counts[is_listed])
    folds = _deal(ids, *cells, sample.groups, count, seed)

    def with_folds(identified: tuple[Part, Array]) -> tuple[Part, Array]:
        part, own = identified
        fold_of_row = (lots(own, seed) % np.uint64(count)).astype(np.int16)
        if len(ids):
            places = np.minimum(ids.searchsorted(own), len(ids) - 1)
            fold_of_row = np.where(ids[places] == own, folds[places], fold_of_row)
        return part, fold_of_row

    # A group that is one row, however often, would vanish from the fold that held it out whole.
    one_row = np.flatnonzero((copies.distinct == 1) & (data.moments.counts > 1))
    divide = partial(_held_out_rows, spread_groups=one_row, count=count)
    return Folds(count, partial(_split, copies.identified.derive(with_folds), divide))


def count_units(data: Dataset) -> float:
    """The most folds that there can be."""
    if data.rows("Cross-validation").has_subjects:
        return len(data.subjects.ids)
    copies = data.copies
    if copies.is_frequency_table or not copies.listed.all():
        return float(data.moments.counts.sum())
    return 1 + int(np.count_nonzero(np.diff(copies.ids)))


def by_label(sample: Sample, labels: Array) -> Folds:
    """One fold for each of the labels in use, of a sample in memory."""
    (part,) = sample.parts
    present = np.unique(labels[part.codes >= 0])
    labelled = sample.with_parts([(part, present.searchsorted(labels))])
    return Folds(len(present), partial(_split, labelled, _held_out_rows))


def same_folds(folds: Folds, sample: Sample) -> Folds:
    """The folds of a sample in memory, for other columns of the same rows."""
    (part,) = sample.parts

    def split(fold: int) -> Split:
        held_out = folds.split(fold).test.parts[0].frequencies()
        return Split._make(sample.with_parts([side]) for side in divided(part, held_out))

    return Folds(folds.count, split)


def divided(part: Part, held_out: Array) -> tuple[Part, Part]:
    """The part without, and with only, so many copies of each row."""
    return part.counted(part.frequencies() - held_out), part.counted(held_out)


def _of_subjects(data: Dataset, count: int, seed: int) -> Folds:
    sample = data.rows("Cross-validation")
    subjects = data.subjects

    # A subject goes by the least id among its rows, so that its name does not matter.
    def least_ids(identified: tuple[Part, Array]) -> Array:
        part, ids = identified
        assert part.subjects is not None
        used = part.codes >= 0
        least = np.full(len(subjects.ids), np.iinfo(np.uint64).max, dtype=np.uint64)
        np.minimum.at(least, subjects.places(part.subjects[used]), ids[used])
        return least

    ids = np.minimum.reduce(with_ids(sample).map(least_ids))
    units, codes = subjects.counts.nonzero()
    folds = _deal(ids, units, codes, subjects.counts[units, codes], sample.groups, count, seed)

    def with_folds(part: Part) -> tuple[Part, Array]:
        assert part.subjects is not None
        return part, folds[subjects.places(part.subjects)]

    return Folds(count, partial(_split, sample.derive(with_folds), _held_out_rows))


def _deal(
    ids: Array, units: Array, codes: Array, counts: Array, groups: int, folds: int, seed: int
) -> Array:
    """The fold of each of the `ids`. Unit `units[i]` has `counts[i]` rows in group `codes[i]`."""
    turns = _turns(codes, lots(ids)[units], groups)[codes]

    # A unit that is in several groups is dealt with the one that has most of it.
    by_unit = np.lexsort((turns, -counts, units))
    turn_of_unit = turns[by_unit[np.unique(units[by_unit], return_index=True)[1]]]

    fold_of_unit = np.empty(len(ids), dtype=np.int32)
    fold_of_unit[np.lexsort((lots(ids, seed), turn_of_unit))] = np.arange(len(ids)) % folds
    return fold_of_unit


def _turns(codes: Array, cell_lots: Array, groups: int) -> Array:
    """Each group's place in the order of dealing."""
    return np.bincount(codes, cell_lots, groups).argsort(kind="stable").argsort()


def _deal_copies(
    identified: tuple[Part, Array], turns: Array, count: int, seed: int
) -> tuple[Part, Any]:
    """Each copy goes to a fold on its own. Gives the copies of each row in each fold."""
    part, ids = identified
    frequencies = part.frequencies()
    random = np.random.default_rng([seed, part.number])
    turn_of_row = turns[part.codes]
    order = np.lexsort((lots(ids), turn_of_row))
    if frequencies.sum() > len(order) + _MOST_COPIES_SHUFFLED:
        drawn = random.multinomial(frequencies[order], np.full(count, 1 / count))
        return part, scipy.sparse.csc_array(drawn[order.argsort()])

    # Dealt in their order, each fold would mirror the whole table, and so seem to be predicted.
    rows = np.repeat(order, frequencies[order])
    rows = rows[np.lexsort((random.random(len(rows)), turn_of_row[rows]))]
    places = (rows, np.arange(len(rows)) % count)
    ones = np.ones(len(rows), dtype=np.int64)
    return part, scipy.sparse.csc_array((ones, places), shape=(len(order), count))


def _held_out_rows(
    dealt: tuple[Part, Array], fold: int, spread_groups: Iterable[int] = (), count: int = 1
) -> tuple[Part, Part]:
    """The copies in the `spread_groups` go to the `count` folds in turn."""
    part, fold_of_row = dealt
    frequencies = part.frequencies()
    held_out = np.where(fold_of_row == fold, frequencies, 0)
    for group in spread_groups:
        own = part.codes == group
        ends = frequencies[own].cumsum() + fold_of_row[own] + part.number - fold - 1
        held_out[own] = ends // count - (ends - frequencies[own]) // count
    return divided(part, held_out)


def _held_out_copies(dealt: tuple[Part, Any], fold: int) -> tuple[Part, Part]:
    part, copies = dealt
    return divided(part, copies[:, [fold]].toarray()[:, 0])


def _split(dealt: Sample, divide: Callable[..., tuple[Part, Part]], fold: int) -> Split:
    pairs = dealt.derive(partial(divide, fold=fold))
    return Split(pairs.derive(lambda pair: pair[0]), pairs.derive(lambda pair: pair[1]))
