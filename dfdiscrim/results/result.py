"""The fitted analysis that users hold.

This file documents the methods. Each hands its `Fit` to the file of `results` that has its topic.
"""

# So that inspect.signature does not import matplotlib, which is optional, to resolve Axes.
from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from dfdiscrim.arguments import number, one_of
from dfdiscrim.families.base import Family
from dfdiscrim.fit import Fit
from dfdiscrim.output.summary import Summary
from dfdiscrim.results import box_m, figures, prediction, selection, significance
from dfdiscrim.results.box_m import BoxM
from dfdiscrim.results.canonical import Canonical, canonical_analysis
from dfdiscrim.results.casewise import casewise
from dfdiscrim.results.doubt import DoubtfulBounds, bounds_record
from dfdiscrim.results.doubt_curve import doubt_curve
from dfdiscrim.results.exact_rule import ExactRule, exact_rule
from dfdiscrim.results.figures import plot_options
from dfdiscrim.results.groups import cost_table, covariance, describe, group_means
from dfdiscrim.results.normality import Normality, normality
from dfdiscrim.results.options import (
    OWN,
    Costs,
    Data,
    Default,
    PerGroup,
    PerRow,
    Priors,
    for_candidates,
    with_bounds,
    with_options,
)
from dfdiscrim.results.pairwise import Pairwise, classification_functions, pairwise_functions
from dfdiscrim.results.permutation import PermutationTest, permutation_test
from dfdiscrim.results.rate_methods import Method, RateOptions, Splitter, estimate_rates
from dfdiscrim.results.rates import ErrorRates
from dfdiscrim.results.regions import plot_regions
from dfdiscrim.results.summary import brief_summary, whole_summary
from dfdiscrim.storage.files import save_fit


