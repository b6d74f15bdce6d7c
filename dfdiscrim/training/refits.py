"""Training again on part of the rows, and scoring the rest."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dfdiscrim.data.dataset import Subjects, TrainingSet
from dfdiscrim.data.splits import DEFAULT_FOLDS, Folds, by_subject, stratified
from dfdiscrim.decision.scores import Detail, Scores, join_scores
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.moments.sample import Block, Sample, join
from dfdiscrim.progress import progress
from dfdiscrim.training.classifier import Classifier

_MOST_SCORES_KEPT = 2**20  # beyond this, ten classifiers take less memory than their scores
_MOST_SUBJECTS_ALONE = 100  # beyond this, ten folds serve as well as leaving each out
_MOST_SUBJECTS_ALONE_NESTED = 30  # where the cost multiplies that of other folds


class Scored(NamedTuple):
    """A block of rows, which may have lost its values, with its scores and its fold."""

    rows: Block
    scores: Scores
    fold: int = 0


def make_folds(data: TrainingSet, count: int | None = None, seed: int = 0) -> Folds:
    """Stratified folds that keep subjects whole: by default ten, or one each for few."""
    sample = data.rows("Cross-validation", "Refit on the data.")
    if sample.has_subjects:
        return by_subject(sample, scorable_subjects(data), fold_count(data, count), seed)
    return stratified(sample, fold_count(data, count), seed)


def fold_count(data: TrainingSet, asked: int | None = None) -> int:
    if not data.rows("Cross-validation", "Refit on the data.").has_subjects:
        return int(min(asked or DEFAULT_FOLDS, data.moments.counts.sum()))
    subjects = len(data.subjects.ids)
    most_alone = _MOST_SUBJECTS_ALONE_NESTED if data.resampled else _MOST_SUBJECTS_ALONE
    if asked is None and subjects <= most_alone:
        return subjects
    return min(asked or DEFAULT_FOLDS, subjects)


def is_better_scored_again(sample: Sample, folds: int) -> bool:
    """Whether to keep each fold's classifier for later passes, in place of its rows' scores."""
    if sample.lazy:
        return True
    return folds <= DEFAULT_FOLDS and sample.parts[0].rows.rows * sample.groups > _MOST_SCORES_KEPT


def scorable_subjects(data: TrainingSet) -> Subjects:
    subjects = data.subjects
    if lone := data.layout.name_groups(subjects.per_group < 2):
        raise DiscriminantError(
            f"There is only one subject in {lone}, and without it the group is gone, so nothing "
            "can be scored held out. Drop the group, or add subjects."
        )
    return subjects


def refit_folds[Trained](
    fit: Callable[[TrainingSet], Trained], data: TrainingSet, folds: Folds
) -> Iterator[tuple[Trained, Sample]]:
    """What `fit` makes of each fold's training rows, with the rows that were held out."""
    for training, test in progress(folds, folds.count, "folds"):
        yield refit(fit, data.subset(training, test)), test


def refit[Trained](fit: Callable[[TrainingSet], Trained], data: TrainingSet) -> Trained:
    try:
        return fit(data)
    except DiscriminantError as error:
        start = "The rule cannot be trained on part of the rows. "
        raise DiscriminantError(start + str(error).removeprefix(start)) from None


def score_folds[Answer](
    refits: Iterator[tuple[Classifier, Sample]], use: Callable[[Scored], Answer], detail: Detail
) -> list[Answer]:
    answers = []
    for fold, (classifier, test) in enumerate(refits):
        answers += test.scan(scoring(classifier, use, detail, fold))
    return answers


def scoring[Answer](
    classifier: Classifier, use: Callable[[Scored], Answer], detail: Detail, fold: int = 0
) -> Callable[[Block], Answer]:
    """The work for a scan: score a block of the whole design, and hand it to `use`."""

    def score(block: Block) -> Answer:
        return use(Scored(block, classifier.score(classifier.own(block.values), detail), fold))

    return score


def with_gaps_for[Answer](
    classifier: Classifier, use: Callable[[Scored], Answer]
) -> Callable[[Scored], Answer]:
    """`use`, with the gaps marked in this classifier's columns, and not in those of a refit."""
    if not classifier.specification.uses_gaps:
        return use
    columns = classifier.columns

    def marked(scored: Scored) -> Answer:
        gaps = np.isnan(scored.rows.values[columns])
        return use(scored._replace(scores=scored.scores._replace(gaps=gaps)))

    return marked


def without_values(scored: Scored) -> Scored:
    return scored._replace(rows=scored.rows.without_values())


def join_scored(blocks: list[Scored]) -> Scored:
    rows = join([block.rows for block in blocks])
    return Scored(rows, join_scores([block.scores for block in blocks]))


def by_position(scored: Scored) -> Scored:
    """Rows of a sample in memory, each once and in their order.

    A weighted row whose copies lie in several folds takes the scores of the first.
    """
    first = np.unique(scored.rows.positions, return_index=True)[1]
    return Scored(scored.rows.where(first), scored.scores.where(first))
