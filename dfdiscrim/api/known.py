"""Rules without training rows: from a table of means and covariances, or for known populations."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfdiscrim.api.fitting import ModelOptions
from dfdiscrim.arguments import numbers, whole
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, Variables
from dfdiscrim.data.reader import Origin
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Family
from dfdiscrim.families.populations import Populations
from dfdiscrim.fit import Fit
from dfdiscrim.formula.design import Design, code
from dfdiscrim.formula.expressions import Column
from dfdiscrim.formula.factors import Factor
from dfdiscrim.frames.labels import Levels, check_group_limit, read_labels
from dfdiscrim.frames.tables import in_formula
from dfdiscrim.model.specification import Specification
from dfdiscrim.moments.moments import DenseScatter, Moments, known_moments
from dfdiscrim.results.bayes_rule import BayesRule
from dfdiscrim.results.doubt import DoubtfulBounds
from dfdiscrim.results.options import (
    Costs,
    PerGroup,
    Priors,
    in_order,
    per_group,
    read_covariance,
    train_as_asked,
)
from dfdiscrim.results.result import DiscriminantResult


def from_statistics(
    means: pd.DataFrame | Mapping[Any, Mapping[Any, float]] | ArrayLike,
    cov: ArrayLike | Mapping[Any, ArrayLike],
    counts: PerGroup | None = None,
    *,
    priors: Priors = "equal",
    costs: Costs = None,
    doubt: float | PerGroup | DoubtfulBounds | None = None,
    family: str | Family = "normal",
    covariance: Literal["pooled", "separate"] | ArrayLike | None = None,
    shrinkage: float = 0,
    pooling: float = 0,
    missing: Literal["drop", "use"] = "drop",
) -> DiscriminantResult:
    """Fit from a published table of means and covariances.

    Parameters
    ----------
    means : DataFrame or mapping
        Groups x variables, or {group: {variable: mean}}.
    cov : matrix or mapping
        The pooled covariance for a linear rule, or {group: covariance} for a quadratic one.
    counts : mapping or sequence, optional
        Each group's size: by label, or in the order of the rows of `means`. Without them the
        means and covariances count as known.
    priors, costs, doubt : optional
        As for `discriminant`.
    family : str or Family, default "normal"
        One that needs no rows: "normal" or "predictive".
    covariance : {"pooled", "separate"} or matrix, optional
        As for `discriminant`. By default it follows the form of `cov`.
    shrinkage, pooling : float, default 0
        As for `discriminant`. They need `counts`.
    missing : {"drop", "use"}, default "drop"
        With "use", an incomplete row is answered from the predictors that it has.

    Returns
    -------
    DiscriminantResult
        A fit that holds no rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from dfdiscrim import from_statistics
    >>> means = pd.DataFrame({"height": [165, 178]}, index=["f", "m"])
    >>> round(from_statistics(means, [[49]]).error_rates().total, 3)
    0.177
    """
    # Read the tables. `order` puts the rows of the means in the order of the groups.
    table, groups = _read_means(means)
    order = np.argsort([groups.positions[label] for label in table.index])
    if (np.diff(order) < 0).any():
        _check_by_label(priors, costs, doubt)
    design = _design_of_columns(table.columns.tolist())
    by_group = isinstance(cov, Mapping)
    given = in_order("cov", cov, groups) if by_group else [cov]
    matrices = np.array([read_covariance("cov", matrix, design.names) for matrix in given])

    # Read the options, and refuse those that need rows.
    if isinstance(family, str) and family == "auto":
        raise _needs_rows('family="auto"', 'family="normal"')
    if covariance is None:
        covariance = "separate" if by_group else "pooled"
    options = ModelOptions.checked(family, covariance, shrinkage, pooling).for_missing(missing)
    specification = options.for_design(design)
    _check_table_suffices(specification, by_group)

    # Turn the tables into the moments that rows would have given.
    if counts is None:
        specification = _with_known_covariance(specification, matrices, by_group)
        moments = known_moments(table.to_numpy()[order])
    else:
        sizes = _read_counts(counts, table.index)[order]
        dfs = sizes - 1 if by_group else np.array([sizes.sum() - len(sizes)])
        scatter = DenseScatter(matrices * dfs[:, None, None], by_group)
        moments = Moments(sizes, table.to_numpy()[order], scatter)
    data = Dataset(groups.values, Variables.of_design(design), moments)
    model = train_as_asked(specification, data, groups, priors, costs, doubt)
    return DiscriminantResult(Fit(Origin(design, groups, from_table=True), model))


def _check_by_label(*options: Any) -> None:
    if any(isinstance(option, list | tuple | np.ndarray) for option in options):
        raise DiscriminantError(
            "The rows of means are not in sorted order, so a sequence of priors, costs or levels "
            "could follow either order. Give it as a dict by label."
        )


def _check_table_suffices(specification: Specification, by_group: bool) -> None:
    if specification.covariance.separate and not by_group:
        raise DiscriminantError(
            'covariance="separate" needs cov as {group: matrix}. Give one for each group.'
        )
    if specification.family.needs_rows:
        raise _needs_rows(f'family="{specification.family.name}"', 'family="normal"')
    if specification.tunes_pooling:
        raise _needs_rows('pooling="auto"', "a number")


def _needs_rows(what: str, instead: str) -> DiscriminantError:
    return DiscriminantError(
        f"{what} needs the rows, and a table has none. Use {instead}, or fit the data with "
        "discriminant()."
    )


def _with_known_covariance(
    specification: Specification, matrices: Array, by_group: bool
) -> Specification:
    options = specification.covariance
    alters_cov = options.regularised or options.known is not None or options.separate != by_group
    if alters_cov:
        raise DiscriminantError(
            "Without counts=, cov is known and is used as it is. Give counts=, or drop the option."
        )
    return replace(specification, covariance=replace(options, known=matrices))


_LARGEST_MEAN = 1e140  # so that sums of squares cannot overflow


def _read_means(means: Any) -> tuple[pd.DataFrame, Levels]:
    if isinstance(means, Mapping):
        means = pd.DataFrame(
            [pd.Series(row) for row in means.values()], pd.Index(list(means), tupleize_cols=False)
        )
    values = numbers("means", means)
    is_table = values.ndim == 2 and len(values) >= 2 and values.size > 0
    if not is_table or np.abs(values).max() > _LARGEST_MEAN:
        raise DiscriminantError(
            "means must be a table with a row for each of two or more groups, and a column per "
            "variable."
        )
    labels = means.axes if isinstance(means, pd.DataFrame) else []
    table = pd.DataFrame(values, *labels)
    groups = read_labels(table.index.to_flat_index().to_series(), table.index.name).present()
    if len(groups) < len(table) or table.columns.has_duplicates:
        raise DiscriminantError(
            "means has a repeated or missing label. Name each group and variable once."
        )
    check_group_limit(groups)
    return table, groups


def _design_of_columns(names: list[Hashable]) -> Design:
    """Each name is a numeric term of its own."""
    factors = [Factor(name, Column(name), {name: True}) for name in names]
    terms = tuple((place,) for place in range(len(names)))
    return code(" + ".join(map(in_formula, names)), factors, terms, {})


def _read_counts(counts: Any, rows: pd.Index) -> Array:
    sizes = per_group("counts", counts, Levels(None, tuple(rows)))
    if (sizes < 1).any() or (sizes % 1).any() or sizes.max() > 1e12:
        raise DiscriminantError(
            "counts must be whole numbers from 1 to 1e12: the size of each group."
        )
    return sizes


def bayes_rule(
    populations: Mapping[Any, Any],
    priors: Priors = "equal",
    costs: Costs = None,
    doubt: float | PerGroup | DoubtfulBounds | None = None,
    *,
    seed: int = 0,
) -> BayesRule:
    """Apply the decision rule to known populations.

    Parameters
    ----------
    populations : mapping
        For each group, a distribution with `logpdf` or `logpmf`, such as a frozen one from SciPy.
    priors : {"equal", "minimax"}, mapping or sequence, default "equal"
        Each group's prior probability.
    costs : mapping, sequence or matrix, optional
        The cost of misclassifying a member of each group, or a matrix with true groups as rows.
    doubt : float, mapping or DoubtfulBounds, optional
        The highest acceptable error for a group.
    seed : int, default 0
        For the draws that minimax priors, doubtful bounds and error rates come from.

    Returns
    -------
    BayesRule
        With `predict`, `predict_proba` and `error_rates`.

    Examples
    --------
    >>> from scipy import stats
    >>> from dfdiscrim import bayes_rule
    >>> rule = bayes_rule({"quiet": stats.poisson(2), "busy": stats.poisson(7)})
    >>> rule.predict([1, 9]).tolist()
    ['quiet', 'busy']
    """
    if not isinstance(populations, Mapping) or len(populations) < 2:
        raise DiscriminantError(
            "populations must map two or more groups to their distributions, as a dict."
        )
    groups = read_labels(pd.Series(list(populations), dtype=object), None).levels
    distributions = tuple(in_order("populations", populations, groups))
    family = Populations(groups.values, distributions, whole("seed", seed, 0))
    # The populations score the items themselves, so the dataset has groups and no columns.
    data = Dataset(groups.values, Variables.numeric(()), known_moments(np.empty((len(groups), 0))))
    model = train_as_asked(Specification(family), data, groups, priors, costs, doubt)
    return BayesRule(groups, model.classifier, model.rule)
