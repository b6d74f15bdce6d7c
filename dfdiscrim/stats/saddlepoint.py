"""The saddlepoint approximation to a statistic whose moments are ratios of gamma functions.

Such are the logs of normal likelihood ratios, among them Wilks' lambda and Box's M.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from dfdiscrim.arrays import Array

# Within this many standard deviations of the mean, the saddlepoint formula is nearly 0 / 0.
_NEAR_THE_MEAN = 0.1
# Further below the mean than this, a positive statistic's upper tail rounds to 1.
_FAR_BELOW = 9


_MOST_DOUBLINGS = 20  # which takes t to within a millionth of its pole


@dataclass(frozen=True, eq=False)
class GammaRatio:
    """The distribution whose cumulant generating function is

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

        def excess(log_margin: float) -> float:
            return self.cumulant(1, -pole * np.expm1(log_margin)) - x

        # The unknown is log(1 - t / pole), which keeps t below the pole.
        direction = 1 if excess(0) > 0 else -1
        for doublings in range(1, _MOST_DOUBLINGS + 1):
            log_margin = direction * doublings * np.log(2)
            if direction * excess(log_margin) < 0:
                log_margin = scipy.optimize.brentq(excess, 0, log_margin)
                break
        return float(-pole * np.expm1(log_margin))
