"""Whether the groups look normal: Mardia's tests (`stats/mardia.py`), and a Q-Q plot."""

# So that inspect.signature does not import matplotlib, which is optional, to resolve Axes.
from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy
lazy from matplotlib.axes import Axes

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind, complete_rows
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.estimation import CovarianceOptions, estimate_gaussian
from dfdiscrim.fit import Fit
from dfdiscrim.model.rank_check import usable_columns
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.sample import Block, Sample
from dfdiscrim.output.document import Section, Table, Text
from dfdiscrim.output.score_plots import quantile_plot
from dfdiscrim.output.summary import Record, Summary
from dfdiscrim.stats.mardia import mardia

_LEVEL = 0.05  # the conventional one, under which the summary gives advice
_ROWS_NAMED = 3


@dataclass(frozen=True, eq=False, repr=False)
class Normality(Record):
    """Mardia's tests that the residuals about the group means are multivariate normal.

    `DiscriminantResult.normality` returns one.

    Attributes
    ----------
    table : DataFrame
        The rows ``skewness`` and ``kurtosis``, with the columns ``statistic`` (Mardia's b1 and
        b2), ``expected`` (its mean in normal samples of these sizes) and ``pvalue``. The kurtosis
        is tested on both sides.
    variables : Index
        The columns that were tested.
    nobs : int
        The number of rows that were tested, counting weights.

    References
    ----------
    Mardia, K. V. (1970). Measures of multivariate skewness and kurtosis with applications.
    Biometrika 57, 519-530.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> discriminant("race ~ .", datasets.load_flies()).normality().table.columns.tolist()
    ['statistic', 'expected', 'pvalue']
    """

    table: pd.DataFrame
    variables: pd.Index
    nobs: int
    _fit: Fit = field(kw_only=True)
    _residuals: _Residuals = field(kw_only=True)

    def summary(self) -> Summary:
        """Report the two tests.

        Returns
        -------
        Summary
            The printed form, which can be exported and saved.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> discriminant("race ~ .", datasets.load_flies()).normality().summary().title
        "Mardia's Tests of Normality"
        """
        is_whole = self.nobs == self._fit.data.moments.counts.sum()
        rows = f"{self.nobs:,} rows" if is_whole else f"the {self.nobs:,} complete rows"
        covariance = "the pooled" if self._residuals.gaussian.is_pooled else "each group's own"
        lines = [
            f"Residuals of {rows} on {len(self.variables):,} numeric columns, "
            f"scaled by {covariance} covariance."
        ]
        if self.table["pvalue"].min() < _LEVEL:
            lines.append(
                "plot() shows whether a few rows are to blame. If not, try a transformation such "
                'as log(), or family="auto". Large samples detect harmless departures.'
            )
        sections: list[Section] = [Table("", self.table, own_rows=True), Text("", lines)]
        return Summary("Mardia's Tests of Normality", sections)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each row's squared distance from its own group against chi-square's quantiles.

        Normal groups follow the line. The three furthest rows are named by their index labels.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The Axes that were drawn on.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> discriminant("race ~ .", datasets.load_flies()).normality().plot().get_xlabel()
        'Chi-square quantile, 2 df'
        """
        sample = self._residuals.sample
        blocks = sample.scan(self._residuals.distances)
        distances, codes, weights, positions = map(np.concatenate, zip(*blocks))
        order = distances.argsort(kind="stable")
        weights = weights[order]
        # Plotting positions (i - 1/2) / n, with a weighted row at the middle of its copies.
        shares_above = 1 - (weights.cumsum() - weights / 2) / weights.sum()
        furthest = positions[order[-_ROWS_NAMED:]]
        labels = [] if sample.lazy else self._fit.origin.source.frame.index[furthest]
        width = len(self.variables)
        return quantile_plot(
            ax,
            lambda ranks: scipy.special.chdtri(width, shares_above[ranks]),
            distances[order],
            codes[order],
            self._fit.group_index(),
            list(labels),
            f"Chi-square quantile, {width:,} df",
        )


def normality(fit: Fit) -> Normality:
    fit.data.rows("normality()", "Refit on a frame.")
    fit.need_independent_rows("normality()")

    # Take the numeric columns that are of full rank on the complete rows.
    classifier = fit.classifier
    numeric = np.flatnonzero(classifier.data.kinds == ColumnKind.NUMERIC)
    if not len(numeric):
        raise DiscriminantError(
            "normality() tests numeric columns, and this fit has only factors and their "
            "interactions. Fit the measurements on their own."
        )
    data = complete_rows(fit.model.own_data.of_columns(numeric), "normality()")
    if len(numeric) >= data.moments.df:
        raise DiscriminantError(
            f"normality() needs more rows than columns, and there are {len(numeric):,} columns "
            f"for {data.moments.counts.sum():,.0f} rows. Use screen() or fewer terms first."
        )
    data = data.of_columns(usable_columns(replace(data, resampled=True), full_rank=True))

    # Whiten the residuals. By its own covariance, a group of p + 1 rows has them all equally far.
    moments = data.moments
    groups_are_large_enough = moments.counts.min() > moments.width + 1
    separate = classifier.covariance.separate and groups_are_large_enough
    gaussian = estimate_gaussian(data, CovarianceOptions(separate=bool(separate)))
    residuals = _Residuals(data.rows("normality()", "Refit on a frame."), gaussian)

    tests = mardia(residuals.scan, moments.width, moments.counts, pooled=gaussian.is_pooled)
    return Normality(
        pd.DataFrame(tests, ["skewness", "kurtosis"]),
        pd.Index(data.variables.names, tupleize_cols=False),
        int(moments.counts.sum()),
        _fit=fit,
        _residuals=residuals,
    )


@dataclass(frozen=True, eq=False)
class _Residuals:
    """The rows of `sample` about their group means, whitened by the sample covariance."""

    sample: Sample
    gaussian: Gaussian

    def scan(self, work: Callable[[Array, Array | None], Any]) -> list[Any]:
        return self.sample.scan(lambda block: work(self._of(block), block.weights))

    def distances(self, block: Block) -> tuple[Array, Array, Array, Array]:
        squared = np.square(self._of(block)).sum(axis=0)
        return squared, block.codes, block.frequencies, block.positions

    def _of(self, block: Block) -> Array:
        gaussian = self.gaussian
        residuals = block.values - gaussian.means.T.take(block.codes, axis=1)
        if gaussian.is_pooled:
            return gaussian.covariances[0].whiten(residuals)
        for group, covariance in enumerate(gaussian.covariances):
            members = block.codes == group
            residuals[:, members] = covariance.whiten(residuals[:, members])
        return residuals
