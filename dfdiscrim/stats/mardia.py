"""Mardia's (1970, Biometrika 57) tests of skewness and kurtosis, and their null distributions.

The whitened residuals z have products z_i' z_j = v G_ij, where v = n - k. G projects on a uniformly
random subspace of p dimensions within the v that residuals span. So the sums' moments are exact
functions of the group sizes, whatever the true means and covariance.

Groups that share one covariance make one "pool". With separate covariances each group is a pool.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.sample import Block, Sample

Scan = Callable[[Callable[[Array, Array | None], Any]], list[Any]]
"""Calls `work(residuals, weights)` on every block, and lists the results.

The residuals are columns x rows, whitened by the unbiased covariance. Weights are frequencies, or
None. `work` changes neither, and a scan may be run twice.
"""


def mardia(scan: Scan, p: int, counts: Array, pooled: bool = True) -> dict[str, Array]:
    """`statistic`, `expected` and `pvalue`, each for the skewness and then for the kurtosis.

    The statistics are b1 = sum((z_i' z_j)^3) / n^2 and b2 = sum(|z_i|^4) / n, with z scaled to
    the divisor n as Mardia has it. `expected` is their mean in normal samples with these group
    `counts`, and the kurtosis is tested on both sides. Unless `pooled`, each group's residuals are
    whitened by the inverse Cholesky factor of its own covariance.
    """
    pools = _pools(counts, pooled)
    if max(pool.sum() - len(pool) for pool in pools) <= p:
        raise DiscriminantError(
            f"There are too few rows to judge the normality of {p} columns: once whitened, any "
            "data would look the same. Use fewer columns."
        )

    # The two sums, and their tests.
    fourth_powers, block_rows = _fourth_power_sum(scan)
    cubes = _cube_sum(scan, p, block_rows)
    expected, pvalues = np.transpose(
        [cube_sum_test(cubes, pools, p), fourth_power_sum_test(fourth_powers, pools, p)]
    )

    # Put them on Mardia's scale.
    n = float(counts.sum())
    to_divisor_n = n / (n - len(counts))
    scales = np.array([to_divisor_n**3 / n**2, to_divisor_n**2 / n])
    return {
        "statistic": scales * [cubes, fourth_powers],
        "expected": scales * expected,
        "pvalue": pvalues,
    }


def _pools(counts: Array, pooled: bool) -> list[Array]:
    """The group sizes of each pool."""
    return [counts] if pooled else list(counts[:, None])


def _frequencies(residuals: Array, weights: Array | None) -> Array:
    return np.ones(residuals.shape[1]) if weights is None else weights.astype(float)


# Kurtosis


def residual_kurtosis(
    sample: Sample | None, gaussian: Gaussian, axis: Array | None = None
) -> float:
    """`relative_kurtosis` of the rows about their sample estimates, or 1 if there are no rows.

    With `axis` (p x 1) it is that of one score, to which those coefficients give a variance of 1.
    """
    if sample is None:
        return 1.0

    def whitened(block: Block) -> Array:
        if axis is None:
            return gaussian.whitened_residuals(block.values, block.codes)
        return axis.T @ gaussian.residuals(block.values, block.codes)

    def scan(work: Callable[[Array, Array | None], Any]) -> list[Any]:
        return sample.scan(lambda block: work(whitened(block), block.weights))

    p = gaussian.width if axis is None else 1
    return relative_kurtosis(scan, p, gaussian.counts, gaussian.is_pooled)


def relative_kurtosis(scan: Scan, p: int, counts: Array, pooled: bool = True) -> float:
    """Mardia's kurtosis over its mean in normal samples. It takes one cheap pass."""
    expected = sum(_fourth_power_cumulants(pool, p)[0] for pool in _pools(counts, pooled))
    total, _ = _fourth_power_sum(scan)
    return float(total / expected)


def _fourth_power_sum(scan: Scan) -> tuple[float, Array]:
    """sum(|z_i|^4), and the number of rows in each block."""

    def work(residuals: Array, weights: Array | None) -> tuple[float, int]:
        distances = np.einsum("pn,pn->n", residuals, residuals)
        return _frequencies(residuals, weights) @ np.square(distances), len(distances)

    sums, rows = map(np.array, zip(*scan(work)))
    return float(sums.sum()), rows


_LEAST_SKEWNESS = 1e-3  # Anscombe and Glynn's transformation needs a positive one


def fourth_power_sum_test(total: float, pools: list[Array], p: int) -> tuple[float, float]:
    """The mean of sum(|z_i|^4), and the two-sided p-value of `total`, or NaN if it cannot vary.

    Anscombe and Glynn's (1983, Biometrika 70) transformation allows for the sum's skewness.
    """
    mean, variance, third = np.sum([_fourth_power_cumulants(counts, p) for counts in pools], axis=0)
    if variance <= 0:
        return mean, np.nan

    skewness = max(third / variance**1.5, _LEAST_SKEWNESS)
    a = 6 + 8 / skewness * (2 / skewness + math.sqrt(1 + 4 / skewness**2))
    shifted = 1 + (total - mean) * math.sqrt(2 / (variance * (a - 4)))
    if shifted <= 0:  # below the range of the fitted distribution
        return mean, 0.0
    score = (1 - 2 / (9 * a) - math.cbrt((1 - 2 / a) / shifted)) / math.sqrt(2 / (9 * a))
    return mean, float(2 * scipy.special.ndtr(-abs(score)))


def _fourth_power_cumulants(counts: Array, p: int) -> tuple[float, float, float]:
    """The exact mean and variance of one pool's sum(|z_i|^4), and roughly its third cumulant.

    G_ii is 1 - 1 / n_g times y, a Beta(p / 2, (v - p) / 2) variable. In its orthogonal
    polynomials, y^2 has a linear and a quadratic part. These are spherical harmonics of degrees 2
    and 4, so their correlations between two rows are Gegenbauer polynomials in that of the rows.
    """
    dfs = counts - 1.0
    v = dfs.sum()
    shares = dfs / counts
    mean = v * p * (p + 2) / (v + 2) * (dfs @ shares)
    if v <= p:  # every y is then 1
        return mean, 0.0, 0.0

    # The variances of the two parts.
    centres, norms = _beta_recurrence(p / 2, (v - p) / 2)
    linear_variance = (centres[0] + centres[1]) ** 2 * norms[0]
    quadratic_variance = norms[0] * norms[1]

    # The sums of their correlations over all pairs of rows, weighted by the rows' shares squared.
    linear_sum = v / (v - 1) * (dfs @ np.square(shares - dfs @ shares / v))
    fourth_powers = (dfs**4 + dfs) @ counts**-3.0
    quadratic_sum = (
        (v + 2) * (v + 4) * fourth_powers
        - 6 * (v + 2) * (dfs @ shares**2)
        + 3 * (dfs @ shares) ** 2
    ) / (v**2 - 1)
    variance = v**4 * (linear_variance * linear_sum + quadratic_variance * quadratic_sum)

    # The skewness is taken as that of v independent quadratic parts.
    triple = (centres[2] - centres[0]) * (centres[2] - centres[1]) + norms[1] + norms[2] - norms[0]
    skewness = triple / math.sqrt(quadratic_variance * v)
    return mean, variance, skewness * max(variance, 0) ** 1.5


def _beta_recurrence(a: float, b: float) -> tuple[Array, Array]:
    """c_0 to c_2 and d_1 to d_3 in P_(n+1) = (y - c_n) P_n - d_n P_(n-1), for Beta(a, b).

    They come from its continued fraction, whose odd and even terms are computed first.
    """
    n = np.arange(1, 4)
    total = a + b + 2 * n
    odd = (a + n - 1) * (a + b + n - 2) / (total - 2)
    odd[1:] /= total[1:] - 3
    odd[0] = a / (a + b)  # the general form is 0 / 0 when a + b is 1
    even = n * (b + n - 1) / ((total - 2) * (total - 1))
    return odd + np.append(0, even[:-1]), odd * even


# Skewness


_MOST_PRODUCTS = 5e11  # about half a minute
_MOST_NUMBERS = 2**27  # held at once, which is 1 GB
_CUBING_COST = 20  # of cubing and adding an inner product, counted in multiplications


def _cube_sum(scan: Scan, p: int, block_rows: Array) -> float:
    """sum((z_i' z_j)^3), from third moments or from pairs of rows, whichever is less work."""
    rows = block_rows.sum()
    routes = [  # multiplications, numbers held, and the function
        (rows * p**3 / 3, len(block_rows) * math.comb(p + 2, 3), _from_third_moments),
        (rows**2 * (p + _CUBING_COST) / 2, 2 * rows * p, _from_pairs_of_rows),
    ]
    for products, numbers, route in sorted(routes, key=lambda route: route[0]):
        if products <= _MOST_PRODUCTS and numbers <= _MOST_NUMBERS:
            return route(scan)
    raise DiscriminantError(
        f"Mardia's skewness is too much work for {rows:,.0f} rows of {p:,} columns. "
        "Fit a random sample of the rows, or fewer columns, and test that."
    )


def _from_third_moments(scan: Scan) -> float:
    """The sum equals that of the squares of m_abc = sum(z_a z_b z_c), over all a, b and c."""
    by_block = scan(_third_moments)
    total = 0.0
    for parts in zip(*by_block):  # those of one a
        width = (math.isqrt(8 * len(parts[0]) + 1) - 1) // 2  # the side of the triangle
        second, third = np.triu_indices(width)
        orderings = np.select([third == 0, (second == 0) | (second == third)], [1, 3], 6)
        total += orderings @ np.square(sum(parts))
    return float(total)


def _third_moments(residuals: Array, weights: Array | None) -> list[Array]:
    """For each a, the m_abc with a <= b <= c."""
    frequencies = _frequencies(residuals, weights)
    moments = []
    for first, column in enumerate(residuals):
        later = residuals[first:]
        products = (later * (column * frequencies)) @ later.T
        moments.append(products[np.triu_indices(len(later))])
    return moments


_TILE = 1024  # rows on each side of a block of inner products


def _from_pairs_of_rows(scan: Scan) -> float:
    def work(residuals: Array, weights: Array | None) -> Array:
        return residuals * np.cbrt(_frequencies(residuals, weights))  # cubing restores the weights

    residuals = np.concatenate(scan(work), axis=1)
    tiles = [residuals[:, at : at + _TILE] for at in range(0, residuals.shape[1], _TILE)]

    def cubes(first: Array, second: Array) -> float:
        products = first.T @ second
        return float(np.vdot(products, np.square(products)))

    total = 0.0
    for place, tile in enumerate(tiles):
        total += cubes(tile, tile) + 2 * sum(cubes(tile, earlier) for earlier in tiles[:place])
    return max(total, 0.0)


def cube_sum_test(total: float, pools: list[Array], p: int) -> tuple[float, float]:
    """The mean of sum((z_i' z_j)^3), and the chance that it is above `total`.

    `pools` holds each pool's group sizes. The distribution is a scaled chi-square with the sum's
    mean and variance, so chances far under 0.01 are rough. The chance is NaN if the sum cannot
    vary, as when no group has three rows.
    """
    means, variances = np.array([_cube_sum_moments(counts, p) for counts in pools]).T
    mean = means.sum()
    # Two pools' tensors of third moments are independent, and their inner product adds variance.
    entries = math.comb(p + 2, 3)
    variance = variances.sum() + 2 * (mean**2 - means @ means) / entries
    if variance <= 0:
        return mean, np.nan
    return mean, float(scipy.special.chdtrc(2 * mean**2 / variance, 2 * mean * total / variance))


# Moments of a random projection are sums over partitions of a weight times `_zonal_ratio` (Collins
# and Matsumoto 2009, J. Math. Phys. 50). These are the weights for sum(G_ij^3) and for its square.
# The square has one for each way of joining four copies of a traceless tensor t_abc: in two pairs,
# in a ring, and as a tetrahedron.
_MEAN_WEIGHTS = {(3,): Fraction(2, 5), (2, 1): Fraction(3, 5)}
_SQUARE_DIVISOR = 103_950
_SQUARE_WEIGHTS = {
    (6,): (1080, 19_440, 12_960),
    (5, 1): (1296, 23_328, 15_552),
    (4, 2): (29_700, 118_800, -59_400),
    (4, 1, 1): (5544, -11_088, -44_352),
    (3, 3): (1188, -20_196, 14_256),
    (3, 2, 1): (37_422, -74_844, 74_844),
    (3, 1, 1, 1): (17_325, -34_650, -34_650),
    (2, 2, 2): (10_395, -20_790, 20_790),
}


def _cube_sum_moments(counts: Array, p: int) -> tuple[float, float]:
    """The exact mean and variance of one pool's sum((z_i' z_j)^3).

    Fractions keep the variance, a small difference when p is large, from rounding away.
    """
    sizes = [int(count) for count in counts if count > 2]
    v = int(counts.sum()) - len(counts)

    # t sums the third tensor powers of the rows of the matrix that centres each group.
    norms = [Fraction((n - 1) * (n - 2), n) for n in sizes]
    norm = sum(norms)
    ring = sum(own**2 / (n - 1) for own, n in zip(norms, sizes))
    tetrahedron = sum(own * (n - 3) / n for own, n in zip(norms, sizes))

    mean = norm * sum(weight * _zonal_ratio(parts, p, v) for parts, weight in _MEAN_WEIGHTS.items())
    square = sum(
        (in_pairs * norm**2 + in_ring * ring + in_tetrahedron * tetrahedron)
        * _zonal_ratio(parts, p, v)
        for parts, (in_pairs, in_ring, in_tetrahedron) in _SQUARE_WEIGHTS.items()
    )
    return float(v**3 * mean), float(v**6 * (square / _SQUARE_DIVISOR - mean**2))


def _zonal_ratio(parts: tuple[int, ...], p: int, v: int) -> Fraction:
    """A partition's zonal polynomial at the identity of order p, over that at order v."""
    if len(parts) > p:
        return Fraction(0)
    shifts = [2 * column - row for row, length in enumerate(parts) for column in range(length)]
    return Fraction(math.prod(p + s for s in shifts), math.prod(v + s for s in shifts))
