"""The distribution of u' inv(S) v, a classification statistic under an estimated covariance.

Given u and the estimate S, u' inv(S) v is normal. Seven independent variates settle its mean and
spread, so the distribution is a mixture of normals, over fixed Sobol points for those variates.
"""

import functools
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array, for_each
from dfdiscrim.stats.known_covariance import Product

_PARTS_FOR_START = 1024


class Mixture:
    """A mixture of normal distributions in equal parts."""

    def __init__(self, means: Array, spreads: Array) -> None:
        self._inverse_spreads = 1 / spreads
        self._standardized_means = means * self._inverse_spreads
        # These two only start the search for a quantile, so a few of the parts will do.
        few = slice(_PARTS_FOR_START)
        self.centre = _middle(means[few])
        self.spread = _middle(np.hypot(spreads[few], means[few] - self.centre))

    def tail(self, x: Array, side: Array, density: bool) -> tuple[Array, Array]:
        def at(point: int) -> tuple[float, float]:
            scores = (self._standardized_means - x[point] * self._inverse_spreads) * side[point]
            height = (np.exp(-0.5 * scores**2) * self._inverse_spreads).mean() if density else 0.0
            return scipy.special.ndtr(scores).mean(), height / np.sqrt(2 * np.pi)

        areas, heights = np.array(for_each(at, range(len(x)))).reshape(-1, 2).T
        return areas, heights


def _middle(values: Array) -> float:
    """The upper median, without the overhead of `np.median`."""
    place = len(values) // 2
    return float(np.partition(values, place)[place])


# The number of points, as a power of 2, for chances within 2e-4. More are needed when df - p is
# under _FEW_SPARE_DF, where the statistic has no variance, and when the parts are narrow: the
# quartiles of their means lie over so many spreads apart.
_LOG2_POINTS = 15

_FEW_SPARE_DF = 4
_LOG2_POINTS_BY_NARROWNESS = {12: 19, 3: 17}


class EstimatedCovariance(Mixture):
    """The distribution of u' inv(S) v, where df S is Wishart on `df` degrees of freedom."""

    def __init__(self, product: Product, df: float) -> None:
        # Integrating out the noisier vector leaves the smoother integrand.
        signal_u = product.mean_u @ product.mean_u / product.var_u
        signal_v = product.mean_v @ product.mean_v / product.var_v
        self.product = product.swapped() if signal_u < signal_v else product
        self.df = df

        has_heavy_tails = df - product.p < _FEW_SPARE_DF
        power = _LOG2_POINTS + 1 if has_heavy_tails else _LOG2_POINTS
        means, spreads = self._parts(sobol_variates(product.p, df, power))

        # Narrow parts leave a bumpy mixture, unless there are more of them.
        narrowness = np.subtract(*np.percentile(means, [75, 25])) / np.median(spreads)
        for threshold, power in _LOG2_POINTS_BY_NARROWNESS.items():
            if narrowness > threshold:
                means, spreads = self._parts(sobol_variates(product.p, df, power))
                break
        super().__init__(means, spreads)

    def draw(self, size: int, random: np.random.Generator) -> Array:
        normals = random.standard_normal((_VARIATES, size))
        return random.normal(*self._parts(_variates(self.product.p, self.df, normals)))

    def _parts(self, variates: Variates) -> tuple[Array, Array]:
        """The mean and spread of each normal part."""
        length, means, spreads = given_first(self.product, variates)
        unit = variates.inflation * length
        return unit * means, unit * spreads


