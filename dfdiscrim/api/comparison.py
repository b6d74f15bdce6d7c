"""Comparing fits of one frame."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arguments import whole
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.model.rule import Rule
from dfdiscrim.moments.sample import Part
from dfdiscrim.results.result import DiscriminantResult
from dfdiscrim.validation.comparison import margin_of_difference, most_distinct, on_same_folds
from dfdiscrim.validation.counting import errors_of, weighted_mean
from dfdiscrim.validation.estimate import resampled_estimate


def compare(fits: Mapping[Any, DiscriminantResult], *, seed: int = 0) -> pd.DataFrame:
    """Compare fits of one frame by their errors, or the cost of those, on the same folds.

    Each is trained again on the rows that all of them can use, with any selection and tuning
    repeated inside the folds. All decide at the first one's priors and costs, without doubt.

    Parameters
    ----------
    fits : mapping of names to DiscriminantResult
        Two or more fits of one frame in memory, with the same groups, weights, subjects and
        `missing`. The first is the baseline.
    seed : int, default 0
        For the folds, which are repeated as in `DiscriminantResult.error_rates`.

    Returns
    -------
    DataFrame
        A row for each fit, with the rows used (`nobs`), the `total` error, the `auc` (NaN for over
        two groups) and the `log_loss`. `difference` is its total less the baseline's, so a
        negative one is a gain. `ci_low` and `ci_high` are its 95% confidence interval, from
        the paired errors of the rows, or of the subjects.

        If the baseline's costs are not all equal, there is also the `expected_cost`, and
        `difference` and its interval are of that, since it is what the rules try to keep low.

    Examples
    --------
    >>> from dfdiscrim import compare, datasets, discriminant
    >>> iris = datasets.load_iris()
    >>> sepals = discriminant("species ~ sepal_length + sepal_width", iris)
    >>> table = compare({"sepals": sepals, "all": discriminant("species ~ .", iris)})
    >>> bool(table.loc["all", "ci_high"] < 0)
    True
    >>> sepals = sepals.with_rule(costs=[1, 1, 5])
    >>> table = compare({"sepals": sepals, "all": discriminant("species ~ .", iris)})
    >>> bool(table.loc["all", "expected_cost"] < table.loc["sepals", "expected_cost"])
    True
    """
    seed = whole("seed", seed, 0)
    named = _read_fits(fits)
    first = next(iter(named.values()))
    shared = np.all([_rows_of(fit).codes >= 0 for fit in named.values()], axis=0)
    entrants = [(fit.classifier, _on_rows(fit, shared)) for fit in named.values()]
    rule = Rule(first.rule.priors, first.rule.costs)
    all_runs = on_same_folds(entrants, rule, seed)
    estimates = [
        resampled_estimate(*entrant, rule, runs, in_folds=True, seed=seed)
        for entrant, runs in zip(entrants, all_runs)
    ]
    each_mistake_once = 1 - np.eye(len(rule.priors))
    has_costs = np.ptp(rule.costs[each_mistake_once > 0]) > 0
    costs = rule.costs if has_costs else each_mistake_once
    largest = rule.priors @ costs.max(axis=1)
    losses = [weighted_mean((each.matrix * costs).sum(axis=1), rule.priors) for each in estimates]
    copies = most_distinct(entrants).copies_per_row.max()
    records = []
    for estimate, runs, loss in zip(estimates, all_runs, losses):
        difference = loss - losses[0]
        margin = 0.0
        if estimate is not estimates[0]:
            inflation = copies * max(estimate.inflation, estimates[0].inflation)
            margin = margin_of_difference(runs, all_runs[0], rule.priors, costs, inflation)
        assert estimate.losses is not None
        records.append(
            {
                "nobs": int(runs[0].confusion.sum()),
                "total": weighted_mean(errors_of(estimate.matrix), rule.priors),
                "auc": np.nan if estimate.area is None else estimate.area,
                "log_loss": weighted_mean(estimate.losses.log, rule.priors),
                "expected_cost": loss,
                "difference": difference,
                "ci_low": max(difference - margin, -largest),
                "ci_high": min(difference + margin, largest),
            }
        )
    table = pd.DataFrame(records, pd.Index(list(named), name="fit", tupleize_cols=False))
    return table if has_costs else table.drop(columns="expected_cost")


def _read_fits(fits: Any) -> dict[Hashable, Fit]:
    are_results = isinstance(fits, Mapping) and all(
        isinstance(fit, DiscriminantResult) for fit in fits.values()
    )
    if not are_results or len(fits) < 2:
        raise DiscriminantError(
            'compare() takes two or more fits by name, as in compare({"old": fit1, "new": fit2}).'
        )
    named = {name: result._fit for name, result in fits.items()}
    for name, fit in named.items():
        instead = f"Fit {name!r} on a pandas frame, or use error_rates(data=) on one test set."
        fit.data.rows_in_memory("compare()", instead)
    (first_name, first), *others = named.items()
    for name, fit in others:
        if what := _difference(first, fit):
            raise DiscriminantError(
                f"{first_name!r} and {name!r} differ in their {what}, so their errors cannot be "
                "paired. Fit both on one frame, with the same groups, weights, subject and missing."
            )
    return named


def _difference(first: Fit, second: Fit) -> str | None:
    """What keeps two fits from being compared, if anything does."""
    if not _have_one_frame(first, second):
        return "frames"
    one = _rows_of(first)
    other = _rows_of(second)
    shared = (one.codes >= 0) & (other.codes >= 0)
    if first.groups.values != second.groups.values or (one.codes != other.codes)[shared].any():
        return "groups"
    if (one.frequencies() != other.frequencies())[shared].any():
        return "weights"
    if not np.array_equal(_subjects_of(one, shared), _subjects_of(other, shared)):
        return "subjects"
    if first.specification.uses_missing != second.specification.uses_missing:
        return "use of missing values"
    return None


def _have_one_frame(first: Fit, second: Fit) -> bool:
    """Whether the rows are the same. One frame may have columns that the other lacks."""
    one = first.origin.source.frame
    other = second.origin.source.frame
    if not one.index.equals(other.index):
        return False
    read = {label for fit in (first, second) for label in fit.origin.source.columns_read()}
    return all(one[label].equals(other[label]) for label in read if label in one and label in other)


def _subjects_of(part: Part, rows: Array) -> Array:
    return np.empty(0) if part.subjects is None else part.subjects[rows]


def _rows_of(fit: Fit) -> Part:
    assert fit.data.sample is not None
    (part,) = fit.data.sample.parts
    return part


def _on_rows(fit: Fit, rows: Array) -> Dataset:
    data = fit.data.for_refits(fit.specification.needs_group_scatter)
    assert data.sample is not None
    (part,) = data.sample.parts
    if np.array_equal(rows, part.codes >= 0):
        return data
    kept = part.counted(np.where(rows, part.frequencies(), 0))
    if empty := data.name_groups(kept.counts(len(fit.groups)) == 0):
        raise DiscriminantError(
            f"No row of {empty} is complete for every fit. Compare fits on columns with fewer "
            'missing values, or fit all of them with missing="use".'
        )
    return replace(data.subset(data.sample.with_parts([kept])), resampled=False)
