"""Several ways of training, scored on the same rows and folds."""

from collections.abc import Sequence

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.resampling import Scored, fold_count, make_folds
from dfdiscrim.model.rule import Rule
from dfdiscrim.moments.sample import Block, join
from dfdiscrim.validation import cross_validation
from dfdiscrim.validation.counting import Run
from dfdiscrim.validation.cross_validation import cross_validated
from dfdiscrim.validation.intervals import Z, student_discount, subjects_df, sum_by_subject

Entrant = tuple[Classifier, Dataset]
"""A fit's classifier, and its own columns of the rows that all the fits share."""

_UNSEEN_DISAGREEMENTS = 1  # in each group, so that fits which agree on a few rows are not equal


def on_same_folds(entrants: Sequence[Entrant], rule: Rule, seed: int) -> list[list[Run]]:
    """Each entrant's runs. The folds follow from the groups and subjects, which all share."""
    first_data = entrants[0][1]
    count = fold_count(first_data)

    def run_all(seed: int) -> list[Run]:
        return [
            cross_validated(classifier.specification, data, make_folds(data, count, seed), rule)
            for classifier, data in entrants
        ]

    def totals(runs: list[Run]) -> Array:
        return np.array([cross_validation.total_error(run, rule.priors) for run in runs])

    first = run_all(seed)
    most = 1
    if any(cross_validation.depends_on_seed(run, first_data, count, rule.priors) for run in first):
        most = min(cross_validation.most_runs(*entrant, rule, count) for entrant in entrants)
    rounds = cross_validation.until_steady(first, run_all, totals, most, seed)
    return [list(runs) for runs in zip(*rounds)]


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
