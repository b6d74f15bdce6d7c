"""Folds that the user lays down: a column of labels, or a scikit-learn splitter."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.data.splits import Folds, Split, by_label
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import read_labels
from dfdiscrim.frames.tables import as_column
from dfdiscrim.moments.sample import Part, Sample

Positions = tuple[Array, Array]
"""The rows to train on and the rows to score, as places in the frame."""


@runtime_checkable
class Splitter(Protocol):
    """What scikit-learn's cross-validators have in common."""

    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Any, Any]]: ...

    def get_n_splits(self, X: Any, y: Any, groups: Any) -> int: ...


def column_folds(fit: Fit, data: TrainingSet, column: Any) -> tuple[TrainingSet, Folds]:
    """One fold for each label. In a fit without subjects, the labels become the rows' subjects."""
    sample = data.rows_in_memory("A column of folds", "Give folds= a number.")
    (part,) = sample.parts
    labels = read_labels(as_column("folds", column, fit.source.frame), "folds")
    used = part.codes >= 0
    if (labels.codes[used] < 0).any():
        raise DiscriminantError(
            "folds= has missing values in rows that were fitted. Give every row a subject or fold."
        )
    folds = by_label(sample, labels.codes, np.flatnonzero(labels.counts(used)))
    if part.subjects is not None:
        pairs = np.unique([part.subjects[used], labels.codes[used]], axis=1)
        if pairs.shape[1] > len(data.subjects.ids):
            raise _splits_a_subject("Give all of a subject's rows one fold, or leave folds= out.")
        return data, folds

    def with_subjects(rows: Sample) -> Sample:
        parts = [replace(rows.parts[0], subjects=labels.codes)]
        return replace(rows, parts=parts, has_subjects=True)

    def split(fold: int) -> Split:
        """The training side goes without, so that each fold is trained as the fit was."""
        training, test = folds.split(fold)
        return Split(training, with_subjects(test))

    return replace(data, sample=with_subjects(sample)), Folds(folds.count, split)


def splitter_folds(fit: Fit, data: TrainingSet, splitter: Splitter) -> list[Folds]:
    """The splits as runs. A new run starts with a split that scores some row again."""
    sample = data.rows_in_memory("A splitter", "Give folds= a number.")
    (part,) = sample.parts
    runs: list[list[Positions]] = []
    scored = np.zeros(len(part.codes), dtype=bool)
    for training, test in _splits(fit, part, splitter):
        _check_apart(part, training, test)
        if not runs or scored[test].any():
            runs.append([])
            scored[:] = False
        runs[-1].append((training, test))
        scored[test] = True
    if not runs:
        raise DiscriminantError("The splitter in folds= gave no rows to score. Use another.")
    return [_as_folds(sample, run) for run in runs]


def _splits(fit: Fit, part: Part, splitter: Splitter) -> list[Positions]:
    """The splitter sees the rows in use: the groups as its y, and any subjects as its groups."""
    used = np.flatnonzero(part.codes >= 0)
    subjects = None
    if fit.origin.subject is not None:
        subjects = fit.source.series(fit.origin.subject).to_numpy()[used]
    elif part.subjects is not None:
        subjects = part.subjects[used]
    try:
        with warnings.catch_warnings():
            # A splitter that ignores the subjects is refused if it splits one.
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = list(splitter.split(used[:, None], part.codes[used], subjects))
        return [(used[training], used[test]) for training, test in splits if len(test)]
    except (ValueError, TypeError, IndexError) as error:
        raise DiscriminantError(
            f"The splitter in folds= cannot split the {len(used):,} rows in use ({error}). A "
            "splitter by groups needs a fit with subject=. Or give folds= a number or a column."
        ) from None


def _check_apart(part: Part, training: Array, test: Array) -> None:
    if np.isin(test, training).any():
        raise DiscriminantError(
            "The splitter in folds= scores rows that it also trains on. Use another."
        )
    if part.subjects is not None and np.isin(part.subjects[test], part.subjects[training]).any():
        raise _splits_a_subject("Use StratifiedGroupKFold, or give folds= a number.")


def _as_folds(sample: Sample, splits: list[Positions]) -> Folds:
    (part,) = sample.parts
    frequencies = part.frequencies()

    def only(positions: Array) -> Sample:
        times = np.bincount(positions, minlength=len(frequencies))
        return sample.with_parts([part.counted(times * frequencies)])

    return Folds(len(splits), lambda fold: Split._make(map(only, splits[fold])))


def _splits_a_subject(remedy: str) -> DiscriminantError:
    return DiscriminantError(
        "folds= puts rows of one subject on both sides of a split, which would flatter the rule. "
        + remedy
    )
