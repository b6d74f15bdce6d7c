"""Centred sums of squares and products, as matrices or, for wide data, as a factor of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError

MAX_MATRIX_COLUMNS = 10_000
MAX_SCATTER_BYTES = 2**31
_CHEAP_SCATTER_BYTES = 2**24


@dataclass(frozen=True, eq=False)
class DenseScatter:
    """`matrices` is k x p x p if `by_group`, and otherwise their sum as 1 x p x p."""

    matrices: Array
    by_group: bool

    @property
    def lines(self) -> float:
        """As many as any number of rows would give."""
        return np.inf

    @property
    def diagonals(self) -> Array:
        return np.einsum("gii->gi", self.matrices)

    def of_columns(self, columns: Array) -> Scatter:
        return DenseScatter(self.matrices[:, columns[:, None], columns], self.by_group)

    def regrouped(self, sources: Array) -> Scatter:
        if not self.by_group:
            return self
        return DenseScatter(np.where(sources[:, None, None] >= 0, self.matrices[sources], 0), True)

    def mapped(self, matrix: Array) -> Scatter:
        products = [(scatter @ matrix).T @ matrix for scatter in self.matrices]
        return DenseScatter(np.array(products), self.by_group)

    def pooled(self) -> Scatter:
        if not self.by_group:
            return self
        return DenseScatter(self.matrices.sum(axis=0, keepdims=True), False)


@dataclass(frozen=True, eq=False)
class FactoredScatter:
    """The pooled scatter is root' root, where `root` is r x p with r below p.

    `owners` (r) gives the group whose scatter each line of the root belongs to, out of `groups`.
    It is None if only the pooled scatter is kept.
    """

    root: Array
    owners: Array | None
    groups: int

    @property
    def by_group(self) -> bool:
        return self.owners is not None

    @property
    def lines(self) -> float:
        return len(self.root)

    @property
    def roots(self) -> list[Array]:
        """One root for each scatter that is kept."""
        if self.owners is None:
            return [self.root]
        if (self.owners[:-1] <= self.owners[1:]).all():  # views spare a copy of the whole
            return np.split(self.root, self.owners.searchsorted(np.arange(1, self.groups)))
        return [self.root[self.owners == group] for group in range(self.groups)]

    @cached_property
    def diagonals(self) -> Array:
        return np.array([np.einsum("rp,rp->p", root, root) for root in self.roots])

    @property
    def matrices(self) -> Array:
        check_matrices_fit(self.groups if self.by_group else 1, self.root.shape[1])
        return np.array([root.T @ root for root in self.roots])

    def of_columns(self, columns: Array) -> Scatter:
        return FactoredScatter(self.root[:, columns], self.owners, self.groups).compacted()

    def regrouped(self, sources: Array) -> Scatter:
        if self.owners is None:
            return FactoredScatter(self.root, None, len(sources))
        targets = np.full(self.groups, -1)
        targets[sources[sources >= 0]] = np.flatnonzero(sources >= 0)
        return FactoredScatter(self.root, targets[self.owners], len(sources))

    def mapped(self, matrix: Array) -> Scatter:
        return FactoredScatter(self.root @ matrix, self.owners, self.groups).compacted()

    def pooled(self) -> Scatter:
        return FactoredScatter(self.root, None, self.groups) if self.by_group else self

    def compacted(self) -> Scatter:
        """The same scatter as matrices, once those are smaller than the root."""
        lines, width = self.root.shape
        return self if lines < width else DenseScatter(self.matrices, self.by_group)


Scatter = DenseScatter | FactoredScatter


def pooled_plus_diagonal(scatter: Scatter, diagonal: Array) -> Scatter:
    if isinstance(scatter, DenseScatter):
        return DenseScatter(scatter.pooled().matrices + np.diag(diagonal), False)
    columns = np.flatnonzero(diagonal)
    lines = np.zeros((len(columns), len(diagonal)))
    lines[np.arange(len(columns)), columns] = np.sqrt(diagonal[columns])
    return FactoredScatter(np.vstack([scatter.root, lines]), None, scatter.groups).compacted()


def check_matrices_fit(count: int, columns: int) -> None:
    """Refuse `count` matrices of columns x columns numbers before they are allocated."""
    if columns > MAX_MATRIX_COLUMNS:
        raise DiscriminantError(
            f"This needs a whole covariance matrix, and {columns:,} columns are past the limit of "
            f"{MAX_MATRIX_COLUMNS:,} design columns for one. Use fewer columns. With fewer rows "
            "than columns, a fit with shrinkage= needs no such matrix."
        )
    _check_bytes(8 * count * columns**2, count, columns)


def check_roots_fit(count: int, columns: int, rows: float) -> None:
    """Refuse wide data that are too large, for `count` covariances.

    A fit needs a matrix of rows x rows. Each separate covariance may need a root of all the rows,
    and a copy to work on.
    """
    if rows > MAX_MATRIX_COLUMNS:
        raise DiscriminantError(
            f"There are {columns:,} design columns and more than {MAX_MATRIX_COLUMNS:,} rows, and "
            "only one of the two may pass that limit. Use fewer columns, or a sample of the rows."
        )
    if count > 1:
        _check_bytes(2 * 8 * count * columns * rows, count, columns)


def _check_bytes(size: float, groups: int, columns: int) -> None:
    if size > MAX_SCATTER_BYTES:
        raise DiscriminantError(
            f"Separate covariances for {groups:,} groups and {columns:,} columns need "
            f"{size / 2**30:.1f} GiB of memory, past the limit of {MAX_SCATTER_BYTES // 2**30} "
            'GiB. Use covariance="pooled" or fewer columns.'
        )


def is_cheap_by_group(groups: int, columns: int) -> bool:
    """Whether to gather each group's own scatter although only the pooled one is needed."""
    return 8 * groups * columns**2 <= _CHEAP_SCATTER_BYTES
