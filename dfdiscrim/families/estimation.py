"""From moments to means and covariances: pooled, separate, blended, shrunk or known.

A group's covariance is first blended with the pooled one, by `pooling`. Its correlations are then
shrunk toward 0, by `shrinkage`, which leaves its variances as they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.em import em_moments, em_tolerance_for
from dfdiscrim.moments.covariance import (
    TOLERANCE,
    Covariance,
    DenseCovariance,
    LowRankCovariance,
    ShrinkagePath,
    correlation_of,
    independent,
    is_constant,
)
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.moments import FactoredScatter, Moments, Scatter
from dfdiscrim.moments.sample import Block, Sample, of_group


@dataclass(frozen=True, eq=False)
class CovarianceOptions:
    """How to estimate the covariance. `known` is 1 x p x p, or k x p x p if `separate`."""

    separate: bool = False
    known: Array | None = None
    shrinkage: float | Literal["auto"] = 0.0
    pooling: float = 0.0

    @property
    def shrinks(self) -> bool:
        return self.shrinkage != 0

    @property
    def regularised(self) -> bool:
        return self.shrinks or self.pooling != 0


def estimate_gaussian(
    data: Dataset, options: CovarianceOptions, shrinkage: Array | None = None
) -> Gaussian:
    """`shrinkage` gives the amount for each covariance, if that is already settled."""
    moments = data.moments

    # With missing values the moments are only a start. EM comes back here with each of its own.
    if data.sample is not None and data.sample.has_missing and not moments.iterated:

        def estimate(guess: Moments) -> Gaussian:
            return estimate_gaussian(replace(data, moments=guess), options, shrinkage)

        sample = data.sample.for_reuse()
        completed = em_moments(sample, moments, options.separate, estimate, em_tolerance_for(data))
        return replace(estimate(completed), completed=completed)

    if shrinkage is None:
        shrinkage = shrinkage_amounts(data, options)
    if options.known is not None:
        df = np.full(len(options.known), np.inf)
    elif options.separate:
        check_groups_suffice(data, options)
        df = moments.counts - 1
    else:
        df = np.array([moments.df])
    covariances = _covariances(data, options, shrinkage)
    classical = not (options.regularised or moments.iterated)
    return Gaussian(moments.means, moments.counts, covariances, df, shrinkage, classical)


def _covariances(
    data: Dataset, options: CovarianceOptions, shrinkage: Array
) -> tuple[Covariance, ...]:
    moments = data.moments
    scatter = moments.scatter

    # Shrinkage makes the covariance of wide data invertible, without its matrix being formed.
    if isinstance(scatter, FactoredScatter) and shrinkage.min() > TOLERANCE:
        own, pooled = blend_weights(moments, options)
        return tuple(
            _low_rank(scatter, group, own[group], pooled[group], amount)
            for group, amount in enumerate(shrinkage)
        )

    covariances = []
    for group, matrix in enumerate(_matrices(moments, options, shrinkage)):
        covariance = DenseCovariance.of(matrix)
        if covariance is None:
            raise _singular(matrix, data, group if options.separate else None)
        covariances.append(covariance)
    return tuple(covariances)


def shrinkage_paths(
    data: Dataset, options: CovarianceOptions, shrinkages: Array
) -> Iterator[ShrinkagePath]:
    """Each covariance of complete rows in turn, at these amounts in place of that of `options`."""
    check_groups_suffice(data, options)
    moments = data.moments
    if isinstance(moments.scatter, FactoredScatter):
        for group, (own, pooled) in enumerate(zip(*blend_weights(moments, options))):
            yield ShrinkagePath(_low_rank(moments.scatter, group, own, pooled, 0), shrinkages)
    else:
        for matrix in _matrices(moments, options, shrinkage=np.zeros(1)):
            yield ShrinkagePath(matrix, shrinkages)


def _matrices(moments: Moments, options: CovarianceOptions, shrinkage: Array) -> Array:
    """The covariances, blended and then shrunk toward their diagonals."""
    if options.known is not None:
        return options.known
    if options.separate:
        own, pooled = blend_weights(moments, options)
        matrices = own[:, None, None] * moments.scatter.matrices
        if options.pooling:
            matrices += pooled[:, None, None] * moments.within
    else:
        matrices = moments.within[None] / moments.df
    if shrinkage.any():
        variances = np.einsum("gii->gi", matrices).copy()
        matrices *= 1 - shrinkage[:, None, None]
        np.einsum("gii->gi", matrices)[:] = variances
    return matrices


def _low_rank(
    scatter: FactoredScatter, group: int, own: float, pooled: float, shrinkage: float
) -> LowRankCovariance:
    """One group's covariance, from its two `blend_weights`."""
    weights = np.where(scatter.owners == group, own + pooled, np.full(len(scatter.root), pooled))
    if pooled:
        return LowRankCovariance.of(scatter.root, weights, shrinkage)
    return LowRankCovariance.of(scatter.root[weights > 0], weights[weights > 0], shrinkage)


def blend_weights(moments: Moments, options: CovarianceOptions) -> tuple[Array, Array]:
    """Each covariance is the first weight times its group's scatter plus the second times the sum.

    A group of one row has no scatter of its own, so with any pooling it takes the pooled one.
    """
    if not options.separate:
        return np.zeros(1), np.array([1 / moments.df])
    pooling = np.where(moments.counts > 1, options.pooling, 1)
    return (1 - pooling) / np.maximum(moments.counts - 1, 1), pooling / moments.df


