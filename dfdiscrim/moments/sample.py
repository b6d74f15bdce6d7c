"""Labelled rows, in memory or in Dask partitions, and the pass that gathers their moments.

A `Sample` is made of `Part`s, one for a frame and one for each of Dask's partitions. A part reads
its `Rows` one `Block` at a time, so that the whole design matrix need never exist.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
lazy from dask import compute, delayed

from dfdiscrim.arrays import Array, for_each, in_shares, medians, spans, without_waking_blas
from dfdiscrim.moments.moments import (
    DeferredScatter,
    DenseScatter,
    FactoredScatter,
    Moments,
    Scatter,
    combine,
    merge,
)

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

# When the pooled scatter is gathered without a sort, which saves about a third of the time.
_FEWEST_ROWS_UNSORTED = 50_000  # fewer save under a millisecond, and a second pass costs more
_LEAST_SHARE_IN_USE = 0.85  # the product takes in the other rows too, which a sort skips
_FEW_GROUPS = 4  # more indicators cost as much as the sort, unless the columns are twice as many
_LEAST_SHARE_WITHIN = 0.1  # of each sum of squares, so that the subtraction loses under a digit
_PILOT_ROWS = 101  # their median is within about an eighth of a standard deviation of all rows'
_BLAS_TILE = 4  # OpenBLAS multiplies 24 columns in three quarters of the time that it takes for 23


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

    def deferred_moments(self, groups: int) -> Moments:
        """By group, but if the pooled scatter is quicker the groups' own wait until asked for."""
        if not self._can_skip_sort(groups):
            return self.moments(groups, by_group=True)
        pooled = self.moments(groups, by_group=False)
        scatter = DeferredScatter(pooled.scatter, partial(self._group_scatter, groups))
        return replace(pooled, scatter=scatter)

    def _group_scatter(self, groups: int) -> Scatter:
        return self.moments(groups, by_group=True).scatter

    def _can_skip_sort(self, groups: int) -> bool:
        rows = self.rows.rows
        if rows < _FEWEST_ROWS_UNSORTED or groups > max(_FEW_GROUPS, self.rows.width / 2):
            return False
        return bool(np.count_nonzero(self.codes >= 0) >= _LEAST_SHARE_IN_USE * rows)

    def _factored_moments(self, groups: int) -> Moments:
        counts, means, residuals, edges = self._centred(slice(0, self.rows.rows), groups)
        owners = np.repeat(np.arange(groups), np.diff(edges))
        return Moments(counts, means, FactoredScatter(residuals.T, owners, groups))

    def _dense_moments(self, groups: int, by_group: bool) -> Moments:
        width = self.rows.width
        blocks = spans(self.rows.rows, width, least=_LEAST_ROWS_PER_GROUP * groups)
        if not by_group and self._can_skip_sort(groups):
            gather = partial(self._unsorted_moments, groups=groups)
        else:
            gather = partial(self._sorted_moments, groups=groups, by_group=by_group)
        shares = in_shares(gather, blocks or [slice(0, 0)])
        with without_waking_blas(width):
            return merge(shares)

    def _sorted_moments(self, blocks: Sequence[slice], groups: int, by_group: bool) -> Moments:
        """Each block is centred on its own means, so that no sum of squares cancels."""
        width = self.rows.width
        counts = np.empty((len(blocks), groups))
        means = np.empty((len(blocks), groups, width))
        matrices = np.zeros((groups if by_group else 1, width, width))
        for piece, rows in enumerate(blocks):
            counts[piece], means[piece], residuals, edges = self._centred(rows, groups)
            cuts = itertools.pairwise(edges) if by_group else [(0, edges[-1])]
            for matrix, (start, stop) in zip(matrices, cuts):
                if start < stop:
                    matrix += _products(residuals[:, start:stop])
            del residuals  # or each thread would hold two blocks while it reads the next
        return combine(counts, means, out=DenseScatter(matrices, by_group))

    def _unsorted_moments(self, blocks: Sequence[slice], groups: int) -> Moments:
        """The pooled scatter, as that about a pilot value less that of the groups' means about it.

        The subtraction cancels if the groups are far apart. From the block at which it would, or
        which is not finite, the rows are sorted after all.
        """
        width = self.rows.width
        pilot = self._pilot(blocks[0])
        totals = _Totals(np.zeros(groups), np.zeros((groups, width)), np.zeros((width, width)))
        buffer = np.empty((0, 0))
        for done, rows in enumerate(blocks):
            if buffer.shape[1] != rows.stop - rows.start:
                del buffer  # before its successor is allocated
                height = _BLAS_TILE * math.ceil((width + groups) / _BLAS_TILE)
                buffer = np.zeros((height, rows.stop - rows.start))
            with_block = totals.plus(self._totals(rows, groups, pilot, buffer))
            if not with_block.is_accurate:
                del buffer
                rest = self._sorted_moments(blocks[done:], groups, by_group=False)
                return merge([totals.moments(pilot), rest])
            totals = with_block
        return totals.moments(pilot)

    def _pilot(self, rows: slice) -> Array:
        """A value near the centre of each column. A median leaves a constant one exactly 0."""
        picks = np.flatnonzero(self.codes[rows] >= 0)[:_PILOT_ROWS]
        if not len(picks):
            return np.zeros(self.rows.width)
        return medians(self.rows.block(slice(rows.start, rows.start + picks[-1] + 1), picks))

    def _totals(self, rows: slice, groups: int, pilot: Array, buffer: Array) -> _Totals:
        """`buffer` takes the block less the pilot, then an indicator for each group, then zeros."""
        columns = slice(0, self.rows.width)
        indicators = slice(columns.stop, columns.stop + groups)
        codes = self.codes[rows]

        # Fill the buffer. A row that is not in use may hold anything, so it is cleared.
        if isinstance(self.rows, _ShiftingRows):
            self.rows.shifted(rows, pilot, out=buffer[columns])
        else:
            np.subtract(self.rows.block(rows), pilot[:, None], out=buffer[columns])
        buffer[indicators] = codes == np.arange(groups, dtype=codes.dtype)[:, None]
        if codes.min() < 0:
            buffer[columns, np.flatnonzero(codes < 0)] = 0
        if self.weights is not None:
            weights = np.where(codes >= 0, self.weights[rows], 0)
            buffer *= np.sqrt(weights)

        # One symmetric product has it all, but squared roots of weights would not count exactly.
        products = _products(buffer)
        if self.weights is None:
            counts = products.diagonal()[indicators]
        else:
            counts = np.bincount(codes + 1, weights, groups + 1)[1:]
        return _Totals(counts, products[indicators, columns], products[columns, columns])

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


