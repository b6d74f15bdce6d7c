"""The sufficient statistics of a discriminant analysis: counts, means and scatter.

The scatter is held as matrices or, with more columns than rows, as a root. Moments of parts of the
data can be merged, so that blocks, streams and Dask's partitions each need only one pass.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError

# A subtraction that leaves less of a sum of squares has lost over three of its digits.
_LEAST_SHARE_LEFT = 1e-3


@dataclass(frozen=True, eq=False)
class Moments:
    """Counts (k), means (k x p), and centred sums of squares and products.

    Known means have infinite counts. `iterated` moments come from reweighting the rows or filling
    in their missing values, so the sampling theory of ordinary ones does not hold for them.
    """

    counts: Array
    means: Array
    scatter: Scatter
    iterated: bool = False

    @property
    def width(self) -> int:
        return int(self.means.shape[1])

    @property
    def by_group(self) -> bool:
        return self.scatter.by_group

    @cached_property
    def within(self) -> Array:
        """The pooled scatter, p x p."""
        return self.scatter.pooled().matrices[0]

    @cached_property
    def within_diagonal(self) -> Array:
        return self.scatter.pooled_diagonal

    @cached_property
    def df(self) -> float:
        """The degrees of freedom within groups."""
        return float(self.counts.sum()) - len(self.counts)

    @property
    def known(self) -> bool:
        return bool(np.isinf(self.counts[0]))

    @cached_property
    def shares(self) -> Array:
        """Each group's share of the rows. Known populations have equal ones."""
        sizes = np.ones(len(self.counts)) if self.known else self.counts
        return sizes / sizes.sum()

    @cached_property
    def grand_mean(self) -> Array:
        # Measuring from one group's mean keeps a constant column exactly constant.
        return self.means[0] + self.shares @ (self.means - self.means[0])

    @cached_property
    def between_root(self) -> Array:
        """The k x p matrix whose product with itself is the scatter between groups."""
        return np.sqrt(self.counts)[:, None] * (self.means - self.grand_mean)

    @property
    def between_diagonal(self) -> Array:
        return np.square(self.between_root).sum(axis=0)

    def of_columns(self, columns: Array) -> Moments:
        """`columns` are positions in increasing order."""
        if len(columns) == self.width:
            return self
        return replace(self, means=self.means[:, columns], scatter=self.scatter.of_columns(columns))

    def regrouped(self, sources: Array) -> Moments:
        """Group i of the result is group sources[i] of these, or empty where that is -1."""
        counts = np.where(sources >= 0, self.counts[sources], 0)
        return Moments(counts, self.means[sources], self.scatter.regrouped(sources))

    def mapped(self, matrix: Array) -> Moments:
        """The moments of the rows times `matrix`, which may be sparse."""
        return replace(self, means=self.means @ matrix, scatter=self.scatter.mapped(matrix))

    def pooled(self) -> Moments:
        return replace(self, scatter=self.scatter.pooled()) if self.by_group else self

    def without(self, part: Moments) -> Moments | None:
        """The moments once some of the rows are taken away, or None if that would lose accuracy.

        Taking n2 of a group's n rows, with a difference d between the two means, moves the mean
        by d n2 / (n - n2) and lowers the scatter by the part's own and by d d' n n2 / (n - n2).
        """
        counts = self.counts - part.counts
        if not counts.all():
            return None
        differences = self.means - part.means
        ratios = part.counts / counts
        whole = self.scatter if part.by_group else self.scatter.pooled()
        taken = part.scatter if whole.by_group else part.scatter.pooled()
        lost = taken.matrices.copy()
        between_roots = np.sqrt(self.counts * ratios)[:, None] * differences
        _add_products(between_roots[:, None], out=lost)
        left = DenseScatter(whole.matrices - lost, whole.by_group)
        if (left.diagonals < _LEAST_SHARE_LEFT * whole.diagonals).any():
            return None
        return Moments(counts, self.means + ratios[:, None] * differences, left)


def known_moments(means: Array) -> Moments:
    """Of populations whose means (k x p) are known."""
    groups, width = means.shape
    return Moments(np.full(groups, np.inf), means, DenseScatter(np.zeros((1, width, width)), False))


@dataclass(frozen=True, eq=False)
class DenseScatter:
    """`matrices` is k x p x p if `by_group`, and otherwise their sum as 1 x p x p."""

    matrices: Array
    by_group: bool

    @property
    def lines(self) -> float:
        """The rows that a root would need. Matrices can stand for any number."""
        return np.inf

    @property
    def diagonals(self) -> Array:
        return self.matrices.diagonal(axis1=1, axis2=2)

    @property
    def pooled_diagonal(self) -> Array:
        return self.diagonals.sum(axis=0)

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


class DeferredScatter(DenseScatter):
    """The scatter by group, of which only the sum has been gathered so far.

    A linear rule needs no more. The first use of `matrices` calls `gather`, which reads the rows.
    """

    by_group = True

    def __init__(self, pooled: Scatter, gather: Callable[[], Scatter]) -> None:
        self._pooled = pooled
        self._gather = gather

    @cached_property
    def matrices(self) -> Array:
        return self._gather().matrices

    @property
    def pooled_diagonal(self) -> Array:
        return self._pooled.pooled_diagonal

    def of_columns(self, columns: Array) -> Scatter:
        gather = partial(DenseScatter.of_columns, self, columns)
        return DeferredScatter(self._pooled.of_columns(columns), gather)

    def regrouped(self, sources: Array) -> Scatter:
        return DeferredScatter(self._pooled, partial(DenseScatter.regrouped, self, sources))

    def mapped(self, matrix: Array) -> Scatter:
        gather = partial(DenseScatter.mapped, self, matrix)
        return DeferredScatter(self._pooled.mapped(matrix), gather)

    def pooled(self) -> Scatter:
        return self._pooled


