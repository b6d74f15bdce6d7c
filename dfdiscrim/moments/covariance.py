"""One covariance S, as a matrix or, for wide data, as a diagonal plus a matrix of low rank.

Both forms have a whitener W with W S W' = I. Their methods take and give columns x rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from dfdiscrim.arrays import Array, without_waking_blas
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