@dataclass(frozen=True, eq=False, repr=False)
class DiscriminantResult:
    """A fitted discriminant analysis, as `discriminant`, `from_statistics` and `load` give it.

    It never changes: `with_rule`, `stepwise`, `screen` and `calibrated` give new ones. In every
    method, `data=None` means the frame that was fitted, and `priors`, `costs` or `doubt` that is
    left out is the fit's own.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> fit = discriminant("species ~ .", datasets.load_iris())
    >>> round(fit.error_rates().total, 2)
    0.02
    """

    _fit: Fit

    # What was fitted

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self._fit.design.formula

    @property
    def groups(self) -> pd.Index:
        """The group labels, in category order or else sorted."""
        return self._fit.group_index()

    @property
    def nobs(self) -> int | None:
        """The number of rows used, counting weights. None for known populations."""
        return None if self.counts is None else round(self._fit.data.moments.counts.sum())

    @property
    def dropped(self) -> int:
        """The number of rows dropped for missing values."""
        return self._fit.origin.dropped

    @property
    def counts(self) -> pd.Series | None:
        """The rows used in each group. None for known populations."""
        moments = self._fit.data.moments
        if moments.known:
            return None
        return pd.Series(moments.counts.round().astype(np.int64), self.groups, name="count")

    @property
    def priors(self) -> pd.Series:
        """Each group's prior probability."""
        return pd.Series(self._fit.rule.priors, self.groups, name="prior", copy=True)

    @property
    def costs(self) -> pd.DataFrame:
        """The cost of each decision, with true groups as rows."""
        return cost_table(self._fit)

    @property
    def means(self) -> pd.DataFrame:
        """Groups x variables."""
        return group_means(self._fit)

    @property
    def params(self) -> pd.DataFrame:
        """A linear rule's classification functions, one column per group.

        The intercept includes log(prior x cost), so the largest score is the decision. With a
        full cost matrix it includes the prior alone.
        """
        return classification_functions(self._fit)

    @property
    def family(self) -> Family:
        """The family of densities in use, with any values that "auto" chose filled in."""
        return self._fit.classifier.family

    @property
    def pooling(self) -> float:
        """How far the groups' covariances are blended with the pooled one, as given or as chosen.

        It is 0 for the quadratic rule, and 1 if the groups share one covariance.
        """
        covariance = self._fit.classifier.covariance
        return covariance.pooling if covariance.separate else 1.0

    @property
    def shrinkage(self) -> float | pd.Series:
        """The shrinkage: one number for a linear rule, one per group for a quadratic one."""
        if not self._fit.classifier.family.uses_covariance:
            return 0.0
        estimates = self._fit.model.estimates
        amounts = np.broadcast_to(estimates.shrinkage, len(self.groups))
        if estimates.is_pooled:
            return float(amounts[0])
        return pd.Series(amounts, self.groups, copy=True)

    @property
    def steps(self) -> pd.DataFrame:
        """The steps of `stepwise` or, after `screen` alone, the terms kept in their order.

        Returns
        -------
        DataFrame
            Empty without selection. The columns are ``term``, ``action`` ("enter", "remove" or
            "screen"), ``wilks`` (the model's lambda after the step, or a screened term's own),
            the term's partial ``F`` and ``pvalue``, and ``tolerance``: the share of its variance
            within groups that the model's other columns leave unexplained.
        """
        return selection.steps(self._fit)

    def cov(self, group: Hashable = None) -> pd.DataFrame:
        """Give the pooled covariance matrix, or one group's.

        A matrix that the rule uses includes any shrinkage and pooling. For a rule that pools, a
        group's matrix is its sample covariance.

        Parameters
        ----------
        group : hashable, optional
            A group's label. By default the groups are pooled.

        Returns
        -------
        DataFrame
            Variables x variables.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> fit.cov("one").shape
        (2, 2)
        """
        return covariance(self._fit, group)

    def describe(self) -> pd.DataFrame:
        """Give each group's count, mean and standard deviation for each variable.

        These are the ordinary statistics of the values that were observed, whatever the family,
        and count weights as repeated rows.

        Returns
        -------
        DataFrame
            One row for each group and variable, with columns ``count``, ``mean`` and ``std``. The
            last has the divisor n - 1. ``unstack()`` puts the variables side by side.

        See Also
        --------
        means : The means that the rule uses.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> fit.describe().loc["setosa"].round(3)
                      count   mean    std
        variable
        sepal_length     50  5.006  0.352
        sepal_width      50  3.428  0.379
        petal_length     50  1.462  0.174
        petal_width      50  0.246  0.105
        """
        return describe(self._fit)

    def summary(self, digits: int = 4, full: bool = False) -> Summary:
        """Report the groups, the rule, the tests that hold for it and its error rates.

        What is undefined for this fit, or would mislead, is left out with a note that says why.
        After selection there are no p-values or intervals for the separation of the groups.

        Parameters
        ----------
        digits : int, default 4
            The decimals shown, from 1 to 15. Equations keep the digits that their decisions need.
        full : bool, default False
            Add the standard deviations, one-way tests, standardized coefficients, structure
            correlations and centroids, as SPSS prints them.

        Returns
        -------
        Summary
            Prints as text, shows as HTML in a notebook, and has `save` and ``as_latex``.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> [table.attrs["title"] for table in fit.summary(full=True).tables[:3]]
        ['Group sizes and means', 'Standard deviations', 'One-way tests of equal means']
        """
        return whole_summary(self._fit, digits, one_of("full", full, (False, True)))

    # Tests, axes and discriminant functions

    def anova(self, pair: tuple[Hashable, Hashable] | None = None) -> pd.DataFrame:
        """Give Fisher's analysis of variance of the discriminant score.

        Its F test is the same as Hotelling's. After selection the p-value is an upper bound, as
        in `manova`.

        Parameters
        ----------
        pair : tuple of two labels, optional
            The groups to compare. By default, every pair.

        Returns
        -------
        DataFrame
            Rows ``Between``, ``Within`` and ``Total`` for each pair, with columns ``df``,
            ``sum_sq``, ``mean_sq``, ``F`` and ``PR(>F)``.

        References
        ----------
        Fisher, R. A. (1936). The use of multiple measurements in taxonomic problems. Annals
        of Eugenics 7, 179-188.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> print(fit.anova().loc["Between", "F"].round(2))
        18.4
        """
        return significance.anova(self._fit, pair)

    def hotelling(self, confidence: float = 0.95, *, equal_cov: bool = True) -> pd.DataFrame:
        """Test, for each pair of groups, that their means are equal.

        After selection the p-values are upper bounds, as in `manova`, and the corrected D2 and
        the confidence interval are NaN.

        Parameters
        ----------
        confidence : float, default 0.95
            That of the confidence interval for the distance, which assumes normal groups.
        equal_cov : bool, default True
            Use the covariance pooled over every group. If False, each group has its own, as in
            Welch's test, and needs more rows than there are variables. That test holds its
            level when groups differ in both size and spread, and the pooled one does not.

        Returns
        -------
        DataFrame
            One row for each pair, with the squared Mahalanobis distance ``D2``, ``T2``, ``F``,
            ``df_num``, ``df_denom``, ``pvalue``, and ``pvalue_holm``, which allows for the number
            of pairs. With `equal_cov` there are also ``D2_corrected``, without the upward bias of
            D2, and ``distance_low`` and ``distance_high``, the confidence interval for the
            distance itself. Without it, D2 is on the mean of the pair's covariances.

        References
        ----------
        Krishnamoorthy, K. and Yu, J. (2004). Modified Nel and Van der Merwe test for the
        multivariate Behrens-Fisher problem. Statistics and Probability Letters 66, 161-169.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> fit.hotelling()[["D2", "F", "df_denom"]].round(2)
                        D2     F  df_denom
        first second
        one   two     7.04  18.4        19
        """
        confidence = number("confidence", confidence, 0, 1, ends=False)
        if one_of("equal_cov", equal_cov, (False, True)):
            return significance.hotelling(self._fit, confidence)
        return significance.hotelling_with_own_covariances(self._fit)

    def manova(self) -> pd.DataFrame:
        """Test that all the groups have the same mean, given that they share a covariance.

        If selection has kept s of t terms, and s < t, each p-value is multiplied by t times the
        number of ways to choose s of t. That upper bound holds however the terms were chosen,
        and `permutation_test` is sharper.

        Returns
        -------
        DataFrame
            Rows ``Wilks``, ``Pillai``, ``Hotelling-Lawley`` and ``Roy``, with columns
            ``statistic``, ``F``, ``df_num``, ``df_denom`` and ``pvalue``. F is R's. So is the
            p-value where it holds its level; Roy's is from the largest root's distribution.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> print(fit.manova().loc["Wilks", "statistic"].round(4))
        0.0234
        """
        return significance.manova(self._fit)

    def univariate(self) -> pd.DataFrame:
        """Test each variable alone, and what it adds to the others.

        After selection the p-values are upper bounds: a one-way p-value is multiplied by the
        number of columns that were on offer, and the others are as in `manova`.

        Returns
        -------
        DataFrame
            One row for each variable. Its one-way analysis of variance is in ``F``, ``df_num``,
            ``df_denom``, ``pvalue``, ``wilks`` and ``R2``. Unless the covariance is shrunk,
            ``F_remove`` and ``pvalue_remove`` test it given the rest.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> fit.univariate()["F"].idxmax()
        'petal_length'
        """
        return significance.univariate(self._fit)

    def box_m(self) -> BoxM:
        """Test that the groups have the same covariance, by Box's M on every variable.

        Returns
        -------
        BoxM
            The ``statistic``, its ``chi2`` and ``F`` forms with their p-values, and the groups'
            ``log_determinants``.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> round(fit.box_m().pvalue, 3)
        0.249
        """
        return box_m.box_m(self._fit)

    def normality(self) -> Normality:
        """Test whether the residuals about the group means are multivariate normal.

        Factors, two-valued columns and their interactions are left out. Residuals are scaled by
        the pooled sample covariance, or by each group's own if the fit's are separate and the
        groups are large enough.

        Returns
        -------
        Normality
            Mardia's tests of skewness and kurtosis as `table`, and a Q-Q plot as `plot()`.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> discriminant("race ~ .", datasets.load_flies()).normality().table.index.tolist()
        ['skewness', 'kurtosis']
        """
        return normality(self._fit)

    def permutation_test(self, draws: int = 999, seed: int = 0) -> PermutationTest:
        """Test whether the groups differ, by repeating the whole training on permuted labels.

        It assumes no distribution, and holds after selection and tuning. With `subject`, whole
        subjects move between the groups if each belongs to one, and otherwise the labels move
        within each subject: this is permuted discriminant analysis.

        Parameters
        ----------
        draws : int, default 999
            The number of permutations. The least possible p-value is 1 / (draws + 1).
        seed : int, default 0
            For the permutations.

        Returns
        -------
        PermutationTest
            With `statistic` (the held-out total error), `pvalue`, `null` and `plot()`.

        References
        ----------
        R. Mundry and C. Sommer, Discriminant function analysis with nonindependent data:
        consequences and an alternative, Animal Behaviour 74 (2007).

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> discriminant("species ~ .", datasets.load_iris()).permutation_test(draws=99).pvalue
        0.01
        """
        return permutation_test(self._fit, draws, seed)

    def canonical(self) -> Canonical:
        """Find the axes that spread the groups most, relative to the pooled covariance.

        Returns
        -------
        Canonical
            The ``eigenvalues``, ``coefficients``, ``structure``, ``centroids``, ``scores()`` and
            more.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> fit.canonical().proportion.round(4).tolist()
        [0.9912, 0.0088]
        """
        return canonical_analysis(self._fit)

    def pairwise(self, scale: Literal["standard", "fisher"] = "standard") -> Pairwise:
        """Give the linear function that tells each pair of groups apart.

        Parameters
        ----------
        scale : {"standard", "fisher"}, default "standard"
            The coefficients are the difference of the means times the inverse of the covariance,
            or on Fisher's scale the inverse of the sums of squares and products.

        Returns
        -------
        Pairwise
            The ``coefficients``, ``cutoffs``, ``standard_errors``, ``scores()`` and more.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
        >>> fit.pairwise().coefficients.round(3)
                      trait1  trait2
        first second
        one   two      5.823    2.65
        """
        return pairwise_functions(self._fit, scale)

    # Answers for new rows, or for the fitted ones

    def predict(
        self,
        data: Data | None = None,
        *,
        priors: Priors | Default = OWN,
        costs: Costs | Default = OWN,
        doubt: float | PerGroup | DoubtfulBounds | Default | None = OWN,
        min_posterior: float | None = None,
        min_typicality: float | None = None,
        rule: Literal["bayes", "centour"] = "bayes",
        loo: bool = False,
    ) -> pd.Series:
        """Each row's group, or the reason that it is withheld.

        Parameters
        ----------
        data : DataFrame, dict or Series, optional
            The rows, or one row. By default, the frame that was fitted. Dask gives a lazy answer.
        priors : {"equal", "proportional", "minimax"}, mapping or sequence, optional
            In place of the fit's own.
        costs : mapping, sequence or matrix, optional
            In place of the fit's own. None makes all mistakes equal.
        doubt : float, mapping or DoubtfulBounds, optional
            In place of the fit's own. None switches it off.
        min_posterior : float, optional
            A row whose group has a smaller posterior is "doubtful".
        min_typicality : float, optional
            A row that is less typical than this of every group is "atypical".
        rule : {"bayes", "centour"}, default "bayes"
            Take the group of least expected cost, or the nearest.
        loo : bool, default False
            Score each training row by the rule fitted without it, or without its subject.

        Returns
        -------
        Series
            Categorical, on the input's index. It is missing where a predictor is, unless the fit
            has ``missing="use"``.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fly = {"trait1": 6.12, "trait2": 5.05}
        >>> fit.predict(fly).tolist()
        ['one']
        >>> fit.predict(fly, priors={"one": 0.2, "two": 0.8}).tolist()
        ['two']
        >>> fit.predict(fly, doubt=0.05).tolist()
        ['doubtful']
        """
        fit = with_options(self._fit, priors, costs, doubt, min_posterior, min_typicality, rule)
        return prediction.predict(fit, data, loo)

    def classify(
        self,
        data: Data | None = None,
        *,
        priors: Priors | Default = OWN,
        costs: Costs | Default = OWN,
        doubt: float | PerGroup | DoubtfulBounds | Default | None = OWN,
        min_posterior: float | None = None,
        min_typicality: float | None = None,
        rule: Literal["bayes", "centour"] = "bayes",
        loo: bool = False,
    ) -> pd.DataFrame:
        """Each row's outcome, as `predict` gives it, with the reasons.

        Parameters
        ----------
        data : DataFrame, dict or Series, optional
            The rows, or one row. By default, the frame that was fitted. Dask gives a lazy answer.
        priors : {"equal", "proportional", "minimax"}, mapping or sequence, optional
            In place of the fit's own.
        costs : mapping, sequence or matrix, optional
            In place of the fit's own. None makes all mistakes equal.
        doubt : float, mapping or DoubtfulBounds, optional
            In place of the fit's own. None switches it off.
        min_posterior : float, optional
            A row whose group has a smaller posterior is "doubtful".
        min_typicality : float, optional
            A row that is less typical than this of every group is "atypical".
        rule : {"bayes", "centour"}, default "bayes"
            Take the group of least expected cost, or the nearest.
        loo : bool, default False
            Score each training row by the rule fitted without it, or without its subject.

        Returns
        -------
        DataFrame
            `predicted`; the `provisional` group, before anything is withheld; and that group's
            `posterior`, `expected_cost` and, for a rule that has distances, `typicality`.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fly = {"trait1": 6.12, "trait2": 5.05}
        >>> fit.classify(fly, doubt=0.05).round(2)
          predicted provisional  posterior  expected_cost  typicality
        0  doubtful         one       0.69           0.31        0.63
        """
        fit = with_options(self._fit, priors, costs, doubt, min_posterior, min_typicality, rule)
        return prediction.classify(fit, data, loo)

    def predict_proba(
        self, data: Data | None = None, *, priors: Priors | Default = OWN, loo: bool = False
    ) -> pd.DataFrame:
        """The posterior probability of each group.

        Parameters
        ----------
        data : DataFrame, dict or Series, optional
            The rows, or one row. By default, the frame that was fitted. Dask gives a lazy answer.
        priors : {"equal", "proportional", "minimax"}, mapping or sequence, optional
            In place of the fit's own.
        loo : bool, default False
            Score each training row by the rule fitted without it, or without its subject.

        Returns
        -------
        DataFrame
            One column for each group, on the input's index.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fly = {"trait1": 6.12, "trait2": 5.05}
        >>> fit.predict_proba(fly).round(3)
        race    one    two
        0     0.687  0.313
        """
        return prediction.posteriors(with_options(self._fit, priors), data, loo)

    def predict_log_proba(
        self, data: Data | None = None, *, priors: Priors | Default = OWN, loo: bool = False
    ) -> pd.DataFrame:
        """The logs of the posteriors, which stay accurate where those underflow.

        Parameters
        ----------
        data : DataFrame, dict or Series, optional
            The rows, or one row. By default, the frame that was fitted. Dask gives a lazy answer.
        priors : {"equal", "proportional", "minimax"}, mapping or sequence, optional
            In place of the fit's own.
        loo : bool, default False
            Score each training row by the rule fitted without it, or without its subject.

        Returns
        -------
        DataFrame
            One column for each group, on the input's index.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fly = {"trait1": 6.12, "trait2": 5.05}
        >>> fit.predict_log_proba(fly).round(3)
        race    one   two
        0    -0.376 -1.16
        """
        return prediction.log_posteriors(with_options(self._fit, priors), data, loo)

    def distances(self, data: Data | None = None, *, loo: bool = False) -> pd.DataFrame:
        """The squared Mahalanobis distance to each group.

        Parameters
        ----------
        data : DataFrame, dict or Series, optional
            The rows, or one row. By default, the frame that was fitted. Dask gives a lazy answer.
        loo : bool, default False
            Score each training row by the rule fitted without it, or without its subject.

        Returns
        -------
        DataFrame
            One column for each group, on the input's index.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fly = {"trait1": 6.12, "trait2": 5.05}
        >>> fit.distances(fly).round(2)
        race   one   two
        0     1.11  2.67
        """
        return prediction.distances(self._fit, data, loo)

    def centours(self, data: Data | None = None, *, loo: bool = False) -> pd.DataFrame:
        """The share of each fitted group that lies further out than the row.

        This is York's chi-square tail area of the distance on all the columns. It takes the
        estimates for the truth, so use `typicality` to judge whether a row belongs.

        Parameters
        ----------
        data : DataFrame, dict or Series, optional
            The rows, or one row. By default, the frame that was fitted. Dask gives a lazy answer.
        loo : bool, default False
            Score each training row by the rule fitted without it, or without its subject.

        Returns
        -------
        DataFrame
            One column for each group, on the input's index.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fly = {"trait1": 6.12, "trait2": 5.05}
        >>> fit.centours(fly).round(2)
        race   one   two
        0     0.58  0.26
        """
        return prediction.centours(self._fit, data, loo)

    def typicality(self, data: Data | None = None, *, loo: bool = False) -> pd.DataFrame:
        """The chance that a new member of each group lies further out than the row.

        It allows for the means and covariances being estimates, and judges a row given its factor
        levels. The distribution is the exact F where there is one, and is otherwise fitted to
        held-out rows.

        Parameters
        ----------
        data : DataFrame, dict or Series, optional
            The rows, or one row. By default, the frame that was fitted. Dask gives a lazy answer.
        loo : bool, default False
            Score each training row by the rule fitted without it, or without its subject.

        Returns
        -------
        DataFrame
            One column for each group, on the input's index.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fly = {"trait1": 6.12, "trait2": 5.05}
        >>> fit.typicality(fly).round(2)
        race   one   two
        0     0.63  0.33
        """
        return prediction.typicality(self._fit, data, loo)

    def candidates(
        self, data: Data | None = None, alpha: float | PerGroup | None = None
    ) -> pd.DataFrame:
        """The groups that are not ruled out, for each row.

        These are class-conditional conformal sets: a member of a group keeps that group with chance
        1 - `alpha`, on average over training samples. The group that `predict` would choose always
        stays, so no row is left without one.

        `predict` can decide a row that has several candidates, since `doubt` limits only the
        chance of a wrong decision.

        Parameters
        ----------
        data : DataFrame, dict or Series, optional
            The rows. By default, the frame that was fitted.
        alpha : float or mapping, optional
            The chance that a group's members lose it. By default the fit's level of `doubt`, or
            else 0.05.

        Returns
        -------
        DataFrame
            Booleans with one column per group, missing where `predict` is.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ sepal_length + sepal_width", datasets.load_iris())
        >>> fit.candidates({"sepal_length": 6.2, "sepal_width": 2.9})
        species  setosa  versicolor  virginica
        0         False        True       True
        """
        return prediction.candidates(for_candidates(self._fit, alpha), data)

    def casewise(self, data: Data | None = None, *, group: PerRow | None = None) -> pd.DataFrame:
        """Tabulate each labelled row's decision, its runner-up, and how well it fits its group.

        Parameters
        ----------
        data : DataFrame, optional
            Rows with their true groups. By default the training rows, each scored by a rule that
            was trained without it. A Dask frame gives a lazy answer.
        group : label or array-like, optional
            The true groups of `data`, if they are not where the fit found its own.

        Returns
        -------
        DataFrame
            One row for each input row, with these columns:

            - ``actual`` and ``predicted``: the true group, and the decision of the fit's rule.
            - ``wrong``: whether it was assigned to another group. A doubtful row is not wrong.
            - ``posterior``: that of the chosen group, before any withholding.
            - ``runner_up`` and ``runner_up_posterior``: the likeliest of the other groups.
            - ``distance`` and ``typicality``: the squared Mahalanobis distance from the actual
              group, and the chance that a member lies further out.
            - ``outlier``: whether the row is an outlier in its actual group, at a typicality under
              0.01 / `nobs`. Training rows are tested with any gross ones set aside, so that they
              cannot mask each other; these are the rows that `summary` names.

            The last three are missing for a family without distances.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> cases = discriminant("species ~ .", datasets.load_iris()).casewise()
        >>> cases.index[cases["wrong"]].tolist()
        [70, 83, 133]
        """
        return casewise(self._fit, data, group)

    def proportions(self, data: Data | Iterable[pd.DataFrame], *, seed: int = 0) -> pd.DataFrame:
        """Estimate each group's share of an unlabelled, mixed sample.

        Counting predictions is biased wherever the rule errs. This finds the mixture of the groups'
        mean held-out posteriors that matches the sample's mean posterior. Priors, costs and doubt
        play no part.

        Parameters
        ----------
        data : DataFrame, Dask frame or iterable of frames
            The mixed sample. Rows that `predict` cannot answer for are left out. Columns named as
            the fit's `weights` and `subject` serve as such; without one, rows count as independent.
        seed : int, default 0
            For the draws behind the confidence intervals.

        Returns
        -------
        DataFrame
            Each group's `share`, and a 95% confidence interval, `ci_low` to `ci_high`, for its
            share of the population that was sampled. It allows for the sizes of both samples.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> iris = datasets.load_iris()
        >>> fit = discriminant("species ~ .", iris)
        >>> fit.proportions(iris[50:])["share"].round(1).tolist()
        [0.0, 0.5, 0.5]
        """
        return prediction.proportions(self._fit, data, seed)

    # The doubtful region and error rates

    def doubtful_bounds(
        self,
        alpha: float | PerGroup | None = None,
        method: Literal["auto", "loo", "exact", "rao"] = "auto",
        confidence: float | None = None,
    ) -> DoubtfulBounds:
        """The bounds that keep each group's error under `alpha`, by withholding close calls.

        Parameters
        ----------
        alpha : float or mapping, optional
            The error level, for all groups or by group. By default the fit's own bounds are
            given, or else those for 0.05.
        method : {"auto", "loo", "exact", "rao"}, default "auto"
            "loo" ranks the held-out margins, assumes no distribution, and needs 1/alpha - 1 rows
            in a group. "exact" is normal theory. "auto" is "loo", with "exact" as a second guard
            for smaller groups. "rao" is the textbook method, and overshoots on small samples.
        confidence : float, optional
            The share of training samples for which the level is to hold. By default it holds on
            average over them.

        Returns
        -------
        DoubtfulBounds
            With `table()`, `method`, `guaranteed` and `withheld`. Pass it as `doubt=`.

        References
        ----------
        M. Sadinle, J. Lei and L. Wasserman, Least ambiguous set-valued classifiers with bounded
        error levels, Journal of the American Statistical Association 114 (2019).

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> careful = fit.with_rule(doubt=fit.doubtful_bounds(0.05, confidence=0.9))
        >>> careful.doubtful_bounds().guaranteed.round(3).tolist()
        [0.045, 0.045, 0.045]
        """
        return bounds_record(with_bounds(self._fit, alpha, method, confidence))

    def error_rates(
        self,
        method: Method | None = None,
        *,
        data: Data | Iterable[pd.DataFrame] | None = None,
        group: PerRow | None = None,
        weights: PerRow | None = None,
        priors: Priors | Default = OWN,
        costs: Costs | Default = OWN,
        doubt: float | PerGroup | DoubtfulBounds | Default | None = OWN,
        min_posterior: float | None = None,
        min_typicality: float | None = None,
        rule: Literal["bayes", "centour"] = "bayes",
        positive: Hashable = None,
        folds: int | PerRow | Splitter | None = None,
        repeats: int | None = None,
        draws: int = 200,
        seed: int = 0,
    ) -> ErrorRates:
        """Estimate how often the rule errs on new items.

        Parameters
        ----------
        method : {"loo", "kfold", "bootstrap", "normal", "fisher", "expected", "apparent"}, optional
            By default "loo"; "kfold" where leave-one-out has no closed form, as after selection or
            with subjects, or where it set the doubtful bounds; "normal" without rows.
        data : DataFrame, Dask frame or iterable of frames, optional
            A labelled test set to score instead.
        group, weights : column name or one value per row, optional
            The test set's true groups and weights, if they are not where the fit's were.
        priors, costs, doubt : optional
            As in `discriminant`. By default the fit's own.
        min_posterior, min_typicality : float, optional
            As in `predict`. Doubtful and atypical items are counted in columns of their own.
        rule : {"bayes", "centour"}, default "bayes"
            The group of least expected cost, or the nearest.
        positive : label, optional
            Of two groups, the one that sensitivity refers to. By default the second.
        folds : int, column name, one label per row or scikit-learn splitter, optional
            For "kfold". By default ten, or one for each of up to 100 subjects. Labels give one
            fold for each value. A splitter gets the groups as `y`, and any subjects as `groups`.
        repeats : int, optional
            How often to draw the folds. By default, until the seed moves the total by under about
            one point, as far as a second or two of work allows.
        draws : int, default 200
            The number of bootstrap samples.
        seed : int, default 0
            For folds, draws and simulation.

        Returns
        -------
        ErrorRates
            With `total`, `by_group`, `confusion`, `accuracy`, `kappa`, `intervals`, `posteriors`
            and `plot`, and for two groups `sensitivity`, `specificity` and `auc`.

        References
        ----------
        Lachenbruch and Mickey (1968), Technometrics 10, 1-11. Efron and Tibshirani (1997), Journal
        of the American Statistical Association 92, 548-560.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> fit.error_rates().by_group["error"].tolist()
        [0.0, 0.04, 0.02]
        >>> fit.error_rates(folds=5, repeats=3).description
        '5-fold cross-validation, 3 repeats'
        """
        fit = with_options(self._fit, priors, costs, doubt, min_posterior, min_typicality, rule)
        options = RateOptions(method, data, group, weights, positive, folds, repeats, draws, seed)
        return estimate_rates(fit, options)

    # Other rules and refits

    def with_rule(
        self,
        priors: Priors | Default = OWN,
        costs: Costs | Default = OWN,
        doubt: float | PerGroup | DoubtfulBounds | Default | None = OWN,
    ) -> DiscriminantResult:
        """A new result with other priors, costs or doubt, without refitting.

        Parameters
        ----------
        priors : {"equal", "proportional", "minimax"}, mapping or sequence, optional
            In place of the fit's own.
        costs : mapping, sequence or matrix, optional
            In place of the fit's own. None makes all mistakes equal.
        doubt : float, mapping or DoubtfulBounds, optional
            In place of the fit's own. None switches it off.

        Returns
        -------
        DiscriminantResult
            The same densities under the new rule.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fit.with_rule(priors={"one": 0.2, "two": 0.8}).priors.tolist()
        [0.2, 0.8]
        """
        return replace(self, _fit=with_options(self._fit, priors, costs, doubt))

    def exact_rule(
        self,
        statistic: Literal["anderson", "rao", "wald"] = "anderson",
        *,
        alpha: float | PerGroup = 0.05,
        distance: float,
    ) -> ExactRule:
        """Set John's two constants, which hold each of two groups' errors to a level.

        Parameters
        ----------
        statistic : {"anderson", "rao", "wald"}, default "anderson"
            The classification statistic, whose exact distribution gives the constants.
        alpha : float or mapping, default 0.05
            The highest error, for both groups or for each.
        distance : float
            The least Mahalanobis distance between the populations at which the levels are to hold.

        Returns
        -------
        ExactRule
            With `c1`, `c2`, `predict`, `statistic` and `error_rates`.

        References
        ----------
        S. John, Sankhya 22 (1960), on the exact distributions of classification statistics.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fly = {"trait1": 6.12, "trait2": 5.05}
        >>> fit.exact_rule(distance=2).predict(fly).tolist()
        ['both']
        """
        return exact_rule(self._fit, statistic, alpha, distance)

    def screen(self, top: int | Literal["auto"] = "auto") -> DiscriminantResult:
        """Refit on the terms that separate the groups best, each on its own.

        Terms are ranked by their one-way F, and one of several columns by the p-value of its
        Wilks' lambda. The new result repeats the screening in every fold, so its held-out error
        rates and bounds are not optimistically biased. Any `stepwise` selection follows the
        screening.

        Parameters
        ----------
        top : int or "auto", default "auto"
            How many terms to keep. "auto" tries 1, 2, 5, 10, 20, 50 and so on up to all, and takes
            the number with the least held-out Brier score.

        Returns
        -------
        DiscriminantResult
            The fit on those terms, which its `steps` lists.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> discriminant("species ~ .", datasets.load_iris()).screen(2).steps["term"].tolist()
        ['petal_length', 'petal_width']
        """
        return replace(self, _fit=selection.screen(self._fit, top))

    def stepwise(
        self,
        direction: Literal["both", "forward", "backward"] = "both",
        enter: float | None = None,
        stay: float | None = None,
        keep: Hashable | Iterable[Hashable] = (),
        max_terms: int | None = None,
        by: Literal["pvalue", "F"] = "pvalue",
    ) -> DiscriminantResult:
        """Refit on the terms that Wilks' lambda selects, one at a time.

        The new result repeats the selection in every fold, so its held-out error rates and bounds
        are not optimistically biased. With missing values, terms are selected on the complete rows.

        Parameters
        ----------
        direction : {"both", "forward", "backward"}, default "both"
            Whether terms may enter and leave, only enter, or only leave the full model.
        enter, stay : float, optional
            The largest p-values with which a term enters and stays, by default 0.15 for both. With
            ``by="F"`` they are the least partial F, by default 3.84 and 2.71.
        keep : term or list of terms, optional
            Terms that are in the model throughout.
        max_terms : int, optional
            The most terms in the model, counting those in `keep`.
        by : {"pvalue", "F"}, default "pvalue"
            What the thresholds are. "F" follows SPSS, and also bars a term whose entry would leave
            any column with a tolerance under 0.001.

        Returns
        -------
        DiscriminantResult
            The fit on the selected terms. Its `steps` shows how they were chosen.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris()).stepwise(by="F")
        >>> fit.steps["F"].round(1).tolist()
        [1180.2, 43.0, 34.6, 4.7]
        """
        fit = selection.stepwise(self._fit, direction, enter, stay, keep, max_terms, by)
        return replace(self, _fit=fit)

    def calibrated(self) -> DiscriminantResult:
        """A new result whose posteriors are rescaled to match its held-out errors.

        This is temperature scaling: the log densities get the one factor from 0.01 to 1 that makes
        the held-out log loss least, with each group weighing the same. Outliers that would decide
        it alone are left out. At equal priors and costs no decision changes. Otherwise decisions
        and `params` move, and any bounds are set again.

        Returns
        -------
        DiscriminantResult
            Its resampled error rates repeat the calibration.

        References
        ----------
        C. Guo, G. Pleiss, Y. Sun and K. Q. Weinberger, On calibration of modern neural networks,
        Proceedings of Machine Learning Research 70 (2017).

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris(), covariance="separate")
        >>> surest = [each.predict_proba().max(axis=1).mean() for each in (fit, fit.calibrated())]
        >>> bool(surest[1] < surest[0])
        True
        """
        return DiscriminantResult(self._fit.calibrated())

    # Plots and files

    def plot(
        self,
        ax: Axes | None = None,
        *,
        data: Data | None = None,
        axes: tuple[int, int] = (1, 2),
        spread: Literal["ellipse", "hull"] | None = "ellipse",
    ) -> Axes:
        """Draw the groups' scores.

        Two groups are drawn as histograms, with the cut-off and any doubtful zone. More are drawn
        on two canonical axes, with their centroids. After selection, tuning or regularisation,
        and with subjects, each row is scored by a fit that never saw it. Outliers stand at the
        edge of the view, and under ``missing="use"`` incomplete rows are hollow marks at their
        expected scores. The caption says which of these apply.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        data : DataFrame, Series or mapping, optional
            New specimens to mark. Up to 15 are labelled by their index.
        axes : tuple of two int, default (1, 2)
            The canonical axes to draw, across and up, counting from 1.
        spread : {"ellipse", "hull", None}, default "ellipse"
            What to draw around each group: the ellipse of its own covariance that holds 95% of
            its rows, its convex hull, or nothing.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes drawn on.

        See Also
        --------
        plot_regions : What `predict` decides over two columns or canonical axes.
        Canonical.plot : The canonical plot with arrows for the variables.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> iris = datasets.load_iris()
        >>> ax = discriminant("species ~ .", iris).plot(data=iris.iloc[[70, 133]], spread="hull")
        >>> ax.get_xlabel()
        'LD1 (99.1% of the separation)'
        """
        return figures.overview(self._fit, ax, plot_options(self._fit, ax, data, axes, spread))

    def plot_regions(
        self,
        x: Hashable = None,
        y: Hashable = None,
        ax: Axes | None = None,
        *,
        hold: Mapping[Hashable, Any] | None = None,
    ) -> Axes:
        """Draw what `predict` decides over two numeric columns, or two canonical axes.

        The regions follow the priors, costs and doubt. They hold everything else fixed, and the
        points do not, so a point may lie outside the region of the group that it is assigned to.

        Parameters
        ----------
        x, y : column name, optional
            Numeric predictors, by default the first two. ``"LD1"``, ``"LD2"`` and so on give the
            territorial map, unless the fit has a predictor of that name.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        hold : mapping, optional
            Values for the other predictors, or the other axes. By default each is held at its
            mean or commonest level.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes drawn on.

        See Also
        --------
        plot : The groups' scores, with new specimens.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> fit.plot_regions("LD1", "LD2").get_ylabel()
        'LD2 (0.9% of the separation)'
        """
        return plot_regions(self._fit, x, y, hold, ax)

    def plot_doubt(self, ax: Axes | None = None) -> Axes:
        """Draw the error rates against the share withheld, as the level of `doubt` varies.

        The rates are held out, or by normal theory if the fit holds no rows. With more than seven
        groups, only the worst group's rate is drawn beside the total.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes drawn on.

        See Also
        --------
        doubtful_bounds : The bounds for one level.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> discriminant("species ~ .", datasets.load_iris()).plot_doubt().get_ylabel()
        'Error rate (leave-one-out)'
        """
        return doubt_curve(self._fit, ax)

    def save(self, path: str | os.PathLike[str], rows: bool = False) -> None:
        """Write the model as JSON, which `dfdiscrim.load` opens in this and every later release.

        Parameters
        ----------
        path : str or path
            The file. If saving fails, one that exists is left whole.
        rows : bool, default False
            Allow the file to disclose training rows. Without it, a model from which rows could be
            read back is refused: one with a group of one or two rows, a level that one row holds,
            or a rule that is made of the rows, such as a kernel's.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> from dfdiscrim import datasets, discriminant, load
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(pathlib.Path(folder, "flies.json"))
        ...     load(pathlib.Path(folder, "flies.json")).nobs
        22
        """
        save_fit(self._fit, path, one_of("rows", rows, (False, True)))

    if not TYPE_CHECKING:  # a type checker would take this to mean that every name exists

        def __getattr__(self, name: str) -> Any:
            _refuse_if_guessed(name)
            return object.__getattribute__(self, name)  # raises the original error again

    def __repr__(self) -> str:
        return brief_summary(self._fit).as_text()

    def _repr_html_(self) -> str:
        return brief_summary(self._fit)._repr_html_()


