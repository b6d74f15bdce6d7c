"""Choosing a family's setting by the Brier score of held-out rows.

The score takes no account of the fit's priors and costs, so that a change of rule never changes
the densities. Its own priors, by which the groups also weigh, go with the square roots of their
sizes: at equal priors a few rows of a small group would sway the choice, and at proportional ones
a rare group would have no say.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.splits import Split, by_subject, divided, stratified
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Setting
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.normal import Normal
from dfdiscrim.families.trials import score_settings
from dfdiscrim.moments.missing import first_moments
from dfdiscrim.moments.sample import Block, Part, Sample, StoredRows, join, thinned
from dfdiscrim.progress import progress

LINEAR = Setting(Normal(), CovarianceOptions())

_FOLDS = 5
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


class _Losses(NamedTuple):
    """Arrays of settings x rows, which are NaN for a setting that cannot be fitted."""

    brier: Array
    wrong: Array


def choose(
    settings: Sequence[Setting],
    data: Dataset,
    columns_of: Callable[[Dataset], Array],
    *,
    prefer_linear: bool,
) -> tuple[Setting, Tuning]:
    """The best setting, or if `prefer_linear` the linear rule within a standard error of it.

    `columns_of` gives the columns that can be used in a part of the rows.
    """
    priors = np.sqrt(data.moments.counts)
    trials = _Trials([*settings, LINEAR], columns_of, priors)
    folds = progress(_folds(data), _FOLDS, "tuning")
    rows, losses = zip(*(trials.losses(training, test) for training, test in folds))
    scored = join(rows)
    brier, wrong = map(np.hstack, zip(*losses))
    shares = _shares(scored, priors)
    means = brier @ shares
    errors = wrong @ _shares(scored, np.ones(len(priors)))
    if np.isnan(means[:-1]).all():
        raise DiscriminantError(
            f'Nothing can be chosen by "auto", since no setting can be fitted to part of the rows. '
            f"{trials.first_refusal}"
        )
    best = best_of(means[:-1])
    if prefer_linear and means[-1] <= means[best] + _standard_error(brier[best], shares, scored):
        best = -1
    scores = [Score(float(mean), float(error)) for mean, error in zip(means, errors)]
    linear = None if np.isnan(means[-1]) else scores[-1]
    tried = int(np.count_nonzero(~np.isnan(means[:-1])))
    return trials.settings[best], Tuning(tried, scores[best], linear)


def best_of(scores: Array) -> int:
    """The position of the least score. Rounding must not break a tie, which goes to the earlier."""
    return int(np.nanargmin(scores.round(10)))


def brier_scores(data: Dataset, score: Callable[[Dataset, Array], Array]) -> Array:
    """The held-out score of each of several ways to train, or NaN for one that fails.

    From a fold's training set and held-out values, `score` gives ways x groups x rows.
    """
    priors = np.sqrt(data.moments.counts)
    blocks = []
    losses = []
    for training, test in progress(_folds(data), _FOLDS, "tuning"):
        blocks.append(test.without_values())
        losses.append(_losses(score(training, test.values), test.codes, priors).brier)
    return np.hstack(losses) @ _shares(join(blocks), priors)


class _Trials:
    """The settings, in batches of one family and one covariance, which can share their work."""

    def __init__(
        self, settings: list[Setting], columns_of: Callable[[Dataset], Array], priors: Array
    ) -> None:
        self.settings = settings
        self.first_refusal = ""
        self._columns_of = columns_of
        self._priors = priors

    def losses(self, training: Dataset, test: Block) -> tuple[Block, _Losses]:
        columns = self._columns_of(training)
        own = training.of_columns(columns)
        log_densities, refusals = score_settings(self.settings, own, test.values[columns])
        if refusals and not self.first_refusal:
            self.first_refusal = str(refusals[0])
        return test.without_values(), _losses(log_densities, test.codes, self._priors)


def _losses(log_densities: Array, codes: Array, priors: Array) -> _Losses:
    """From settings x groups x rows. A row's Brier score is the sum of (posterior - truth)^2."""
    posteriors = np.exp(log_densities - log_densities.max(axis=1, keepdims=True))
    posteriors *= priors[:, None]
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    own = posteriors[:, codes, np.arange(len(codes))]
    brier = np.square(posteriors).sum(axis=1) - 2 * own + 1
    return _Losses(brier, log_densities.argmax(axis=1) != codes)


def _shares(rows: Block, priors: Array) -> Array:
    """Each row's part in a mean in which the groups weigh in proportion to `priors`."""
    counts = np.bincount(rows.codes, rows.frequencies)
    shares = priors[rows.codes] * rows.frequencies / counts[rows.codes]
    return shares / shares.sum()


def _standard_error(losses: Array, shares: Array, rows: Block) -> float:
    """Of the mean loss, from the spread within groups of rows or, if there are any, of subjects."""
    own_totals = np.bincount(rows.codes, shares * losses)[rows.codes]
    own_means = own_totals / np.bincount(rows.codes, shares)[rows.codes]
    parts = shares * (losses - own_means)
    if rows.subjects is None:
        return float(np.sqrt(np.sum(parts**2 / rows.frequencies)))
    subjects = np.unique(rows.subjects, return_inverse=True)[1]
    return float(np.linalg.norm(np.bincount(subjects, parts)))


def _folds(data: Dataset) -> Iterator[tuple[Dataset, Block]]:
    """Each fold's training set and held-out rows, from a part of the rows if there are many."""
    groups, width = data.moments.means.shape
    most_scored = max(_MOST_ROWS_SCORED, _FEWEST_ROWS_PER_GROUP * groups)
    most = max(_MOST_ROWS_TRAINED, most_scored, _FEWEST_ROWS_PER_GROUP_AND_COLUMN * groups * width)
    sample = data.rows('Choosing by "auto"', "Give a value.")
    sample = _in_own_order(thinned(sample, most), data)
    whole = replace(data.of_moments(first_moments(sample, data.moments.by_group)), sample=sample)
    if sample.has_subjects:
        folds = by_subject(sample, whole.subjects, _FOLDS, seed=0)
    else:
        folds = stratified(sample, _FOLDS, seed=0)
    splits = [split for split in map(_keeping_every_group, folds) if split is not None]
    if not splits:
        raise DiscriminantError(
            'Choosing by "auto" holds rows out, and every group has only one subject. Add '
            "subjects, or give a value."
        )
    for training, test in splits:
        trial = replace(whole.subset(training, test), trial=True)
        yield trial, thinned(test, most_scored // _FOLDS).gathered()


def _in_own_order(sample: Sample, data: Dataset) -> Sample:
    """The rows in memory, sorted by how far they are from their group's mean.

    The folds, and so the choice, then do not depend on the order of the rows or on their units.
    """
    rows = sample.gathered()
    moments = data.moments
    spreads = np.sqrt(moments.within_diagonal / moments.df)
    residuals = (rows.values - moments.means.T[:, rows.codes]) / spreads[:, None]
    distances = np.nansum(np.square(residuals), axis=0).astype(np.float32)  # to keep ties tied
    rows = rows.where(distances.argsort(kind="stable"))
    subjects = rows.subjects
    if subjects is not None:
        _, first_rows, places = np.unique(subjects, return_index=True, return_inverse=True)
        subjects = first_rows[places]
    part = Part(StoredRows(rows.values), rows.codes, rows.weights, subjects=subjects)
    return replace(sample, parts=[part], lazy=False)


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
