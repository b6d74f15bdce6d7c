"""Error rates counted on the training rows. Folds and draws repeat the whole training.

The work is reckoned from the sizes and never read from a clock, so every machine gives one answer.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.splits import Bootstrap, Folds
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.model import Model, train_again
from dfdiscrim.model.resampling import (
    HeldOut,
    Scored,
    fold_count,
    is_better_scored_again,
    leave_one_out,
    refit,
    refit_folds,
    scoring,
    without_values,
)
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.selection import Stepwise
from dfdiscrim.model.specification import Specification
from dfdiscrim.moments.sample import Part, Sample, StoredRows
from dfdiscrim.progress import progress
from dfdiscrim.validation.counting import Run, Use, counted, errors_of, replaying, weighted_mean

_MOST_VALUES_GATHERED = 2**21

Refit = tuple[Classifier, Rule, Sample]
"""What was trained on one fold, and the rows that it did not see."""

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


def apparent(classifier: Classifier, sample: Sample, rule: Rule) -> Run:
    return counted(partial(_score_refits, [(classifier, rule, sample)]), rule)


def left_out(held_out: HeldOut, rule: Rule) -> Run:
    """The priors and bounds stay at their values for the whole sample."""
    scan = partial(leave_one_out, held_out)
    if not held_out.by_folds:
        return counted(partial(_under_one_rule, scan, rule), rule)
    blocks = scan(without_values, rule.detail)
    return counted(replaying([(scored, rule) for scored in blocks]), rule)


def from_held_out(held_out: HeldOut, rule: Rule) -> Run:
    """The scores that the fit already has, all under one rule."""
    return counted(partial(_under_one_rule, held_out.scan, rule), rule)


def has_bounds_from_margins(rule: Rule) -> bool:
    return rule.bounds is not None and rule.bounds.method.startswith("loo")


def learns_from_rows(rule: Rule) -> bool:
    """Whether a fold's rule differs from the whole sample's."""
    sets_bounds = rule.bounds is not None and rule.bounds.request is not None
    return sets_bounds or rule.source == "minimax" or rule.min_typicality is not None


def cross_validated(
    specification: Specification,
    data: Dataset,
    folds: Folds,
    rule: Rule,
    *,
    complementary: bool = True,
) -> Run:
    """Folds are `complementary` if each trains on all the rows that it does not score."""
    train = partial(train_again, specification, rule)
    if complementary:
        trainings = refit_folds(train, data, folds)
    else:
        splits = progress(folds, folds.count, "folds")
        trainings = ((refit(train, data.subset(training)), test) for training, test in splits)
    refits = ((trained.classifier, trained.rule, test) for trained, test in trainings)
    sample = data.rows("Cross-validation")
    if is_better_scored_again(sample, folds.count):
        return counted(partial(_score_refits, list(refits)), rule)
    blocks = _score_refits(refits, lambda scored, own_rule: (without_values(scored), own_rule))
    return counted(replaying(blocks), rule)


def is_small(data: Dataset) -> bool:
    """Whether the rows are few enough to be brought into memory from Dask."""
    moments = data.moments
    return bool(moments.counts.sum() * (moments.width + 1) <= _MOST_VALUES_GATHERED)


def gathered_if_small(data: Dataset) -> Dataset:
    """Many passes over a few rows cost far less in memory than through Dask."""
    sample = data.sample
    if sample is None or not sample.lazy or not is_small(data):
        return data
    rows = sample.gathered()
    part = Part(StoredRows(rows.values), rows.codes, rows.weights, subjects=rows.subjects)
    return replace(data, sample=replace(sample, parts=[part], lazy=False))


def _under_one_rule[Answer](
    scan: Callable[..., list[Any]], rule: Rule, use: Use[Answer]
) -> list[Answer]:
    return scan(_given_rule(use, rule), rule.detail)


def _score_refits[Answer](refits: Iterable[Refit], use: Use[Answer]) -> list[Answer]:
    answers = []
    for fold, (classifier, rule, test) in enumerate(refits):
        answers += test.scan(scoring(classifier, _given_rule(use, rule), rule.detail, fold))
    return answers


def _given_rule[Answer](use: Use[Answer], rule: Rule) -> Callable[[Scored], Answer]:
    return lambda scored: use(scored, rule)


def bootstrap(classifier: Classifier, data: Dataset, rule: Rule, draws: int, seed: int) -> Array:
    """The matrix of Efron and Tibshirani's .632+ estimate, drawing within each group."""
    sample = data.rows_in_memory("The bootstrap", 'Use error_rates("normal"), or on Dask "kfold".')
    resampler = Bootstrap(sample)
    entries = np.arange(len(resampler.rows))
    votes = np.zeros((len(entries), sample.groups + len(rule.outcomes)))
    train = partial(train_again, classifier.specification, rule)
    for draw in progress(resampler.draws(draws, seed), draws, "bootstrap"):
        trained = refit(train, data.subset(draw.sample))
        decided = _outcomes_by_position(trained, sample, resampler.rows[draw.left_out > 0])
        votes[entries, decided[resampler.rows]] += draw.left_out
    times = votes.sum(axis=1)
    seen = times > 0
    codes = resampler.codes[seen]
    sizes = resampler.sizes[seen]
    if never := data.name_groups(np.bincount(codes, minlength=sample.groups) == 0):
        raise DiscriminantError(
            f"The bootstrap never left out a row of {never}, so it cannot score them. "
            'Raise draws=, drop a group of one row, or use error_rates("normal").'
        )
    out_of_bag = np.zeros((sample.groups, votes.shape[1]))
    np.add.at(out_of_bag, codes, votes[seen] * (sizes / times[seen])[:, None])
    out_of_bag /= out_of_bag.sum(axis=1, keepdims=True)
    return _blend_632_plus(apparent(classifier, sample, rule).matrix, out_of_bag, rule.priors)


