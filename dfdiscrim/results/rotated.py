"""The record of canonical axes after a varimax rotation."""

from dataclasses import dataclass

import pandas as pd

from dfdiscrim.arguments import whole
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.options import Data
from dfdiscrim.output.summary import Record, Summary
from dfdiscrim.reports.canonical import rotated_summary
from dfdiscrim.results.rowwise import linear_scores
from dfdiscrim.stats.canonical import varimax

_MOST_VARIABLES = 1000  # each step of statsmodels' search forms variables x variables numbers


@dataclass(frozen=True, eq=False, repr=False)
class RotatedAxes(Record):
    """Canonical axes, turned so that each correlates strongly with few variables.

    `Canonical.rotated` returns one. The axes RD1, RD2, ... are still uncorrelated with unit
    variance within groups, and the distances between the groups are as they were.

    Attributes
    ----------
    rotation : DataFrame
        The orthogonal matrix, canonical axes x rotated axes.
    proportion : Series
        Each axis's share of the spread between groups.
    coefficients : DataFrame
        Raw coefficients, variables x axes.
    standardized : DataFrame
        Coefficients per pooled within-group standard deviation.
    structure : DataFrame
        Pooled within-group correlations of the variables with the axes.
    centroids : DataFrame
        The groups' mean scores.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> rotated = discriminant("species ~ .", datasets.load_iris()).canonical().rotated()
    >>> rotated.structure.abs().idxmax().tolist()
    ['petal_width', 'sepal_width']
    """

    rotation: pd.DataFrame
    proportion: pd.Series
    coefficients: pd.DataFrame
    standardized: pd.DataFrame
    structure: pd.DataFrame
    centroids: pd.DataFrame
    _fit: Fit

    def scores(self, data: Data | None = None) -> pd.DataFrame:
        """Score rows on the rotated axes.

        Parameters
        ----------
        data : DataFrame, Series or dict, optional
            The rows, or one row. By default, the frame that was fitted.

        Returns
        -------
        DataFrame
            One column for each axis, on the index of `data`.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> fit.canonical().rotated().scores().columns.tolist()
        ['RD1', 'RD2']
        """
        slopes = self.coefficients.to_numpy().T
        names = self.coefficients.columns.copy()
        return linear_scores(self._fit, data, slopes, self._fit.axes.origin, names)

    def summary(self) -> Summary:
        """Report the rotation, the loadings and the centroids.

        Returns
        -------
        Summary
            The printed form, which can be exported and saved.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("species ~ .", datasets.load_iris())
        >>> fit.canonical().rotated().summary().title
        'Canonical Axes, Rotated by Varimax'
        """
        return rotated_summary(self)


def rotate(fit: Fit, canonical_names: pd.Index, count: int | None) -> RotatedAxes:
    available = len(canonical_names)
    count = available if count is None else whole("axes", count, 1, available)
    if len(fit.variables) > _MOST_VARIABLES:
        raise DiscriminantError(
            f"rotated() takes up to {_MOST_VARIABLES:,} variables, and there are "
            f"{len(fit.variables):,}. Keep the best of them with screen() first."
        )
    axes = fit.axes
    rotation = varimax(axes, count)
    names = [f"RD{axis + 1}" for axis in range(count)]
    variables = fit.variable_index
    return RotatedAxes(
        rotation=pd.DataFrame(rotation, canonical_names[:count], names),
        proportion=pd.Series(axes.proportion[:count] @ rotation**2, names, name="proportion"),
        coefficients=pd.DataFrame(axes.coefficients[:, :count] @ rotation, variables(), names),
        standardized=pd.DataFrame(axes.standardized[:, :count] @ rotation, variables(), names),
        structure=pd.DataFrame(axes.structure[:, :count] @ rotation, variables(), names),
        centroids=pd.DataFrame(axes.centroids[:, :count] @ rotation, fit.group_index(), names),
        _fit=fit,
    )
