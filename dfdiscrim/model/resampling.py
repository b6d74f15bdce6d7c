"""The one resampler. Every held-out figure is a function of the `Predictions` that it gives.

Folds are at most two deep. Training tunes on inner folds, and one outer pass, made on demand,
repeats that training. Bounds, calibration, minimax priors, typicality, error rates and plots all
read that pass. To count errors under a rule that is itself learned, `Predictions.for_fold` lets
each fold learn it from the other folds' scores.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.folds import DEFAULT_FOLDS, Folds, Split, stratified
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.calibration import calibrate
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.leave_one_out import leave_one_out
from dfdiscrim.model.scores import Detail, Scored, join_scored, without_values
from dfdiscrim.model.specification import Specification
from dfdiscrim.moments.sample import Block, Sample
from dfdiscrim.progress import progress

TIME_FOR_FOLDS = 1500
"""The milliseconds, as families reckon them, that may go on more folds than one run of ten."""

_MOST_SUBJECTS_ALONE = 100  # beyond this, ten folds serve as well as leaving each out
_MOST_SUBJECTS_ALONE_NESTED = 30  # in a draw or a permutation, of which there are hundreds
_MOST_VALUES_KEPT = 2**23  # 64 MiB, of the folds' classifiers
_MOST_SCORES_KEPT = 2**20  # beyond this, ten classifiers take less memory than their scores
_MOST_PATTERNS_KEPT = 64

type Trainer = Callable[[Dataset], Classifier]
type Dealer = Callable[[Dataset], Folds]


class Refit(NamedTuple):
    """What one fold's `training` rows gave, and the rows that it did not see."""

    classifier: Classifier
    training: Dataset
    test: Sample


