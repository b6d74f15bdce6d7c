"""Leave-one-out in closed form for the only row of a level, under a pooled classical model.

Such a row, with the residual r, holds all the spread in the direction u = inv(S) r. A refit drops
the last column j in which u is not 0, since the earlier ones then determine it.
"""

from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.families.gaussian import Distances, Gaussian

# Shares of the largest entry of u. One between the two might go either way in a refit.
_ROUNDING = 1e-8
_CLEARLY_NOT_ZERO = 1e-4
_LEVERAGE_ROUNDING = 1e-10


class _Directions(NamedTuple):
    """The residuals r, the directions u, and each entry's share of u's largest, as p x rows."""

    residuals: Array
    u: Array
    shares: Array

    @classmethod
    def of(cls, gaussian: Gaussian, values: Array, codes: Array) -> _Directions:
        covariance = gaussian.covariances[0]
        residuals = values - gaussian.means.T[:, codes]
        u = covariance.whiten_transposed(covariance.whiten(residuals))
        sizes = np.abs(u) * np.sqrt(covariance.variances)[:, None]
        return cls(residuals, u, sizes / sizes.max(axis=0))

    @property
    def dropped(self) -> Array:
        return len(self.u) - 1 - (self.shares[::-1] > _ROUNDING).argmax(axis=0)

    @property
    def own_distances(self) -> Array:
        return np.einsum("pn,pn->n", self.u, self.residuals)


def are_lone(gaussian: Gaussian, values: Array, codes: Array, is_indicator: Array) -> Array:
    """The rows with a leverage of 1 in the indicators alone. A wild number can look the same, but
    a refit keeps its column.
    """
    directions = _Directions.of(gaussian, values, codes)
    growth = (gaussian.counts / (gaussian.counts - 1))[codes]
    share_left = 1 - growth * directions.own_distances / gaussian.df[0]
    lone = np.abs(share_left) < _LEVERAGE_ROUNDING
    lone &= (directions.shares[~is_indicator] <= _ROUNDING).all(axis=0)
    return lone & (directions.shares[directions.dropped, np.arange(len(codes))] > _CLEARLY_NOT_ZERO)


def lone_distances(gaussian: Gaussian, values: Array, codes: Array) -> Distances:
    """The distances of such rows under the model that is fitted without them.

    Let x be the row less a group's mean, which for its own group is r n / (n - 1). Dropping column
    j is the same as moving x along it by t = u'x / u_j, to where u'x is 0. There inv(S) is a
    generalised inverse of what is left of S, so the distance is

        (1 - 1 / df) (x' inv(S) x - 2 t (inv(S) x)_j + t^2 inv(S)_jj).
    """
    directions = _Directions.of(gaussian, values, codes)
    rows = np.arange(len(codes))
    dropped = directions.dropped
    own = directions.own_distances
    u_dropped = directions.u[dropped, rows]
    # With x = r + own mean - other mean, each product splits in two. All are groups x rows.
    along = (gaussian.means - gaussian.centre) @ directions.u
    gaps_along = along[codes, rows] - along
    gap_slopes = gaussian.slopes[codes, dropped] - gaussian.slopes[:, dropped]
    whole = own + 2 * gaps_along + gaussian.separations[:, codes]
    moves = (own + gaps_along) / u_dropped
    squared = whole - 2 * moves * (u_dropped + gap_slopes)
    squared += moves**2 * gaussian.covariances[0].precisions[dropped]
    squared[codes, rows] *= np.square(gaussian.counts / (gaussian.counts - 1))[codes]
    squared = np.maximum(squared, 0) * (1 - 1 / gaussian.df[0])
    log_determinants = gaussian.log_determinants[:, None]
    return Distances(gaussian, squared, log_determinants, gaussian.width - 1, codes, columns_lost=1)
