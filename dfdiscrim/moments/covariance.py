"""One covariance S, as a matrix or, for wide data, as a diagonal plus a matrix of low rank.

Both forms have a whitener W with W S W' = I. Their methods take and give columns x rows.
`ShrinkagePath` is one covariance at many amounts of shrinkage, for choosing among them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from dfdiscrim.arrays import Array, medians, without_waking_blas
from dfdiscrim.moments.moments import check_matrices_fit


@dataclass(frozen=True, eq=False)
class DenseCovariance:
    """`whitener` is the inverse of the lower Cholesky factor of `matrix`."""

    matrix: Array
    whitener: Array

    @classmethod
    def of(cls, matrix: Array) -> DenseCovariance | None:
        """None if the matrix is singular."""
        whitener = _whitener_of(matrix)
        return None if whitener is None else cls(matrix, whitener)

    @property
    def variances(self) -> Array:
        return self.matrix.diagonal()

    @property
    def precisions(self) -> Array:
        """The diagonal of inv(S)."""
        return np.square(self.whitener).sum(axis=0)

    @property
    def total_inflation(self) -> float:
        """The trace of the inverse of the correlation matrix."""
        return float(self.precisions @ self.variances)

    @cached_property
    def log_determinant(self) -> float:
        return float(-2 * np.log(self.whitener.diagonal()).sum())

    def whiten(self, values: Array, out: Array | None = None) -> Array:
        """W values."""
        return np.matmul(self.whitener, values, out=out)

    def whiten_transposed(self, values: Array) -> Array:
        """W' values. After `whiten`, this gives inv(S) values."""
        return self.whitener.T @ values

    def times(self, values: Array) -> Array:
        """S values."""
        return self.matrix @ values

    def scaled(self, factor: float) -> DenseCovariance:
        return DenseCovariance(factor * self.matrix, self.whitener / np.sqrt(factor))

    def of_columns(self, columns: Array) -> DenseCovariance:
        covariance = DenseCovariance.of(self.matrix[np.ix_(columns, columns)])
        assert covariance is not None  # part of a positive definite matrix
        return covariance


@dataclass(frozen=True, eq=False)
class LowRankCovariance:
    """S = D ((1 - a) Z'Z + a I) D, with the shrinkage a and the standard deviations D.

    `standardized` is Z, r x p, whose columns have unit length. With Z Z' = Q diag(e) Q' and
    t = sqrt((1 - a) e + a), the whitener is (I - Z' Q diag(c) Q' Z) inv(D) / sqrt(a), where
    c = (1 - a) / (t (t + sqrt(a))). Nothing larger than Z is formed.
    """

    variances: Array
    standardized: Array
    shrinkage: float

    @classmethod
    def of(cls, root: Array, weights: Array, shrinkage: float) -> LowRankCovariance:
        """Shrink root' diag(weights) root."""
        variances = np.einsum("r,rp,rp->p", weights, root, root)
        standardized = root / np.sqrt(variances)
        standardized *= np.sqrt(weights)[:, None]
        return cls(variances, standardized, shrinkage)

    @property
    def matrix(self) -> Array:
        check_matrices_fit(1, len(self.variances))
        root = self.standardized * self._spread.T
        matrix = (1 - self.shrinkage) * (root.T @ root)
        np.fill_diagonal(matrix, self.variances)
        return matrix

    @property
    def precisions(self) -> Array:
        """The diagonal of inv(S), by Woodbury's identity."""
        root = self.standardized
        inner = (1 - self.shrinkage) * root @ root.T + self.shrinkage * np.eye(len(root))
        explained = (1 - self.shrinkage) * np.einsum("rp,rp->p", root, np.linalg.solve(inner, root))
        return (1 - explained) / (self.shrinkage * self.variances)

    @property
    def total_inflation(self) -> float:
        """The trace of the inverse of the correlation matrix."""
        eigenvalues = self._spectrum[0]
        others = len(self.variances) - len(eigenvalues)  # each of which equals the shrinkage
        return float((1 / eigenvalues).sum() + others / self.shrinkage)

    @cached_property
    def log_determinant(self) -> float:
        eigenvalues = self._spectrum[0]
        of_others = (len(self.variances) - len(eigenvalues)) * np.log(self.shrinkage)
        return float(np.log(self.variances).sum() + np.log(eigenvalues).sum() + of_others)

    def whiten(self, values: Array, out: Array | None = None) -> Array:
        return self._decorrelate_in_place(np.divide(values, self._spread, out=out))

    def whiten_transposed(self, values: Array) -> Array:
        return self._decorrelate_in_place(values.copy()) / self._spread

    def times(self, values: Array) -> Array:
        scaled = values * self._spread
        correlated = self.standardized.T @ (self.standardized @ scaled)
        return ((1 - self.shrinkage) * correlated + self.shrinkage * scaled) * self._spread

    def scaled(self, factor: float) -> LowRankCovariance:
        return LowRankCovariance(factor * self.variances, self.standardized, self.shrinkage)

    def of_columns(self, columns: Array) -> LowRankCovariance:
        standardized = self.standardized[:, columns]
        return LowRankCovariance(self.variances[columns], standardized, self.shrinkage)

    @cached_property
    def _spread(self) -> Array:
        return np.sqrt(self.variances)[:, None]

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        """The r leading eigenvalues t^2 of the correlation matrix, and Q diag(c) Q'."""
        eigenvalues, vectors = np.linalg.eigh(self.standardized @ self.standardized.T)
        squares = (1 - self.shrinkage) * np.maximum(eigenvalues, 0) + self.shrinkage
        factors = (1 - self.shrinkage) / (squares + np.sqrt(squares * self.shrinkage))
        return squares, (vectors * factors) @ vectors.T

    def _decorrelate_in_place(self, values: Array) -> Array:
        values -= self.standardized.T @ (self._spectrum[1] @ (self.standardized @ values))
        values /= np.sqrt(self.shrinkage)
        return values


