"""Labelled rows, in memory or in Dask partitions, and the pass that gathers their moments.

A `Sample` is made of `Part`s, one for a frame and one for each of Dask's partitions. A part reads
its `Rows` one `Block` at a time, so that the whole design matrix need never exist.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
lazy from dask import compute, delayed

from dfdiscrim.arrays import Array, for_each, in_shares, spans, without_waking_blas
from dfdiscrim.moments.moments import DenseScatter, FactoredScatter, Moments, combine, merge

_MOST_VALUES_STORED = 2**21  # 16 MiB, as much as one block


@dataclass(frozen=True, eq=False)
class Sample:
    """All the labelled rows: Parts, or if `lazy`, Dask's delayed Parts."""

    parts: Sequence[Any]
    groups: int
    lazy: bool = False
    has_subjects: bool = False
    has_missing: bool = False

    def with_parts(self, parts: Sequence[Any]) -> Sample:
        return Sample(parts, self.groups, self.lazy, self.has_subjects, self.has_missing)

    def derive(self, change: Callable[..., Any], *per_part: Sequence[Any]) -> Sample:
        """The sample whose parts are `change(part, ...)`, without computing any of Dask's."""
        if self.lazy:
            change = delayed(change)
        return self.with_parts(list(map(change, self.parts, *per_part)))

    def map[Answer](self, work: Callable[[Any], Answer]) -> list[Answer]:
        """What `work` makes of each part."""
        if not self.lazy:
            return list(map(work, self.parts))
        return list(compute(*self.derive(work).parts))

    def scan[Answer](self, work: Callable[[Block], Answer]) -> list[Answer]:
        """What `work` makes of each block of the rows in use."""
        groups = self.groups
        return list(itertools.chain.from_iterable(self.map(lambda part: part.scan(work, groups))))

    def moments(self, by_group: bool) -> Moments:
        groups = self.groups
        return merge(self.map(lambda part: part.moments(groups, by_group)))

    def gathered(self) -> Block:
        """Every row in use, as one block."""
        return join(self.scan(lambda block: block))

    def of_columns(self, columns: Array) -> Sample:
        def narrowed(part: Part) -> Part:
            if isinstance(part.rows, StoredRows):
                return replace(part, rows=StoredRows(part.rows.values[columns]))
            return replace(part, rows=_SomeColumns(part.rows, columns))

        return self.derive(narrowed)

    def for_reuse(self) -> Sample:
        """The same sample, with a small or wide design worked out once ahead of many passes."""
        part = self.parts[0]
        if self.lazy or isinstance(part.rows, StoredRows):
            return self
        rows = part.rows
        is_wide = rows.rows <= rows.width  # its moments hold as many values anyway
        is_small = rows.rows * rows.width <= _MOST_VALUES_STORED
        if not (is_wide or is_small):
            return self
        with np.errstate(all="ignore"):
            stored = StoredRows(rows.block(slice(0, rows.rows)))
        return self.with_parts([replace(part, rows=stored)])


# So that squares, and sums of them, stay under the largest float, which is about 1e308.
_LARGEST_MEAN = 1e140
_LARGEST_SCATTER = 1e300

_UFUNC_BUFFER = 128  # NumPy copies stretches that are shorter than this, at four times the cost
_LEAST_ROWS_PER_GROUP = 256  # in a block, so that the loop over groups costs little


class NotFinite(ArithmeticError):
    """A row in use has a missing or infinite value, or one that overflows."""