@dataclass(frozen=True, eq=False)
class FactoredScatter:
    """The pooled scatter is root' root, where `root` is r x p with r below p.

    `owners` (r) gives the group whose scatter each row of the root belongs to, out of `groups`.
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
        """The number of rows of the root."""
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
    def pooled_diagonal(self) -> Array:
        return self.diagonals.sum(axis=0)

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
        rank, width = self.root.shape
        return self if rank < width else DenseScatter(self.matrices, self.by_group)


Scatter = DenseScatter | FactoredScatter


def pooled_plus_diagonal(scatter: Scatter, diagonal: Array) -> Scatter:
    """The pooled scatter, with `diagonal` added to its own."""
    if isinstance(scatter, DenseScatter):
        return DenseScatter(scatter.pooled().matrices + np.diag(diagonal), False)
    columns = np.flatnonzero(diagonal)
    extra = np.zeros((len(columns), len(diagonal)))
    extra[np.arange(len(columns)), columns] = np.sqrt(diagonal[columns])
    return FactoredScatter(np.vstack([scatter.root, extra]), None, scatter.groups).compacted()


def merge(parts: Sequence[Moments]) -> Moments:
    """The moments of all the parts' rows together."""
    if len(parts) == 1:
        return parts[0]
    counts = np.array([part.counts for part in parts])
    means = np.array([part.means for part in parts])
    by_group = all(part.by_group for part in parts)
    scatters = [part.scatter if by_group else part.scatter.pooled() for part in parts]
    factored = [scatter for scatter in scatters if isinstance(scatter, FactoredScatter)]
    if len(factored) == len(parts):
        return _combine_factored(counts, means, factored)
    total = scatters[0].matrices.copy()
    for scatter in scatters[1:]:
        total += scatter.matrices
    return combine(counts, means, out=DenseScatter(total, by_group))


def combine(counts: Array, means: Array, *, out: DenseScatter) -> Moments:
    """Join m pieces, given their counts (m x k) and means (m x k x p).

    `out` holds the sum of the pieces' scatters, and receives the scatter between the pieces.
    """
    if len(counts) == 1:
        return Moments(counts[0], means[0], out)
    mean, between = _between_pieces(counts, means)
    _add_products(between, out=out.matrices)
    return Moments(counts.sum(axis=0), mean, out)


def _combine_factored(counts: Array, means: Array, scatters: list[FactoredScatter]) -> Moments:
    """As `combine`, by stacking the pieces' roots on those of the scatter between them."""
    mean, between = _between_pieces(counts, means)
    between_owners, pieces = np.nonzero(counts.T)
    root = np.vstack([*(scatter.root for scatter in scatters), between[between_owners, pieces]])
    owned = [scatter.owners for scatter in scatters if scatter.owners is not None]
    owners = np.concatenate([*owned, between_owners]) if owned else None
    return Moments(counts.sum(axis=0), mean, FactoredScatter(root, owners, len(mean)).compacted())


def _between_pieces(counts: Array, means: Array) -> tuple[Array, Array]:
    """The joint means (k x p), and the roots (k x m x p) of the scatter between the pieces."""
    total = counts.sum(axis=0)
    total = np.where(total > 0, total, 1)  # reweighted rows may add up to less than one
    # Measuring from one piece's mean keeps a constant column exactly constant.
    origin = means[counts.argmax(axis=0), np.arange(len(total))]
    mean = origin + np.einsum("mk,mkp->kp", counts, means - origin) / total[:, None]
    return mean, (np.sqrt(counts)[:, :, None] * (means - mean)).transpose(1, 0, 2)


def _add_products(roots: Array, *, out: Array) -> None:
    """Add each group's root' root (roots are k x m x p) to its own matrix, or all to the one."""
    if len(out) < len(roots):
        roots = roots.reshape(1, -1, roots.shape[2])
    for matrix, root in zip(out, roots):
        matrix += root.T @ root


# Limits on memory, so that too large a fit is refused with a remedy before it is allocated.
MAX_MATRIX_COLUMNS = 10_000  # one such matrix takes 800 MB, and a fit holds several
_MOST_SCATTER_BYTES = 2**31  # 2 GiB
_CHEAP_SCATTER_BYTES = 2**24  # 16 MiB, as much as one block of rows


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
    if size > _MOST_SCATTER_BYTES:
        raise DiscriminantError(
            f"Separate covariances for {groups:,} groups and {columns:,} columns need "
            f"{size / 2**30:.1f} GiB of memory, past the limit of {_MOST_SCATTER_BYTES // 2**30} "
            'GiB. Use covariance="pooled" or fewer columns.'
        )


def is_cheap_by_group(groups: int, columns: int) -> bool:
    """Whether to gather each group's own scatter although only the pooled one is needed."""
    return 8 * groups * columns**2 <= _CHEAP_SCATTER_BYTES
