"""Partial Wilks' lambda: what each term would do to lambda, were it to enter or leave a model.

This is the arithmetic of stepwise selection, by the sweep operator.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.moments.covariance import TOLERANCE, independent
from dfdiscrim.moments.moments import FactoredScatter, Moments
from dfdiscrim.stats.manova import rao_f


class Moves(NamedTuple):
    """For each of the `terms`, its partial lambda's log, and the columns that would move."""

    terms: Array
    log_wilks: Array
    widths: Array

    def where(self, kept: Array | np.integer) -> Moves:
        return Moves._make(values[kept] for values in self)


class WilksModel:
    """The terms in a model, with the within and total scatter swept on their columns.

    Lambda is det(within) / det(total), so a term changes it by the ratio of the determinants of
    its two blocks. Columns are scaled to a within scatter of 1, which makes the diagonal their
    tolerance: the share that the model leaves unexplained. Terms are worked on in batches of one
    width. `terms` gives each column's term, in increasing order.
    """

    def __init__(self, moments: Moments, terms: Array) -> None:
        self.inside: dict[int, Array] = {}  # each term's swept columns
        self.log_wilks = 0.0
        self._moments = moments
        self._terms = terms
        self._is_inside = np.zeros(len(terms), dtype=bool)  # whether each column's term is
        self._widths_inside = np.zeros(len(terms), dtype=int)  # at each term's first swept column
        self._spreads = np.sqrt(moments.within_diagonal)
        self._between = moments.between_root / self._spreads

        # Each term's own blocks of the two scatters, before any sweep.
        _, starts, widths = np.unique(terms, return_index=True, return_counts=True)
        self._batches = [starts[widths == w, None] + np.arange(w) for w in np.unique(widths)]
        within = [self._within_blocks(batch) for batch in self._batches]
        between = [_products(self._between, batch) for batch in self._batches]
        total = list(map(np.add, within, between))
        self._within = _SweptMatrix(self._within_row, self._batches, within)
        self._total = _SweptMatrix(self._total_row, self._batches, total)

    @property
    def columns(self) -> Array:
        return np.sort(self._within.swept)

    @property
    def error_df(self) -> float:
        return self._moments.df - len(self._within.swept)

    def entries(self, least_tolerance: float = 0.0) -> Moves:
        """The terms that can enter, and leave no column's tolerance under the least."""
        is_barred = self._is_inside.copy()
        if least_tolerance:
            is_barred |= self._too_dependent(least_tolerance)
        found = []
        for batch, within, total in zip(self._batches, self._within.blocks, self._total.blocks):
            has_enough_df = batch.shape[1] <= self.error_df
            able = ~is_barred[batch].any(axis=1) & has_enough_df
            found.append(_entries(self._terms[batch[able, 0]], within[able], total[able]))
        moves = Moves._make(map(np.concatenate, zip(*found)))
        return moves.where(moves.widths > 0)

    def removals(self) -> Moves:
        """The terms that can leave. Sweeping inverts a block, so their ratios are turned over."""
        (firsts,) = self._widths_inside.nonzero()
        terms = self._terms[firsts]
        widths = self._widths_inside[firsts]
        log_wilks = np.log(self._total.diagonal[firsts] / self._within.diagonal[firsts])
        for place in np.flatnonzero(widths > 1):
            log_wilks[place] = -self._log_ratio(self.inside[terms[place]])
        return Moves(terms, log_wilks, widths)

    def tests(self, moves: Moves, *, removing: bool = False) -> tuple[Array, Array]:
        """Each move's partial F and its p-value."""
        error_df = self.error_df + moves.widths if removing else self.error_df
        hypothesis_df = len(self._moments.counts) - 1
        f, _, _, pvalues = rao_f(moves.log_wilks, moves.widths, hypothesis_df, error_df)
        return f, pvalues

    def tolerance(self, term: int) -> float:
        """The least of a term that is inside, each column given all the model's others."""
        return float(min(-1 / self._within.diagonal[self.inside[term]].min(), 1))

    def enter(self, term: int) -> None:
        """Columns that follow from the earlier ones stay out."""
        start, stop = self._terms.searchsorted([term, term + 1])
        swept = []
        for column in range(start, stop):
            if self._within.diagonal[column] > TOLERANCE:
                ratio = self._within.sweep_in(column) / self._total.sweep_in(column)
                self.log_wilks += math.log(ratio)
                swept.append(column)
        if swept:
            self.inside[term] = np.array(swept)
            self._is_inside[start:stop] = True
            self._widths_inside[swept[0]] = len(swept)

    def remove(self, term: int) -> None:
        columns = self.inside.pop(term)
        self._is_inside[self._terms == term] = False
        self._widths_inside[columns[0]] = 0
        for column in columns.tolist():
            ratio = self._within.sweep_out(column) / self._total.sweep_out(column)
            self.log_wilks += math.log(ratio)

    def _too_dependent(self, least: float) -> Array:
        """Entering j, with the slope b on column i, raises inv(A)_ii by b^2 / tolerance_j."""
        diagonal = self._within.diagonal
        room = 1 / least + diagonal[self._within.swept, None]
        harms_another = (np.square(self._within.rows) > room * diagonal).any(axis=0)
        return (diagonal > TOLERANCE) & ((diagonal < least) | harms_another)

    def _log_ratio(self, columns: Array) -> float:
        """Of the determinants of the within and total blocks of some swept columns."""
        logs = []
        for matrix in (self._within, self._total):
            places = np.flatnonzero(np.isin(matrix.swept, columns))
            logs.append(np.linalg.slogdet(matrix.rows[np.ix_(places, columns)])[1])
        return float(logs[0] - logs[1])

    def _within_row(self, column: int) -> Array:
        scatter = self._moments.scatter
        if isinstance(scatter, FactoredScatter):
            row = scatter.root[:, column] @ scatter.root
        else:
            row = self._moments.within[column]
        return row / (self._spreads * self._spreads[column])

    def _total_row(self, column: int) -> Array:
        return self._within_row(column) + self._between[:, column] @ self._between

    def _within_blocks(self, batch: Array) -> Array:
        scatter = self._moments.scatter
        if batch.shape[1] == 1:
            return np.ones((len(batch), 1, 1))
        if isinstance(scatter, FactoredScatter):
            blocks = _products(scatter.root, batch)
        else:
            blocks = self._moments.within[batch[:, :, None], batch[:, None, :]]
        spreads = self._spreads[batch]
        return blocks / (spreads[:, :, None] * spreads[:, None, :])