@dataclass(frozen=True, eq=False)
class Part:
    """Rows, each with a group code (-1 if it is not in use), and any weight and subject."""

    rows: Rows
    codes: Array
    weights: Array | None = None
    number: int = 0
    subjects: Array | None = None

    def frequencies(self) -> Array:
        """How often each row counts, which is 0 for a row that is not in use."""
        used = self.codes >= 0
        return (used if self.weights is None else np.where(used, self.weights, 0)).astype(np.int64)

    def counts(self, groups: int) -> Array:
        return np.bincount(self.codes + 1, self.weights, groups + 1)[1:].astype(np.int64)

    def counted(self, frequencies: Array) -> Part:
        """The same rows, each counted so many times."""
        weights = frequencies.astype(float) if frequencies.max(initial=0) > 1 else None
        codes = np.where(frequencies > 0, self.codes, self.codes.dtype.type(-1))
        return Part(self.rows, codes, weights, self.number, self.subjects)

    def scan[Answer](self, work: Callable[[Block], Answer], groups: int) -> list[Answer]:
        """What `work` makes of each block of the rows in use."""

        def run(rows: slice) -> list[Answer]:
            picks = np.flatnonzero(self.codes[rows] >= 0)
            if not len(picks):
                return []
            are_all_used = len(picks) == rows.stop - rows.start
            positions = picks + rows.start
            used = rows if are_all_used else positions
            block = Block(
                self.rows.block(rows, None if are_all_used else picks),
                self.codes[used],
                _take(self.weights, used),
                positions,
                self.number,
                _take(self.subjects, used),
            )
            return [work(block)]

        blocks = spans(self.rows.rows, self.rows.width, groups)
        return list(itertools.chain.from_iterable(for_each(run, blocks)))

    def moments(self, groups: int, by_group: bool) -> Moments:
        """With more columns than rows in use, the scatter is factored and always by group."""
        with np.errstate(all="ignore"):
            if np.count_nonzero(self.codes >= 0) < self.rows.width:
                moments = self._factored_moments(groups)
            else:
                moments = self._dense_moments(groups, by_group)
            largest_mean = np.abs(moments.means).max(initial=0)
            total_scatter = moments.within_diagonal.sum()
        if not (total_scatter < _LARGEST_SCATTER and largest_mean < _LARGEST_MEAN):  # or NaN
            raise NotFinite
        return moments

    def _factored_moments(self, groups: int) -> Moments:
        counts, means, residuals, edges = self._centred(slice(0, self.rows.rows), groups)
        owners = np.repeat(np.arange(groups), np.diff(edges))
        return Moments(counts, means, FactoredScatter(residuals.T, owners, groups))

    def _dense_moments(self, groups: int, by_group: bool) -> Moments:
        """Each block is centred on its own means, so that no sum of squares cancels."""
        width = self.rows.width

        def gather(share: Sequence[slice]) -> Moments:
            counts = np.empty((len(share), groups))
            means = np.empty((len(share), groups, width))
            matrices = np.zeros((groups if by_group else 1, width, width))
            for piece, rows in enumerate(share):
                counts[piece], means[piece], residuals, edges = self._centred(rows, groups)
                cuts = itertools.pairwise(edges) if by_group else [(0, edges[-1])]
                for matrix, (start, stop) in zip(matrices, cuts):
                    if start < stop:
                        matrix += _products(residuals[:, start:stop])
                del residuals  # or each thread would hold two blocks while it reads the next
            return combine(counts, means, out=DenseScatter(matrices, by_group))

        blocks = spans(self.rows.rows, width, least=_LEAST_ROWS_PER_GROUP * groups)
        shares = in_shares(gather, blocks or [slice(0, 0)])
        with without_waking_blas(width):
            return merge(shares)

    def _centred(self, rows: slice, groups: int) -> tuple[Array, Array, Array, list[int]]:
        """Counts, means, the residuals sorted by group, and where each group starts among them.

        Residuals are columns x rows, times the root of each weight.
        """
        counts = np.zeros(groups)
        means = np.zeros((groups, self.rows.width))

        # Read the rows in use, sorted by group. Those not in use have the code -1, and sort first.
        codes = self.codes[rows]
        order = codes.argsort(kind="stable")
        starts = codes.take(order).searchsorted(np.arange(groups + 1, dtype=codes.dtype))
        order = order[starts[0] :]
        edges = (starts - starts[0]).tolist()
        if not len(order):
            return counts, means, np.empty((self.rows.width, 0)), edges
        is_in_order = len(order) == len(codes) and (codes[:-1] <= codes[1:]).all()
        values = self.rows.block(rows, None if is_in_order else order)
        weights = None if self.weights is None else self.weights[rows].take(order)

        # Centre each group in place.
        with np.errstate():  # which also restores the size of the buffer
            np.setbufsize(_UFUNC_BUFFER)
            for group, (start, stop) in enumerate(itertools.pairwise(edges)):
                if start == stop:
                    continue
                members = values[:, start:stop]
                if weights is None:
                    counts[group] = stop - start
                    means[group] = members.sum(axis=1) / (stop - start)
                else:
                    counts[group] = weights[start:stop].sum()
                    means[group] = (members * weights[start:stop]).sum(axis=1) / counts[group]
                members -= means[group, :, None]
        if not np.isfinite(means).all():
            raise NotFinite
        if weights is not None:
            values *= np.sqrt(weights)
        return counts, means, values, edges


