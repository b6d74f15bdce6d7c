"""Error rates counted on the training rows. Folds and draws repeat the whole training."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.data.splits import Bootstrap, Folds
from dfdiscrim.decision.rule import Rule
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.inference.counting import Run, Use, counted, errors_of, replaying
from dfdiscrim.moments.sample import Part, Sample, StoredRows
from dfdiscrim.progress import progress
from dfdiscrim.training.classifier import Classifier
from dfdiscrim.training.held_out import HeldOut
from dfdiscrim.training.leave_one_out import leave_one_out
from dfdiscrim.training.refits import (
    Scored,
    is_better_scored_again,
    refit,
    refit_folds,
    scoring,
    without_values,
)
from dfdiscrim.training.specification import Specification
from dfdiscrim.training.train import Trained, train_again

_MOST_VALUES_GATHERED = 2**21

Refit = tuple[Classifier, Rule, Sample]
"""What was trained on one fold, and the rows that it did not see."""


def apparent(classifier: Classifier, sample: Sample, rule: Rule) -> Run:
    return counted(partial(_score_refits, [(classifier, rule, sample)]), rule)


def left_out(held_out: HeldOut, rule: Rule) -> Run:
    """The priors and bounds stay at their values for the whole sample."""
    scan = partial(leave_one_out, held_out.classifier, held_out.data)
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
    data: TrainingSet,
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
    sample = data.rows("Cross-validation", "Refit on the data.")
    if is_better_scored_again(sample, folds.count):
        return counted(partial(_score_refits, list(refits)), rule)
    blocks = _score_refits(refits, lambda scored, own_rule: (without_values(scored), own_rule))
    return counted(replaying(blocks), rule)


def is_small(data: TrainingSet) -> bool:
    """Whether the rows are few enough to be brought into memory from Dask."""
    moments = data.moments
    return bool(moments.counts.sum() * (moments.width + 1) <= _MOST_VALUES_GATHERED)


def gathered_if_small(data: TrainingSet) -> TrainingSet:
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


def bootstrap(
    classifier: Classifier, data: TrainingSet, rule: Rule, draws: int, seed: int
) -> Array:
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
    if never := data.layout.name_groups(np.bincount(codes, minlength=sample.groups) == 0):
        raise DiscriminantError(
            f"The bootstrap never left out a row of {never}, so it cannot score them. "
            'Raise draws=, drop a group of one row, or use error_rates("normal").'
        )
    out_of_bag = np.zeros((sample.groups, votes.shape[1]))
    np.add.at(out_of_bag, codes, votes[seen] * (sizes / times[seen])[:, None])
    out_of_bag /= out_of_bag.sum(axis=1, keepdims=True)
    return _blend_632_plus(apparent(classifier, sample, rule).matrix, out_of_bag, rule.priors)


def _outcomes_by_position(trained: Trained, sample: Sample, wanted: Array) -> Array:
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