def _outcomes_by_position(trained: Model, sample: Sample, wanted: Array) -> Array:
    """Each row's outcome, which is 0 unless the row is `wanted`."""
    (part,) = sample.parts
    decided = np.zeros(len(part.codes), dtype=int)

    def record(scored: Scored) -> None:
        decided[scored.rows.positions] = trained.rule.decide(scored.scores)

    test = part.counted(np.bincount(wanted, minlength=len(part.codes)))
    test.scan(scoring(trained.classifier, record, trained.rule.detail), sample.groups)
    return decided


def _blend_632_plus(inside: Array, outside: Array, priors: Array) -> Array:
    """Efron and Tibshirani's .632+ (Journal of the American Statistical Association 92, 1997).

    The relative overfit places the out-of-bag error between the apparent one and that of
    decisions which bear no relation to the groups. A row is in a draw with the chance
    1 - 1/e = 0.632.
    """
    unrelated = np.tile(priors @ inside, (len(priors), 1))
    low = priors @ errors_of(inside)
    high = priors @ errors_of(outside)
    chance = priors @ errors_of(unrelated)
    overfit = (min(high, chance) - low) / (chance - low) if min(high, chance) > low else 0.0
    capped = outside if high < chance else unrelated
    correction = (capped - inside) * 0.368 * 0.632 * overfit / (1 - 0.368 * overfit)
    return 0.368 * inside + 0.632 * outside + correction


def most_runs(classifier: Classifier, data: Dataset, rule: Rule, folds: int) -> int:
    """How many runs of so many folds fit the budget."""
    if not is_small(data):
        return 1
    return int(np.clip(_BUDGET / (folds * _training_time(classifier, data, rule)), 1, _MOST_RUNS))


def are_random(data: Dataset, folds: int) -> bool:
    """False if each row, or each subject, is a fold of its own."""
    has_subjects = data.sample is not None and data.sample.has_subjects
    return bool(folds < (len(data.subjects.ids) if has_subjects else data.moments.counts.sum()))


def independent_units(data: Dataset) -> Array:
    """Each group's subjects, or without those its rows."""
    has_subjects = data.sample is not None and data.sample.has_subjects
    return data.subjects.per_group if has_subjects else data.moments.counts


def depends_on_seed(run: Run, data: Dataset, folds: int, priors: Array) -> bool:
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


def _training_time(classifier: Classifier, data: Dataset, rule: Rule) -> float:
    specification = classifier.specification
    family = specification.family
    groups, width = data.moments.means.shape
    rows = data.moments.counts.sum()
    time = _PER_TRAINING + rows * width * (_PER_VALUE + _PER_PRODUCT * min(rows, width))
    if family.needs_memory or family.chooses_covariance:  # which compare all pairs of rows
        time += _PER_VALUE * rows**2
    if data.has_missing or (family.needs_rows and not family.needs_memory):
        time *= _ITERATION
    if specification.is_tuned:
        time *= _TUNING_OF_EVERYTHING if family.chooses_covariance else _TUNING
    elif specification.step(Stepwise) is not None:
        time *= 1 + _PER_COLUMN_SELECTED_FROM * min(rows, width)
    if any(step.is_tuned for step in specification.steps):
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
