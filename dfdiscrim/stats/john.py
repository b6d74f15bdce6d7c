"""John's procedure: two constants that hold each kind of error to its alpha (Sankhya 22, 1960)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.stats.classification_statistics import Distribution, anderson, rao, rao_weights, wald


@dataclass(frozen=True, eq=False)
class Procedure:
    """John's procedure for two groups. `statistic` is "wald", "anderson" or "rao"."""

    gaussian: Gaussian
    statistic: str

    @property
    def sign(self) -> int:
        """1 if large values favour the second group, and -1 if the first."""
        return -1 if self.statistic == "rao" else 1

    def values(self, block: Array) -> Array:
        """The statistic for a block of columns x rows."""
        gaussian = self.gaussian
        towards_second = gaussian.slopes[1] - gaussian.slopes[0]
        if self.statistic == "wald":
            return towards_second @ block
        if self.statistic == "anderson":
            return towards_second @ (block - gaussian.centre[:, None])
        own, cross = rao_weights(*gaussian.counts)
        centred = block - (gaussian.counts @ gaussian.means / gaussian.counts.sum())[:, None]
        lengths = np.square(gaussian.covariances[0].whiten(centred)).sum(axis=0)
        return own * lengths - cross * towards_second @ centred

    def distribution(self, distance: float, group: int) -> Distribution:
        """Of the statistic for a member of group 1 or 2, if the groups are `distance` apart."""
        gaussian = self.gaussian
        n1, n2 = gaussian.counts.astype(int).tolist()
        p = gaussian.width
        df = float(gaussian.df[0])
        if self.statistic != "wald":
            of_statistic = rao if self.statistic == "rao" else anderson
            return of_statistic(n1, n2, p, distance, group, df)

        # Wald's needs the means too: the sample's, moved to this distance about their midpoint.
        centre = gaussian.covariances[0].whiten(gaussian.centre[:, None])[:, 0]
        fitted = np.sqrt(gaussian.separations[0, 1])
        half_unit = gaussian.whitened_means[1] / fitted if fitted else np.eye(p)[0] / 2
        half = distance * half_unit
        return wald(n1, n2, centre - half, centre + half, np.eye(p), group, df)

    def constants(self, alphas: Array, distance: float) -> TwoConstants:
        """c1 leaves the first alpha of group 1 on group 2's side, and c2 likewise for group 2."""

        def constant(group: int, outward: int) -> float:
            def reach(at: float) -> float:
                distribution = self.distribution(at, group)
                alpha = alphas[group - 1]
                return float(distribution.isf(alpha) if outward > 0 else -distribution.ppf(alpha))

            if self.statistic == "wald":
                return outward * reach(distance)
            # The alpha is to hold at every distance from this one up.
            return outward * float(_highest(reach, distance))

        return TwoConstants(constant(1, self.sign), constant(2, -self.sign), self.sign)

    def matrix(self, rule: TwoConstants, distance: float) -> Array:
        """For each true group, the chances of the two groups, "both" and "neither"."""
        matrix = np.zeros((2, 4))
        for row, group in zip(matrix, (1, 2)):
            distribution = self.distribution(distance, group)
            below = distribution.cdf(min(rule.c1, rule.c2))
            above = distribution.sf(max(rule.c1, rule.c2))
            row[:2] = (below, above) if self.sign > 0 else (above, below)
            row[2 + rule.outcomes.index(rule.between)] = max(1 - row.sum(), 0)
        return matrix

    def with_two_regions(self) -> tuple[Procedure, TwoConstants]:
        """Wald's rule cuts at the score of the sample midpoint, which makes it Anderson's."""
        procedure = Procedure(self.gaussian, "rao" if self.statistic == "rao" else "anderson")
        return procedure, TwoConstants(0, 0, self.sign)


@dataclass(frozen=True)
class TwoConstants:
    """`sign` is 1 if large values favour the second group, and -1 if they favour the first."""

    c1: float
    c2: float
    sign: int

    outcomes: ClassVar[tuple[str, ...]] = ("both", "neither")
    """What `decide` can give besides a group. Their codes follow those of the groups."""

    @property
    def between(self) -> str:
        """The outcome of a value between the constants."""
        return "both" if self.sign * self.c1 >= self.sign * self.c2 else "neither"

    def decide(self, values: Array) -> Array:
        """0 or 1 for a group, 2 for "both" and 3 for "neither"."""
        first = self.sign * values <= self.sign * self.c1
        second = self.sign * values >= self.sign * self.c2
        return np.select([first & second, first, second], [2, 0, 1], 3)


_LARGEST_DISTANCE = 1e5  # the search stays inside what the distributions accept
_LAST_PEAK = 3  # no constant starts to rise again beyond this distance


def _highest(function: Callable[[float], float], start: float) -> float:
    """The maximum from `start` upward of a function that rises at most once and then falls."""
    # Bracket the peak, by a short step that shows the slope and then by ever longer ones.
    points = [start, start + 0.02]
    heights = list(map(function, points))
    while points[-1] < _LARGEST_DISTANCE:
        may_rise = heights[-1] > heights[-2] or points[-1] < _LAST_PEAK
        if not may_rise:
            break
        points.append(1.3 * points[-1] + 0.4)
        heights.append(function(points[-1]))
    best = int(np.argmax(heights))
    if best in (0, len(points) - 1):
        return heights[best]

    # The function is flat at its peak, so a rough place gives an accurate height.
    found = scipy.optimize.minimize_scalar(
        lambda at: -function(at),
        bounds=(points[best - 1], points[best + 1]),
        options={"xatol": 1e-3},
    )
    return max(heights[best], -found.fun)