class Refits:
    """One pass of folds, which `train` makes when they are first needed.

    It keeps the classifiers if they are small, and the scores if those are. Whatever it has not
    kept is worked out again, to the same answer.
    """

    def __init__(
        self, train: Trainer, specification: Specification, data: Dataset, deal: Dealer
    ) -> None:
        self.train = train
        self.specification = specification
        self._whole = data
        self._deal = deal
        self._attempts: list[tuple[Refit | DiscriminantError, Sample]] = []
        self._scores: list[Scored] = []
        self._detail = Detail.DENSITIES
        self._by_pattern: dict[Hashable, list[Scored]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """What is as large as the rows stays out of a pickle."""
        return Refits, (self.train, self.specification, self._whole, self._deal)

    def __iter__(self) -> Iterator[Refit]:
        for attempt, _ in self.attempts():
            if isinstance(attempt, DiscriminantError):
                raise attempt
            yield attempt

    @cached_property
    def data(self) -> Dataset:
        return self._whole.gathered_if_small().for_refits(self.specification.needs_group_scatter)

    @cached_property
    def folds(self) -> Folds:
        return self._deal(self.data)

    @property
    def scores_are_small(self) -> bool:
        sample = self.data.rows("Cross-validation")
        return not sample.lazy and len(sample.parts[0].codes) * sample.groups <= _MOST_SCORES_KEPT

    @cached_property
    def keeps_classifiers(self) -> bool:
        """Dask's scores cannot be kept, and each pattern of missing values needs new ones."""
        data = self.data
        sample = data.rows("Cross-validation")
        if sample.lazy or self.specification.uses_missing:
            return True
        rows = len(sample.parts[0].codes)
        groups, width = data.moments.means.shape
        # Each covariance, and the scatter of the whole design and of the variables.
        matrices = 2 + (groups if self.specification.needs_group_scatter else 1)
        members = rows * width if self.specification.family.needs_memory else 0
        size = matrices * min(rows, width) * width + members + rows / 4  # two bytes for its codes
        return self.folds.count * size <= _MOST_VALUES_KEPT

    def attempts(self) -> Iterator[tuple[Refit | DiscriminantError, Sample]]:
        """Each fold's refit, or the reason that there is none, with the rows that it holds out."""
        if not self._attempts:
            attempts = map(self._attempt, progress(self.folds, self.folds.count, "folds"))
            if not self.keeps_classifiers:
                return attempts
            self._attempts = list(attempts)
        return iter(self._attempts)

    def scan[Answer](
        self, use: Callable[[Scored], Answer], detail: Detail, but: int | None = None
    ) -> list[Answer]:
        """What `use` makes of each block of every fold `but` one; on Dask, in the workers."""
        if self.keeps_classifiers and not self.scores_are_small:
            return self._score(use, detail, but)
        if not self._scores or self._detail < detail:
            self._detail = max(detail, self._detail_worth_keeping())
            self._scores = self._score(without_values, self._detail, None)
        return [use(scored) for scored in self._scores if scored.fold != but]

    def of_pattern(
        self, shown: Array | None, counted: Array, most_missing: Array | None, detail: Detail
    ) -> list[Scored]:
        """Scores on the `shown` columns, or all, of rows that lack few of the `counted` ones."""

        def is_complete_enough(block: Block) -> Array:
            if most_missing is None:
                return np.ones(len(block.codes), dtype=bool)
            return np.isnan(block.values[counted]).sum(axis=0) <= most_missing[block.codes]

        def score(scorer: Callable[[Block], Scored], block: Block) -> Scored:
            return scorer(block.where(is_complete_enough(block)))

        arrays = (shown, counted, most_missing)
        key = (detail, *(None if array is None else array.tobytes() for array in arrays))
        if key not in self._by_pattern:
            blocks = []
            for fold, (classifier, _, test) in enumerate(self):
                narrowed = classifier if shown is None else classifier.marginal(shown)
                blocks += test.scan(partial(score, scoring(narrowed, without_values, detail, fold)))
            if len(self._by_pattern) == _MOST_PATTERNS_KEPT:
                self._by_pattern.popitem()  # the first to be met are the commonest
            self._by_pattern[key] = blocks
        return self._by_pattern[key]

    def _detail_worth_keeping(self) -> Detail:
        """Without the classifiers, typicality would take a pass of its own if it were asked for."""
        is_users = not self.data.resampled and self.scores_are_small
        return Detail.TYPICALITY if is_users and not self.keeps_classifiers else Detail.DENSITIES

    def _attempt(self, split: Split) -> tuple[Refit | DiscriminantError, Sample]:
        training = self.data.subset(
            split.training, split.test if self.folds.complementary else None
        )
        try:
            return Refit(refit(self.train, training), training, split.test), split.test
        except DiscriminantError as error:
            return error, split.test

    def _score[Answer](
        self, use: Callable[[Scored], Answer], detail: Detail, but: int | None
    ) -> list[Answer]:
        """The missing values are marked in the whole design, since folds may select differently."""

        def marked(scored: Scored) -> Answer:
            missing = np.isnan(scored.rows.values)
            return use(scored._replace(scores=scored.scores._replace(missing=missing)))

        work = marked if self.specification.uses_missing else use
        answers = []
        for fold, (classifier, _, test) in enumerate(self):
            if fold != but:
                own = detail if classifier.densities.gaussian else Detail.DENSITIES
                answers += test.scan(scoring(classifier, work, own, fold))
        return answers


@dataclass(frozen=True, eq=False)
class Predictions:
    """The rows of `data`, as scored by versions of `classifier` that never saw them.

    That is by leave-one-out where it has a closed form, and otherwise by `refits`. The classifier
    of one `fold` is served by the others, and one that is narrowed to the `shown` columns by folds
    that are narrowed alike.

    What is worked out from the scores, such as bounds, is cached, so that a loop of predictions
    does not work it out again. A copy without the cache gives the same answers.
    """

    classifier: Classifier
    data: Dataset
    refits: Refits
    fold: int | None = None
    shown: Array | None = None
    is_aligned: bool = False
    is_saved: bool = False
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    _latest: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": {}}

    @property
    def by_folds(self) -> bool:
        """Leaving out one row would leave its copies in."""
        if self.fold is not None or not self.classifier.has_closed_leave_one_out:
            return True
        return self.data.is_mostly_copies

    @property
    def name(self) -> str:
        return "cross-validation" if self.by_folds else "leave-one-out"

    @cached_property
    def temperature(self) -> float:
        """A file does not hold its classifier's, which is found by training on the rows again."""
        if self.is_saved and self.classifier.specification.adapts:
            return self.refits.train(self.refits.data).temperature
        return self.classifier.temperature

    @cached_property
    def aligned(self) -> Predictions:
        """The same, with every fold's scores on the scale of the classifier's own.

        Folds that are tuned to different settings differ in how sure they are of the same row.
        """
        return replace(self, is_aligned=True)

    def calibrated(self) -> Predictions:
        """The same pass, for the classifier after temperature scaling."""
        as_trained = replace(self.classifier, factor=1.0)
        factor = calibrate(replace(self, classifier=as_trained).aligned.gathered()).factor
        specification = replace(as_trained.specification, is_calibrated=True)
        calibrated = replace(as_trained, specification=specification, factor=factor)
        return replace(self, classifier=calibrated, is_aligned=True)

    def for_fold(self, refits: Refits, fold: int) -> Predictions:
        """If this classifier is that of one of the `refits`, take the scores of the others."""
        return replace(self, refits=refits, fold=fold)

    def with_only(self, columns: Array) -> Predictions:
        """The same rows and folds, with all but these design columns hidden in scoring."""
        classifier = replace(self.classifier.marginal(columns), temperature=self.temperature)
        data = self.data if self.fold is not None or self.data.sample is None else self.refits.data
        return Predictions(classifier, data, self.refits, self.fold, columns, self.is_aligned)

    def refit(self, data: Dataset) -> Classifier:
        """What the same training, narrowing and scaling give on other rows."""
        classifier = self.refits.train(data)
        if self.shown is not None:
            classifier = classifier.marginal(self.shown)
        if not self.is_aligned:
            return classifier
        return replace(classifier, factor=self._scale * classifier.temperature)

    @property
    def _scale(self) -> float:
        """Times a fold's temperature, the factor that aligns its log densities."""
        return self.classifier.factor / self.temperature

    def scan[Answer](
        self,
        use: Callable[[Scored], Answer],
        detail: Detail = Detail.DENSITIES,
        most_missing: Array | None = None,
    ) -> list[Answer]:
        """What `use` makes of each block, of the rows that lack at most so many values by group."""
        if not self.by_folds:
            return self.left_out(use, detail)
        columns = self.classifier.columns
        scale = self._scale if self.is_aligned else None
        if self.shown is None and most_missing is None:
            return self.refits.scan(partial(_adapted, use, scale, columns), detail, self.fold)
        blocks = self.refits.of_pattern(self.shown, columns, most_missing, detail)
        return [_adapted(use, scale, None, each) for each in blocks if each.fold != self.fold]

    def left_out[Answer](self, use: Callable[[Scored], Answer], detail: Detail) -> list[Answer]:
        """As `scan`, but by leaving out each row or subject, however many refits that takes."""
        if not self.data.has_subjects:
            return leave_one_out(self.classifier, self.data, self.refit, use, detail)
        self.data.rows("Leave-one-out", 'Use error_rates("normal"), or pass data=.')
        refits = self.refits
        if refits.folds.count < len(self.data.subjects.ids):
            deal = partial(make_folds, count=len(self.data.subjects.ids))
            refits = Refits(refits.train, refits.specification, self.data, deal)
        return replace(self, refits=refits).scan(use, detail)

    def gathered(self, detail: Detail = Detail.DENSITIES) -> Scored:
        """Every row, without its values. A row of a frequency table may be in several folds."""
        return join_scored(self.scan(without_values, detail))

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


def _adapted[Answer](
    use: Callable[[Scored], Answer], scale: float | None, columns: Array | None, scored: Scored
) -> Answer:
    """`use` a fold's block on another classifier's scale, and with that one's `columns` marked."""
    scores = scored.scores
    if scale is not None and (factor := scale * scored.temperature) != 1:
        scores = scores._replace(log_densities=factor * scores.log_densities)
    if scores.missing is not None and columns is not None:
        scores = scores._replace(missing=scores.missing[columns])
    return use(scored._replace(scores=scores))


def default_folds(specification: Specification, data: Dataset, seed: int = 0) -> Folds:
    return make_folds(data, default_fold_count(specification, data), seed)


def default_fold_count(specification: Specification, data: Dataset) -> int:
    """Ten, or one for each subject if those are few and training is quick."""
    if not data.rows("Cross-validation").has_subjects:
        return DEFAULT_FOLDS
    subjects = len(data.subjects.ids)
    most_alone = _MOST_SUBJECTS_ALONE_NESTED if data.resampled else _MOST_SUBJECTS_ALONE
    is_quick = subjects * specification.cost(data) <= TIME_FOR_FOLDS
    return subjects if subjects <= most_alone and is_quick else DEFAULT_FOLDS


def make_folds(data: Dataset, count: int, seed: int = 0) -> Folds:
    has_subjects = data.rows("Cross-validation").has_subjects
    if has_subjects and (lone := data.name_groups(data.subjects.per_group < 2)):
        raise DiscriminantError(
            f"There is only one subject in {lone}, and without it the group is gone, so nothing "
            "can be scored held out. Drop the group, or add subjects."
        )
    return stratified(data, count, seed)


def refit[Trained](train: Callable[[Dataset], Trained], data: Dataset) -> Trained:
    try:
        return train(data)
    except DiscriminantError as error:
        start = "The rule cannot be trained on part of the rows. "
        raise DiscriminantError(start + str(error).removeprefix(start)) from None


def scoring[Answer](
    classifier: Classifier, use: Callable[[Scored], Answer], detail: Detail, fold: int = 0
) -> Callable[[Block], Answer]:
    """The work for a scan: score a block of the whole design, and hand it to `use`."""

    def score(block: Block) -> Answer:
        scores = classifier.score(classifier.own(block.values), detail)
        return use(Scored(block, scores, fold, classifier.temperature))

    return score
