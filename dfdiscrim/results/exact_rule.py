"""John's procedure for two groups: two constants that hold each group's error to a level.

The constants are quantiles of a classification statistic's exact distribution, which
`stats/john.py` finds.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfdiscrim.arguments import number, one_of
from dfdiscrim.arrays import Array
from dfdiscrim.fit import Fit
from dfdiscrim.model.rule import Rule
from dfdiscrim.output.document import Facts, Number, Section, Text
from dfdiscrim.output.summary import Record, Summary
from dfdiscrim.results.options import Data, check_free, read_alphas
from dfdiscrim.results.prediction import Labeller, as_categorical, from_values
from dfdiscrim.results.rates import ErrorRates
from dfdiscrim.stats.john import Procedure, TwoConstants
from dfdiscrim.validation.estimate import Estimate


@dataclass(frozen=True, eq=False, repr=False)
class ExactRule(Record):
    """John's procedure for two groups. `DiscriminantResult.exact_rule` returns one.

    Attributes
    ----------
    c1, c2 : float
        The first group claims the items on its side of `c1`, and the second likewise with `c2`.
    distance : float
        The least distance between the populations at which the levels hold.

    References
    ----------
    John (1960), Sankhya 22.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> discriminant("race ~ .", datasets.load_flies()).exact_rule(distance=2.5).distance
    2.5
    """

    c1: float
    c2: float
    distance: float
    _alphas: tuple[float, ...]
    _procedure: Procedure
    _fit: Fit

    def statistic(self, data: Data | None = None) -> pd.Series:
        """Give each row's value of the statistic.

        Parameters
        ----------
        data : DataFrame, optional
            By default the frame that was fitted.

        Returns
        -------
        Series
            Named after the statistic, and missing where a predictor is.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rule = discriminant("race ~ .", datasets.load_flies()).exact_rule(distance=2.5)
        >>> rule.statistic().name
        'anderson'
        """
        name = self._procedure.statistic
        return self._for_rows(
            self._procedure, data, lambda out, index: pd.Series(out[0], index, name=name)
        )

    def predict(self, data: Data | None = None, regions: Literal[2, 3] = 3) -> pd.Series:
        """Assign each row by John's rule.

        Parameters
        ----------
        data : DataFrame, optional
            By default the frame that was fitted.
        regions : {3, 2}, default 3
            With 2, every item goes to a group, by the sign of Anderson's or Rao's statistic. Wald's
            is cut at the midpoint of the means, which makes it Anderson's. The levels do not hold.

        Returns
        -------
        Series
            Categorical: a group; "both" where the groups' ranges overlap; or "neither" between
            ranges that do not meet.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rule = discriminant("race ~ .", datasets.load_flies()).exact_rule(distance=2.5)
        >>> rule.predict(regions=2).value_counts(sort=False).to_dict()
        {'one': 10, 'two': 12}
        """
        procedure, constants, outcomes = self._with_regions(regions)
        groups = self._fit.groups

        def label(out: Array, index: pd.Index) -> pd.Series:
            codes = np.where(np.isnan(out[0]), np.nan, constants.decide(out[0]))
            if not outcomes:  # a value of exactly 0 is claimed by both, and ties go to the first
                codes = np.where(codes > 1, 0, codes)
            return pd.Series(as_categorical(codes, groups, outcomes), index, name="predicted")

        return self._for_rows(procedure, data, label)

    def error_rates(self, distance: float | None = None, regions: Literal[2, 3] = 3) -> ErrorRates:
        """Give the chance of each outcome, averaged over normal training samples of these sizes.

        Parameters
        ----------
        distance : float, optional
            The distance between the populations. By default the rule's own.
        regions : {3, 2}, default 3
            As in `predict`.

        Returns
        -------
        ErrorRates
            Its `by_group` counts "both" and "neither" as doubtful.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rule = discriminant("race ~ .", datasets.load_flies()).exact_rule(distance=2.5)
        >>> rule.error_rates().by_group["error"].round(3).tolist()
        [0.05, 0.05]
        """
        distance = self.distance if distance is None else number("distance", distance)
        procedure, constants, outcomes = self._with_regions(regions)
        matrix = procedure.matrix(constants, distance)[:, : 2 + len(outcomes)]
        rule = Rule(self._fit.rule.priors, self._fit.rule.costs)
        notes = [f"For populations {distance:g} apart."]
        estimate = Estimate(matrix, rule)
        return ErrorRates(
            "exact", "exact distribution", estimate, self._fit.groups, outcomes, _notes=notes
        )

    def summary(self) -> Summary:
        """Report the constants, and the decisions that they give.

        Returns
        -------
        Summary
            The printed form.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> rule = discriminant("race ~ .", datasets.load_flies()).exact_rule(distance=2.5)
        >>> rule.summary().title
        "John's Exact Rule"
        """
        procedure = self._procedure
        groups = self._fit.groups.values
        df = procedure.gaussian.df[0]
        alphas = ", ".join(f"{group} {alpha:g}" for group, alpha in zip(groups, self._alphas))
        facts: list[tuple[str, str | Number]] = [
            ("Statistic", f"{procedure.statistic.title()}'s"),
            ("Distance", Number(self.distance, f"{self.distance:g}")),
            ("c1", Number(self.c1, f"{self.c1:.6g}")),
            ("c2", Number(self.c2, f"{self.c2:.6g}")),
            ("Covariance", "known" if np.isinf(df) else f"estimated, df {df:,.0f}"),
            ("Levels", alphas),
        ]

        below, above = groups if procedure.sign > 0 else reversed(groups)
        lines = [
            f"{below} if the statistic < {min(self.c1, self.c2):.6g}",
            f"{above} if the statistic > {max(self.c1, self.c2):.6g}",
            f"{self._constants.between} in between",
        ]

        note = (
            "The levels hold on average over training samples, at every distance from "
            f"{self.distance:g} upward."
        )
        if procedure.statistic == "wald":
            note = (
                "Wald's statistic depends on the origin, so these constants hold at the stated "
                "means only."
            )
        sections: list[Section] = [
            Facts(facts),
            Text("Assign an item to", lines, code=True),
            Text("", [note]),
        ]
        return Summary("John's Exact Rule", sections)

    @property
    def _constants(self) -> TwoConstants:
        return TwoConstants(self.c1, self.c2, self._procedure.sign)

    def _with_regions(self, regions: Any) -> tuple[Procedure, TwoConstants, tuple[str, ...]]:
        """The statistic, its constants, and the outcomes besides the groups."""
        if one_of("regions", regions, (2, 3)) == 2:
            return *self._procedure.with_two_regions(), ()
        return self._procedure, self._constants, TwoConstants.outcomes

    def _for_rows(self, procedure: Procedure, data: Any, label: Labeller) -> Any:
        def compute(values: Array, _: slice) -> Array:
            found = procedure.values(values)[None]
            return np.where(found > -np.inf, found, np.nan)

        return from_values(self._fit, data, 1, compute, label)


_LARGEST_DISTANCE = 1e4


def exact_rule(fit: Fit, statistic: str, alpha: Any, distance: Any) -> ExactRule:
    gaussian = fit.two_group_theory("exact_rule()", "Use doubt= or predict(min_posterior=).")
    procedure = Procedure(gaussian, one_of("statistic", statistic, ("anderson", "rao", "wald")))
    check_free(TwoConstants.outcomes, fit.groups)
    alphas = read_alphas("alpha", alpha, fit.groups)
    distance = number("distance", distance, 0, _LARGEST_DISTANCE)
    constants = procedure.constants(np.array(alphas), distance)
    return ExactRule(constants.c1, constants.c2, distance, alphas, procedure, fit)
