"""The distribution of u'v, which is a classification statistic under a known covariance.

Its moment generating function M is inverted along a path that starts at the saddle point and bends
downhill. The integrand is then about as large as the answer, so far tails keep their relative
accuracy. Along such a path from the real axis upward,

    density = Im integral(M(s) exp(-s x) ds) / pi,
    tail = |Im integral(M(s) exp(-s x) ds / s)| / pi.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy

from dfdiscrim.arrays import Array

ABOVE = 1
BELOW = -1


@dataclass(frozen=True, eq=False)
class Product:
    """u'v, for normal vectors whose p coordinates all have the same variances and covariance.

    The two means span a plane at most, and are given as two coordinates in it. The moments follow
    from Isserlis' theorem; below, a and b stand for the means of u and v.
    """

    p: int
    mean_u: Array
    mean_v: Array
    var_u: float
    var_v: float
    cov: float

    def swapped(self) -> Product:
        return Product(self.p, self.mean_v, self.mean_u, self.var_v, self.var_u, self.cov)

    @property
    def mean(self) -> float:
        """a'b + p cov."""
        return float(self.mean_u @ self.mean_v + self.p * self.cov)

    @property
    def variance(self) -> float:
        """p (var_u var_v + cov^2) + var_v a'a + var_u b'b + 2 cov a'b."""
        a = self.mean_u
        b = self.mean_v
        central = self.p * (self.var_u * self.var_v + self.cov**2)
        return float(central + self.var_v * a @ a + self.var_u * b @ b + 2 * self.cov * a @ b)

    @property
    def mean_squared_lengths(self) -> float:
        """E |u|^2 |v|^2 = E |u|^2 E |v|^2 + 2 p cov^2 + 4 cov a'b."""
        a = self.mean_u
        b = self.mean_v
        if_independent = (a @ a + self.p * self.var_u) * (b @ b + self.p * self.var_v)
        return float(if_independent + 2 * self.p * self.cov**2 + 4 * self.cov * a @ b)


def on_axis(value: float) -> Array:
    """A mean of this length, along the first axis of the plane."""
    return np.array([value, 0.0])


# Each straight step of the path is one Gauss-Legendre rule on [0, 1].
_LEGENDRE = np.polynomial.legendre.leggauss(10)
_NODES = (_LEGENDRE[0] + 1) / 2
_WEIGHTS = _LEGENDRE[1] / 2
# That rule is accurate while the log of the integrand changes by no more than this over a step,
# and while the step spans no more than this many widths of a peak.
_MOST_CHANGE = 8
_MOST_WIDTHS = 3
_MOST_STEPS = 80
_MOST_BEND = 0.6  # radians from the vertical, which keeps the path clear of the real axis
_NEGLIGIBLE = 1e-12  # the integrand, beside the integral so far
# exp() gives 0 and infinity a little beyond these.
_LOG_UNDERFLOW = -740
_LOG_OVERFLOW = 700
# Saddle points are tabulated at these log odds of the way from 0 to a pole of M.
_TABLE_LOG_ODDS = np.linspace(-38, 12, 1200)