Covariance = DenseCovariance | LowRankCovariance


class ShrinkagePath:
    """S = D ((1 - a) R + a I) D at each of the `shrinkages` a, all from one decomposition.

    With the correlations R = Q T Q', where Q is orthogonal and T tridiagonal, each amount needs
    only a solution by (1 - a) T + a I, whose cost is linear in the size. Going on from T to the
    eigenvectors would take five times as long.

    Wide data have R = Z'Z, and the smaller Z Z' is decomposed instead. By Woodbury's identity

        inv((1 - a) Z'Z + a I) = (I - (1 - a) Z' inv((1 - a) Z Z' + a I) Z) / a.
    """

    def __init__(self, unshrunk: Array | LowRankCovariance, shrinkages: Array) -> None:
        """From a matrix of two columns or more, or from a root. Shrinkages exceed TOLERANCE."""
        self._shrinkages = shrinkages
        if isinstance(unshrunk, LowRankCovariance):
            self._spread = np.sqrt(unshrunk.variances)[:, None]
            self._root: Array | None = unshrunk.standardized
            matrix = unshrunk.standardized @ unshrunk.standardized.T
        else:
            self._spread = np.sqrt(unshrunk.diagonal())[:, None]
            self._root = None
            matrix = correlation_of(unshrunk)

        # Reduce it to T. LAPACK keeps Q as Householder reflections of all but the first coordinate.
        lapack = scipy.linalg.lapack
        with without_waking_blas(len(matrix)):
            packed, diagonal, beside, self._reflection_scales, _ = lapack.dsytrd(
                matrix.T, lower=True, lwork=_LAPACK_BLOCK * len(matrix), overwrite_a=True
            )
        self._reflections = np.asfortranarray(packed[1:, :-1])

        # Factor each shrunk T as L diag(pivots) L', where L has one band of multipliers.
        self._factors = [
            lapack.dpttrf((1 - amount) * diagonal + amount, (1 - amount) * beside)[:2]
            for amount in shrinkages
        ]

    @property
    def log_determinants(self) -> Array:
        pivots = np.array([pivots for pivots, _ in self._factors])
        others = len(self._spread) - pivots.shape[1]  # eigenvalues, which equal the shrinkage
        of_correlations = np.log(pivots).sum(axis=1) + others * np.log(self._shrinkages)
        return of_correlations + 2 * np.log(self._spread).sum()

    def distances(self, residuals: Array) -> Array:
        """Shrinkages x rows: r' inv(S) r."""
        standardized = residuals / self._spread
        rotated = self._rotated(standardized)
        squares = np.array([_dots(solved, rotated) for solved in self._solved(rotated)])
        if self._root is None:
            return squares
        return self._by_woodbury(_dots(standardized, standardized), squares)

    def closeness(self, points: Array, values: Array) -> Array:
        """Shrinkages x points x rows: m' inv(S) (z - m / 2), for each point m and row z.

        That is minus half their squared distance, without the row's own term, whose rounding would
        swamp the rest for a far row. Both are measured from the points' median.
        """
        centre = medians(points)[:, None]
        points = (points - centre) / self._spread
        values = (values - centre) / self._spread
        rotated_points = self._rotated(points)
        rotated_values = self._rotated(values)

        def form(left: Array, own: Array, rows: Array) -> Array:
            return left.T @ rows - _dots(left, own)[:, None] / 2

        solutions = self._solved(rotated_points)
        forms = np.array([form(solved, rotated_points, rotated_values) for solved in solutions])
        if self._root is None:
            return forms
        return self._by_woodbury(form(points, points, values), forms)

    def _rotated(self, standardized: Array) -> Array:
        """Q' times the values, or for wide data Q' Z times them."""
        reduced = standardized if self._root is None else self._root @ standardized
        rotated = np.array(reduced, order="F")
        workspace = _LAPACK_BLOCK * (rotated.shape[1] + 2 * _LAPACK_BLOCK)
        with without_waking_blas(len(rotated)):
            rotated[1:] = scipy.linalg.lapack.dormqr(
                "L", "T", self._reflections, self._reflection_scales, rotated[1:], workspace
            )[0]
        return rotated

    def _solved(self, rotated: Array) -> Iterator[Array]:
        """inv((1 - a) T + a I) times the values, for each shrinkage in turn."""
        for pivots, multipliers in self._factors:
            yield scipy.linalg.lapack.dpttrs(pivots, multipliers, rotated)[0]

    def _by_woodbury(self, plain: Array, in_span: Array) -> Array:
        """A form in the inverse, from that in I and those in Z' inv((1 - a) Z Z' + a I) Z."""
        amounts = self._shrinkages.reshape(-1, *[1] * plain.ndim)
        return (plain - (1 - amounts) * in_span) / amounts


