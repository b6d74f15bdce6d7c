"""The one source of held-out scores: the training rows, as classifiers that never saw them do."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.decision.scores import Detail
from dfdiscrim.moments.sample import Block, Sample
from dfdiscrim.training.classifier import Classifier
from dfdiscrim.training.leave_one_out import leave_one_out
from dfdiscrim.training.refits import (
    Scored,
    fold_count,
    is_better_scored_again,
    join_scored,
    make_folds,
    refit_folds,
    score_folds,
    scoring,
    with_gaps_for,
    without_values,
)

_MOST_SCORES_IN_DETAIL = 2**21  # up to here, every detail is kept in case it is asked for later


class HeldOut:
    """Scores by leave-one-out where that has a closed form, and otherwise by the default folds.

    Refits are made once. `memo` keeps what has been worked out from the scores, such as bounds,
    so that a loop of predictions does not work it out again.
    """

    def __init__(
        self, classifier: Classifier, data: TrainingSet, memo: dict[Hashable, Any] | None = None
    ) -> None:
        self.classifier = classifier
        self.data = data
        self.memo = {} if memo is None else memo
        self._latest: dict[str, tuple[Hashable, Any]] = {}
        self._kept_refits: list[tuple[Classifier, Sample]] = []
        self._kept: list[Scored] = []
        self._kept_detail = Detail.DENSITIES

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldOut, (self.classifier, self.data, self.memo)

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
        narrowed = HeldOut(self.classifier.marginal(columns), self._data_for_refits)
        if self.by_folds and self.data.sample is not None:
            narrowed._kept_refits = [
                (each.marginal(columns), test) for each, test in self._refits()
            ]
        return narrowed

    def remember[Answer](self, key: Hashable, compute: Callable[[], Answer]) -> Answer:
        if key not in self.memo:
            self.memo[key] = compute()
        return self.memo[key]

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
            return leave_one_out(self.classifier, self.data, use, detail)
        if self._scores_again:
            return score_folds(self._refits(), with_gaps_for(self.classifier, use), detail)
        if not self._kept or self._kept_detail < detail:
            self._kept_detail = max(detail, self._detail_worth_keeping())
            keep = with_gaps_for(self.classifier, without_values)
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
        return self.data.rows("Scoring rows held out", "Refit on the data.")

    @property
    def _scores_again(self) -> bool:
        return is_better_scored_again(self._sample, fold_count(self.data))

    @cached_property
    def _at_fitted_factor(self) -> HeldOut:
        classifier = self.classifier
        specification = replace(classifier.specification, calibration=classifier.factor)
        return HeldOut(replace(classifier, specification=specification), self.data, self.memo)

    @cached_property
    def _data_for_refits(self) -> TrainingSet:
        return self.data.for_refits(self.classifier.specification.needs_group_scatter)

    def _refits(self) -> Iterator[tuple[Classifier, Sample]]:
        """Each fold's classifier and test rows. They are kept where rows will be scored again."""
        if self._kept_refits:
            return iter(self._kept_refits)
        specification = self.classifier.specification
        data = self.data.for_refits(specification.needs_group_scatter)
        refits = refit_folds(specification.fit, data, make_folds(data))
        if not (self._scores_again or specification.uses_gaps):
            return refits
        self._kept_refits = list(refits)
        return iter(self._kept_refits)

    def _detail_worth_keeping(self) -> Detail:
        sample = self._sample
        small = sample.parts[0].rows.rows * sample.groups <= _MOST_SCORES_IN_DETAIL
        is_users = not self.data.resampled and self.classifier.specification.only is None
        if small and is_users and self.classifier.densities.gaussian is not None:
            return Detail.TYPICALITY
        return Detail.DENSITIES
