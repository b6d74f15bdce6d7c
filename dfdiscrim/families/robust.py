"""Normal densities on means and covariances that outliers cannot move.

The estimates are those of a multivariate t distribution, by iterative reweighting (`_TFit`). Fences
about the groups' medians give it a clean start, and keep out what it cannot withstand (`_Fences`).

A row at the squared distance d from its group's mean weighs (df + p) / (df + d). Dividing the
weighted scatter by the sum of the weights, not by n, reaches the same maximum of the likelihood in
fewer steps (Kent, Tyler and Vardi, Communications in Statistics: Simulation 23, 1994).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy

from dfdiscrim.arguments import number
from dfdiscrim.arrays import Array, medians
from dfdiscrim.data.dataset import ColumnKind, Dataset
from dfdiscrim.data.draws import thinned
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities, Family
from dfdiscrim.families.em import expected_moments, tolerance_for
from dfdiscrim.families.estimation import (
    CovarianceOptions,
    estimate_gaussian,
    shrinkage_amounts,
    variances_of,
)
from dfdiscrim.moments.covariance import TOLERANCE
from dfdiscrim.moments.gaussian import Distances, Gaussian
from dfdiscrim.moments.missing import first_moments, marginal_distances
from dfdiscrim.moments.moments import DenseScatter, FactoredScatter, Moments, Scatter
from dfdiscrim.moments.sample import Block, Part, Sample, of_group

_USUAL_PASSES = 10
_MOST_DF = 1e12  # the fit is then the normal one

# The share of a column's variance that its outliers may make up. The t fit breaks down at 1, and
# before that it inflates the variance by about 1 / (1 - share), which here is 3.
_MOST_PULL = 2 / 3

# A column has collapsed if this share of its rows is at their group's median, and it keeps less
# than this share of its variance. A full collapse takes at least half the rows, by the condition in
# `_TFit._is_crowded`. A normal column keeps over a third of its variance, even with df = 1.
_MANY_TIES = 0.25
_LEAST_SHARE_OF_VARIANCE = 0.1


@dataclass(frozen=True)
class Robust(Family):
    """The linear or quadratic rule on the means and covariances of a multivariate t fit.

    A row at the squared distance d from its group weighs (df + p) / (df + d), so a recording
    error, such as a misplaced decimal point, does next to no harm. The covariance is then scaled so
    that the median distance is that of normal rows. Rows are judged given their levels of any
    factors, and of columns so full of ties that the fit would take their variance away. Where a
    column holds more outliers than a t fit withstands, their rows are set aside.

    Parameters
    ----------
    df : float, default 5
        The degrees of freedom of the t distribution, at least 1. Fewer discount far rows more.

    References
    ----------
    K. L. Lange, R. J. A. Little and J. M. G. Taylor, Robust statistical modeling using the t
    distribution, Journal of the American Statistical Association 84 (1989).

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> iris = datasets.load_iris()
    >>> iris.loc[0, "sepal_length"] = 510
    >>> fit = discriminant("species ~ .", iris, family="robust")
    >>> print(fit.means.loc["setosa", "sepal_length"].round(1))
    5.0
    """

    df: float = 5

    name: ClassVar[str] = "robust"
    uses_covariance: ClassVar[bool] = True
    has_marginals: ClassVar[bool] = True

    def __post_init__(self) -> None:
        df = number("df", self.df, 1, _MOST_DF)
        object.__setattr__(self, "df", int(df) if df.is_integer() else df)

    def fit(
        self,
        data: Dataset,
        covariance: CovarianceOptions,
        state: Mapping[str, Array] | None = None,
    ) -> Densities:
        if state is None:
            moments, shrinkage = self._estimate(data, covariance)
        else:
            moments = _read_moments(state, data.moments, covariance)
            shrinkage = state["shrinkage"]
        gaussian = estimate_gaussian(data.of_moments(moments), covariance, shrinkage)
        return Densities(
            gaussian.log_densities,
            state={"shrinkage": shrinkage, **_state_of(moments)},
            state_holds_rows=isinstance(moments.scatter, FactoredScatter),
            estimates=gaussian,
            moments=moments,
            gaussian=gaussian,
            from_distances=Distances.normal_log_densities,
            is_normal=True,
        )

    def cost(self, data: Dataset) -> float:
        return _USUAL_PASSES * super().cost(data)

    def title(self, covariance: CovarianceOptions) -> str:
        return "robust quadratic" if covariance.separate else "robust linear"

    def without_wild_rows(self, data: Dataset, covariance: CovarianceOptions) -> Dataset:
        sample = _rows_of(data)
        return _dataset_inside(_Fences.of(sample), sample, data, covariance)

    def _estimate(self, data: Dataset, options: CovarianceOptions) -> tuple[Moments, Array]:
        """The robust moments, and the shrinkage of each covariance."""
        # Start from the ordinary moments of the rows without gross outliers.
        sample = _rows_of(data).for_reuse()
        fences = _Fences.of(sample)
        start = _dataset_inside(fences, sample, data, options)
        shrinkage = shrinkage_amounts(start, options)

        # A t fit can collapse onto a tied value, so watch the variance of columns with many ties.
        has_ties = _shares(fences.tied, fences.counts, options).T > _MANY_TIES
        least = _LEAST_SHARE_OF_VARIANCE * variances_of(start.moments, options)
        least_variances = np.where(has_ties, least, 0)

        # Factors have no say in the weights: a rare level is not an outlier.
        kinds = start.kinds
        fixed = kinds != ColumnKind.NUMERIC
        # Given x:f, x is known exactly in most rows, and the fit would collapse onto them.
        repeating = kinds == ColumnKind.MIXED
        if data.variables.shares is not None:
            repeating &= data.variables.shares[0] < 0

        # Fit, and if a column collapses, treat it as a factor and fit again.
        while True:
            kept = self._fences_needed(fences, fixed, options).inside(sample)
            fit = _TFit(kept, data, options, shrinkage, self.df, fixed, repeating)
            moments, collapsed = fit.settle(start.moments, least_variances, tolerance_for(data))
            if not collapsed.any():
                return moments, shrinkage
            fixed = fixed | collapsed

    def _fences_needed(self, fences: _Fences, fixed: Array, options: CovarianceOptions) -> _Fences:
        """Those that the t fit cannot do without.

        However far out a value is, it adds (df + p) / n of its column's variance to that variance.
        With fixed columns an outlier may also pass for the effect of a rare level.
        """
        if fixed.any():
            return fences
        pull = _shares(fences.outliers, fences.counts, options) * (self.df + len(fixed))
        return fences.only(pull > _MOST_PULL)


def _rows_of(data: Dataset) -> Sample:
    return data.rows("The robust rule", 'Use family="normal".')


def _dataset_inside(
    fences: _Fences, sample: Sample, data: Dataset, options: CovarianceOptions
) -> Dataset:
    kept = fences.inside(sample)
    return replace(data, moments=first_moments(kept, options.separate), sample=kept)


def _shares(counted: Array, counts: Array, options: CovarianceOptions) -> Array:
    """From columns x groups, the share of the rows behind each covariance."""
    if options.separate:
        return counted / counts
    return counted.sum(axis=1, keepdims=True) / counts.sum()


_MOST_PASSES = 500  # the weights are sound long before; only the last digits can take longer
_ROUNDING = 1e-14  # of a mean, relative to its size


@dataclass(frozen=True, eq=False)
class _TFit:
    """The fit of a t distribution on `df` degrees of freedom to the rows of `sample`.

    Rows are judged given the `fixed` columns (a mask), which so have no say in the weights.
    Those among them that are `repeating` another column, as x:f does x, are passed over instead.
    `shrinkage` is the settled amount for each covariance.
    """

    sample: Sample
    data: Dataset
    options: CovarianceOptions
    shrinkage: Array
    df: float
    fixed: Array
    repeating: Array

    @cached_property
    def counts(self) -> Array:
        groups = self.sample.groups
        return np.sum(self.sample.map(lambda part: part.counts(groups)), axis=0, dtype=float)

    def settle(
        self, start: Moments, least_variances: Array, tolerance: float
    ) -> tuple[Moments, Array]:
        """The final moments, and the columns whose variance fell below the least, if any did."""
        gaussian = self._model(start)
        for _ in range(_MOST_PASSES):
            moments = self._reweighted(gaussian)
            if (collapsed := self._collapsed(moments, least_variances)).any():
                return moments, collapsed
            previous = gaussian
            gaussian = self._reweighted_model(moments)
            if _have_settled(previous, gaussian, tolerance):
                break

        # A t scatter is not a normal covariance until it is rescaled.
        given = self.fixed & ~self.repeating
        moments = _rescaled_given(moments, self._consistency_factors(gaussian), given)
        return moments, self._collapsed(moments, least_variances)

    def _reweighted(self, gaussian: Gaussian) -> Moments:
        """One pass over the rows: the weighted moments, with weights from the current model."""
        groups = self.sample.groups
        measure = _OwnDistances(gaussian, self.fixed, self.repeating)

        def weights_of(block: Block) -> Array:
            return self._weights(measure.distances(block), self._widths(block), block.codes)

        # With missing values the pass is also a step of EM.
        if self.sample.has_missing:
            scales = np.ones(len(gaussian.covariances))
            return self._as_estimates(expected_moments(self.sample, gaussian, scales, weights_of))

        def weigh(block: Block) -> tuple[Array, Array]:
            return block.positions, block.frequencies * weights_of(block)

        def weighted(part: Part) -> Part:
            weights = np.zeros(len(part.codes))
            for positions, some in part.scan(weigh, groups):
                weights[positions] = some
            return replace(part, weights=weights)

        return self._as_estimates(self.sample.derive(weighted).moments(self.options.separate))

    def _weights(self, distances: Array, widths: Array, codes: Array) -> Array:
        """(df + p) / (df + d). In a crowded fit d counts as at least p, which caps that at 1."""
        floors = np.where(self._is_crowded[self._owners[codes]], widths, 0)
        return (self.df + widths) / (self.df + np.maximum(distances, floors))

    def _widths(self, block: Block) -> Array:
        """The number of columns that each row is judged on."""
        if not self.sample.has_missing:
            return np.full(len(block.codes), self._width)
        return np.count_nonzero(~np.isnan(block.values[~self.fixed]), axis=0)

    def _as_estimates(self, weighted: Moments) -> Moments:
        """With the true counts, and a scatter that gives the weighted mean square as covariance.

        The median cannot correct a crowded fit for its estimated means, so its divisor does.
        """
        rows = np.bincount(self._owners, self.counts)
        df = np.bincount(self._owners, self.counts - 1)
        factors = np.where(self._is_crowded, rows, df) / np.bincount(self._owners, weighted.counts)
        return _rescaled(replace(weighted, counts=self.counts, iterated=True), factors)

    def _consistency_factors(self, gaussian: Gaussian) -> Array:
        """What makes the median distance that of normal rows, for each owner of a scale.

        That is the median of chi-square on p. Shrinkage lowers the weighted mean distance from p,
        and that mean then stands in for p.
        """
        factors = np.ones(len(self._is_crowded))
        if self.options.known is not None or not self._width:
            return factors
        measure = _OwnDistances(gaussian, self.fixed, self.repeating)

        def of_block(block: Block) -> tuple[Array, Array, Array, Array]:
            return measure.distances(block), self._widths(block), block.frequencies, block.codes

        blocks = self.sample.scan(of_block)
        distances, widths, frequencies, codes = map(np.concatenate, zip(*blocks))
        for owner in np.flatnonzero(~self._is_crowded):
            own = (self._owners[codes] == owner) & (widths > 0)
            dfs, places = np.unique(widths[own], return_inverse=True)  # incomplete rows have fewer
            if self.options.shrinks:
                weights = frequencies[own] * self._weights(distances[own], widths[own], codes[own])
                dfs = dfs * (weights @ distances[own]) / (weights @ widths[own])
            normal_medians = scipy.special.chdtri(dfs, 0.5)[places]
            factors[owner] = _weighted_median(distances[own] / normal_medians, frequencies[own])
        return factors

    def _collapsed(self, moments: Moments, least_variances: Array) -> Array:
        """The columns, not yet fixed, whose variance has fallen below the least."""
        variances = variances_of(moments, self.options)
        return (variances < least_variances).any(axis=0) & ~self.fixed

    def _model(self, moments: Moments) -> Gaussian:
        return estimate_gaussian(self.data.of_moments(moments), self.options, self.shrinkage)

    def _reweighted_model(self, moments: Moments) -> Gaussian:
        try:
            return self._model(moments)
        except DiscriminantError:
            raise DiscriminantError(
                "The robust covariance is singular: in nearly all rows, one column can be worked "
                "out from the others. Leave such a column out, or use shrinkage=0.1."
            ) from None

    @cached_property
    def _width(self) -> int:
        return int(np.count_nonzero(~self.fixed))

    @cached_property
    def _owners(self) -> Array:
        """Which scale each group has: its own if its covariance is, and otherwise a common one."""
        groups = len(self.counts)
        if self.options.separate and not self.options.pooling:
            return np.arange(groups)
        return np.zeros(groups, dtype=int)

    @cached_property
    def _is_crowded(self) -> Array:
        """For each scale, whether it has so few rows that their weights have to be capped at 1.

        Otherwise each mean moves onto one row and the scatter vanishes. The likelihood has a
        maximum only if a share under (df + q) / (df + p) of the rows lies in any q dimensions
        (Kent and Tyler, Annals of Statistics, 1991), and with k means q + k rows always do.
        """
        rows = np.bincount(self._owners, self.counts)
        means = np.bincount(self._owners)
        dimensions = np.array([[0], [max(self._width - 1, 0)]])
        shares = (self.df + dimensions) / (self.df + self._width)
        return (dimensions + means >= rows * shares).any(axis=0)


class _OwnDistances:
    """The squared distance of rows from their own group, given the fixed columns."""

    def __init__(self, gaussian: Gaussian, fixed: Array, repeating: Array) -> None:
        self._judged = np.flatnonzero(~repeating) if repeating.any() else None
        self._whole = gaussian if self._judged is None else gaussian.of_columns(self._judged)
        self._fixed = np.flatnonzero(fixed & ~repeating)
        self._given = gaussian.of_columns(self._fixed) if len(self._fixed) else None

    def distances(self, block: Block) -> Array:
        values = block.values if self._judged is None else block.values[self._judged]
        distances = _own_distances(self._whole, values, block.codes)
        if self._given is not None:
            distances -= _own_distances(self._given, block.values[self._fixed], block.codes)
        return np.maximum(distances, 0)


def _own_distances(gaussian: Gaussian, values: Array, codes: Array) -> Array:
    if np.isnan(values).any():
        return of_group(marginal_distances(gaussian, values).squared, codes)
    return np.square(gaussian.whitened_residuals(values, codes)).sum(axis=0)


def _have_settled(before: Gaussian, after: Gaussian, tolerance: float) -> bool:
    """Whether the means and standard deviations have stopped moving."""
    old_spreads = np.sqrt([covariance.variances for covariance in before.covariances])
    spreads = np.sqrt([covariance.variances for covariance in after.covariances])
    changes = np.maximum(np.abs(after.means - before.means), np.abs(spreads - old_spreads))
    return bool((changes <= tolerance * spreads + _ROUNDING * np.abs(after.means)).all())


def _rescaled(moments: Moments, factors: Array) -> Moments:
    """With the scatter times one factor, or each group's times its own."""
    old = moments.scatter
    scatter: Scatter
    if isinstance(old, DenseScatter):
        scatter = replace(old, matrices=old.matrices * factors[:, None, None])
    else:
        by_row = factors if len(factors) == 1 else factors[old.owners]
        scatter = replace(old, root=old.root * np.sqrt(by_row)[:, None])
    return replace(moments, scatter=scatter)


