"""The three ways to a result: from data, from published statistics, and from a file."""

import os
import sys
from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arguments import number, numbers, one_of
from dfdiscrim.densities.training import Recipe, check_rows_suffice, train
from dfdiscrim.design.coding import Design, code
from dfdiscrim.design.expressions import Column
from dfdiscrim.design.factors import Factor
from dfdiscrim.design.frames import as_frame, in_formula, is_column_name, is_dask, is_stream
from dfdiscrim.design.labels import Levels, check_group_limit, read_labels
from dfdiscrim.errors import DiscriminantError, warn
from dfdiscrim.model.chunks import gather_dask, gather_stream, needs_second_pass
from dfdiscrim.model.gathering import Request, gather_frame
from dfdiscrim.model.state import Held, Model
from dfdiscrim.model.storage import load_model
from dfdiscrim.moments.moments import Moments, keeps_groups
from dfdiscrim.results.doubt import DoubtfulBounds
from dfdiscrim.results.fit import Fit
from dfdiscrim.results.options import OWN, in_order, per_group, read_covariance
from dfdiscrim.results.result import DiscriminantResult
from dfdiscrim.results.rules import first_rule, with_options


def discriminant(
    formula: str,
    data: Any,
    group: Any = None,
    *,
    priors: Any = "equal",
    costs: Any = None,
    doubt: Any = None,
    covariance: Any = "pooled",
    shrinkage: float | str = 0,
    pooling: float = 0,
    weights: Any = None,
    missing: str = "drop",
) -> DiscriminantResult:
    """Fit a discriminant analysis.

    Parameters
    ----------
    formula
        Such as "species ~ length + log(mass)", or "species ~ ." for every other column.
    data
        A DataFrame, a dict of columns, a polars or Arrow table, an iterable of frames, or a Dask DataFrame.
    group
        A column name or one label per row, if the formula has no left side.
    priors
        "equal", "proportional", "minimax", a mapping by label, or a sequence in the order of the groups.
    costs
        The cost of misclassifying a member of each group, or a matrix with true groups as rows.
    doubt
        The highest acceptable error for a group, as a number or one per group; or `DoubtfulBounds`.
    covariance
        "pooled" for the linear rule, "separate" for the quadratic rule, or a known matrix.
    shrinkage
        From 0 to 1, or "auto": how far to shrink correlations toward zero. Allows more columns than rows.
    pooling
        From 0 to 1: how far to blend separate covariances with the pooled one.
    weights
        How often each row occurs: a column name, or one whole number per row.
    missing
        "drop" incomplete rows and count them, or "raise".

    Examples
    --------
    >>> from dfdiscrim import datasets
    >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
    >>> fit.predict({"trait1": 6.12, "trait2": 5.05}).tolist()
    ['one']
    """
    caller = sys._getframe(1)
    scope = ChainMap(caller.f_locals, caller.f_globals)
    estimator = Estimator.checked(covariance, shrinkage, pooling)
    request = Request(formula, group, weights, one_of("missing", missing, ("drop", "raise")), estimator.admit)
    return fit_data(request, data, scope, estimator, priors, costs, doubt)


def from_statistics(
    means: Any,
    cov: Any,
    counts: Any = None,
    *,
    priors: Any = "equal",
    costs: Any = None,
    doubt: Any = None,
    covariance: Any = None,
    shrinkage: float = 0,
    pooling: float = 0,
) -> DiscriminantResult:
    """Fit from a published table.

    Parameters
    ----------
    means
        Groups x variables, as a DataFrame or as {group: {variable: mean}}.
    cov
        The pooled covariance for a linear rule, or {group: covariance} for a quadratic one.
    counts
        Each group's size: by label, or in the order of the rows of `means`. Without them the means and
        covariances count as known.

    The other options are those of `discriminant`.

    Examples
    --------
    >>> means = pd.DataFrame({"height": [165, 178]}, index=["f", "m"])
    >>> round(from_statistics(means, [[49]]).error_rates().total, 3)
    0.177
    """
    table = pd.DataFrame.from_dict(dict(means), orient="index") if isinstance(means, Mapping) else means
    values = numbers("means", table)
    if values.ndim != 2 or len(values) < 2 or not values.size or np.abs(values).max() > 1e140:
        raise DiscriminantError(
            "means must be a table with a row for each of two or more groups, and a column per variable."
        )
    table = pd.DataFrame(table)
    labels = read_labels(table.index.to_flat_index().to_series(), table.index.name)
    groups = labels.levels.where(labels.counts() > 0)
    if len(groups) < len(table) or table.columns.has_duplicates:
        raise DiscriminantError("means has a repeated or missing label. Name each group and variable once.")
    check_group_limit(groups)
    order, names = labels.codes.argsort(), table.columns.tolist()
    if (np.diff(order) < 0).any() and any(isinstance(o, list | tuple | np.ndarray) for o in (priors, costs, doubt)):
        raise DiscriminantError(
            "The rows of means are not in sorted order, so a sequence of priors, costs or levels could follow "
            "either order. Give it as a dict by label."
        )
    by_group = isinstance(cov, Mapping)
    matrices = np.array(
        [read_covariance("cov", one, names) for one in (in_order("cov", cov, groups) if by_group else [cov])]
    )
    estimator = Estimator.checked(
        ("separate" if by_group else "pooled") if covariance is None else covariance, shrinkage, pooling
    )
    if estimator.separate and not by_group:
        raise DiscriminantError('covariance="separate" needs cov as {group: matrix}. Give one for each group.')
    design = code(
        " + ".join(map(in_formula, names)),
        [Factor(n, Column(n), {n: True}) for n in names],
        tuple((i,) for i in range(len(names))),
        {},
    )
    if counts is None:
        if (
            estimator.shrinkage != 0
            or estimator.pooling
            or estimator.known is not None
            or estimator.separate != by_group
        ):
            raise DiscriminantError(
                "Without counts=, cov is known and is used as it is. Give counts=, or drop the option."
            )
        moments = Moments(np.full(len(groups), np.inf), values[order], np.zeros_like(matrices[:1]), False)
        recipe = Recipe(groups.values, design.names, design.term_of_column, by_group, matrices)
    else:
        sizes = per_group("counts", counts, Levels(None, tuple(table.index)))[order]
        if (sizes < 1).any() or (sizes % 1).any() or sizes.max() > 1e15:
            raise DiscriminantError("counts must be whole numbers of at least 1: the size of each group.")
        dfs = sizes - 1 if by_group else np.array([sizes.sum() - len(sizes)])
        moments, recipe = (
            Moments(sizes, values[order], matrices * dfs[:, None, None], by_group),
            estimator.recipe(design, groups),
        )
    return _result(Model(design, groups, moments, train(moments, recipe), from_table=True), None, priors, costs, doubt)