class _Totals(NamedTuple):
    """Of rows less a pilot value: the groups' counts (k) and sums (k x p), and products (p x p)."""

    counts: Array
    sums: Array
    products: Array

    def plus(self, other: _Totals) -> _Totals:
        return _Totals._make(map(np.add, self, other))

    @property
    def shifts(self) -> Array:
        """The groups' means less the pilot, or 0 for a group without rows."""
        return self.sums / np.where(self.counts > 0, self.counts, 1)[:, None]

    @property
    def is_accurate(self) -> bool:
        """Whether enough of every sum of squares lies within the groups. Not so if one is NaN."""
        squares = self.products.diagonal()
        within = squares - (self.sums * self.shifts).sum(axis=0)
        return bool((within >= _LEAST_SHARE_WITHIN * squares).all())

    def moments(self, pilot: Array) -> Moments:
        shifts = self.shifts
        between_root = np.sqrt(self.counts)[:, None] * shifts
        within = self.products - between_root.T @ between_root
        means = np.where(self.counts[:, None] > 0, pilot + shifts, 0)
        return Moments(self.counts, means, DenseScatter(within[None], False))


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


@runtime_checkable
class _ShiftingRows(Protocol):
    """Rows that can be shifted as they are read, which spares a copy of the block."""

    def shifted(self, rows: slice, origin: Array, *, out: Array) -> None:
        """Write the block less `origin`, which has a value for each column."""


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
