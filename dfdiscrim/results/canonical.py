"""The record of a canonical analysis."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from dfdiscrim.arguments import whole
from dfdiscrim.arrays import Array
from dfdiscrim.fit import Fit
from dfdiscrim.options import Data
from dfdiscrim.output.summary import Record, Summary
from dfdiscrim.reports.canonical import canonical_summary
from dfdiscrim.reports.figures import biplot
from dfdiscrim.results.loadings import loading_intervals
from dfdiscrim.results.plotting import plot_options
from dfdiscrim.results.rotated import RotatedAxes, rotate
from dfdiscrim.results.rowwise import linear_scores
from dfdiscrim.results.significance import table_of_tests
from dfdiscrim.stats.canonical import CanonicalAxes, dimension_tests

_FEWEST_DRAWS = 20
_MOST_DRAWS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Canonical(Record):
    """The axes LD1, LD2, ... that spread the groups most, each with unit variance within groups.

    `DiscriminantResult.canonical` returns one. The groups are weighted by their sizes, and each
    axis is signed so that its largest standardized coefficient is positive.

    Attributes
    ----------
    eigenvalues, correlations, proportion, constants : Series
        One value for each axis.
    tests : DataFrame
        One row for each axis. It has ``wilks``; Rao's ``F`` on ``df_num`` and ``df_denom``, as in
        SAS and Stata, with the ``pvalue`` of Wilks' lambda; and Bartlett's ``chi2`` on ``df``, as
        in SPSS, with ``pvalue_chi2``. After selection the p-values are upper bounds.
    coefficients, standardized, structure, total_structure : DataFrame
        Variables x axes.
    centroids : DataFrame
        Groups x axes.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> canonical = discriminant("species ~ .", datasets.load_iris()).canonical()
    >>> canonical.correlations.round(3).tolist()
    [0.985, 0.471]
    """

    _fit: Fit
    _axes: CanonicalAxes

    @property
    def eigenvalues(self) -> pd.Series:
        """Each axis's sum of squares between groups over that within them.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.eigenvalues.round(3).tolist()
        [32.192, 0.285]
        """
        return self._by_axis("eigenvalue", self._axes.eigenvalues)

    @property
    def correlations(self) -> pd.Series:
        """The canonical correlations.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.correlations.round(3).tolist()
        [0.985, 0.471]
        """
        return self._by_axis(
            "correlation", np.sqrt(self._axes.eigenvalues / (1 + self._axes.eigenvalues))
        )

    @property
    def proportion(self) -> pd.Series:
        """Each eigenvalue's share of their sum.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.proportion.round(3).tolist()
        [0.991, 0.009]
        """
        return self._by_axis("proportion", self._axes.proportion)

    @property
    def tests(self) -> pd.DataFrame:
        """Whether an axis and all later ones are null.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.tests.columns.tolist()
        ['wilks', 'F', 'df_num', 'df_denom', 'pvalue', 'chi2', 'df', 'pvalue_chi2']
        """
        gaussian = self._fit.for_tests("A test of the axes")
        tests = dimension_tests(
            self._axes.eigenvalues, gaussian.width, len(gaussian.means), gaussian.df[0]
        )
        return table_of_tests(self._fit, tests, self._names)

    @property
    def coefficients(self) -> pd.DataFrame:
        """Raw coefficients, variables x axes.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.coefficients.round(2)
                       LD1   LD2
        sepal_length -0.83  0.02
        sepal_width  -1.53  2.16
        petal_length  2.20 -0.93
        petal_width   2.81  2.84
        """
        return self._by_variable(self._axes.coefficients)

    @property
    def constants(self) -> pd.Series:
        """What is added to centre the scores on the grand mean.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.constants.round(2).tolist()
        [-2.11, -6.66]
        """
        return self._by_axis("constant", -self._axes.origin @ self._axes.coefficients)

    @property
    def standardized(self) -> pd.DataFrame:
        """Coefficients per pooled within-group standard deviation.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.standardized.round(2)
                       LD1   LD2
        sepal_length -0.43  0.01
        sepal_width  -0.52  0.74
        petal_length  0.95 -0.40
        petal_width   0.58  0.58
        """
        return self._by_variable(self._axes.standardized)

    @property
    def structure(self) -> pd.DataFrame:
        """Pooled within-group correlations of the variables with the axes.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.structure.round(2)
                       LD1   LD2
        sepal_length  0.22  0.31
        sepal_width  -0.12  0.86
        petal_length  0.71  0.17
        petal_width   0.63  0.74
        """
        return self._by_variable(self._axes.structure)

    @property
    def total_structure(self) -> pd.DataFrame:
        """Correlations of the variables with the axes over all rows.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.total_structure.round(2)
                       LD1   LD2
        sepal_length  0.79  0.22
        sepal_width  -0.53  0.76
        petal_length  0.98  0.05
        petal_width   0.97  0.22
        """
        return self._by_variable(self._axes.total_structure)

    @property
    def centroids(self) -> pd.DataFrame:
        """The groups' mean scores.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> axes = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> axes.centroids.round(2)
                     LD1   LD2
        species
        setosa     -7.61  0.22
        versicolor  1.83 -0.73
        virginica   5.78  0.51
        """
        return pd.DataFrame(self._axes.centroids, self._fit.group_index(), self._names, copy=True)

    def scores(self, data: Data | None = None) -> pd.DataFrame:
        """Score rows on the axes.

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
        >>> canonical = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> canonical.scores().shape
        (150, 2)
        """
        return linear_scores(
            self._fit, data, self._axes.coefficients.T, self._axes.origin, self._names
        )

    def conf_int(self, draws: int = 200, *, seed: int = 0) -> pd.DataFrame:
        """Give 95% bootstrap limits for the standardized coefficients and the structure.

        Rows, or whole subjects, are drawn within each group. Each draw's axes are signed to agree
        with the fitted ones. The limits are wide for a faint axis, and for axes whose eigenvalues
        are too close to tell apart. A fit with selection or shrinkage is refused.

        Parameters
        ----------
        draws : int, default 200
            The number of bootstrap samples, at least 20.
        seed : int, default 0
            The seed of the draws.

        Returns
        -------
        DataFrame
            Columns ``estimate``, ``ci_low`` and ``ci_high``. The index has the ``loading``
            ("standardized" or "structure"), the ``axis`` and the ``variable``.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> canonical = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> canonical.conf_int().loc[("structure", "LD1", "petal_length")].round(1).tolist()
        [0.7, 0.6, 0.8]
        """
        draws = whole("draws", draws, _FEWEST_DRAWS, _MOST_DRAWS)
        return loading_intervals(self._fit, self._names, draws, whole("seed", seed, 0))

    def rotated(self, axes: int | None = None) -> RotatedAxes:
        """Rotate the axes by varimax, so that each is easier to name.

        The criterion is applied to the structure, without Kaiser's normalisation, as in R's
        ``varimax(structure, normalize = FALSE)``.

        Parameters
        ----------
        axes : int, optional
            How many of the first axes to rotate. By default, all.

        Returns
        -------
        RotatedAxes
            The ``rotation``, and the new ``structure``, ``standardized``, ``coefficients``,
            ``centroids``, ``proportion`` and ``scores()``.

        References
        ----------
        Kaiser, H. F. (1958). The varimax criterion for analytic rotation in factor
        analysis. Psychometrika 23, 187-200.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> canonical = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> canonical.rotated().structure.columns.tolist()
        ['RD1', 'RD2']
        """
        return rotate(self._fit, self._names, axes)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        data: Data | None = None,
        axes: tuple[int, int] = (1, 2),
        spread: Literal["ellipse", "hull"] | None = "ellipse",
    ) -> Axes:
        """Draw a biplot: the scores on two axes, with arrows for the variables.

        The arrows are in proportion to the structure correlations, and the eight longest are
        drawn. A single axis is drawn as histograms. After selection, tuning or regularisation,
        and with subjects, each row is scored by a fit that never saw it, and the caption says so.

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
        scores : The scores of any rows on the fitted axes.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> ax = discriminant("species ~ .", datasets.load_iris()).canonical().plot(axes=(2, 1))
        >>> ax.get_xlabel()
        'LD2 (0.9% of the separation)'
        """
        return biplot(self._fit, ax, plot_options(self._fit, ax, data, axes, spread))

    def summary(self) -> Summary:
        """Report the axes, their tests where those hold, and their coefficients.

        Returns
        -------
        Summary
            The printed form, which can be exported and saved.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> canonical = discriminant("species ~ .", datasets.load_iris()).canonical()
        >>> canonical.summary().title
        'Canonical Discriminant Analysis'
        """
        return canonical_summary(self, self._fit)

    @property
    def _names(self) -> pd.Index:
        return pd.Index([f"LD{axis + 1}" for axis in range(len(self._axes.eigenvalues))])

    def _by_axis(self, name: str, values: Array) -> pd.Series:
        return pd.Series(values, self._names, name=name, copy=True)

    def _by_variable(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self._fit.variable_index(), self._names, copy=True)
