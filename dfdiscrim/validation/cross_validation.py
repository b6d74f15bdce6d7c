"""Error rates counted on the training rows. Folds and draws repeat the whole training.

The work is reckoned from the sizes and never read from a clock, so every machine gives one answer.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.draws import Bootstrap
from dfdiscrim.data.folds import count_units
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.model import Model, settled, train_again
from dfdiscrim.model.resampling import (
    TIME_FOR_FOLDS,
    Predictions,
    Refits,
    make_folds,
    refit,
    scoring,
)
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored, without_values
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.training import refits_of, resample
from dfdiscrim.moments.sample import Sample
from dfdiscrim.progress import progress
from dfdiscrim.validation.counting import Run, Use, counted, errors_of, replaying, weighted_mean

_FEWEST_FOLDS_SHARING = 5
_SEED_SPREAD = 0.004  # the standard deviation over seeds that is aimed at
_FEWEST_RUNS = 5  # from which to judge that spread
_MOST_RUNS = 100
_RUN_PER_SAMPLE_SPREAD = 0.5  # one run varies at most about half as much as fresh samples do

# Rough milliseconds on one core.
_PER_EXACT_BOUND = 0.5
_PER_SEARCHED_GROUP = 4
_PER_LEARNED_RULE = 1.5
_USUAL_PATTERNS = 5  # of missing values in a fold


def apparent(classifier: Classifier, sample: Sample, rule: Rule) -> Run:
    return counted(partial(_score_refits, [(classifier, rule, sample)]), rule)


def left_out(held_out: Predictions, rule: Rule) -> Run:
    """The priors, calibration and bounds stay at their values for the whole sample."""
    if held_out.classifier.has_closed_leave_one_out:
        return counted(partial(_under_one_rule, held_out.left_out, rule), rule)
    blocks = held_out.left_out(without_values, rule.detail)
    return counted(replaying([(scored, rule) for scored in blocks]), rule)


def from_held_out(held_out: Predictions, rule: Rule) -> Run:
    """The scores that the fit already has, all under one rule."""
    return counted(partial(_under_one_rule, held_out.scan, rule), rule)


def has_bounds_from_margins(rule: Rule) -> bool:
    return rule.bounds is not None and rule.bounds.method.startswith("loo")


def learns_from_rows(rule: Rule) -> bool:
    """Whether a fold's rule differs from the whole sample's."""
    sets_bounds = rule.bounds is not None and rule.bounds.request is not None
    return sets_bounds or rule.source == "minimax" or rule.min_typicality is not None


def cross_validated(
    refits: Refits, specification: Specification, rule: Rule, *, nested: bool = False
) -> Run:
    """Each fold learns its calibration and its rule without its own rows.

    It takes the other folds' scores for that, unless its own rows have a closed form of
    leave-one-out, or the folds are `nested`. Among few folds the others' classifiers rest too much
    on the fold itself, so those are nested too.
    """
    shares_scores = not nested and refits.folds.count >= _FEWEST_FOLDS_SHARING

    def model_of(fold: int, classifier: Classifier, training: Dataset) -> Model:
        held_out = resample(classifier, training)
        if shares_scores and held_out.by_folds:
            held_out = held_out.for_fold(refits, fold)
        return settled(held_out, rule, rule.doubt, calibrates=specification.is_calibrated)

    def each_fold() -> Iterator[tuple[Classifier, Rule, Sample]]:
        for fold, (classifier, training, test) in enumerate(refits):
            model = refit(partial(model_of, fold, classifier), training)
            yield model.classifier, model.rule, test

    if refits.keeps_classifiers and not refits.scores_are_small:
        return counted(partial(_score_refits, list(each_fold())), rule)
    blocks = _score_refits(each_fold(), lambda scored, own: (without_values(scored), own))
    return counted(replaying(blocks), rule)


def in_random_folds(
    specification: Specification, data: Dataset, rule: Rule, count: int, seed: int
) -> Run:
    refits = refits_of(specification, data, partial(make_folds, count=count, seed=seed))
    return cross_validated(refits, specification, rule)


def _under_one_rule[Answer](
    scan: Callable[..., list[Any]], rule: Rule, use: Use[Answer]
) -> list[Answer]:
    return scan(_given_rule(use, rule), rule.detail)


def _score_refits[Answer](
    refits: Iterable[tuple[Classifier, Rule, Sample]], use: Use[Answer]
) -> list[Answer]:
    answers = []
    for fold, (classifier, rule, test) in enumerate(refits):
        answers += test.scan(scoring(classifier, _given_rule(use, rule), rule.detail, fold))
    return answers


def _given_rule[Answer](use: Use[Answer], rule: Rule) -> Callable[[Scored], Answer]:
    return lambda scored: use(scored, rule)


def bootstrap(classifier: Classifier, data: Dataset, rule: Rule, draws: int, seed: int) -> Array:
    """The matrix of Efron and Tibshirani's .632+ estimate, drawing within each group."""
    sample = data.rows_in_memory("The bootstrap", 'Use error_rates("normal"), or on Dask "kfold".')
    resampler = Bootstrap(sample, copied=data.copies_per_row > 1)
    entries = np.arange(len(resampler.rows))
    votes = np.zeros((len(entries), sample.groups + len(rule.outcomes)))
    train = partial(train_again, classifier.specification, rule)
    for draw in progress(resampler.draws(draws, seed), draws, "bootstrap"):
        trained = refit(train, replace(data.subset(draw.sample), may_be_copies=True))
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


def most_runs(specification: Specification, data: Dataset, rule: Rule, folds: int) -> int:
    """How many runs of so many folds there is time for. Slow training gets one."""
    if not data.is_small:
        return 1
    cost = specification.cost(data)
    groups = len(rule.priors)
    if specification.is_calibrated or learns_from_rows(rule):
        cost += _PER_LEARNED_RULE * (_USUAL_PATTERNS if data.has_missing else 1)
    if rule.bounds and "exact" in rule.bounds.method:
        cost += _PER_EXACT_BOUND * groups * (groups - 1)
    if rule.source == "minimax" or rule.min_typicality is not None:
        cost += _PER_SEARCHED_GROUP * groups
    runs = int(TIME_FOR_FOLDS / (folds * cost))
    return min(runs, _MOST_RUNS) if runs >= _FEWEST_RUNS else 1


def are_random(data: Dataset, folds: int) -> bool:
    """False if each distinct row, or each subject, is a fold of its own."""
    return folds < count_units(data)


def depends_on_seed(run: Run, data: Dataset, folds: int, priors: Array) -> bool:
    """Whether another seed could move the total."""
    if not are_random(data, folds):
        return False
    units = data.independent_counts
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
