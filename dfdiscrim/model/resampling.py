"""The one source of held-out scores: training again on part of the rows, and scoring the rest."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, Subjects
from dfdiscrim.data.splits import DEFAULT_FOLDS, Folds, by_subject, stratified
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.scores import Detail, Scores, join_scores
from dfdiscrim.model.specification import Specification
from dfdiscrim.moments.moments import merge
from dfdiscrim.moments.sample import Block, Part, Sample, StoredRows, join
from dfdiscrim.progress import progress

_MOST_SCORES_IN_DETAIL = 2**21  # up to here, every detail is kept in case it is asked for later

_MOST_SCORES_KEPT = 2**20  # beyond this, ten classifiers take less memory than their scores
_MOST_SUBJECTS_ALONE = 100  # beyond this, ten folds serve as well as leaving each out
_MOST_SUBJECTS_ALONE_NESTED = 30  # where the cost multiplies that of other folds

Refits = dict[tuple[int, int], Scores]
"""The scores of single rows, by the number of their part and their position in it."""


type Trainer = Callable[[Specification, Dataset], Classifier]


class HeldOut:
    """Scores by leave-one-out where that has a closed form, and otherwise by the default folds.

    Refits are made once, and what is worked out from the scores, such as bounds, is cached, so
    that a loop of predictions does not work it out again. All of it follows from the classifier
    and the data, so a fresh HeldOut gives the same answers.
    """

    def __init__(
        self, classifier: Classifier, data: Dataset, fit: Trainer, *, is_narrowed: bool = False
    ) -> None:
        self.classifier = classifier
        self.data = data
        self._fit = fit
        self._is_narrowed = is_narrowed
        self._cache: dict[Hashable, Any] = {}
        self._latest: dict[str, tuple[Hashable, Any]] = {}
        self._kept_refits: list[tuple[Classifier, Sample]] = []
        self._kept: list[Scored] = []
        self._kept_detail = Detail.DENSITIES

    def __reduce__(self) -> tuple[Any, ...]:
        """What is as large as the rows stays out of a pickle."""
        state = {"_cache": self._cache, "_is_narrowed": self._is_narrowed}
        return HeldOut, (self.classifier, self.data, self._fit), state

    def refit(self, data: Dataset) -> Classifier:
        """The classifier that the same training gives on other rows."""
        return self._fit(self.classifier.specification, data)

    def of_rows(self, data: Dataset) -> HeldOut:
        """The held-out scores of some of the rows."""
        return HeldOut(self.classifier, data, self._fit, is_narrowed=self._is_narrowed)

    def without_outliers(self) -> HeldOut:
        """Less the rows that the family sets aside, since one can outweigh all the others."""
        classifier = self.classifier
        trusted = classifier.family.without_wild_rows(self.data, classifier.covariance)
        if trusted.moments.counts.sum() == self.data.moments.counts.sum():
            return self
        return self.of_rows(trusted)

    @property
    def by_folds(self) -> bool:
        return not self.classifier.has_closed_leave_one_out

    @property
    def name(self) -> str:
        return "cross-validation" if self.by_folds else "leave-one-out"

    @property
    def for_bounds(self) -> HeldOut:
        """Bounds have to be on the scale of the rule that uses them, so their scores are under
        the calibration that was fitted, and not each fold's own.
        """
        return (
            self._at_fitted_factor if self.classifier.specification.calibration == "auto" else self
        )

    def with_only(self, columns: Array) -> HeldOut:
        """The same rows and folds, with all but these design columns hidden in scoring."""
        fit = partial(_fit_marginal, self._fit, columns)
        classifier = self.classifier.marginal(columns)
        narrowed = HeldOut(classifier, self._data_for_refits, fit, is_narrowed=True)
        if self.by_folds and self.data.sample is not None:
            narrowed._kept_refits = [
                (each.marginal(columns), test) for each, test in self._refits()
            ]
        return narrowed

    def remember[Answer](self, key: Hashable, compute: Callable[[], Answer]) -> Answer:
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    def remember_latest[Answer](
        self, kind: str, key: Hashable, compute: Callable[[], Answer]
    ) -> Answer:
        """For what is as large as the rows: the latest of each kind is kept, and never pickled."""
        latest = self._latest.get(kind)
        if latest is None or latest[0] != key:
            latest = self._latest[kind] = (key, compute())
        return latest[1]

    def scan[Answer](
        self, use: Callable[[Scored], Answer], detail: Detail = Detail.DENSITIES
    ) -> list[Answer]:
        """What `use` makes of each block. On Dask it runs in the workers."""
        if not self.by_folds:
            return leave_one_out(self, use, detail)
        if self._scores_again:
            return score_folds(self._refits(), marking_missing(self.classifier, use), detail)
        if not self._kept or self._kept_detail < detail:
            self._kept_detail = max(detail, self._detail_worth_keeping())
            keep = marking_missing(self.classifier, without_values)
            self._kept = score_folds(self._refits(), keep, self._kept_detail)
        return list(map(use, self._kept))

    def scan_some[Answer](
        self, use: Callable[[Scored], Answer], detail: Detail, wanted: Callable[[Block], Array]
    ) -> list[Answer]:
        """As `scan` does by folds, but only the rows that are `wanted` are scored.

        `wanted` takes a block of the classifier's columns.
        """
        columns = self.classifier.columns

        def work(score: Callable[[Block], Answer], block: Block) -> Answer:
            return score(block.where(wanted(block._replace(values=block.values[columns]))))

        answers = []
        for fold, (classifier, test) in enumerate(self._refits()):
            answers += test.scan(partial(work, scoring(classifier, use, detail, fold)))
        return answers

    def gathered(self, detail: Detail = Detail.DENSITIES) -> Scored:
        """Every row, without its values. A weighted row may appear in several folds."""
        return join_scored(self.scan(without_values, detail))

    @property
    def _sample(self) -> Sample:
        return self.data.rows("Scoring rows held out")

    @property
    def _scores_again(self) -> bool:
        return is_better_scored_again(self._sample, fold_count(self.data))

    @cached_property
    def _at_fitted_factor(self) -> HeldOut:
        classifier = self.classifier
        specification = replace(classifier.specification, calibration=classifier.factor)
        return HeldOut(replace(classifier, specification=specification), self.data, self._fit)

    @cached_property
    def _data_for_refits(self) -> Dataset:
        return self.data.for_refits(self.classifier.specification.needs_group_scatter)

    def _refits(self) -> Iterator[tuple[Classifier, Sample]]:
        """Each fold's classifier and test rows. They are kept where rows will be scored again."""
        if self._kept_refits:
            return iter(self._kept_refits)
        specification = self.classifier.specification
        data = self.data.for_refits(specification.needs_group_scatter)
        refits = refit_folds(self.refit, data, make_folds(data))
        if not (self._scores_again or specification.uses_missing):
            return refits
        self._kept_refits = list(refits)
        return iter(self._kept_refits)

    def _detail_worth_keeping(self) -> Detail:
        sample = self._sample
        small = sample.parts[0].rows.rows * sample.groups <= _MOST_SCORES_IN_DETAIL
        is_users = not (self.data.resampled or self._is_narrowed)
        if small and is_users and self.classifier.densities.gaussian is not None:
            return Detail.TYPICALITY
        return Detail.DENSITIES