def given_first(product: Product, variates: Variates) -> tuple[Array, Array, Array]:
    """|u|, and the mean and spread of u' inv(S) v in units of |u| times the inflation.

    Given u, v is normal about slope u + offset. The offset counts in full along u, and by the tilt
    at right angles to it.
    """
    # The regression of v on u, in axes along and across the mean of u.
    slope = product.cov / product.var_u
    offset = product.mean_v - slope * product.mean_u
    mean_length = np.hypot(*product.mean_u)
    cos, sin = product.mean_u / mean_length if mean_length else (1.0, 0.0)
    offset_along = offset @ [cos, sin]
    offset_across = offset @ [-sin, cos]

    # u itself, in the same axes.
    along = mean_length + np.sqrt(product.var_u) * variates.along
    across = np.sqrt(product.var_u) * variates.across
    rest = product.var_u * variates.rest
    length = np.sqrt(along**2 + across**2 + rest)

    # The offset's parts along u and at right angles to it, each times |u|.
    parallel = offset_along * along + offset_across * across
    in_plane = offset_along * across - offset_across * along
    perpendicular = np.sqrt(in_plane**2 + (offset @ offset) * rest)
    means = slope * length + (parallel + perpendicular * variates.tilt) / length
    return length, means, np.sqrt(product.var_v - slope * product.cov) * variates.stretch


_VARIATES = 7
_HALF_CELL = 2.0**-31  # of SciPy's Sobol grid, which keeps the points off 0
_NORMAL_GRID = np.linspace(-6.5, 6.5, 1025)  # covers the normal scores of that grid


class Variates(NamedTuple):
    """What is random in u and S, with one entry for each part of the mixture.

    u's standardized error is `along` its mean and `across` it in the plane of the two means, and
    has the squared length `rest` outside that plane. `inflation` is u' inv(S) u / u'u. Divided by
    that, inv(S) u leaves u by `tilt` |u| in any one direction, and is `stretch` |u| long.
    """

    along: Array
    across: Array
    rest: Array
    inflation: Array
    tilt: Array
    stretch: Array


@functools.lru_cache(maxsize=8)
def sobol_variates(p: int, df: float, power: int) -> Variates:
    """The variates at 2^power fixed points."""
    return _variates(p, df, _sobol_normals(power))


@functools.cache
def _sobol_normals(power: int) -> Array:
    points = scipy.stats.qmc.Sobol(_VARIATES, rng=0).random_base2(power) + _HALF_CELL
    return scipy.special.ndtri(np.ascontiguousarray(points.T))


def _variates(p: int, df: float, normals: Array) -> Variates:
    """From standard normals, 7 x parts.

    By the partitioned inverse of a Wishart matrix, the inflation is df / chi2(df - p + 1), and the
    p - 1 tilts are independent normals over the root of one chi2(df - p + 2).
    """
    for_inflation, for_tilt, along, for_rest, for_divisor, for_other_tilts, across = normals
    if p == 1:  # no direction is at right angles to u
        for_tilt = np.zeros_like(along)
        across = np.zeros_like(along)
    if np.isfinite(df):
        inflation = df / _chi_square(df - p + 1, for_inflation)
        divisor = _chi_square(df - p + 2, for_divisor)
    else:
        inflation = np.ones_like(along)
        divisor = np.full_like(along, np.inf)
    tilt = for_tilt / np.sqrt(divisor)
    stretch = np.sqrt(1 + tilt**2 + _chi_square(p - 2, for_other_tilts) / divisor)
    return Variates(along, across, _chi_square(p - 2, for_rest), inflation, tilt, stretch)


def _chi_square(df: float, normals: Array) -> Array:
    """Chi-square values at the same quantiles, interpolated as logs, which are nearly straight."""
    if df <= 0:
        return np.zeros_like(normals)
    table = np.log(2 * scipy.special.gammaincinv(df / 2, scipy.special.ndtr(_NORMAL_GRID)))
    # An even grid needs no search, which makes this faster than np.interp.
    spacing = _NORMAL_GRID[1] - _NORMAL_GRID[0]
    place = np.clip((normals - _NORMAL_GRID[0]) / spacing, 0, len(table) - 1)
    cell = np.minimum(place.astype(int), len(table) - 2)
    return np.exp(table[cell] + (place - cell) * np.diff(table)[cell])
