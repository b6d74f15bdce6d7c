"""The Bayes rule for populations whose densities are known, so that nothing is estimated."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.populations import Populations
from dfdiscrim.frames.labels import Levels
from dfdiscrim.frames.tables import as_frame, row_name
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.normal_theory import theoretical_matrix
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scores
from dfdiscrim.output.document import Facts
from dfdiscrim.output.summary import Record, Summary, shortened
from dfdiscrim.results.doubt import rule_facts
from dfdiscrim.results.options import Data
from dfdiscrim.results.prediction import as_categorical
from dfdiscrim.results.rate_methods import read_positive, theoretical_curve
from dfdiscrim.results.rates import ErrorRates
from dfdiscrim.validation.estimate import Estimate
from dfdiscrim.validation.theory import exact_matrix


@dataclass(frozen=True, eq=False, repr=False)
class BayesRule(Record):
    """The rule of least expected cost for known populations. `bayes_rule` returns one.

    Attributes
    ----------
    groups : Index
        The labels, sorted.
    priors : Series
        Each group's prior probability.

    Examples
    --------
    >>> from scipy import stats
    >>> from dfdiscrim import bayes_rule
    >>> bayes_rule({"quiet": stats.poisson(2), "busy": stats.poisson(7)}).groups.tolist()
    ['busy', 'quiet']
    """

    _groups: Levels
    _classifier: Classifier
    _rule: Rule

    @property
    def groups(self) -> pd.Index:
        """The labels, sorted."""
        return self._groups.index.copy()

    @property
    def priors(self) -> pd.Series:
        """Each group's prior probability."""
        return pd.Series(self._rule.priors, self.groups, name="prior", copy=True)

    def predict(self, data: ArrayLike | Data) -> pd.Series:
        """Assign each item to a group.

        Parameters
        ----------
        data : array-like or DataFrame
            One item per row, with one column for each of the populations' variables.

        Returns
        -------
        Series
            Categorical: a group, "doubtful", or missing for an incomplete row.

        Examples
        --------
        >>> from scipy import stats
        >>> from dfdiscrim import bayes_rule
        >>> bayes_rule({"a": stats.norm(0), "b": stats.norm(2)}).predict([0.9, 1.1]).tolist()
        ['a', 'b']
        """
        index, scores, complete = self._score(data)
        codes = np.full(len(index), np.nan)
        with np.errstate(invalid="ignore"):
            codes[complete] = self._rule.decide(scores)
        predicted = as_categorical(codes, self._groups, self._rule.outcomes)
        return pd.Series(predicted, index, name="predicted")

    def predict_proba(self, data: ArrayLike | Data) -> pd.DataFrame:
        """Give each item's posterior probabilities.

        Parameters
        ----------
        data : array-like or DataFrame
            As in `predict`.

        Returns
        -------
        DataFrame
            One column per group.

        Examples
        --------
        >>> from scipy import stats
        >>> from dfdiscrim import bayes_rule
        >>> bayes_rule({"a": stats.norm(0), "b": stats.norm(2)}).predict_proba([1])
             a    b
        0  0.5  0.5
        """
        index, scores, complete = self._score(data)
        posteriors = np.full((len(index), len(self._groups)), np.nan)
        posteriors[complete] = self._rule.posteriors(scores.log_densities).T
        return pd.DataFrame(posteriors, index, self.groups)

    def error_rates(self, *, positive: Hashable = None) -> ErrorRates:
        """Give the chance of each outcome for a member of each population.

        The chances are exact for populations of one variable that have a cdf and its inverse.
        Otherwise they come from a million draws of each, with a standard error of at most 0.0005.
        The ROC curve always comes from draws.

        Parameters
        ----------
        positive : label, optional
            Of two groups, the one that sensitivity refers to. By default the second.

        Returns
        -------
        ErrorRates
            With `matrix`, `by_group`, `total` and `expected_cost`.

        Examples
        --------
        >>> from scipy import stats
        >>> from dfdiscrim import bayes_rule
        >>> round(bayes_rule({"a": stats.norm(0), "b": stats.norm(2)}).error_rates().total, 6)
        0.158655
        """
        named_positive = read_positive(positive, self._groups)
        rule = self._rule
        if self._populations.has_quantiles:
            description = "exact for the populations"
            matrix = exact_matrix(self._populations, rule)
        else:
            description = "draws from the populations"
            matrix = theoretical_matrix(self._classifier, rule)
        curve = partial(theoretical_curve, self._classifier)
        estimate = Estimate(matrix, rule, theoretical_curve=curve)
        return ErrorRates(
            "exact", description, estimate, self._groups, rule.outcomes, named_positive
        )

    def summary(self) -> Summary:
        """Report the priors, costs and doubt.

        Returns
        -------
        Summary
            The printed form.

        Examples
        --------
        >>> from scipy import stats
        >>> from dfdiscrim import bayes_rule
        >>> bayes_rule({"a": stats.norm(0), "b": stats.norm(2)}).summary().title
        'Bayes Rule for Known Populations'
        """
        table = shortened("Groups", self.priors.to_frame(), ".priors")
        return Summary("Bayes Rule for Known Populations", [Facts(rule_facts(self._rule)), table])

    @property
    def _populations(self) -> Populations:
        populations = self._classifier.family
        assert isinstance(populations, Populations)
        return populations

    def _score(self, data: Any) -> tuple[pd.Index, Scores, Array]:
        """The index, the scores of the complete rows, and which those are."""
        try:
            frame = self._as_frame(data)
            complete = frame.notna().all(axis=1).to_numpy()
            values = frame[complete].to_numpy(dtype=float)
        except (TypeError, ValueError) as error:
            raise DiscriminantError(
                f"data must be numbers, one item per row ({error}). Drop other columns."
            ) from None
        scores = self._classifier.score(values.T)

        # Without a finite, positive density in some population, a row has no posteriors.
        with np.errstate(invalid="ignore"):
            best = (scores.log_densities + self._rule.log_priors[:, None]).max(axis=0)
        impossible = np.flatnonzero(complete)[~np.isfinite(best)]
        if len(impossible):
            raise DiscriminantError(
                f"Row {row_name(frame, impossible[0])} is impossible in every population, or has "
                "no finite density. Check its value and the populations' parameters."
            )
        return frame.index, scores, complete

    def _as_frame(self, data: Any) -> pd.DataFrame:
        if isinstance(data, Mapping):
            return as_frame(data)
        frame = pd.DataFrame(data if np.ndim(data) else [data])
        is_one_item = np.ndim(data) == 1 and self._populations.is_multivariate
        return frame.T if is_one_item else frame
