"""Wilks' lambda and other likelihood ratios, whose moments are ratios of gamma functions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from dfdiscrim.arrays import Array

# Within this many standard deviations of the mean, the saddlepoint formula is nearly 0 / 0.
_NEAR_THE_MEAN = 0.1
# Further below the mean than this, a positive statistic's upper tail rounds to 1.
_FAR_BELOW = 9
_MOST_DOUBLINGS = 20

_LARGEST_EXPONENT = 600  # keeps F finite
_UPPER_5_PERCENT = 1.645
# A 5% point that is out by this many standard deviations moves the level by under 0.01.
_TOLERATED_SHIFT = 0.08


@dataclass(frozen=True, eq=False)
class GammaRatio:
    """The law whose cumulant generating function is

        K(t) = drift t + sum(powers (log Gamma(shapes - rates t) - log Gamma(shapes))).

    The three arrays have one entry for each gamma function, and `rates` are positive.
    """

    drift: float
    powers: Array
    shapes: Array
    rates: Array

    def cumulant(self, order: int, t: float = 0.0) -> float:
        """The derivative of K of this order, at t."""
        arguments = self.shapes - self.rates * t
        if order == 0:
            logs = scipy.special.gammaln(arguments) - scipy.special.gammaln(self.shapes)
            return float(self.drift * t + self.powers @ logs)
        if order == 1:
            return float(self.drift - (self.powers * self.rates) @ scipy.special.digamma(arguments))
        derivatives = scipy.special.gamma(order) * scipy.special.zeta(order, arguments)
        return float((self.powers * self.rates**order) @ derivatives)

    def sf(self, x: float) -> float:
        """The chance of a value above x, by Barndorff-Nielsen's (1986) r*.

        With K'(t) = x, w = sign(t) sqrt(2 (t x - K(t))) and u = t sqrt(K''(t)), the score
        w + log(u / w) / w is standard normal. Its relative error stays small in far tails.
        """
        spread = np.sqrt(self.cumulant(2))
        score = (x - self.cumulant(1)) / spread
        if abs(score) < _NEAR_THE_MEAN:
            skewness = self.cumulant(3) / spread**3
            return float(scipy.special.ndtr(-score - skewness / 6))
        if x <= 0 or score < -_FAR_BELOW:
            return 1.0
        t = self._saddle_point(x)
        w = np.sign(t) * np.sqrt(2 * (t * x - self.cumulant(0, t)))
        u = t * np.sqrt(self.cumulant(2, t))
        return float(scipy.special.ndtr(-w - np.log(u / w) / w))

    def _saddle_point(self, x: float) -> float:
        """The t at which K'(t) = x, or the furthest tried if the tail there is already 0 or 1."""
        pole = (self.shapes / self.rates).min()

        def excess(log_gap: float) -> float:
            return self.cumulant(1, -pole * np.expm1(log_gap)) - x

        # The unknown is log(1 - t / pole), which keeps t below the pole.
        direction = 1 if excess(0) > 0 else -1
        for doublings in range(1, _MOST_DOUBLINGS + 1):
            log_gap = direction * doublings * np.log(2)
            if direction * excess(log_gap) < 0:
                log_gap = scipy.optimize.brentq(excess, 0, log_gap)
                break
        return float(-pole * np.expm1(log_gap))


def rao_f(
    log_wilks: Any, width: Any, hypothesis_df: Any, error_df: Any
) -> tuple[Any, Any, Any, Any]:
    """F, its two degrees of freedom and its p-value, for a Wilks' lambda on `width` columns.

    The arguments are numbers, or arrays that broadcast. With p = `width` and q = `hypothesis_df`,
    Rao (1951) takes

        F = (lambda^(-1/t) - 1) df2 / df1,  df1 = p q,
        df2 = (error_df - (p - q + 1) / 2) t - p q / 2 + 1,

    which is exact if p or q is 1 or 2. `_rao_power` gives t.
    """
    power = _rao_power(width, hypothesis_df)
    df_num = width * hypothesis_df
    df_denom = (error_df - (width - hypothesis_df + 1) / 2) * power - df_num / 2 + 1
    f = np.expm1(np.clip(-log_wilks / power, 0, _LARGEST_EXPONENT)) * df_denom / df_num
    return f, df_num, df_denom, scipy.special.fdtrc(df_num, df_denom, f)


def wilks_pvalue(log_wilks: float, p: int, q: int, df: float) -> float:
    """Rao's p-value where it holds its level, and otherwise one from the exact moments.

    Rao's fails when p and q are both large and `df`, that of the error, is not far above p.
    """
    _, df_num, df_denom, pvalue = rao_f(log_wilks, p, q, df)
    if min(p, q) <= 2:
        return float(pvalue)
    # Lambda is a product of min(p, q) beta variables (Anderson 2003, chapter 8).
    exact = _minus_log_betas((df - p + 1 + np.arange(min(p, q))) / 2, max(p, q) / 2, 1.0)
    approximate = _minus_log_betas(np.array([df_denom / 2]), df_num / 2, _rao_power(p, q))
    shift = _upper_point(approximate) - _upper_point(exact)
    if abs(shift) < _TOLERATED_SHIFT * np.sqrt(exact.cumulant(2)):
        return float(pvalue)
    return exact.sf(-log_wilks)


def _rao_power(p: Any, q: Any) -> Any:
    """t = sqrt((p^2 q^2 - 4) / (p^2 + q^2 - 5)), or 1 where that divisor is not positive."""
    divisor = p**2 + q**2 - 5
    return np.sqrt(np.where(divisor > 0, ((p * q) ** 2 - 4) / np.maximum(divisor, 1), 1))


def _minus_log_betas(first_shapes: np.ndarray, second_shape: float, scale: float) -> GammaRatio:
    """The law of -scale sum(log B), for independent B that are Beta(first_shapes, second_shape)."""
    shapes = np.concatenate([first_shapes, first_shapes + second_shape])
    powers = np.repeat([1.0, -1.0], len(first_shapes))
    return GammaRatio(0.0, powers, shapes, np.full(len(shapes), scale))


def _upper_point(law: GammaRatio) -> float:
    """Roughly the upper 5% point."""
    return float(law.cumulant(1) + _UPPER_5_PERCENT * np.sqrt(law.cumulant(2)))