# The names that users of scikit-learn, statsmodels and R try, under the call that answers them.
_CALLS = {
    "fit.canonical().scores(data)": ("transform", "fit_transform", "scores"),
    "fit.error_rates(data=test).accuracy": ("score",),
    "fit.error_rates().accuracy": ("accuracy",),
    "fit.error_rates().confusion": ("confusion", "confusion_matrix", "pred_table"),
    "fit.error_rates()": ("cross_validate", "classification_report", "error_rate"),
    "fit.params or fit.pairwise().coefficients": ("coef_", "coef", "coefs", "coefficients"),
    'fit.params.loc["Intercept"]': ("intercept_", "intercept"),
    "fit.pairwise().standard_errors": ("bse", "standard_errors"),
    "fit.pairwise().conf_int() or fit.canonical().conf_int()": ("conf_int", "confint"),
    "fit.predict() or fit.predict_proba()": ("fittedvalues", "fitted", "fitted_values"),
    "fit.predict_proba()": ("posterior", "posteriors", "predict_prob"),
    "fit.pairwise().scores(data) or fit.predict_log_proba(data)": ("decision_function",),
    "fit.univariate() or fit.manova()": ("pvalues", "tvalues", "fvalue", "f_pvalue"),
    "fit.univariate() or fit.canonical().standardized": ("feature_importances_",),
    "fit.manova()": ("wilks", "wilks_lambda", "mv_test"),
    "fit.casewise()": ("resid", "residuals", "outliers", "get_influence"),
    "fit.distances()": ("mahalanobis",),
    "fit.groups": ("classes_", "classes", "levels", "lev"),
    "fit.means": ("means_",),
    "fit.means.columns": ("feature_names_in_", "exog_names"),
    "fit.priors": ("priors_", "prior"),
    "fit.cov()": ("covariance_", "covariance"),
    "fit.canonical().coefficients": ("scalings_", "scalings", "scaling"),
    "fit.canonical().structure": ("loadings", "structure"),
    "fit.canonical().centroids": ("centroids",),
    "fit.canonical().eigenvalues": ("eigenvalues",),
    "fit.canonical().proportion": ("explained_variance_ratio_",),
    "fit.summary()": ("summary2", "report"),
    "the result itself, which discriminant() has already fitted": ("fit",),
}


_OUR_CALL = {guess: call for call, guesses in _CALLS.items() for guess in guesses}


def _refuse_if_guessed(name: str) -> None:
    if name in _OUR_CALL:
        # Stating name= keeps Python from adding a suggestion that is only alike in spelling.
        raise AttributeError(f"A fit has no {name!r}. Use {_OUR_CALL[name]}.", name=None)
