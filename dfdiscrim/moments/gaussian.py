"""The normal model of the groups: Mahalanobis distances, log densities and leave-one-out.

Leave-one-out has two closed forms: `Gaussian.left_out_distances` for ordinary rows, and
`lone_distances` for a row without which a refit would lose a column.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array, medians
from dfdiscrim.moments.covariance import TOLERANCE, Covariance
from dfdiscrim.moments.moments import Moments
from dfdiscrim.moments.sample import of_group

# Leave-one-out divides by a difference from 1, which at this size has lost six of its digits.
_LEAST_SHARE_LEFT = 1e-6


@dataclass(frozen=True, eq=False)
class Gaussian:
    """`means` is k x p. There is one covariance if it is pooled, and otherwise one for each group.

    `df` and `shrinkage` have one entry for each covariance. What is known has infinite `counts`
    or `df`. A `classical` model has the ordinary sample means and an unregularised covariance,
    whose sampling distributions are known. `completed` has the moments that EM arrived at, if the
    rows had missing values. Methods take rows as columns x rows, and give groups x rows.
    """

    means: Array
    counts: Array
    covariances: tuple[Covariance, ...]
    df: Array
    shrinkage: Array
    classical: bool
    completed: Moments | None = None

    @property
    def is_pooled(self) -> bool:
        return len(self.covariances) == 1

    @property
    def width(self) -> int:
        return int(self.means.shape[1])

    def covariance_of(self, group: int) -> Covariance:
        return self.covariances[0 if self.is_pooled else group]

    @cached_property
    def log_determinants(self) -> Array:
        return np.array([covariance.log_determinant for covariance in self.covariances])

    @cached_property
    def centre(self) -> Array:
        """The median mean, so that one distant group does not cost the others their precision."""
        return medians(self.means.T)

    @cached_property
    def whitened_means(self) -> Array:
        """If pooled: the means where the covariance is the identity and the centre is 0."""
        return self.covariances[0].whiten((self.means - self.centre).T).T

    @cached_property
    def slopes(self) -> Array:
        """If pooled: inv(S) (mean - centre), k x p."""
        return np.ascontiguousarray(self.covariances[0].whiten_transposed(self.whitened_means.T).T)

    @cached_property
    def log_densities_at_centre(self) -> Array:
        """If pooled: k x 1."""
        return -np.square(self.whitened_means).sum(axis=1, keepdims=True) / 2

    @cached_property
    def separations(self) -> Array:
        """If pooled: the squared distances between the means, k x k."""
        means = self.whitened_means
        return np.array([np.square(means - mean).sum(axis=1) for mean in means])

    def log_densities(self, values: Array) -> Array:
        """Up to a term that is the same for every group, which if pooled leaves them linear."""
        if not self.is_pooled:
            return self.distances(values).normal_log_densities()
        return self._linear_form.log_densities(values)

    def distances(self, values: Array) -> Distances:
        squared = (
            self._pooled_distances(values) if self.is_pooled else self._separate_distances(values)
        )
        return Distances(self, squared, self.log_determinants[:, None], self.width)

    def residuals(self, values: Array, codes: Array) -> Array:
        """Each row less its own group's mean, columns x rows."""
        return values - self.means.T.take(codes, axis=1)

    def whitened_residuals(self, values: Array, codes: Array) -> Array:
        """`residuals`, each whitened by its own group's covariance."""
        if self.is_pooled:
            return self.covariances[0].whiten(self.residuals(values, codes))
        # Sorting the rows by group and back takes less time than masking each group's.
        order = codes.argsort(kind="stable")
        edges = codes.take(order).searchsorted(np.arange(len(self.means) + 1))
        by_group = values.take(order, axis=1)
        whitened = np.empty(values.shape)
        for group, (start, stop) in enumerate(pairwise(edges)):
            residuals = by_group[:, start:stop]
            residuals -= self.means[group, :, None]
            self.covariances[group].whiten(residuals, out=whitened[:, start:stop])
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        return whitened.take(places, axis=1, out=by_group, mode="wrap")  # "wrap" skips a buffer

    def left_out_distances(self, values: Array, codes: Array) -> tuple[Distances, Array]:
        """Each training row's distances under the classical model fitted without it.

        Also gives the rows that hold nearly all the spread in some direction, and need a refit.

        Taking a row at distance d from its own mean lowers that group's scatter, and the pooled
        one, by a matrix of rank one. With c = n / (n - 1) and h = 1 - c d / df, Sherman and
        Morrison's formula gives (Lachenbruch and Mickey, Technometrics 10, 1968):

            own distance     (1 - 1 / df) c^2 d / h
            another group's  (1 - 1 / df) (d' + c (d + d' - D)^2 / (4 h df)), if pooled
            determinant      times h / (1 - 1 / df)^p

        where d' is the row's distance from that group, and D is that between the two means.
        """
        # The distances under the full fit, and the terms c, 1 / df and h.
        codes = codes.astype(np.intp)
        squared = self.distances(values).squared
        own = of_group(squared, codes)
        own_places = (codes, np.arange(len(codes)))
        growth = (self.counts / (self.counts - 1)).take(codes)
        per_df = 1 / self.df[0] if self.is_pooled else (1 / self.df).take(codes)
        share_left = 1 - growth * per_df * own

        # A pooled covariance changes for every group, and a separate one for the row's own.
        log_determinants = self.log_determinants[:, None]
        if self.is_pooled:  # the determinant changes alike for every group, and can be ignored
            cross = squared + own - self.separations.take(codes, axis=1)
            cross *= cross
            cross *= growth * per_df / (4 * share_left)
            squared += cross
            squared *= 1 - per_df
        else:
            log_determinants = np.repeat(log_determinants, len(codes), axis=1)
            log_determinants[own_places] += np.log(share_left) - self.width * np.log1p(-per_df)

        # The row's own mean moves too.
        squared[own_places] = (1 - per_df) * growth**2 * own / share_left
        distances = Distances(self, squared, log_determinants, self.width, left_out=codes)
        return distances, ~(share_left > _LEAST_SHARE_LEFT)

    def of_columns(self, columns: Array) -> Gaussian:
        """The marginal model of some columns."""
        if len(columns) == self.width:
            return self
        covariances = tuple(covariance.of_columns(columns) for covariance in self.covariances)
        return replace(self, means=self.means[:, columns], covariances=covariances, completed=None)

    @cached_property
    def _linear_form(self) -> _LinearForm:
        return _LinearForm.of(self.slopes, self.log_densities_at_centre, self.centre)

    def _pooled_distances(self, values: Array) -> Array:
        """|z - m|^2 = |z|^2 - 2 z.m + |m|^2, so that each row z is whitened only once."""
        centred = values - self.centre[:, None]
        whitened = self.covariances[0].whiten(centred)
        distances = self.slopes @ centred
        distances += self.log_densities_at_centre
        distances *= -2
        distances += np.einsum("pn,pn->n", whitened, whitened)
        return np.maximum(distances, 0, out=distances)

    def _separate_distances(self, values: Array) -> Array:
        distances = np.empty((len(self.means), values.shape[1]))
        centred = np.empty(values.shape)
        whitened = np.empty(values.shape)
        for mean, covariance, distance in zip(self.means, self.covariances, distances):
            np.subtract(values, mean[:, None], out=centred)
            covariance.whiten(centred, out=whitened)
            np.einsum("pn,pn->n", whitened, whitened, out=distance)
        return distances


