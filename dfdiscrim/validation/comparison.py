"""Several ways of training, scored on the same rows and folds."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.folds import Folds, same_folds
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.resampling import default_fold_count, make_folds
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored
from dfdiscrim.model.training import refits_of
from dfdiscrim.moments.sample import Block, join
from dfdiscrim.stats.design_effect import sum_by_subject
from dfdiscrim.validation.counting import Run
from dfdiscrim.validation.cross_validation import (
    cross_validated,
    depends_on_seed,
    most_runs,
    total_error,
    until_steady,
)
from dfdiscrim.validation.intervals import Z, student_discount, subjects_df

Entrant = tuple[Classifier, Dataset]
"""A fit's classifier, and its own columns of the rows that all the fits share."""

_UNSEEN_DISAGREEMENTS = 1  # in each group, so that fits which agree on a few rows are not equal


def on_same_folds(entrants: Sequence[Entrant], rule: Rule, seed: int) -> list[list[Run]]:
    """Each entrant's runs."""
    dealer = most_distinct(entrants)
    asked = [(classifier.specification, data) for classifier, data in entrants]
    count = min(default_fold_count(*each) for each in asked)

    def run_all(seed: int) -> list[Run]:
        folds = make_folds(dealer, count, seed)
        deal = partial(_dealt_like, folds)
        return [
            cross_validated(refits_of(specification, data, deal), specification, rule)
            for specification, data in asked
        ]

    def totals(runs: list[Run]) -> Array:
        return np.array([total_error(run, rule.priors) for run in runs])

    first = run_all(seed)
    most = 1
    if any(depends_on_seed(run, dealer, count, rule.priors) for run in first):
        most = min(most_runs(*each, rule, count) for each in asked)
    rounds = until_steady(first, run_all, totals, most, seed)
    return [list(runs) for runs in zip(*rounds)]


def most_distinct(entrants: Sequence[Entrant]) -> Dataset:
    """The columns that tell most rows apart. True copies are equal in those too."""
    return max((data for _, data in entrants), key=lambda data: len(data.copies.ids))


def _dealt_like(folds: Folds, data: Dataset) -> Folds:
    return same_folds(folds, data.rows("compare()"))


def margin_of_difference(
    runs: Sequence[Run], baseline: Sequence[Run], priors: Array, costs: Array, inflation: float
) -> float:
    """Half the width of a 95% interval for the difference in expected cost, from paired losses.

    `costs` is true groups x assigned ones. If every mistake costs 1, this is the total error.
    The variance is the mean of the runs' own, since repeats add no rows.
    """
    variances = []
    for run, base in zip(runs, baseline):
        rows = _losses(run, costs)
        differences = rows.values[0] - _losses(base, costs).values[0]
        variance, df = _variance_of_mean(rows, differences, priors, costs.max(axis=1))
        variances.append(variance)
    discount = float(student_discount(df))
    return float(Z * np.sqrt(inflation * np.mean(variances) / discount)) if discount else np.inf


def _losses(run: Run, costs: Array) -> Block:
    """The rows in the order of their folds, with one value: the cost of the row's decision."""

    def of_block(scored: Scored, rule: Rule) -> Block:
        paid = costs[scored.rows.codes, rule.decide(scored.scores)]
        return scored.rows._replace(values=paid[None])

    assert run.scan is not None
    return join(run.scan(of_block))


def _variance_of_mean(
    rows: Block, values: Array, priors: Array, stakes: Array
) -> tuple[float, float]:
    """For the mean of `values` with the groups at their priors, and its degrees of freedom.

    `stakes` is the cost of each group's worst mistake, at which an unseen disagreement counts.
    """
    groups = len(priors)
    if rows.subjects is None:
        units = np.bincount(rows.codes, rows.frequencies, groups)
        means = np.bincount(rows.codes, rows.frequencies * values, groups) / units
        squares = rows.frequencies * (values - means[rows.codes]) ** 2
        by_group = np.bincount(rows.codes, squares, groups) / np.maximum(units - 1, 1) / units
        variance = priors**2 @ by_group
        df = float(units.sum()) - groups
    else:
        by_subject = sum_by_subject(rows, values, groups)
        units = by_subject.per_group
        variance = np.square(by_subject.influences @ priors).sum()
        df = subjects_df(by_subject, priors)
    unseen = np.sum((priors * stakes / units) ** 2)
    return float(variance + _UNSEEN_DISAGREEMENTS * unseen), float(df)
