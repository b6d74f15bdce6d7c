"""What the scikit-learn estimator needs: fits with any weights, and answers as bare arrays."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.api.fitting import ModelOptions, fit_data, fit_dataset
from dfdiscrim.arguments import numbers
from dfdiscrim.arrays import Array
from dfdiscrim.data.reader import Request
from dfdiscrim.data.sources import read_dataset
from dfdiscrim.errors import DiscriminantError, warn
from dfdiscrim.families.estimation import SingularCovariance
from dfdiscrim.fit import Fit
from dfdiscrim.frames.tables import ColumnFinder, row_name
from dfdiscrim.model.model import Model
from dfdiscrim.model.scores import Detail, Scores
from dfdiscrim.moments.covariance import is_constant
from dfdiscrim.moments.moments import Moments, pooled_plus_diagonal
from dfdiscrim.results.prediction import USE_MISSING, from_scores, linear_combinations


def read_weights(sample_weight: Any, rows: int) -> tuple[Array, bool]:
    """The weights, and whether they are whole numbers, which count rows.

    Any others have no natural size, and are scaled to average 1 over the rows that have any.
    """
    weights = numbers("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise DiscriminantError(
            f"sample_weight has the shape {weights.shape}, and X has {rows:,} rows. "
            "Give one weight for each."
        )
    if (weights < 0).any() or not weights.any():
        raise DiscriminantError(
            "No sample weight may be negative, and not all may be zero. Mend sample_weight."
        )
    if (weights == np.floor(weights)).all():
        return weights, True
    weights = weights / weights.max()
    return weights * (np.count_nonzero(weights) / weights.sum()), False


def fit_with_any_weights(
    request: Request, frame: Any, options: ModelOptions, priors: Any, costs: Any, may_shrink: bool
) -> Fit:
    """If it `may_shrink`, a pooled covariance without an inverse is shrunk, and not refused."""
    if not request.whole_weights:
        _check_no_rows_are_counted(options, priors)
    try:
        fit = fit_data(request, frame, {}, options, priors, costs, None)
    except SingularCovariance:
        if not may_shrink or options.specification.needs_group_scatter:
            raise
        fit = _fit_shrunk(request, frame, options, priors, costs)
        warn(
            "The covariance within classes has no inverse: there are too few rows, or the columns "
            'separate the classes perfectly. So the fit uses shrinkage="auto".'
        )
    return fit if request.whole_weights else _without_rows(fit)


def _check_no_rows_are_counted(options: ModelOptions, priors: Any) -> None:
    specification = options.specification
    is_minimax = isinstance(priors, str) and priors == "minimax"
    if specification.family.needs_rows or specification.adapts or is_minimax:
        raise DiscriminantError(
            "This family, tuning or choice of priors counts rows, so it needs sample weights that "
            'are whole numbers. Round them, or use family="normal" with fixed options.'
        )


def _fit_shrunk(
    request: Request, frame: Any, options: ModelOptions, priors: Any, costs: Any
) -> Fit:
    specification = options.for_missing(request.missing).specification
    covariance = replace(specification.covariance, shrinkage="auto")
    options = replace(options, specification=replace(specification, covariance=covariance))
    origin, data = read_dataset(replace(request, admit=options.admit), frame, {})
    if not data.has_missing:
        data = replace(data, moments=_with_some_spread(data.moments))
    return fit_dataset(origin, data, options, priors, costs, None)


# Of a column's sum of squares between the groups: small enough that the column decides alone.
_LEAST_SHARE_WITHIN = 1e-6


def _with_some_spread(moments: Moments) -> Moments:
    """Give a little spread to each column that varies only between the groups.

    It then decides alone, as it would in the limit of no spread.
    """
    between = moments.between_diagonal
    varies_between = ~is_constant(between / moments.counts.sum(), moments.means)
    separates = varies_between & is_constant(moments.within_diagonal / moments.df, moments.means)
    if not separates.any():
        return moments
    added = np.where(separates, _LEAST_SHARE_WITHIN * between, 0)
    return replace(moments, scatter=pooled_plus_diagonal(moments.scatter, added))


def _without_rows(fit: Fit) -> Fit:
    """Folds and draws would take the weights for counts, so they must find no rows."""
    model = Model.of(fit.classifier, replace(fit.data, sample=None), fit.rule)
    return Fit(replace(fit.origin, source=None), model)


class Unlabelled:
    """A fit's answers as scikit-learn wants them: bare arrays, with an answer for every row."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        fit.advice_given.add(USE_MISSING)  # the refusal of an incomplete row gives it

    def decisions(self, frame: pd.DataFrame) -> Array:
        """Positions among the groups."""
        return self._of_scores(frame, 1, self.fit.rule.decide, as_codes=True)[:, 0]

    def posteriors(self, frame: pd.DataFrame) -> Array:
        rule = self.fit.rule
        return self._by_group(frame, lambda scores: rule.posteriors(scores.log_densities))

    def log_posteriors(self, frame: pd.DataFrame) -> Array:
        rule = self.fit.rule
        return self._by_group(frame, lambda scores: rule.log_posteriors(scores.log_densities))

    def preferences(self, frame: pd.DataFrame) -> Array:
        """A score for each group, whose largest is chosen. For two, their difference."""
        fit = self.fit
        if self._is_linear and not fit.specification.uses_missing:
            slopes, origin, at_origin = self._linear_form
            scores = self._combinations(frame, slopes, origin)
            scores += at_origin
        else:
            scores = _contrasted(self._by_group(frame, self._preferences_of).T).T
        return scores[:, 0] if len(fit.groups) == 2 else scores

    def canonical_scores(self, frame: pd.DataFrame, count: int) -> Array:
        axes = self.fit.model.axes
        return self._combinations(frame, axes.coefficients.T[:count], axes.origin)

    def on_columns(self, columns: pd.Index) -> tuple[Array, Array]:
        """The slopes of `preferences` on these columns of a frame, and its constants.

        If there are none the error is an AttributeError, so that `hasattr` can ask.
        """
        fit = self.fit
        if not self._is_linear:
            raise AttributeError(
                "coef_ and intercept_ need a linear rule, with costs that do not depend on where "
                f"an item goes. This rule is {fit.rule_name}."
            )
        excerpt = fit.design.excerpt(fit.classifier.columns)
        if excerpt.computed:
            raise AttributeError(
                "coef_ and intercept_ belong to the columns of X, and this model has terms that "
                "are computed from them. Use result_.params, which names each term."
            )
        slopes, origin, at_origin = self._linear_form
        on_columns = np.zeros((len(slopes), len(columns)))
        positions = ColumnFinder(columns).positions(excerpt.bare)
        on_columns[:, positions] = fit.classifier.column_map.on_columns(slopes.T).T
        return on_columns, at_origin - slopes @ origin

    @property
    def _is_linear(self) -> bool:
        return self.fit.classifier.linear is not None and self.fit.rule.group_costs is not None

    @cached_property
    def _linear_form(self) -> tuple[Array, Array, Array]:
        """Slopes, an origin and the scores there.

        As in scikit-learn's default solver, group g scores d' inv(S) (x - m - d / 2) and its
        offset, where m is the mean under the priors, and d the group's mean less m.
        """
        linear = self.fit.classifier.linear
        assert linear is not None
        rule = self.fit.rule
        origin = linear.centre + rule.priors @ (linear.means - linear.centre)
        slopes = linear.slopes - rule.priors @ linear.slopes
        at_origin = rule.offsets - (slopes * (linear.means - origin)).sum(axis=1) / 2
        return _contrasted(slopes), origin, _contrasted(at_origin)

    def _preferences_of(self, scores: Scores) -> Array:
        rule = self.fit.rule
        if rule.group_costs is None:
            return -rule.costs.T @ rule.posteriors(scores.log_densities)
        return rule.log_posteriors(scores.log_densities) + np.log(rule.group_costs)[:, None]

    def _by_group(self, frame: pd.DataFrame, compute: Callable[[Scores], Array]) -> Array:
        return self._of_scores(frame, len(self.fit.groups), compute)

    def _of_scores(
        self,
        frame: pd.DataFrame,
        height: int,
        compute: Callable[[Scores], Array],
        as_codes: bool = False,
    ) -> Array:
        fit = self.fit
        out = from_scores(fit, frame, Detail.DENSITIES, height, compute, _bare, as_codes=as_codes)
        unanswered = out[:, 0] < 0 if as_codes else np.isnan(out[:, 0])
        if not unanswered.any():
            return out
        if not fit.specification.uses_missing:
            raise _incomplete_row_error(frame, unanswered)
        # A row without any predictor leaves the priors and costs to decide.
        with np.errstate(divide="ignore"):
            out[unanswered] = compute(Scores(np.zeros((len(fit.groups), 1)))).T
        return out

    def _combinations(self, frame: pd.DataFrame, slopes: Array, origin: Array) -> Array:
        out: Array = linear_combinations(self.fit, frame, slopes, origin, _bare)
        if (unanswered := np.isnan(out[:, 0])).any() and not self.fit.specification.uses_missing:
            raise _incomplete_row_error(frame, unanswered)
        return out


def _bare(out: Array, _: Any) -> Array:
    return out.T


def _contrasted(by_group: Array) -> Array:
    """The rows of more than two groups as they are, and of two the second less the first."""
    return by_group if len(by_group) > 2 else by_group[1:] - by_group[:1]


def _incomplete_row_error(frame: pd.DataFrame, unanswered: Array) -> DiscriminantError:
    return DiscriminantError(
        f"X has missing values (NaN), first in row {row_name(frame, unanswered.argmax())}. "
        'Impute them, drop those rows, or fit with missing="use".'
    )