class KnownCovariance:
    """u'v as a X - b Y, for independent noncentral chi-squares X and Y on p degrees of freedom.

    With u and v scaled to equal variances, u'v = (|u + v|^2 - |u - v|^2) / 4, and the sum and the
    difference are independent. `plus` and `minus` are a and b times their noncentralities, so

        log M(s) = s plus / (1 - 2 a s) - s minus / (1 + 2 b s) - p log((1 - 2 a s)(1 + 2 b s)) / 2.
    """

    def __init__(self, product: Product) -> None:
        scale = np.sqrt(product.var_u * product.var_v)
        u = product.mean_u / np.sqrt(product.var_u)
        v = product.mean_v / np.sqrt(product.var_v)
        self.p = product.p
        self.a = (scale + product.cov) / 2
        self.b = (scale - product.cov) / 2
        self.plus = scale * (u + v) @ (u + v) / 4
        self.minus = scale * (u - v) @ (u - v) / 4
        self.centre = product.mean
        self.spread = float(np.sqrt(product.variance))

    def draw(self, size: int, random: np.random.Generator) -> Array:
        positive = self.a * random.noncentral_chisquare(self.p, self.plus / self.a, size)
        return positive - self.b * random.noncentral_chisquare(self.p, self.minus / self.b, size)

    def tail(self, x: Array, side: Array, density: bool) -> tuple[Array, Array]:
        smaller_side = np.where(x >= self.centre, ABOVE, BELOW)
        area, height = self._invert(x, smaller_side)
        if self.p == 1:  # the density of a product of two normals has a pole at 0
            height[x == 0] = np.inf
        return np.where(side == smaller_side, area, 1 - area), height

    def _log_integrand(self, s: Array, x: Array) -> Array:
        """log M(s) - s x."""
        right = 1 - 2 * self.a * s
        left = 1 + 2 * self.b * s
        return s * (self.plus / right - self.minus / left - x) - self.p / 2 * np.log(right * left)

    def _derivatives(self, s: Array) -> tuple[Array, Array]:
        """The first two derivatives of log(M(s) / s)."""
        right = 1 / (1 - 2 * self.a * s)
        left = 1 / (1 + 2 * self.b * s)
        first = right * (self.p * self.a + self.plus * right)
        first -= left * (self.p * self.b + self.minus * left)
        second = self.a * right**2 * (2 * self.p * self.a + 4 * self.plus * right)
        second += self.b * left**2 * (2 * self.p * self.b + 4 * self.minus * left)
        return first - 1 / s, second + 1 / s**2

    @cached_property
    def _saddles(self) -> dict[int, tuple[Array, Array]]:
        """Each side's table from x to its saddle point. Any start is exact; these are quick."""
        fractions = scipy.special.expit(_TABLE_LOG_ODDS)
        grids = {BELOW: -fractions[::-1] / (2 * self.b), ABOVE: fractions / (2 * self.a)}
        return {side: (self._derivatives(grid)[0], grid) for side, grid in grids.items()}

    def _step(self, s: Array, x: Array) -> Array:
        """The next piece of the path: upward, turned toward the steepest descent."""
        slope, curvature = self._derivatives(s)
        slope -= x
        poles = np.array([0, 0.5 / self.a, -0.5 / self.b])
        pace = np.maximum(np.abs(slope) / _MOST_CHANGE, np.sqrt(np.abs(curvature)) / _MOST_WIDTHS)
        length = np.minimum(np.abs(s[:, None] - poles).min(axis=1), 1 / pace)
        slope_halfway = slope + 0.5j * length * curvature
        bend = np.clip(np.arctan2(-slope_halfway.real, slope_halfway.imag), -_MOST_BEND, _MOST_BEND)
        return 1j * length * np.exp(-1j * bend)

    def _invert(self, x: Array, side: Array) -> tuple[Array, Array]:
        """The area on that side of each x, and the density."""
        # Start at the saddle point, and measure the integrand against its value there.
        start = np.where(
            side == ABOVE, np.interp(x, *self._saddles[ABOVE]), np.interp(x, *self._saddles[BELOW])
        )
        peak = self._log_integrand(start, x)
        area = np.zeros(len(x))
        height = np.zeros(len(x))
        active = np.flatnonzero(peak > _LOG_UNDERFLOW)
        s = start[active].astype(complex)

        # Follow each path until its integrand is negligible.
        for _ in range(_MOST_STEPS):
            if not len(active):
                break
            step = self._step(s, x[active])
            nodes = s[:, None] + step[:, None] * _NODES
            values = np.exp(self._log_integrand(nodes, x[active, None]) - peak[active, None])
            values *= step[:, None]
            height[active] += values.imag @ _WEIGHTS
            area[active] += (values / nodes).imag @ _WEIGHTS
            unfinished = np.abs(values[:, -1]) > _NEGLIGIBLE * np.abs(area[active] * start[active])
            active = active[unfinished]
            s = (s + step)[unfinished]

        factor = np.exp(np.minimum(peak, _LOG_OVERFLOW)) / np.pi
        return np.abs(area) * factor, np.abs(height) * factor


class Tails(Protocol):
    """A distribution with a rough centre and spread, from which the search starts."""

    centre: float
    spread: float

    def tail(self, x: Array, side: Array, density: bool) -> tuple[Array, Array]:
        """The area on each x's `side`, ABOVE or BELOW; and the density, if it is asked for."""


_WIDEST = 300  # sinh of this is about 1e130
_MOST_QUANTILE_STEPS = 100
_CLOSE = 1e-6  # in normal scores; the last Newton step squares this error
_NARROWEST = 1e-14  # a bracket, relative to its place


def quantiles(distribution: Tails, areas: Array, side: Array) -> Array:
    """The values that have these areas on these sides, by Newton's method inside a bracket.

    It solves for t in x = centre + spread sinh(t), and matches normal scores in place of areas. On
    those scales both light and heavy tails are nearly straight.
    """
    targets = -side * scipy.special.ndtri(areas)
    solutions = np.arcsinh(targets)
    low = np.full_like(solutions, -_WIDEST)
    high = np.full_like(solutions, _WIDEST)
    active = np.arange(len(solutions))
    for _ in range(_MOST_QUANTILE_STEPS):
        if not len(active):
            break

        # Newton's step.
        t = solutions[active]
        x = distribution.centre + distribution.spread * np.sinh(t)
        area, density = distribution.tail(x, side[active], density=True)
        with np.errstate(all="ignore"):
            score = -side[active] * scipy.special.ndtri(np.clip(area, 0, 1))
            miss = score - targets[active]
            normal_density = np.exp(-(score**2) / 2) / np.sqrt(2 * np.pi)
            step = miss * normal_density / (density * distribution.spread * np.cosh(t))

        # Narrow the bracket, and bisect it where the step would leave it.
        high[active] = np.where(miss > 0, t, high[active])
        low[active] = np.where(miss < 0, t, low[active])
        longest_step = np.maximum(1, np.abs(t))
        least = np.maximum(low[active], t - longest_step)
        most = np.minimum(high[active], t + longest_step)
        close = np.abs(miss) < _CLOSE
        trusted = close | ((least < t - step) & (t - step < most))
        solutions[active] = np.where(trusted, t - np.nan_to_num(step), (least + most) / 2)
        active = active[~close & (most - least > _NARROWEST * longest_step)]
    return distribution.centre + distribution.spread * np.sinh(solutions)