def load(path: str | os.PathLike[str], functions: Mapping[str, Callable[..., Any]] | None = None) -> DiscriminantResult:
    """Open a model written by `save`. No code in the file is run.

    `functions` maps the name of each function of your own that the formula calls to that function.
    """
    if not (functions is None or (isinstance(functions, Mapping) and all(map(callable, functions.values())))):
        raise DiscriminantError('functions must map names to functions, as in functions={"logit": logit}.')
    return DiscriminantResult(Fit(*load_model(path, functions or {}), None))


@dataclass(frozen=True, eq=False)
class Estimator:
    """The options that say how to estimate the covariance, checked before any data are read."""

    separate: bool
    known: Any
    shrinkage: float | None
    pooling: float

    @classmethod
    def checked(cls, covariance: Any, shrinkage: Any, pooling: Any) -> "Estimator":
        named = isinstance(covariance, str) or covariance is None
        separate = named and one_of("covariance", covariance, ("pooled", "separate")) == "separate"
        automatic = isinstance(shrinkage, str) and one_of("shrinkage", shrinkage, ("auto",))
        amount = None if automatic else number("shrinkage", 0 if shrinkage is None else shrinkage, 0, 1)
        if number("pooling", pooling, 0, 1) and not separate:
            raise DiscriminantError('pooling= blends separate covariances. Add covariance="separate", or leave it out.')
        if amount != 0 and not named:
            raise DiscriminantError("A known covariance is used as it is. Leave shrinkage= out.")
        return cls(separate, None if named else covariance, amount, float(pooling))

    def recipe(self, design: Design, groups: Levels) -> Recipe:
        known = None if self.known is None else read_covariance("covariance", self.known, design.names)[None]
        return Recipe(
            groups.values, design.names, design.term_of_column, self.separate, known, self.shrinkage, self.pooling
        )

    def admit(self, groups: int, columns: int, rows: float) -> bool:
        """Refuse a large job that is bound to fail, and say whether to gather each group's scatter."""
        by_group = keeps_groups(groups, columns, self.separate)
        if columns > max(rows, 1000) and self.shrinkage == 0 and self.known is None:
            check_rows_suffice(columns, rows - groups)
        return by_group


def fit_data(
    request: Request, data: Any, scope: Mapping[str, Any], estimator: Estimator, priors: Any, costs: Any, doubt: Any
) -> DiscriminantResult:
    held: Held | None
    if is_dask(data):
        plan, gathered, held = gather_dask(request, data, scope)
    elif is_stream(data):
        if estimator.shrinkage is None:
            raise needs_second_pass('shrinkage="auto"', "give a number, such as shrinkage=0.1")
        if not (doubt is None or isinstance(doubt, DoubtfulBounds)):
            exact = 'fit without it and then use fit.with_rule(doubt=fit.doubtful_bounds(0.05, method="exact"))'
            raise needs_second_pass("doubt=", exact)
        plan, gathered, held = gather_stream(request, data, scope)
    else:
        plan, gathered, held = gather_frame(request, as_frame(data), scope)
    design, groups, moments = gathered.design, gathered.groups, gathered.moments
    classifier = train(moments, estimator.recipe(design, groups), held.sample if held else None)
    if len(classifier.redundant):
        dropped = classifier.recipe.columns(classifier.redundant)
        warn(f"Dropped {dropped}: constant, or a linear combination of earlier columns.")
    weights: Hashable = request.weights if is_column_name(request.weights) else None
    return _result(
        Model(design, groups, moments, classifier, plan.response, weights, gathered.dropped), held, priors, costs, doubt
    )


def _result(model: Model, held: Held | None, priors: Any, costs: Any, doubt: Any) -> DiscriminantResult:
    rule = first_rule(model.groups, model.moments.counts, priors, costs)
    pending = priors if rule.source == "minimax" else OWN
    return DiscriminantResult(with_options(Fit(model, rule, held), pending, OWN, OWN if doubt is None else doubt))