class Scored(NamedTuple):
    """A block of rows, which may have lost its values, with its scores and its fold."""

    rows: Block
    scores: Scores
    fold: int = 0


def _fit_marginal(
    fit: Trainer, columns: Array, specification: Specification, data: Dataset
) -> Classifier:
    return fit(specification, data).marginal(columns)


def make_folds(data: Dataset, count: int | None = None, seed: int = 0) -> Folds:
    """Stratified folds that keep subjects whole: by default ten, or one each for few."""
    sample = data.rows("Cross-validation")
    if sample.has_subjects:
        return by_subject(sample, scorable_subjects(data), fold_count(data, count), seed)
    return stratified(sample, fold_count(data, count), seed)


def fold_count(data: Dataset, asked: int | None = None) -> int:
    if not data.rows("Cross-validation").has_subjects:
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


def scorable_subjects(data: Dataset) -> Subjects:
    subjects = data.subjects
    if lone := data.name_groups(subjects.per_group < 2):
        raise DiscriminantError(
            f"There is only one subject in {lone}, and without it the group is gone, so nothing "
            "can be scored held out. Drop the group, or add subjects."
        )
    return subjects


def refit_folds[Trained](
    fit: Callable[[Dataset], Trained], data: Dataset, folds: Folds
) -> Iterator[tuple[Trained, Sample]]:
    """What `fit` makes of each fold's training rows, with the rows that were held out."""
    for training, test in progress(folds, folds.count, "folds"):
        yield refit(fit, data.subset(training, test)), test


def refit[Trained](fit: Callable[[Dataset], Trained], data: Dataset) -> Trained:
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


def marking_missing[Answer](
    classifier: Classifier, use: Callable[[Scored], Answer]
) -> Callable[[Scored], Answer]:
    """`use`, with the missing marked in this classifier's columns, and not in those of a refit."""
    if not classifier.specification.uses_missing:
        return use
    columns = classifier.columns

    def marked(scored: Scored) -> Answer:
        missing = np.isnan(scored.rows.values[columns])
        return use(scored._replace(scores=scored.scores._replace(missing=missing)))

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


class _NeedsRefits(Exception):
    """A block has a row that the closed form cannot serve."""