def _products(root: Array, batch: Array) -> Array:
    """The batch's blocks of root' root."""
    parts = root.T[batch]
    return parts @ parts.transpose(0, 2, 1)


def _entries(terms: Array, within: Array, total: Array) -> Moves:
    """From the terms' blocks. Only those that are singular are looked at one by one."""
    width = within.shape[1]
    if width == 1:
        able = within[:, 0, 0] > TOLERANCE
        log_wilks = np.log(within[able, 0, 0] / total[able, 0, 0])
        return Moves(terms[able], log_wilks, np.ones(len(log_wilks), dtype=int))
    with np.errstate(invalid="ignore"):  # a singular block is worked out again below
        log_wilks = np.linalg.slogdet(within)[1] - np.linalg.slogdet(total)[1]
    widths = np.full(len(terms), width)
    for term in np.flatnonzero(np.linalg.eigvalsh(within)[:, 0] <= TOLERANCE):
        kept = np.flatnonzero(independent(within[term]))
        cells = np.ix_(kept, kept)
        _, logs = np.linalg.slogdet([within[term][cells], total[term][cells]])
        log_wilks[term] = logs[0] - logs[1]
        widths[term] = len(kept)
    return Moves(terms, log_wilks, widths)


_FIRST_ROWS = 16  # of the store, which doubles when it is full


class _SweptMatrix:
    """A symmetric p x p matrix, swept on some columns (Goodnight, American Statistician 33, 1979).

    With the swept columns first, [[A, B], [B', C]] becomes

        [[-inv(A), inv(A) B], [B' inv(A), C - B' inv(A) B]].

    Only the m x p `rows` of the `swept` columns are held, and the `blocks` on the diagonal that
    belong to terms. For each of the `batches`, which is terms x w columns, those are terms x w x w.
    `row_of` gives one row of the matrix as it was at first.
    """

    def __init__(
        self, row_of: Callable[[int], Array], batches: Sequence[Array], blocks: list[Array]
    ) -> None:
        self.swept: Array = np.empty(0, dtype=int)
        self.blocks = blocks
        self._row_of = row_of
        self._batches = batches
        self._store = np.empty((_FIRST_ROWS, sum(batch.size for batch in batches)))

    @property
    def rows(self) -> Array:
        return self._store[: len(self.swept)]

    @property
    def diagonal(self) -> Array:
        diagonal = np.empty(self._store.shape[1])
        for batch, blocks in zip(self._batches, self.blocks):
            diagonal[batch] = blocks.diagonal(axis1=1, axis2=2)
        return diagonal

    def sweep_in(self, column: int) -> float:
        """Gives the pivot, as `sweep_out` does."""
        # Bring the column's row up to date with the sweeps so far.
        row = self._row_of(column)
        row -= row[self.swept] @ self.rows
        row[self.swept] = self.rows[:, column]

        pivot = row[column]
        row = self._eliminate(column, row, 1 / pivot)
        if len(self.swept) == len(self._store):
            self._store = np.vstack([self._store, np.empty_like(self._store)])
        self._store[len(self.swept)] = row
        self.swept = np.concatenate([self.swept, [column]])
        return float(pivot)

    def sweep_out(self, column: int) -> float:
        place = (self.swept == column).argmax()
        row = self.rows[place].copy()
        self.rows[place] = self.rows[-1]
        self.swept[place] = self.swept[-1]
        self.swept = self.swept[:-1]
        self._eliminate(column, row, -1 / row[column])
        return float(row[column])

    def _eliminate(self, column: int, row: Array, factor: float) -> Array:
        """Take row row' / pivot from all that is held. Gives the column's own new row."""
        pivot = row[column]
        new_row = row * factor
        new_row[column] = -1 / pivot
        if len(self.swept):
            rows = self.rows
            scipy.linalg.blas.dger(-1 / pivot, row, row[self.swept], a=rows.T, overwrite_a=True)
            rows[:, column] = new_row[self.swept]
        for batch, blocks in zip(self._batches, self.blocks):
            parts = row[batch]
            blocks -= parts[:, :, None] * (parts[:, None, :] / pivot)
            for term, place in zip(*(batch == column).nonzero()):
                blocks[term, place, :] = new_row[batch[term]]
                blocks[term, :, place] = new_row[batch[term]]
        return new_row
