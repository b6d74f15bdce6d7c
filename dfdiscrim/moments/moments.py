"""The sufficient statistics of a discriminant analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.moments.scatter import DenseScatter, FactoredScatter, Scatter

_LEAST_SHARE_LEFT = 1e-3  # a subtraction that leaves less of a sum of squares loses its digits


@dataclass(frozen=True, eq=False)
class Moments:
    """Counts (k), means (k x p), and centred sums of squares and products.

    Known means have infinite counts. `iterated` moments come from reweighting the rows or filling
    in their gaps, so the sampling theory of ordinary ones does not hold for them.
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
        return self.scatter.diagonals.sum(axis=0)

    @cached_property
    def df(self) -> float:
        return float(self.counts.sum()) - len(self.counts)

    @property
    def known(self) -> bool:
        return bool(np.isinf(self.counts[0]))

    @cached_property
    def shares(self) -> Array:
        sizes = np.ones(len(self.counts)) if self.known else self.counts
        return sizes / sizes.sum()

    @cached_property
    def grand_mean(self) -> Array:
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

        Taking n2 of a group's n rows, with a gap d between the two means, moves the mean by
        d n2 / (n - n2) and lowers the scatter by the part's own and by d d' n n2 / (n - n2).
        """
        counts = self.counts - part.counts
        if not counts.all():
            return None
        gaps = self.means - part.means
        ratios = part.counts / counts
        whole = self.scatter if part.by_group else self.scatter.pooled()
        taken = part.scatter if whole.by_group else part.scatter.pooled()
        lost = taken.matrices.copy()
        _add_products((np.sqrt(self.counts * ratios)[:, None] * gaps)[:, None], out=lost)
        left = DenseScatter(whole.matrices - lost, whole.by_group)
        if (left.diagonals < _LEAST_SHARE_LEFT * whole.diagonals).any():
            return None
        return Moments(counts, self.means + ratios[:, None] * gaps, left)


def known_moments(means: Array) -> Moments:
    """Of populations whose means (k x p) are known."""
    groups, width = means.shape
    return Moments(np.full(groups, np.inf), means, DenseScatter(np.zeros((1, width, width)), False))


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
    mean, gaps = _between_pieces(counts, means)
    _add_products(gaps, out=out.matrices)
    return Moments(counts.sum(axis=0), mean, out)


def _between_pieces(counts: Array, means: Array) -> tuple[Array, Array]:
    """The joint means (k x p), and the roots (k x m x p) of the scatter between the pieces."""
    total = counts.sum(axis=0)
    total = np.where(total > 0, total, 1)  # reweighted rows may add up to less than one
    # Measuring from one piece's mean keeps a constant column exactly constant.
    origin = means[counts.argmax(axis=0), np.arange(len(total))]
    mean = origin + np.einsum("mk,mkp->kp", counts, means - origin) / total[:, None]
    return mean, (np.sqrt(counts)[:, :, None] * (means - mean)).transpose(1, 0, 2)


def _combine_factored(counts: Array, means: Array, scatters: list[FactoredScatter]) -> Moments:
    mean, gaps = _between_pieces(counts, means)
    gap_owners, pieces = np.nonzero(counts.T)
    root = np.vstack([*(scatter.root for scatter in scatters), gaps[gap_owners, pieces]])
    owned = [scatter.owners for scatter in scatters if scatter.owners is not None]
    owners = np.concatenate([*owned, gap_owners]) if owned else None
    return Moments(counts.sum(axis=0), mean, FactoredScatter(root, owners, len(mean)).compacted())


def _add_products(roots: Array, *, out: Array) -> None:
    """Add each group's root' root (roots are k x m x p) to its own matrix, or all to the one."""
    if len(out) < len(roots):
        roots = roots.reshape(1, -1, roots.shape[2])
    for matrix, root in zip(out, roots):
        matrix += root.T @ root