def leave_one_out[Answer](
    held_out: HeldOut,
    use: Callable[[Scored], Answer],
    detail: Detail,
) -> list[Answer]:
    """What `use` makes of each block. A weighted row leaves one copy out, and a subject all."""
    classifier = held_out.classifier
    data = held_out.data
    sample = data.rows("Leave-one-out", 'Use error_rates("normal"), or pass data=.')
    use = marking_missing(classifier, use)
    if sample.has_subjects:
        return _leave_subjects_out(held_out, use, detail)
    _check_no_lone_row(data, sample)
    if not classifier.has_closed_leave_one_out:
        return _refit_every_row(held_out, use, detail)

    def scan(refits: Refits) -> list[Answer]:
        def score(block: Block) -> Answer:
            values = classifier.own(block.values)
            scores, unserved = classifier.score_left_out(values, block.codes, detail)
            if unserved.any():
                if not refits:
                    raise _NeedsRefits
                rows = [refits[block.part, position] for position in block.positions[unserved]]
                scores = scores.copy()
                scores.overwrite(unserved, join_scores(rows))
            return use(Scored(block, scores))

        return sample.scan(score)

    try:
        return scan({})
    except _NeedsRefits:
        return scan(_refit_unserved(held_out, sample, detail))


def _check_no_lone_row(data: Dataset, sample: Sample) -> None:
    lone = data.moments.counts < 2
    if lone.any():
        groups = sample.groups
        lone &= np.sum(sample.map(lambda part: part.counts(groups)), axis=0) > 0
    if lone.any():
        raise DiscriminantError(
            f"Leave-one-out cannot score {data.name_groups(lone)}: without its only row the "
            'group is gone. Drop the group, or use error_rates("normal") or '
            'error_rates("apparent").'
        )


def _leave_subjects_out[Answer](
    held_out: HeldOut, use: Callable[[Scored], Answer], detail: Detail
) -> list[Answer]:
    data = held_out.data.for_refits(held_out.classifier.specification.needs_group_scatter)
    folds = make_folds(data, len(data.subjects.ids))
    return score_folds(refit_folds(held_out.refit, data, folds), use, detail)


def _refit_every_row[Answer](
    held_out: HeldOut,
    use: Callable[[Scored], Answer],
    detail: Detail,
) -> list[Answer]:
    sample = held_out.data.rows_in_memory(
        "Leave-one-out refits this rule for every row, and so", 'Use error_rates("kfold").'
    )
    data = held_out.data.for_refits(held_out.classifier.specification.needs_group_scatter)
    rows = sample.gathered()

    scores = join_scores(_refit_each(held_out, sample, rows, data.subset, detail))
    return [use(Scored(rows, scores))]


def _refit_unserved(held_out: HeldOut, sample: Sample, detail: Detail) -> Refits:
    """Gather the other rows' moments once, then train without each unserved row in turn."""
    classifier = held_out.classifier
    data = held_out.data

    def unserved_rows(block: Block) -> Block:
        values = classifier.own(block.values)
        return block.where(classifier.score_left_out(values, block.codes, Detail.DENSITIES)[1])

    blocks = sample.scan(unserved_rows)
    keys = [(block.part, position) for block in blocks for position in block.positions.tolist()]

    def served_rows(part: Part) -> Part:
        codes = part.codes.copy()
        codes[[position for number, position in keys if number == part.number]] = -1
        return replace(part, codes=codes)

    by_group = classifier.specification.needs_group_scatter
    served = sample.derive(served_rows).moments(by_group)

    def without(others: Sample, _: Sample) -> Dataset:
        return replace(data.of_moments(merge([served, others.moments(by_group)])), resampled=True)

    return dict(zip(keys, _refit_each(held_out, sample, join(blocks), without, detail)))


def _refit_each(
    held_out: HeldOut,
    sample: Sample,
    rows: Block,
    without: Callable[[Sample, Sample], Dataset],
    detail: Detail,
) -> list[Scores]:
    """`without` makes the training set from the other `rows` and the one that is left out."""
    part = Part(StoredRows(rows.values), rows.codes, rows.weights)
    in_memory = replace(sample, lazy=False)
    count = len(rows.codes)
    scores = []
    for row in progress(range(count), count, "leave-one-out"):
        one_copy = np.bincount([row], minlength=count)
        others = in_memory.with_parts([part.counted(part.frequencies() - one_copy)])
        left_out = in_memory.with_parts([part.counted(one_copy)])
        try:
            refit = held_out.refit(without(others, left_out))
        except DiscriminantError as error:
            group = held_out.data.groups[rows.codes[row]]
            raise DiscriminantError(
                f"Leave-one-out cannot score a row of {group!r}, because the rule cannot be fitted "
                f'without it. {error} Or use error_rates("normal").'
            ) from None
        scores.append(refit.score(refit.own(rows.values[:, [row]]), detail)._replace(missing=None))
    return scores