@dataclass(frozen=True, eq=False)
class Distances:
    """Squared Mahalanobis distances, groups x rows, with what they were measured by.

    `log_determinants`, `width`, `counts` and `df` broadcast against `squared`. `left_out` is the
    group that each row was left out of, if the rows are training rows, and without it the
    model has `columns_lost` fewer columns.
    """

    gaussian: Gaussian
    squared: Array
    log_determinants: Array
    width: int | Array
    left_out: Array | None = None
    columns_lost: int = 0

    @property
    def counts(self) -> Array:
        return self._less_own_row(self.gaussian.counts)

    @property
    def df(self) -> Array:
        if self.gaussian.is_pooled:
            return self.gaussian.df[:, None] - (0 if self.left_out is None else 1)
        return self._less_own_row(self.gaussian.df)

    def normal_log_densities(self) -> Array:
        return -0.5 * (self.squared + self.log_determinants)

    def _less_own_row(self, sizes: Array) -> Array:
        if self.left_out is None:
            return sizes[:, None]
        is_own = np.arange(len(sizes))[:, None] == self.left_out
        return np.where(is_own, sizes[:, None] - 1, sizes[:, None])


# Without centring, terms of this size cancel in a score. What they leave of their rounding is
# under the 1e-13 that a rule allows for in a tie.
_LARGEST_CANCELLED = 100


