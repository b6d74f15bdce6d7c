"""Mardia's (1970, Biometrika 57) tests of skewness and kurtosis, on residuals about group means."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.laws.mardia import cube_sum_test, fourth_power_cumulants, fourth_power_sum_test

Scan = Callable[[Callable[[Array, Array | None], Any]], list[Any]]
"""Calls `work(residuals, weights)` on every block, and lists the results.

The residuals are columns x rows, whitened by the unbiased covariance. Weights are frequencies, or
None. `work` changes neither, and a scan may be run twice.
"""

_MOST_PRODUCTS = 5e11  # about half a minute
_MOST_NUMBERS = 2**27  # held at once, which is 1 GB
_TILE = 1024  # rows on each side of a block of inner products
_CUBING_COST = 20  # of cubing and adding an inner product, counted in multiplications


def mardia(scan: Scan, p: int, counts: Array, pooled: bool = True) -> dict[str, Array]:
    """`statistic`, `expected` and `pvalue`, each for the skewness and then for the kurtosis.

    The statistics are b1 = sum((z_i' z_j)^3) / n^2 and b2 = sum(|z_i|^4) / n, with z scaled to
    the divisor n as Mardia has it. `expected` is their mean in normal samples with these group
    `counts`, and the kurtosis is tested on both sides. Unless `pooled`, each group's residuals are
    whitened by the inverse Cholesky factor of its own covariance.
    """
    pools = [counts] if pooled else list(counts[:, None])
    if max(pool.sum() - len(pool) for pool in pools) <= p:
        raise DiscriminantError(
            f"There are too few rows to judge the normality of {p} columns: once whitened, any "
            "data would look the same. Use fewer columns."
        )
    fourth_powers, block_rows = _fourth_power_sum(scan)
    cubes = _cube_sum(scan, p, block_rows)
    expected, pvalues = np.transpose(
        [cube_sum_test(cubes, pools, p), fourth_power_sum_test(fourth_powers, pools, p)]
    )
    n = float(counts.sum())
    to_divisor_n = n / (n - len(counts))
    scales = np.array([to_divisor_n**3 / n**2, to_divisor_n**2 / n])
    return {
        "statistic": scales * [cubes, fourth_powers],
        "expected": scales * expected,
        "pvalue": pvalues,
    }


def relative_kurtosis(scan: Scan, p: int, counts: Array) -> float:
    """Mardia's kurtosis over its mean in normal samples, for pooled whitening. One cheap pass."""
    mean, _, _ = fourth_power_cumulants(counts, p)
    total, _ = _fourth_power_sum(scan)
    return float(total / mean)


def _fourth_power_sum(scan: Scan) -> tuple[float, Array]:
    """sum(|z_i|^4), and the number of rows in each block."""

    def work(residuals: Array, weights: Array | None) -> tuple[float, int]:
        distances = np.einsum("pn,pn->n", residuals, residuals)
        return _frequencies(residuals, weights) @ np.square(distances), len(distances)

    sums, rows = map(np.array, zip(*scan(work)))
    return float(sums.sum()), rows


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


def _frequencies(residuals: Array, weights: Array | None) -> Array:
    return np.ones(residuals.shape[1]) if weights is None else weights.astype(float)