def variances_of(moments: Moments, options: CovarianceOptions) -> Array:
    """Groups x columns if the covariances are separate, and otherwise 1 x columns. Not blended."""
    if options.separate:
        return moments.scatter.diagonals / np.maximum(moments.counts - 1, 1)[:, None]
    return moments.within_diagonal[None] / moments.df


def check_groups_suffice(data: Dataset, options: CovarianceOptions) -> None:
    """Refuse a group that cannot have a covariance of its own."""
    moments = data.moments
    if options.pooling or not options.separate:
        return
    # Shrinkage needs only variances. Without it, n rows span at most n - 1 dimensions.
    fewest = 2 if options.shrinks else moments.width + 1
    if small := data.name_groups(moments.counts < fewest):
        raise DiscriminantError(
            f"A separate covariance needs at least {fewest} rows in each group, and there are "
            f"fewer in {small}. Use pooling=0.5 to borrow from the other groups, or "
            'covariance="pooled".'
        )
    constant = is_constant(variances_of(moments, options), moments.means[None])
    if constant.any():
        group = constant.any(axis=1).argmax()
        raise DiscriminantError(
            f"{data.name_columns(np.flatnonzero(constant[group]))} is constant in group "
            f"{data.groups[group]!r}, so that group's covariance is singular. Leave it out, use "
            'pooling=0.5, or use covariance="pooled".'
        )


def _singular(matrix: Array, data: Dataset, group: int | None) -> DiscriminantError:
    where = "the groups" if group is None else f"group {data.groups[group]!r}"
    remedy = "a larger shrinkage=" if group is None else "pooling= or a larger shrinkage="
    dependent = data.name_columns(np.flatnonzero(~independent(correlation_of(matrix))))
    return DiscriminantError(
        f"Within {where}, {dependent} can be worked out from the other columns. Leave it out, or "
        f"use {remedy}."
    )


def shrinkage_amounts(data: Dataset, options: CovarianceOptions) -> Array:
    """One for each covariance. Automatic amounts are pooled as the covariances are."""
    count = len(data.moments.counts) if options.separate else 1
    if not isinstance(options.shrinkage, str):
        return np.full(count, options.shrinkage)
    if not data.moments.width:
        return np.zeros(count)
    sample = data.rows('shrinkage="auto"', "Give a number, such as shrinkage=0.1.")
    amounts = _ledoit_wolf(data.moments, sample, options.separate)
    if options.pooling:
        amounts += options.pooling * (_ledoit_wolf(data.moments, sample, False) - amounts)
    return amounts


def _ledoit_wolf(moments: Moments, sample: Sample, separate: bool) -> Array:
    """Ledoit and Wolf's amount, for the pooled covariance or for each group's.

    With n standardized residuals z and their p x p correlation matrix R, it is the noise in R,
    (mean |z|^4 - |R|^2) / n, over its distance from the identity, |R|^2 - p (Journal of
    Multivariate Analysis 88, 2004).
    """
    scatter = moments.scatter if separate else moments.scatter.pooled()
    sizes = moments.counts if separate else moments.counts.sum(keepdims=True)
    variances = scatter.diagonals / sizes[:, None]
    varying = ~is_constant(variances, moments.means)
    precisions = np.divide(1, variances, out=np.zeros_like(variances), where=varying)
    means = moments.means.T

    def fourth_powers(block: Block) -> Array:
        squares = block.values
        squares -= means.take(block.codes, axis=1)
        squares *= squares
        owners = block.codes if separate else np.zeros_like(block.codes)
        if sample.has_missing:  # whose squares count at their mean
            squares = np.where(np.isnan(squares), variances.T[:, owners], squares)
        lengths = of_group(precisions @ squares, owners)
        return np.bincount(owners, lengths**2 * block.frequencies, len(sizes))

    fourths = np.sum(sample.scan(fourth_powers), axis=0)
    norms = _squared_norms(scatter, precisions / sizes[:, None])
    return np.array(list(map(_amount, fourths, norms, sizes, varying.sum(axis=1))))


def _amount(fourth_powers: float, squared_norm: float, rows: float, width: int) -> float:
    """From the sum of |z|^4, and |R|^2."""
    noise = (fourth_powers / rows - squared_norm) / rows
    signal = squared_norm - width
    # With two rows the noise is 0 but for rounding, although nothing is known of the correlations.
    is_unknown = noise <= 1e-12 * squared_norm
    if is_unknown or signal <= noise:
        return 1.0
    return float(noise / signal)


def _squared_norms(scatter: Scatter, inverse_diagonals: Array) -> list[float]:
    """|R|^2 for each scatter. For R = Z'Z it equals |Z Z'|^2, which is small for wide data."""
    scales = np.sqrt(inverse_diagonals)
    if isinstance(scatter, FactoredScatter):
        roots = (root * scale for root, scale in zip(scatter.roots, scales))
        return [np.square(root @ root.T).sum() for root in roots]
    pairs = zip(scatter.matrices, scales)
    return [np.square(matrix * scale * scale[:, None]).sum() for matrix, scale in pairs]


class SingularCovariance(DiscriminantError):
    """The groups differ in a direction in which the rows show no spread within them."""


def check_rows_suffice(columns: int, df: float) -> None:
    if df < 1:
        raise DiscriminantError(
            "Every group has a single row, so the spread within groups cannot be estimated. "
            "Check that the group column is the right one, or add rows."
        )
    if columns > df:
        raise SingularCovariance(
            f"There are {columns:,} columns but only {df:,.0f} degrees of freedom (rows less "
            'groups), so the covariance cannot be inverted. Use shrinkage="auto", or fewer terms.'
        )