@dataclass(frozen=True, eq=False)
class _LinearForm:
    """`slopes` times (a row less `centre`), plus `constants`.

    `slopes` has a row for each group, or for two groups the first's only: the second's log density
    is minus the first's. `centre` (p x 1) is None where the rows can be used as they are.
    """

    slopes: Array
    constants: Array
    centre: Array | None
    groups: int

    @classmethod
    def of(cls, slopes: Array, at_centre: Array, centre: Array) -> _LinearForm:
        """From slopes (k x p), and the log densities (k x 1) at the centre (p)."""
        groups = len(slopes)
        if groups == 2:
            slopes = (slopes[:1] - slopes[1:]) / 2
            at_centre = (at_centre[:1] - at_centre[1:]) / 2
        if (np.abs(slopes) @ np.abs(centre)).max() > _LARGEST_CANCELLED:
            return cls(slopes, at_centre, centre[:, None], groups)
        return cls(slopes, at_centre - slopes @ centre[:, None], None, groups)

    def log_densities(self, values: Array) -> Array:
        """From columns x rows, in any memory order, to groups x rows."""
        if self.centre is not None:
            values = values - self.centre
        log_densities = np.empty((self.groups, values.shape[1]))
        computed = np.matmul(self.slopes, values, out=log_densities[: len(self.slopes)])
        computed += self.constants
        if self.groups == 2:
            np.negative(computed, out=log_densities[1:])
        return log_densities


# Shares of the largest entry of u. One between the two might go either way in a refit.
_ROUNDING = 1e-8
_CLEARLY_NOT_ZERO = 1e-4


def are_lone(gaussian: Gaussian, values: Array, codes: Array, is_indicator: Array) -> Array:
    """Which rows have a leverage of 1 in the indicators alone, as a level's only row has.

    Such a row, with the residual r, holds all the spread in the direction u = inv(S) r. A refit
    without it drops the last column j in which u is not 0, since the earlier ones then determine
    it. An outlier in a numeric column can look the same, but a refit keeps that column.
    """
    directions = _Directions.of(gaussian, values, codes)
    growth = (gaussian.counts / (gaussian.counts - 1))[codes]
    share_left = 1 - growth * directions.own_distances / gaussian.df[0]
    has_full_leverage = np.abs(share_left) < TOLERANCE
    is_in_indicators = (directions.shares[~is_indicator] <= _ROUNDING).all(axis=0)
    dropped_shares = directions.shares[directions.dropped, np.arange(len(codes))]
    return has_full_leverage & is_in_indicators & (dropped_shares > _CLEARLY_NOT_ZERO)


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
    differences_along = along[codes, rows] - along
    slope_differences = gaussian.slopes[codes, dropped] - gaussian.slopes[:, dropped]
    whole = own + 2 * differences_along + gaussian.separations[:, codes]
    moves = (own + differences_along) / u_dropped
    squared = whole - 2 * moves * (u_dropped + slope_differences)
    squared += moves**2 * gaussian.covariances[0].precisions[dropped]

    # Without the row, its own mean is further off, and the covariance has one df fewer.
    squared[codes, rows] *= np.square(gaussian.counts / (gaussian.counts - 1))[codes]
    squared = np.maximum(squared, 0) * (1 - 1 / gaussian.df[0])
    log_determinants = gaussian.log_determinants[:, None]
    return Distances(gaussian, squared, log_determinants, gaussian.width - 1, codes, columns_lost=1)


class _Directions(NamedTuple):
    """The residuals r, the directions u, and each entry's share of u's largest, as p x rows."""

    residuals: Array
    u: Array
    shares: Array

    @classmethod
    def of(cls, gaussian: Gaussian, values: Array, codes: Array) -> _Directions:
        covariance = gaussian.covariances[0]
        residuals = gaussian.residuals(values, codes)
        u = covariance.whiten_transposed(covariance.whiten(residuals))
        sizes = np.abs(u) * np.sqrt(covariance.variances)[:, None]
        return cls(residuals, u, sizes / sizes.max(axis=0))

    @property
    def dropped(self) -> Array:
        """For each row, the last column in which u is not 0."""
        return len(self.u) - 1 - (self.shares[::-1] > _ROUNDING).argmax(axis=0)

    @property
    def own_distances(self) -> Array:
        return np.einsum("pn,pn->n", self.u, self.residuals)
