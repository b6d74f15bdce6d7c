"""The one factor on the log densities that makes posteriors match the held-out errors.

It minimises the held-out log loss at equal priors, with each group weighing the same. This is
temperature scaling (Guo, Pleiss, Sun and Weinberger, ICML 2017), but it never sharpens.

One outlier can have a loss of thousands, which only a factor that flattens every posterior would
bring down. Such rows are found at a pilot factor that they cannot sway, and are left out.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.model.scores import Scored
from dfdiscrim.moments.sample import of_group

LEAST_FACTOR = 0.01  # at 0 every row would tie, and the rule would lose its ranking
_PILOT_FACTORS = np.geomspace(LEAST_FACTOR, 1, 13)
_OUTLYING_LOSS = 40  # a posterior of 4e-18 for the row's own group


class Calibration(NamedTuple):
    """The factor, and the mean log loss without it and with it."""

    factor: float
    loss_before: float
    loss_after: float


def calibrate(held_out: Scored) -> Calibration:
    rows = held_out.rows
    log_densities = held_out.scores.log_densities
    relative = log_densities - log_densities.max(axis=0)
    own = of_group(relative, rows.codes)
    weights = rows.frequencies / np.bincount(rows.codes, rows.frequencies)[rows.codes]

    def losses(factor: float) -> Array:
        return np.log(np.exp(factor * relative).sum(axis=0)) - factor * own

    before = losses(1)
    if before.max() > _OUTLYING_LOSS:
        # Among n rows of a calibrated rule, about one has a loss over log(n).
        cap = np.log(10 * rows.frequencies.sum())
        pilot = min(_PILOT_FACTORS, key=lambda factor: weights @ np.minimum(losses(factor), cap))
        weights[losses(pilot) > _OUTLYING_LOSS] = 0
    weights /= weights.sum()
    factor = _least_loss(relative, own, weights)
    return Calibration(factor, float(weights @ before), float(weights @ losses(factor)))


def _least_loss(relative: Array, own: Array, weights: Array) -> float:
    """The factor of least log loss, given log densities (groups x rows) less each row's largest."""

    def slope(factor: float) -> float:
        """Of the loss, which is convex in the factor."""
        posteriors: Array = np.exp(factor * relative)
        expected = np.einsum("gn,gn->n", posteriors, relative) / posteriors.sum(axis=0)
        return float(weights @ (expected - own))

    if slope(1) <= 0:
        return 1.0
    if slope(LEAST_FACTOR) >= 0:
        return LEAST_FACTOR
    return float(scipy.optimize.brentq(slope, LEAST_FACTOR, 1, xtol=1e-12))