def _rescaled_given(moments: Moments, factors: Array, fixed: Array) -> Moments:
    """With only that part of the scatter rescaled which the fixed columns do not explain."""
    scatter = moments.scatter
    if not (fixed.any() and isinstance(scatter, DenseScatter)):
        return _rescaled(moments, factors)

    # The regression on the fixed columns, standardized so that their units do not matter.
    spreads = np.sqrt(moments.within_diagonal[fixed])
    cross = scatter.matrices[:, :, fixed] / spreads
    inverses = np.linalg.pinv(cross[:, fixed] / spreads[:, None], TOLERANCE, hermitian=True)
    explained = cross @ inverses @ cross.mT
    explained = (explained + explained.mT) / 2
    matrices = explained + factors[:, None, None] * (scatter.matrices - explained)
    return replace(moments, scatter=replace(scatter, matrices=matrices))


def _weighted_median(values: Array, frequencies: Array) -> float:
    """The median of the values, were each written out as often as it counts."""
    order = values.argsort()
    ends = frequencies[order].cumsum()
    middle_ranks = [(ends[-1] + 1) // 2, ends[-1] // 2 + 1]
    return float(values[order[ends.searchsorted(middle_ranks)]].mean())


_MOST_ROWS = 20_000  # a median of so many has a standard error of 0.01 standard deviations

# The fences stand this many robust standard deviations from the median. No normal value gets there,
# and about one in 8,000 of a t on 5 degrees of freedom, so heavy tails are left to the t fit.
_OUTLIER_SPREADS = 10

_TIMES_THE_USUAL_WORST = 3  # with very many columns, every row has some value that is far out
_SPREAD_PER_MEDIAN_DEVIATION = 1.4826  # of a normal variable


@dataclass(frozen=True, eq=False)
class _Fences:
    """A gross outlier is over `widths` from its group's median. Arrays are columns x groups.

    `outliers` and `tied` count the values that are outside and that equal the median, among the
    `counts` rows of each group that were looked at.
    """

    medians: Array
    widths: Array
    outliers: Array
    tied: Array
    counts: Array

    @classmethod
    def of(cls, sample: Sample) -> _Fences:
        # Each group's medians. A weighted row is listed once for each time that it counts.
        rows = thinned(sample, _sizes_of(sample), _MOST_ROWS)
        copies = np.repeat(np.arange(len(rows.codes)), rows.frequencies.astype(int))
        groups = [copies[rows.codes[copies] == group] for group in range(sample.groups)]
        centres = np.column_stack([medians(rows.values[:, own]) for own in groups])
        deviations = np.abs(rows.values - centres[:, rows.codes])

        # Ties are left out of the common spread, so that it is positive in a column of dummies.
        common = medians(np.where(deviations > 0, deviations, np.nan)[:, copies])
        common[np.isnan(common)] = np.inf
        widths = np.column_stack([_fence_widths(deviations[:, own], common) for own in groups])
        _spare_rare_levels(deviations[:, copies], rows.codes[copies], out=widths)

        is_outlier = deviations > widths[:, rows.codes]
        return cls(
            centres,
            widths,
            outliers=np.column_stack([is_outlier[:, own].sum(axis=1) for own in groups]),
            tied=np.column_stack([(deviations[:, own] == 0).sum(axis=1) for own in groups]),
            counts=np.array([len(own) for own in groups]),
        )

    def only(self, fenced: Array) -> _Fences:
        """The fences where `fenced`, which broadcasts against them, and none elsewhere."""
        return replace(self, widths=np.where(fenced, self.widths, np.inf))

    def inside(self, sample: Sample) -> Sample:
        """The sample without the rows that hold a value outside the fences."""
        groups = sample.groups

        def outlier_positions(block: Block) -> Array:
            deviations = np.abs(block.values - self.medians[:, block.codes])
            return block.positions[(deviations > self.widths[:, block.codes]).any(axis=0)]

        def without_outliers(part: Part) -> Part:
            codes = part.codes.copy()
            for positions in part.scan(outlier_positions, groups):
                codes[positions] = -1
            return replace(part, codes=codes)

        return sample.derive(without_outliers)


def _fence_widths(deviations: Array, common: Array) -> Array:
    """For one group's deviations (columns x rows). At least half of its rows stay inside."""
    spreads = _SPREAD_PER_MEDIAN_DEVIATION * np.fmax(medians(deviations), common)
    worst = np.fmax.reduce(deviations / spreads[:, None], axis=0, initial=0)
    return spreads * max(_OUTLIER_SPREADS, _TIMES_THE_USUAL_WORST * np.median(worst))


def _spare_rare_levels(deviations: Array, codes: Array, *, out: Array) -> None:
    """Widen the fences in `out` if a column varies only in rows outside them, two or more.

    Those rows share a level that has a large effect, and are not recording errors.
    """
    is_outlier = (deviations > out[:, codes]).any(axis=0)
    varies = deviations > 0
    lost = ~varies[:, ~is_outlier].any(axis=1) & (varies.sum(axis=1) > 1)
    for rows in varies[lost]:
        reach = np.fmax.reduce(deviations[:, rows], axis=1)
        np.fmax(out, reach[:, None], out=out)


def _state_of(moments: Moments) -> dict[str, Array]:
    """What a model file keeps of the robust moments."""
    state = {"counts": moments.counts, "means": moments.means}
    scatter = moments.scatter
    if isinstance(scatter, DenseScatter):
        return {**state, "scatter": scatter.matrices}
    assert scatter.owners is not None
    return {**state, "root": scatter.root, "owners": scatter.owners}


def _read_moments(
    state: Mapping[str, Array], ordinary: Moments, options: CovarianceOptions
) -> Moments:
    """The inverse of `_state_of`, checked against the `ordinary` moments of the same file."""
    groups, width = ordinary.means.shape
    scatter: Scatter
    if "root" in state:
        scatter = FactoredScatter(state["root"], state["owners"].astype(int), groups)
        has_shape = scatter.root.shape == (len(state["owners"]), width)
    else:
        scatter = DenseScatter(state["scatter"], options.separate)
        has_shape = scatter.matrices.shape == (groups if options.separate else 1, width, width)
    counts = state["counts"]
    has_counts = counts.shape == (groups,) and ((counts > 0) & (counts <= ordinary.counts)).all()
    if not (has_shape and has_counts and state["means"].shape == (groups, width)):
        raise DiscriminantError("its robust estimates do not match its groups and columns")
    return Moments(counts, state["means"], scatter, iterated=True)


def _sizes_of(sample: Sample) -> Array:
    groups = sample.groups
    return np.sum(sample.map(lambda part: part.counts(groups)), axis=0)