_LAPACK_BLOCK = 64  # workspace for so many columns at a time lets LAPACK use matrix products


def _dots(left: Array, right: Array) -> Array:
    """The inner product of each pair of rows, which are columns x rows."""
    return np.einsum("pn,pn->n", left, right)


TOLERANCE = 1e-10
"""A column is redundant if the earlier ones leave less than this share of its variance.

Correlations are rounded at 1e-16, so a share of this size still has about six digits.
"""


def _whitener_of(covariance: Array) -> Array | None:
    """The inverse of the lower Cholesky factor, or None if a column is redundant."""
    if not covariance.size:
        return covariance
    lapack = scipy.linalg.lapack
    with without_waking_blas(len(covariance)):
        root, failed = lapack.dpotrf(correlation_of(covariance).T, lower=False, overwrite_a=True)
        if failed or not root.diagonal().min() ** 2 > TOLERANCE:
            return None
        inverse = lapack.dtrtri(root, lower=False, overwrite_c=True)[0].T
    inverse /= np.sqrt(covariance.diagonal())
    return inverse


def independent(correlation: Array) -> Array:
    """Which columns the earlier ones do not explain. Halving keeps the matrix products large."""
    size = len(correlation)
    with without_waking_blas(size):
        root, failed = scipy.linalg.lapack.dpotrf(correlation, lower=True)
    full_rank = not failed and root.diagonal().min() ** 2 > TOLERANCE
    if full_rank or size == 1:
        return np.full(size, full_rank)

    # Check the first half, and then what it leaves unexplained of the second.
    half = size // 2
    first = independent(correlation[:half, :half])
    kept = np.flatnonzero(first)
    cross = correlation[kept, half:]
    explained = cross.T @ np.linalg.solve(correlation[np.ix_(kept, kept)], cross)
    return np.concatenate([first, independent(correlation[half:, half:] - explained)])


def correlation_of(covariance: Array) -> Array:
    spread = np.sqrt(covariance.diagonal())
    correlation = covariance / spread
    correlation /= spread[:, None]
    return correlation


_ROUNDING = 4e-15  # of a mean, relative to its size: about 20 units in the last place
_LEAST_SPREAD = 1e-145  # a smaller one's square, times TOLERANCE, is close to underflow


def is_constant(variances: Array, means: Array) -> Array:
    """Whether each column's spread is no more than the rounding of its means (groups x p)."""
    spread = np.sqrt(np.maximum(variances, 0))
    return spread <= _ROUNDING * np.abs(means).max(axis=0) + _LEAST_SPREAD
