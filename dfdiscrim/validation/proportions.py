"""The share of each group in an unlabelled sample, from the mean posteriors.

Column i of A is the mean held-out posterior of group i's rows, and q is the sample's mean
posterior. The shares w solve A w = q, however poorly calibrated the posteriors are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored
from dfdiscrim.progress import progress

_DRAWS = 1000  # which leave 25 beyond each end of an interval
_WEIGHT_OF_CONSTRAINT = 1e5  # leaves the sum of the shares within 1e-10 of 1
_UNSEEN_ITEMS = 4  # as in Agresti and Coull's interval, so that a share of 0 is not certain
_UNSEEN_STRAYS = 1  # likewise, for a group whose rows were all told apart from the others


class Sums(NamedTuple):
    """Sums of the posteriors of some rows.

    With subjects there is one row of `totals` (and one of `rows`) for each of the `ids`. Without,
    there is a single one, and `products` sums their outer products.
    """

    rows: Array
    totals: Array
    products: Array | None
    ids: Array | None


class Mean(NamedTuple):
    """A mean posterior, the covariance of one independent unit, and the number of those."""

    value: Array
    covariance: Array
    units: float


def sums_of(posteriors: Array, weights: Array, subjects: Array | None) -> Sums:
    """`posteriors` is groups x rows."""
    weighted = posteriors * weights
    if subjects is None:
        return Sums(weights.sum()[None], weighted.sum(axis=1)[None], weighted @ posteriors.T, None)
    return _by_subject(subjects, weights, weighted.T)


def mean_of(parts: Sequence[Sums]) -> Mean:
    rows = np.concatenate([part.rows for part in parts])
    totals = np.vstack([part.totals for part in parts])
    value = totals.sum(axis=0) / rows.sum()
    ids = [part.ids for part in parts if part.ids is not None]
    if not ids:
        products = sum(part.products for part in parts if part.products is not None)
        return Mean(value, products / rows.sum() - np.outer(value, value), rows.sum())
    subjects = _by_subject(np.concatenate(ids), rows, totals)
    residuals = (subjects.totals - np.outer(subjects.rows, value)) / subjects.rows.mean()
    return Mean(value, residuals.T @ residuals / len(residuals), len(residuals))


def held_out_means(held_out: Predictions, rule: Rule) -> list[Mean]:
    """The columns of A."""

    def of_block(scored: Scored) -> list[tuple[int, Sums]]:
        found = []
        posteriors = rule.posteriors(scored.scores.log_densities)
        for group in np.unique(scored.rows.codes).tolist():
            is_member = scored.rows.codes == group
            rows = scored.rows.without_values().where(is_member)
            found.append(
                (group, sums_of(posteriors[:, is_member], rows.frequencies, rows.subjects))
            )
        return found

    by_group: list[list[Sums]] = [[] for _ in rule.priors]
    for block in held_out.scan(of_block):
        for group, sums in block:
            by_group[group].append(sums)
    return list(map(mean_of, by_group))


def shares_with_intervals(columns: Sequence[Mean], mixed: Mean, seed: int) -> Array:
    """3 x groups: the shares, and the 2.5% and 97.5% points of those from redrawn means."""
    random = np.random.default_rng(seed)
    matrix = np.column_stack([column.value for column in columns])
    shares = _solve(matrix, mixed.value)
    mixed_draws = _redrawn(mixed, matrix, _UNSEEN_ITEMS, random)
    column_draws = [
        _redrawn(column, np.delete(matrix, group, axis=1), _UNSEEN_STRAYS, random)
        for group, column in enumerate(columns)
    ]
    pairs = progress(zip(np.stack(column_draws, axis=2), mixed_draws), _DRAWS, "draws")
    least, most = zip(*(_range_of_shares(*pair) for pair in pairs))
    low = np.quantile(least, 0.025, axis=0)
    high = np.quantile(most, 0.975, axis=0)
    return np.array([shares, np.minimum(low, shares), np.maximum(high, shares)])


def _by_subject(ids: Array, rows: Array, totals: Array) -> Sums:
    distinct, places = np.unique(ids, return_inverse=True)
    by_subject = np.zeros((len(distinct), totals.shape[1]))
    np.add.at(by_subject, places, totals)
    return Sums(np.bincount(places, rows), by_subject, None, distinct)


def _redrawn(mean: Mean, unseen: Array, count: float, random: np.random.Generator) -> Array:
    """Draws x groups: means of other samples, from a t distribution, whatever the rows.

    The covariance also takes in `count` imagined units, spread evenly over the `unseen` columns.
    """
    deviations = unseen - mean.value[:, None]
    scatter = mean.units * mean.covariance + count * deviations @ deviations.T / deviations.shape[1]
    df = max(mean.units - 1, 1)
    # The symmetric root is unique, so that rounding cannot change which draws are made.
    variances, axes = np.linalg.eigh(scatter / (mean.units + count) / df)
    root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
    deviations = random.standard_normal((_DRAWS, len(root))) @ root
    return mean.value + deviations * np.sqrt(df / random.chisquare(df, (_DRAWS, 1)))


def _range_of_shares(matrix: Array, target: Array) -> tuple[Array, Array]:
    """Where a pair of groups is told apart no better than by chance, any split of theirs fits."""
    shares = _solve(matrix, target)
    own = matrix.diagonal()
    confused = own[:, None] + own - matrix - matrix.T <= 0  # as each group is with itself
    return np.where(confused.sum(axis=1) > 1, 0, shares), np.minimum(confused @ shares, 1)


def _solve(matrix: Array, target: Array) -> Array:
    """Least squares for shares that are not negative, with a heavy row that makes them sum to 1."""
    heavy = np.vstack([matrix, np.full(len(target), _WEIGHT_OF_CONSTRAINT)])
    shares, _ = scipy.optimize.nnls(heavy, np.append(target, _WEIGHT_OF_CONSTRAINT))
    return shares / shares.sum()
