"""Choosing a family's setting by the Brier score of held-out rows.

The score takes no account of the fit's priors and costs, so that a change of rule never changes
the densities. Its own priors, by which the groups also weigh, go with the square roots of their
sizes: at equal priors a few rows of a small group would sway the choice, and at proportional ones
a rare group would have no say.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, in_memory
from dfdiscrim.data.draws import thinned
from dfdiscrim.data.folds import Split, divided, stratified
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Setting
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.normal import Normal
from dfdiscrim.families.trials import score_settings
from dfdiscrim.model.calibration import calibrate
from dfdiscrim.model.scores import Scored, Scores
from dfdiscrim.moments.missing import first_moments
from dfdiscrim.moments.sample import Block, join
from dfdiscrim.progress import progress

LINEAR = Setting(Normal(), CovarianceOptions())

_FOLDS = 5
# More rows than these would only settle differences that are too small to matter.
_MOST_ROWS_TRAINED = 10_000
_MOST_ROWS_SCORED = 2_000
_FEWEST_ROWS_PER_GROUP = 20
_FEWEST_ROWS_PER_GROUP_AND_COLUMN = 5


class Score(NamedTuple):
    """A setting's held-out Brier score, and its error rate at equal priors."""

    brier: float
    error: float


class Tuning(NamedTuple):
    """How many settings were `tried`, and the scores of the one chosen and of the linear rule.

    `linear` is None if that rule cannot be fitted.
    """

    tried: int
    chosen: Score
    linear: Score | None


def choose(
    settings: Sequence[Setting],
    data: Dataset,
    columns_of: Callable[[Dataset], Array],
    *,
    prefer_linear: bool,
) -> tuple[Setting, Tuning, float]:
    """The best setting, how it scored, and its temperature.

    If `prefer_linear`, the linear rule wins within a standard error of the best. `columns_of`
    gives the columns that can be used in a part of the rows.
    """
    settings = [*settings, LINEAR]
    refusals = []

    def score(training: Dataset, values: Array) -> Array:
        columns = columns_of(training)
        found, refused = score_settings(settings, training.of_columns(columns), values[columns])
        refusals.extend(refused)
        return found

    trials = Trials.of(data, score)
    brier = trials.brier
    if np.isnan(brier[:-1]).all():
        raise DiscriminantError(
            f'Nothing can be chosen by "auto", since no setting can be fitted to part of the rows. '
            f"{refusals[0]}"
        )
    best = best_of(brier[:-1])
    if prefer_linear and brier[-1] <= brier[best] + trials.standard_error(best):
        best = -1

    linear = None if np.isnan(brier[-1]) else trials.score(-1)
    tried = int(np.count_nonzero(~np.isnan(brier[:-1])))
    return settings[best], Tuning(tried, trials.score(best), linear), trials.temperature(best)


@dataclass(frozen=True, eq=False)
class Trials:
    """Held-out log densities, ways to train x groups x `rows`, or NaN for a way that fails.

    So many `copies` in each group count as one row.
    """

    priors: Array
    copies: Array
    rows: Block
    log_densities: Array

    @classmethod
    def of(cls, data: Dataset, score: Callable[[Dataset, Array], Array]) -> Trials:
        """`score` takes a fold's training set and its held-out values."""
        priors = np.sqrt(data.moments.counts)
        data = _few_enough(data)
        blocks = []
        scores = []
        for training, test in progress(_folds(data), _FOLDS, "tuning"):
            blocks.append(test.without_values())
            scores.append(score(training, test.values))
        return cls(priors, data.copies_per_row, join(blocks), np.concatenate(scores, axis=2))

    @cached_property
    def brier(self) -> Array:
        return self._losses @ self._shares(self.priors)

    def score(self, way: int) -> Score:
        wrong = self.log_densities[way].argmax(axis=0) != self.rows.codes
        return Score(float(self.brier[way]), float(wrong @ self._shares(np.ones(len(self.priors)))))

    def temperature(self, way: int) -> float:
        return calibrate(Scored(self.rows, Scores(self.log_densities[way]))).factor

    def standard_error(self, way: int) -> float:
        """Of the Brier score, from the spread within groups of rows or of subjects."""
        rows = self.rows
        losses = self._losses[way]
        shares = self._shares(self.priors)
        own_totals = np.bincount(rows.codes, shares * losses)[rows.codes]
        parts = shares * (losses - own_totals / np.bincount(rows.codes, shares)[rows.codes])
        if rows.subjects is None:
            copies = self.copies[rows.codes]
            return float(np.sqrt(np.sum(parts**2 * copies / rows.frequencies)))
        subjects = np.unique(rows.subjects, return_inverse=True)[1]
        return float(np.linalg.norm(np.bincount(subjects, parts)))

    @cached_property
    def _losses(self) -> Array:
        """Ways x rows: the sum over the groups of (posterior - truth)^2."""
        posteriors = np.exp(self.log_densities - self.log_densities.max(axis=1, keepdims=True))
        posteriors *= self.priors[:, None]
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        own = posteriors[:, self.rows.codes, np.arange(len(self.rows.codes))]
        return np.square(posteriors).sum(axis=1) - 2 * own + 1

    def _shares(self, priors: Array) -> Array:
        """Each row's part in a mean in which the groups weigh in proportion to `priors`."""
        rows = self.rows
        counts = np.bincount(rows.codes, rows.frequencies)
        shares = priors[rows.codes] * rows.frequencies / counts[rows.codes]
        return shares / shares.sum()


def best_of(scores: Array) -> int:
    """The position of the least score. Rounding must not break a tie, which goes to the earlier."""
    return int(np.nanargmin(scores.round(10)))


def _few_enough(data: Dataset) -> Dataset:
    """The rows in memory, or a part of them if they are many."""
    groups, width = data.moments.means.shape
    enough_for_each = _FEWEST_ROWS_PER_GROUP_AND_COLUMN * groups * width
    most = max(_MOST_ROWS_TRAINED, _most_scored(groups), enough_for_each)
    sample = data.rows('Choosing by "auto"', "Give a value.")
    sample = in_memory(sample, thinned(sample, data.moments.counts, most))
    return replace(data.of_moments(first_moments(sample, data.moments.by_group)), sample=sample)


def _most_scored(groups: int) -> int:
    return max(_MOST_ROWS_SCORED, _FEWEST_ROWS_PER_GROUP * groups)


def _folds(data: Dataset) -> Iterator[tuple[Dataset, Block]]:
    """Each fold's training set, and its held-out rows or a part of them."""
    folds = stratified(data, _FOLDS, seed=0)
    splits = [split for split in map(_keeping_every_group, folds) if split is not None]
    if not splits:
        raise DiscriminantError(
            'Choosing by "auto" holds rows out, and every group has only one subject. Add '
            "subjects, or give a value."
        )
    most = _most_scored(len(data.groups)) // _FOLDS
    for training, test in splits:
        trial = replace(data.subset(training, test), trial=True)
        yield trial, thinned(test, test.parts[0].counts(test.groups), most)


def _keeping_every_group(split: Split) -> Split | None:
    """A group that the fold would take whole stays in training. None if nothing is left out."""
    (training,) = split.training.parts
    (test,) = split.test.parts
    is_gone = training.counts(split.training.groups) == 0
    if is_gone.any():
        frequencies = training.frequencies() + test.frequencies()
        whole = replace(training, codes=np.maximum(training.codes, test.codes)).counted(frequencies)
        training, test = divided(whole, np.where(is_gone[whole.codes], 0, test.frequencies()))
    if not test.frequencies().any():
        return None
    return Split(split.training.with_parts([training]), split.test.with_parts([test]))
