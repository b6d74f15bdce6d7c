"""A fit's answers as bare arrays, in scikit-learn's shapes. Every row gets one, or is refused."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.decision.scores import Detail, Scores
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.tables import ColumnFinder, row_name
from dfdiscrim.results.rowwise import from_scores, linear_combinations
from dfdiscrim.results.unanswered import hints_for


class Unlabelled:
    """The methods take a frame, and give one line for each of its rows."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        hints_for(fit).clear()  # the refusal of a gap gives that advice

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
        if self._is_linear and not fit.specification.uses_gaps:
            slopes, origin, at_origin = self._linear_form
            scores = self._combinations(frame, slopes, origin)
            scores += at_origin
        else:
            scores = _contrasted(self._by_group(frame, self._preferences_of).T).T
        return scores[:, 0] if len(fit.groups) == 2 else scores

    def canonical_scores(self, frame: pd.DataFrame, count: int) -> Array:
        axes = self.fit.axes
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
        on_columns[:, ColumnFinder(columns).positions(excerpt.bare)] = slopes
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
        if not fit.specification.uses_gaps:
            raise _has_gaps(frame, unanswered)
        # A row without any predictor leaves the priors and costs to decide.
        with np.errstate(divide="ignore"):
            out[unanswered] = compute(Scores(np.zeros((len(fit.groups), 1)))).T
        return out

    def _combinations(self, frame: pd.DataFrame, slopes: Array, origin: Array) -> Array:
        out: Array = linear_combinations(self.fit, frame, slopes, origin, _bare)
        if (unanswered := np.isnan(out[:, 0])).any() and not self.fit.specification.uses_gaps:
            raise _has_gaps(frame, unanswered)
        return out


def _bare(out: Array, _: Any) -> Array:
    return out.T


def _contrasted(by_group: Array) -> Array:
    """The lines of more than two groups as they are, and of two the second less the first."""
    return by_group if len(by_group) > 2 else by_group[1:] - by_group[:1]


def _has_gaps(frame: pd.DataFrame, unanswered: Array) -> DiscriminantError:
    return DiscriminantError(
        f"X has missing values (NaN), first in row {row_name(frame, unanswered.argmax())}. "
        'Impute them, drop those rows, or fit with missing="use".'
    )
