"""How often to repeat random folds: until the seed hardly matters, or the work grows too long.

The work is reckoned from the sizes and never read from a clock, so every machine gives one answer.
"""

from collections.abc import Callable, Sequence

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.decision.rule import Rule
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.inference.counting import Run, errors_of, weighted_mean
from dfdiscrim.inference.resampling import is_small, learns_from_rows
from dfdiscrim.progress import progress
from dfdiscrim.training.classifier import Classifier
from dfdiscrim.training.refits import fold_count

_SEED_SPREAD = 0.004  # the standard deviation over seeds that is aimed at
_FEWEST_RUNS = 5  # from which to judge that spread
_MOST_RUNS = 100
_RUN_PER_SAMPLE_SPREAD = 0.5  # one run varies at most about half as much as fresh samples do

# Rough milliseconds on one core.
_BUDGET = 1500
_PER_TRAINING = 0.6
_PER_VALUE = 1e-5
_PER_PRODUCT = 1e-7
_PER_EXACT_BOUND = 0.5
_PER_SIMULATED_GROUP = 4
# Multiples of one training of the normal family.
_PER_COLUMN_SELECTED_FROM = 0.12
_ITERATION = 10
_TUNING = 8
_TUNING_OF_EVERYTHING = 30


def most_runs(classifier: Classifier, data: TrainingSet, rule: Rule, folds: int) -> int:
    """How many runs of so many folds fit the budget."""
    if not is_small(data):
        return 1
    return int(np.clip(_BUDGET / (folds * _training_time(classifier, data, rule)), 1, _MOST_RUNS))


def are_random(data: TrainingSet, folds: int) -> bool:
    """False if each row, or each subject, is a fold of its own."""
    has_subjects = data.sample is not None and data.sample.has_subjects
    return bool(folds < (len(data.subjects.ids) if has_subjects else data.moments.counts.sum()))


def independent_units(data: TrainingSet) -> Array:
    """Each group's subjects, or without those its rows."""
    has_subjects = data.sample is not None and data.sample.has_subjects
    return data.subjects.per_group if has_subjects else data.moments.counts


def is_lottery(run: Run, data: TrainingSet, folds: int, priors: Array) -> bool:
    """Whether another seed could move the total."""
    if not are_random(data, folds):
        return False
    units = independent_units(data)
    # One error more and one less keep a run without errors from seeming certain.
    errors = (errors_of(run.matrix) * units + 1) / (units + 2)
    spread = np.sqrt(np.sum(priors**2 * errors * (1 - errors) / units))
    return bool(_RUN_PER_SAMPLE_SPREAD * spread > _SEED_SPREAD)


def seed_of_run(seed: int, number: int) -> int:
    """The first run has the user's seed. No other run is shared between two seeds."""
    if not number:
        return seed
    return int(np.random.SeedSequence([seed, number]).generate_state(1)[0])


def until_steady[Outcome](
    first: Outcome,
    again: Callable[[int], Outcome],
    figure: Callable[[Outcome], Array | float],
    most: int,
    seed: int,
) -> list[Outcome]:
    """Up to `most` runs, each made by `again(seed)`, until the mean of their figures is steady."""
    runs = [first]
    figures = [figure(first)]
    for number in progress(range(1, most), most - 1, "repeats"):
        if len(runs) >= _FEWEST_RUNS and _standard_error(figures) <= _SEED_SPREAD:
            break
        try:
            runs.append(again(seed_of_run(seed, number)))
        except DiscriminantError:  # repeats that nobody asked for must not spoil a good first run
            continue
        figures.append(figure(runs[-1]))
    return runs


def total_error(run: Run, priors: Array) -> float:
    return weighted_mean(errors_of(run.matrix), priors)


def _standard_error(figures: Sequence[Array | float]) -> float:
    """Of the mean over runs, or with several figures for each run, the largest such."""
    return float(np.array(figures).std(axis=0, ddof=1).max() / np.sqrt(len(figures)))


def _training_time(classifier: Classifier, data: TrainingSet, rule: Rule) -> float:
    specification = classifier.specification
    family = specification.family
    groups, width = data.moments.means.shape
    rows = data.moments.counts.sum()
    time = _PER_TRAINING + rows * width * (_PER_VALUE + _PER_PRODUCT * min(rows, width))
    if family.needs_memory or family.chooses_covariance:  # which compare all pairs of rows
        time += _PER_VALUE * rows**2
    if data.has_gaps or (family.needs_rows and not family.needs_memory):
        time *= _ITERATION
    if specification.is_tuned:
        time *= _TUNING_OF_EVERYTHING if family.chooses_covariance else _TUNING
    elif specification.stepwise is not None:
        time *= 1 + _PER_COLUMN_SELECTED_FROM * min(rows, width)
    if specification.screening is not None and specification.screening.top == "auto":
        time *= _TUNING_OF_EVERYTHING
    with_held_out_scores = 1.5 if classifier.has_closed_leave_one_out else 1 + fold_count(data)
    if specification.calibration == "auto":
        time *= with_held_out_scores
    if learns_from_rows(rule):
        time *= with_held_out_scores
    if rule.bounds and "exact" in rule.bounds.method:
        time += _PER_EXACT_BOUND * groups * (groups - 1)
    if rule.source == "minimax" and not (groups == 2 and classifier.linear):
        time += _PER_SIMULATED_GROUP * groups
    return float(time)