_MOST_PRODUCTS_UNDER_LOCK = 500  # for so few results, matmul keeps the interpreter lock


def _products(residuals: Array) -> Array:
    """Columns x rows times its transpose, in a way that lets other threads run."""
    if len(residuals) ** 2 > _MOST_PRODUCTS_UNDER_LOCK:
        return residuals @ residuals.T
    contiguous = np.ascontiguousarray(residuals)  # or dot() would not see that it is symmetric
    return np.dot(contiguous, contiguous.T)


class Block(NamedTuple):
    """Rows in use. `values` is columns x rows, and `positions` are places in part number `part`."""

    values: Array
    codes: Array
    weights: Array | None
    positions: Array
    part: int
    subjects: Array | None = None

    @property
    def frequencies(self) -> Array:
        return np.ones(len(self.codes)) if self.weights is None else self.weights

    def where(self, kept: Array) -> Block:
        return Block(
            self.values[:, kept],
            self.codes[kept],
            _take(self.weights, kept),
            self.positions[kept],
            self.part,
            _take(self.subjects, kept),
        )

    def without_values(self) -> Block:
        return self._replace(values=np.empty((0, len(self.codes))))


def join(blocks: Sequence[Block]) -> Block:
    """One block of all their rows."""
    if len(blocks) == 1:
        return blocks[0]
    weighted = any(block.weights is not None for block in blocks)
    subjects = [block.subjects for block in blocks if block.subjects is not None]
    return Block(
        np.hstack([block.values for block in blocks]),
        np.concatenate([block.codes for block in blocks]),
        np.concatenate([block.frequencies for block in blocks]) if weighted else None,
        np.concatenate([block.positions for block in blocks]),
        0,
        np.concatenate(subjects) if subjects else None,
    )


def _take(values: Array | None, rows: Array | slice) -> Array | None:
    return None if values is None else values[rows]


def of_group(values: Array, codes: Array) -> Array:
    """From groups x rows, each row's value for the group that its code gives."""
    return values[codes, np.arange(len(codes))]


def in_own_group(values: Array, codes: Array, groups: int) -> Array:
    """Groups x rows, with each row's value under its own group and 0 under the others."""
    return np.where(np.arange(groups)[:, None] == codes, values, 0)


class Rows(Protocol):
    """A design matrix that is read, or computed, one block at a time."""

    rows: int
    width: int

    def block(self, rows: slice, picks: Array | None = None) -> Array:
        """A new columns x rows array. `picks` chooses and orders rows within `rows`."""


class StoredRows:
    """Rows stored as one columns x rows array."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.width, self.rows = values.shape

    def block(self, rows: slice, picks: Array | None = None) -> Array:
        values = self.values[:, rows]
        return values.copy() if picks is None else values.take(picks, axis=1)


class _SomeColumns:
    """Some columns of other rows."""

    def __init__(self, source: Rows, columns: Array) -> None:
        self.source = source
        self.columns = columns
        self.rows = source.rows
        self.width = len(columns)

    def block(self, rows: slice, picks: Array | None = None) -> Array:
        return self.source.block(rows, picks)[self.columns]
