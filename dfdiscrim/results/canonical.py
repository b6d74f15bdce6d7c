"""Canonical discriminant analysis: the axes, their confidence intervals and their rotation.

The axes are the eigenvectors of inv(W) B, for the scatter W within groups and B between them.
`stats/canonical.py` computes them, and this file labels them.
"""

# So that inspect.signature does not import matplotlib, which is optional, to resolve Axes.
from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from dfdiscrim.arguments import whole
from dfdiscrim.arrays import Array
from dfdiscrim.data.draws import Bootstrap
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.fit import Fit, may_print_tests, table_of_tests, without_tests_note
from dfdiscrim.model.model import Model
from dfdiscrim.model.training import fit_classifier
from dfdiscrim.output.document import Section, Table, Text
from dfdiscrim.output.summary import Record, Summary, shortened
from dfdiscrim.progress import progress
from dfdiscrim.results.figures import biplot, plot_options
from dfdiscrim.results.options import Data
from dfdiscrim.results.prediction import linear_scores
from dfdiscrim.stats.canonical import (
    CanonicalAxes,
    bootstrap_intervals,
    dimension_tests,
    loadings_of,
    varimax,
)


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
        """Each axis's sum of squares between groups over that within them."""
        return self._by_axis("eigenvalue", self._axes.eigenvalues)

    @property
    def correlations(self) -> pd.Series:
        """The canonical correlations."""
        return self._by_axis(
            "correlation", np.sqrt(self._axes.eigenvalues / (1 + self._axes.eigenvalues))
        )

    @property
    def proportion(self) -> pd.Series:
        """Each eigenvalue's share of their sum."""
        return self._by_axis("proportion", self._axes.proportion)

    @property
    def tests(self) -> pd.DataFrame:
        """Whether an axis and all later ones are null."""
        gaussian = self._fit.for_tests("A test of the axes")
        tests = dimension_tests(
            self._axes.eigenvalues, gaussian.width, len(gaussian.means), gaussian.df[0]
        )
        return table_of_tests(self._fit, tests, self._names)

    @property
    def coefficients(self) -> pd.DataFrame:
        """Raw coefficients, variables x axes."""
        return self._by_variable(self._axes.coefficients)

    @property
    def constants(self) -> pd.Series:
        """What is added to centre the scores on the grand mean."""
        return self._by_axis("constant", -self._axes.origin @ self._axes.coefficients)

    @property
    def standardized(self) -> pd.DataFrame:
        """Coefficients per pooled within-group standard deviation."""
        return self._by_variable(self._axes.standardized)

    @property
    def structure(self) -> pd.DataFrame:
        """Pooled within-group correlations of the variables with the axes."""
        return self._by_variable(self._axes.structure)

    @property
    def total_structure(self) -> pd.DataFrame:
        """Correlations of the variables with the axes over all rows."""
        return self._by_variable(self._axes.total_structure)

    @property
    def centroids(self) -> pd.DataFrame:
        """The groups' mean scores."""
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
        """Give 95% bootstrap confidence intervals for the standardized coefficients and structure.

        Rows, or whole subjects, are drawn within each group. Each draw's axes are signed to agree
        with the fitted ones. The intervals are wide for a faint axis, and for axes whose
        eigenvalues are too close to tell apart. A fit with selection or shrinkage is refused.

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
        return _loading_intervals(self._fit, self._names, draws, whole("seed", seed, 0))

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
        return _rotate(self._fit, self._names, axes)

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
        overview = axes_overview(self)
        sections: list[Section] = [shortened("Axes", overview, ".eigenvalues", _AXES_AS_ROWS)]
        if not may_print_tests(self._fit):
            sections.append(Text("", [without_tests_note(self._fit)]))
        elif self._fit.classifier.covariance.known is None:
            title = "Tests that an axis and all later ones are null"
            sections.append(shortened(title, self.tests, ".tests", _AXES_AS_ROWS))
        raw = pd.concat([self.constants.to_frame("Constant").T, self.coefficients])
        sections.append(
            shortened("Raw coefficients", raw, ".coefficients", columns=_AXES_AS_COLUMNS, digits=6)
        )
        return Summary("Canonical Discriminant Analysis", [*sections, *loading_tables(self, "")])

    @property
    def _names(self) -> pd.Index:
        return pd.Index([f"LD{axis + 1}" for axis in range(len(self._axes.eigenvalues))])

    def _by_axis(self, name: str, values: Array) -> pd.Series:
        return pd.Series(values, self._names, name=name, copy=True)

    def _by_variable(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self._fit.variable_index(), self._names, copy=True)


def canonical_analysis(fit: Fit) -> Canonical:
    return Canonical(fit, fit.model.axes)


# Bootstrap confidence intervals for the loadings

_WHAT = "canonical().conf_int()"
_FEWEST_DRAWS = 20
_MOST_DRAWS = 1_000_000
_MOST_SHARE_FAILED = 0.25  # beyond it, the draws that can be fitted no longer stand for all
_FEWEST_SUBJECTS = 3  # in a group; draws from fewer hardly vary


def _loading_intervals(fit: Fit, axes: pd.Index, draws: int, seed: int) -> pd.DataFrame:
    _check_can_draw(fit)
    data = fit.data

    # The units that are drawn, rows or subjects, lose a degree of freedom to each stratum.
    units = len(data.subjects.ids) if data.has_subjects else data.moments.counts.sum()
    draws_within_groups = not data.has_subjects or data.subjects.are_nested
    strata = len(fit.groups) if draws_within_groups else 1
    drawn = _drawn_axes(fit, draws, seed)
    low, high = bootstrap_intervals(
        fit.model.axes, fit.model.pooled.covariances[0], drawn, units - strata, units
    )

    # One row for each kind of loading, axis and variable.
    columns = {"estimate": loadings_of(fit.model.axes), "ci_low": low, "ci_high": high}
    labels = [["standardized", "structure"], axes, fit.variable_index()]
    index = pd.MultiIndex.from_product(labels, names=["loading", "axis", "variable"])
    by_axis = {name: values.transpose(0, 2, 1).ravel() for name, values in columns.items()}
    return pd.DataFrame(by_axis, index)


def _check_can_draw(fit: Fit) -> None:
    fit.data.rows_in_memory(_WHAT, "Fit a pandas frame.")
    if fit.specification.adapts:
        raise DiscriminantError(
            f"{_WHAT} does not hold after selection or tuning, which favour loadings that are "
            "large by chance. Call it on a fit without them."
        )
    if fit.classifier.covariance.shrinks:
        raise DiscriminantError(
            f"{_WHAT} does not hold for a shrunk covariance, which biases the loadings. Fit "
            "without shrinkage."
        )
    if fit.data.has_subjects:
        subjects = (fit.data.subjects.counts > 0).sum(axis=0)
        if few := fit.data.name_groups(subjects < _FEWEST_SUBJECTS):
            raise DiscriminantError(
                f"{_WHAT} needs {_FEWEST_SUBJECTS} subjects in each group, and there are fewer in "
                f"{few}. Leave those groups out."
            )


def _drawn_axes(fit: Fit, draws: int, seed: int) -> Iterator[CanonicalAxes]:
    """The axes of each draw that can be fitted on all the columns."""
    covariance = fit.classifier.covariance
    if covariance.known is None and not fit.classifier.family.needs_rows:
        # The axes pool the covariances in any case, and a small group's draw is often singular.
        covariance = CovarianceOptions()
    specification = replace(fit.specification, covariance=covariance)
    data = fit.model.own_data.for_refits(specification.needs_group_scatter)
    resampler = Bootstrap(data.rows(_WHAT))
    failed = 0
    for draw in progress(resampler.draws(draws, seed), draws, "bootstrap"):
        try:
            drawn = data.subset(draw.sample)
            classifier = fit_classifier(specification, drawn)
        except DiscriminantError:
            classifier = None
        if classifier is not None and not len(classifier.redundant):
            yield Model.of(classifier, drawn, fit.rule).axes
            continue
        failed += 1
        if failed > _MOST_SHARE_FAILED * draws:
            raise DiscriminantError(
                f"{_WHAT} has too few rows to draw from: in over {_MOST_SHARE_FAILED:.0%} of the "
                "draws some variable is constant or redundant. Use fewer variables, or merge "
                "rare levels."
            )


# Varimax rotation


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
        return linear_scores(self._fit, data, slopes, self._fit.model.axes.origin, names)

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
        sections = [
            shortened("Axes", self.proportion.to_frame(), ".proportion", _AXES_AS_ROWS),
            shortened("Rotation", self.rotation, ".rotation", columns=_AXES_AS_COLUMNS),
            *loading_tables(self, ""),
        ]
        return Summary("Canonical Axes, Rotated by Varimax", sections)


_MOST_VARIABLES = 1000  # each step of statsmodels' search forms variables x variables numbers


def _rotate(fit: Fit, canonical_names: pd.Index, count: int | None) -> RotatedAxes:
    available = len(canonical_names)
    count = available if count is None else whole("axes", count, 1, available)
    if len(fit.variables) > _MOST_VARIABLES:
        raise DiscriminantError(
            f"rotated() takes up to {_MOST_VARIABLES:,} variables, and there are "
            f"{len(fit.variables):,}. Keep the best of them with screen() first."
        )
    axes = fit.model.axes
    rotation = varimax(axes, count)
    names = [f"RD{axis + 1}" for axis in range(count)]

    def turned(by_axis: Array, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(by_axis[:, :count] @ rotation, index, names)

    return RotatedAxes(
        rotation=pd.DataFrame(rotation, canonical_names[:count], names),
        proportion=pd.Series(axes.proportion[:count] @ rotation**2, names, name="proportion"),
        coefficients=turned(axes.coefficients, fit.variable_index()),
        standardized=turned(axes.standardized, fit.variable_index()),
        structure=turned(axes.structure, fit.variable_index()),
        centroids=turned(axes.centroids, fit.group_index()),
        _fit=fit,
    )


# What a summary says

_AXES_AS_ROWS = 6
_AXES_AS_COLUMNS = 4
_LOADINGS = {
    "standardized": "Standardized coefficients",
    "structure": "Structure: correlations within groups",
    "centroids": "Centroids",
}


def loading_tables(axes: Canonical | RotatedAxes, owner: str) -> list[Table]:
    """What the axes are made of, and where the groups lie. `owner` is the call that gives them."""
    return [
        shortened(title, getattr(axes, name), f"{owner}.{name}", columns=_AXES_AS_COLUMNS)
        for name, title in _LOADINGS.items()
    ]


def axes_overview(canonical: Canonical) -> pd.DataFrame:
    parts = (canonical.eigenvalues, canonical.proportion, canonical.correlations)
    return pd.DataFrame({part.name: part for part in parts})


def separation_in_words(fit: Fit, digits: int) -> str:
    """For two groups, whose one eigenvalue gives both figures."""
    wilks = 1 / (1 + fit.model.axes.eigenvalues[0])
    correlation = (1 - wilks) ** 0.5
    return f"Wilks' lambda {wilks:.{digits}f}, canonical correlation {correlation:.{digits}f}."
