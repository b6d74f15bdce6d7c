"""Subjects, whose rows are not independent and so must stay together in every split."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.moments.folds import Folds, divided, split_by
from dfdiscrim.moments.sample import Part, Sample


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


def _in_part(part: Part, groups: int) -> Subjects:
    assert part.subjects is not None
    used = part.codes >= 0
    ids, places = np.unique(part.subjects[used], return_inverse=True)
    cells = places * groups + part.codes[used]
    counts = np.bincount(cells, part.frequencies()[used], len(ids) * groups)
    return Subjects(ids, counts.reshape(len(ids), groups))
