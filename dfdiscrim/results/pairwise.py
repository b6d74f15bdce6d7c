"""The linear discriminant functions, pair by pair and group by group."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from dfdiscrim.arguments import number
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.options import Data
from dfdiscrim.output.summary import Record, Summary
from dfdiscrim.reports.functions import pairwise_sections
from dfdiscrim.results.contributions import contributions, index_by_variable
from dfdiscrim.results.rowwise import linear_scores
from dfdiscrim.results.significance import read_pair
from dfdiscrim.stats.pairs import Pairs, all_pairs, coefficient_variances, coefficients

_MOST_CORRELATED = 10_000
_LEAST_VARIANCE = 1e-150  # keeps 0 / 0 out of the correlations
WITHOUT_LINEAR_FORM = "Use predict_log_proba()."


@dataclass(frozen=True, eq=False, repr=False)
class Pairwise(Record):
    """One linear function for each pair of groups.

    `DiscriminantResult.pairwise` returns one. Pairs are indexed by ``first`` and ``second``, and a
    score from the cut-off up favours the first.

    Attributes
    ----------
    scale : {"standard", "fisher"}
        The scale of the scores.
    coefficients, standard_errors : DataFrame
        Pairs x variables.
    cutoffs : Series
        One for each pair.
    means : DataFrame
        Pairs x groups.
    cov, corr : DataFrame
        Pairs x pairs.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
    >>> pairwise.cutoffs.round(2).tolist()
    [48.24]
    """

    scale: Literal["standard", "fisher"]
    _fit: Fit

    @property
    def coefficients(self) -> pd.DataFrame:
        """Pairs x variables.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ petal_width + sepal_width", datasets.load_iris())
        >>> fit.pairwise().coefficients.round(1)
                               petal_width  sepal_width
        first      second
        setosa     versicolor        -38.8         16.7
                   virginica         -58.5         20.5
        versicolor virginica         -19.7          3.8
        """
        return pd.DataFrame(self._slopes, self._index, self._fit.variable_index(), copy=True)

    @property
    def standard_errors(self) -> pd.DataFrame:
        """Those of the coefficients in normal groups, pairs x variables.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ petal_width + sepal_width", datasets.load_iris())
        >>> fit.pairwise().standard_errors.round(1)
                               petal_width  sepal_width
        first      second
        setosa     versicolor          4.8          2.5
                   virginica           7.0          3.5
        versicolor virginica           2.6          1.2
        """
        errors = self._errors("standard_errors")
        return pd.DataFrame(errors, self._index, self._fit.variable_index())

    @property
    def means(self) -> pd.DataFrame:
        """The mean score of every group, pairs x groups.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ petal_width + sepal_width", datasets.load_iris())
        >>> fit.pairwise().means.round(1)
        species                setosa  versicolor  virginica
        first      second
        setosa     versicolor    47.7        -5.2      -29.0
                   virginica     56.0       -20.8      -57.5
        versicolor virginica      8.2       -15.5      -28.6
        """
        means = self._slopes @ self._fit.estimates.means.T
        return pd.DataFrame(means, self._index, self._fit.group_index())

    @property
    def cutoffs(self) -> pd.Series:
        """Each pair's cut-off under the priors and costs, were they the only two groups.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ petal_width + sepal_width", datasets.load_iris())
        >>> fit.pairwise().cutoffs.round(1).tolist()
        [21.3, -0.8, -22.0]
        """
        cutoffs = self._fit.score_zones(self.scale, WITHOUT_LINEAR_FORM)[1]
        return pd.Series(cutoffs, self._index, name="cutoff")

    @property
    def cov(self) -> pd.DataFrame:
        """The covariances of the scores within a group.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ petal_width + sepal_width", datasets.load_iris())
        >>> fit.pairwise().cov.shape
        (3, 3)
        """
        if len(self._index) > _MOST_CORRELATED:
            raise DiscriminantError(
                f"There are over {_MOST_CORRELATED:,} pairs. Work out the entries you need from "
                "coefficients and cov()."
            )
        matrix = self._slopes @ self._fit.pooled.covariances[0].times(self._slopes.T)
        return pd.DataFrame((matrix + matrix.T) / 2, self._index, self._index)

    @property
    def corr(self) -> pd.DataFrame:
        """The correlations of the scores within a group; 0 for a pair whose means coincide.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ petal_width + sepal_width", datasets.load_iris())
        >>> fit.pairwise().corr.iloc[0].round(2).tolist()
        [1.0, 0.99, 0.91]
        """
        cov = self.cov
        spread = np.sqrt(np.maximum(np.diag(cov), _LEAST_VARIANCE))
        return (cov / np.outer(spread, spread)).mask(np.eye(len(cov), dtype=bool), 1.0)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give confidence limits for the coefficients.

        They assume independent rows from normal groups that share a covariance. A fit with
        selection, shrinkage, subjects or gaps is refused, here and by `standard_errors`.

        Parameters
        ----------
        alpha : float, default 0.05
            The limits have confidence 1 - alpha.

        Returns
        -------
        DataFrame
            One row for each pair and variable, with columns ``estimate``, ``ci_low`` and
            ``ci_high``.

        Notes
        -----
        With S on v degrees of freedom, m = v - p + 1 and h = n1 n2 / (n1 + n2), coefficient b_j
        has variance ((v / h + D2) inv(S)_jj + b_j^2) / m, and is referred to t on m. To test
        that a variable adds nothing, ``pvalue_remove`` of ``univariate()`` is exact and sharper.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
        >>> pairwise.conf_int().round(2)
                               estimate  ci_low  ci_high
        first second variable
        one   two    trait1        5.82   -0.25    11.89
                     trait2        2.65   -4.08     9.38
        """
        alpha = number("alpha", alpha, 0, 1, ends=False)
        errors = self._errors("conf_int()").ravel()
        pooled = self._fit.pooled
        margins = -scipy.special.stdtrit(pooled.df[0] - pooled.width + 1, alpha / 2) * errors
        slopes = self._slopes.ravel()
        columns = {"estimate": slopes, "ci_low": slopes - margins, "ci_high": slopes + margins}
        return pd.DataFrame(columns, index_by_variable(self._fit, self._pairs))

    def contributions(
        self, data: Data | None = None, pair: tuple[Hashable, Hashable] | None = None
    ) -> pd.DataFrame:
        """Split each row's log density ratio into a part for each variable.

        A variable's part is its coefficient times its distance from the midpoint of the two
        groups' means. A positive one favours the first group. A pair's parts add up to its log
        density ratio, which is the log of the posterior odds at equal priors, on either `scale`.
        With ``missing="use"``, a missing variable's part is 0 and the others are fitted without it.

        Parameters
        ----------
        data : DataFrame, Series or dict, optional
            The rows, or one row. By default, the frame that was fitted.
        pair : tuple of two labels, optional
            The first and second group. By default, every pair.

        Returns
        -------
        DataFrame
            On the index of `data`. For one pair the columns are the variables, and for several
            they are indexed by ``first``, ``second`` and ``variable``.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
        >>> pairwise.contributions({"trait1": 6.12, "trait2": 5.05}).round(2)
           trait1  trait2
        0    0.71    0.07
        """
        pairs = self._pairs if pair is None else read_pair(self._fit, pair)
        return contributions(self._fit, data, pairs)

    def scores(self, data: Data | None = None) -> pd.DataFrame:
        """Score rows on each function.

        Parameters
        ----------
        data : DataFrame, Series or dict, optional
            The rows, or one row. By default, the frame that was fitted.

        Returns
        -------
        DataFrame
            One column for each pair, on the index of `data`.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
        >>> pairwise.scores({"trait1": 6.12, "trait2": 5.05}).round(2).to_numpy()
        array([[49.02]])
        """
        origin = np.zeros(self._slopes.shape[1])
        return linear_scores(self._fit, data, self._slopes, origin, self._index)

    def summary(self) -> Summary:
        """Report the functions with their cut-offs.

        Returns
        -------
        Summary
            The printed form, which can be exported and saved.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
        >>> pairwise.summary().title
        'Pairwise Discriminant Functions, Standard Scale'
        """
        title = f"Pairwise Discriminant Functions, {self.scale.title()} Scale"
        return Summary(title, pairwise_sections(self, self._fit, ""))

    def _errors(self, what: str) -> Array:
        fit = self._fit
        pooled = fit.for_tests(what, known_too=True)
        if not fit.classifier.has_sampling_theory:
            raise DiscriminantError(
                f"{what} holds for the textbook linear rule only, not after selection or another "
                "change to it. Call it on the fit before that change, or judge by error_rates()."
            )
        variances = coefficient_variances(pooled, pooled.covariances[0].precisions, self._pairs)
        return np.sqrt(variances) / fit.divisor(self.scale)

    @cached_property
    def _pairs(self) -> Pairs:
        return all_pairs(len(self._fit.groups))

    @property
    def _index(self) -> pd.MultiIndex:
        return self._fit.pair_index(self._pairs)

    @cached_property
    def _slopes(self) -> Array:
        linear = self._fit.linear("pairwise()", WITHOUT_LINEAR_FORM)
        return coefficients(linear, self._pairs) / self._fit.divisor(self.scale)


def classification_functions(fit: Fit) -> pd.DataFrame:
    """Group g scores x' inv(S) m_g - m_g' inv(S) m_g / 2, plus the log of its prior and cost."""
    linear = fit.linear("params", WITHOUT_LINEAR_FORM)
    covariance = linear.covariances[0]
    whitened = covariance.whiten(linear.means.T)
    intercepts = fit.rule.offsets - np.square(whitened).sum(axis=0) / 2
    values = np.vstack([intercepts, covariance.whiten_transposed(whitened)])
    index = pd.Index(["Intercept", *fit.variables], tupleize_cols=False)
    return pd.DataFrame(values, index, fit.group_index())
