"""Rows with missing values, and what a normal model makes of them.

Such a row is scored on the columns that it has, and its other columns have a conditional
distribution. Training on such rows is by EM, in `families.em`, which starts from `first_moments`.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.moments.covariance import Covariance, DenseCovariance
from dfdiscrim.moments.gaussian import Distances, Gaussian
from dfdiscrim.moments.moments import DenseScatter, Moments
from dfdiscrim.moments.sample import Block, Part, Rows, Sample, in_own_group


def marginal_distances(gaussian: Gaussian, values: Array) -> Distances:
    """Each row's distances on the columns that it has, which are those that are not NaN."""
    missing = np.isnan(values)
    if not missing.any():
        return gaussian.distances(values)
    if all(isinstance(each, DenseCovariance) for each in gaussian.covariances):
        return _by_filling([gaussian], values, missing)[0]
    squared, log_determinants = _by_pattern(gaussian, values, missing)
    return Distances(gaussian, squared, log_determinants, gaussian.width - missing.sum(axis=0))


def marginal_distances_of_each(gaussians: Iterable[Gaussian], values: Array) -> Iterator[Distances]:
    """The same for dense models that differ only in their shrinkage, several at a time."""
    missing = np.isnan(values)
    numbers_each = len(values) ** 2 + values.size + np.square(missing.sum(axis=0)).sum()
    at_a_time = max(_MOST_NUMBERS_STACKED // int(numbers_each), 1)
    for stack in itertools.batched(gaussians, at_a_time, strict=False):
        yield from _by_filling(stack, values, missing)


_MOST_NUMBERS_STACKED = 2**17  # 1 MiB. Stacking saves only Python's overhead, which is then small.


def _by_filling(gaussians: Sequence[Gaussian], values: Array, missing: Array) -> list[Distances]:
    """By way of `Conditional`, for models with the same means and variances."""
    first = gaussians[0]
    batches = batches_of(missing)
    rows = values.shape[1]
    squared = np.empty((len(gaussians), len(first.means), rows))
    log_determinants = np.empty((len(gaussians), len(first.covariances), rows))
    for group, mean in enumerate(first.means):
        if group < len(first.covariances):  # a pooled one serves the later groups too
            conditional = Conditional([each.covariances[group] for each in gaussians], batches)
            log_determinants[:, group] = conditional.log_determinants(rows)
        squared[:, group] = conditional.distances(np.where(missing, 0, values - mean[:, None]))
    widths = first.width - missing.sum(axis=0)
    return [Distances(*each, widths) for each in zip(gaussians, squared, log_determinants)]


def _by_pattern(gaussian: Gaussian, values: Array, missing: Array) -> tuple[Array, Array]:
    """Wide data have no precision matrix, but their marginal models cost little."""
    squared = np.empty((len(gaussian.means), values.shape[1]))
    log_determinants = np.empty((len(gaussian.covariances), values.shape[1]))
    for pattern, rows in Patterns.of(missing).rows_by_pattern():
        observed = np.flatnonzero(~pattern)
        found = gaussian.of_columns(observed).distances(values[np.ix_(observed, rows)])
        squared[:, rows] = found.squared
        log_determinants[:, rows] = found.log_determinants
    return squared, log_determinants


def expected_values(gaussian: Gaussian, values: Array, posteriors: Array) -> Array:
    """`values` (columns x rows) with each NaN filled. `posteriors` is groups x rows.

    With the observed columns O and the missing ones M, a normal or t group g expects
    m_g[M] + S_g[M, O] inv(S_g[O, O]) (x[O] - m_g[O]). A row of unknown group expects the mean of
    those, weighted by its posteriors.
    """
    missing = np.isnan(values)
    if gaussian.is_pooled:  # the expectation is linear in the mean, so one mean serves each row
        means = gaussian.means.T @ posteriors
        expected = _given_the_rest(gaussian.covariances[0], means, values, missing)
    else:
        expected = np.zeros(values.shape)
        for mean, covariance, shares in zip(gaussian.means, gaussian.covariances, posteriors):
            expected += shares * _given_the_rest(covariance, mean[:, None], values, missing)
    return np.where(missing, expected, values)


def _given_the_rest(covariance: Covariance, means: Array, values: Array, missing: Array) -> Array:
    """Columns x rows, of which only the missing cells are meant."""
    residuals = np.where(missing, 0, values - means)
    if isinstance(covariance, DenseCovariance):
        return means + Conditional([covariance], batches_of(missing)).filled(residuals)[0]
    # Wide data have no precision matrix, so each pattern solves on its own columns.
    solved = np.zeros(values.shape)
    for pattern, rows in Patterns.of(missing).rows_by_pattern():
        observed = np.flatnonzero(~pattern)
        marginal = covariance.of_columns(observed)
        cells = np.ix_(observed, rows)
        solved[cells] = marginal.whiten_transposed(marginal.whiten(residuals[cells]))
    return means + covariance.times(solved)


class Conditional:
    """What covariances expect in the missing cells of some rows, given their other columns.

    With the precision P = inv(S), and a row's missing columns M, the residuals in M given the
    others have the covariance C = inv(P[M, M]) and the mean -C (P r)[M], where r is 0 in M. The row
    so filled has the distance of its observed columns O, and det S[O, O] = det S / det C. Rows lack
    few columns as a rule, so these small matrices cost far less than one S[O, O] for each pattern.

    The covariances have the same variances, and are the first axis of every answer. Residuals are
    columns x rows, with 0 for each missing value.
    """

    def __init__(self, covariances: Sequence[Covariance], batches: Sequence[Batch]) -> None:
        dense = [each for each in covariances if isinstance(each, DenseCovariance)]
        assert len(dense) == len(covariances)
        self._covariances = dense
        self._batches = batches
        self._spread = np.sqrt(dense[0].variances)
        # On the correlation scale, so that units do not upset the inversions.
        self._whiteners = np.array([each.whitener for each in dense]) * self._spread
        self._precisions = self._whiteners.mT @ self._whiteners
        self._inverses = [np.linalg.inv(self._precisions[:, *_cells(batch)]) for batch in batches]

    def filled(self, residuals: Array) -> Array:
        """The residuals, with what is expected in the missing cells."""
        filled = self._standardized_and_filled(residuals)
        filled *= self._spread[:, None]
        return filled

    def distances(self, residuals: Array) -> Array:
        """Each row's squared distance on its observed columns."""
        whitened = self._whiteners @ self._standardized_and_filled(residuals)
        return np.einsum("cpn,cpn->cn", whitened, whitened)

    def total_covariance(self, weights: Array) -> Array:
        """The sum over rows of weight times the first covariance's C, in a p x p matrix."""
        width = len(self._spread)
        total = np.zeros(width * width)
        for batch, inverses in zip(self._batches, self._inverses):
            down, across = _cells(batch)
            weighted = np.bincount(batch.of_row, weights[batch.rows])[:, None, None] * inverses[0]
            total += np.bincount((down * width + across).ravel(), weighted.ravel(), len(total))
        return total.reshape(width, width) * np.outer(self._spread, self._spread)

    def log_determinants(self, rows: int) -> Array:
        """Of each row's observed columns."""
        found = np.repeat([[each.log_determinant] for each in self._covariances], rows, axis=1)
        log_variances = 2 * np.log(self._spread)
        for batch, inverses in zip(self._batches, self._inverses):
            of_missing = np.linalg.slogdet(inverses)[1] + log_variances[batch.patterns].sum(axis=1)
            found[:, batch.rows] -= of_missing[:, batch.of_row]
        return found

    def _standardized_and_filled(self, residuals: Array) -> Array:
        filled = np.empty((len(self._covariances), *residuals.shape))
        np.divide(residuals, self._spread[:, None], out=filled)
        pulls = self._precisions @ filled
        for batch, inverses in zip(self._batches, self._inverses):
            places = (batch.columns, batch.rows[:, None])
            own_inverses = inverses.take(batch.of_row, axis=1)
            filled[:, *places] = -np.einsum("cnij,cnj->cni", own_inverses, pulls[:, *places])
        return filled


def _cells(batch: Batch) -> tuple[Array, Array]:
    """The index that takes patterns x m x m from a p x p matrix."""
    return batch.patterns[:, :, None], batch.patterns[:, None, :]


class Patterns(NamedTuple):
    """The distinct patterns of missing values (columns x patterns), and which each row has."""

    missing: Array
    of_row: Array

    @classmethod
    def of(cls, missing: Array) -> Patterns:
        """`missing` is columns x rows."""
        packed = np.packbits(missing, axis=0)
        if len(packed) <= 8:  # one whole number for each row, which sorts fastest
            keys = 256 ** np.arange(len(packed), dtype=np.uint64) @ packed
        else:
            keys = np.ascontiguousarray(packed.T).view(f"V{len(packed)}")[:, 0]
        _, first, of_row = np.unique(keys, return_index=True, return_inverse=True)
        return cls(missing[:, first], of_row)

    def rows_by_pattern(self) -> Iterator[tuple[Array, Array]]:
        """Each pattern, with the positions of the rows that have it."""
        order = self.of_row.argsort(kind="stable")
        return zip(self.missing.T, np.split(order, np.bincount(self.of_row).cumsum()[:-1]))


class Batch(NamedTuple):
    """n `rows` that each lack m `columns` (n x m). `of_row` is each one's place in `patterns`."""

    rows: Array
    columns: Array
    patterns: Array
    of_row: Array


_MOST_NUMBERS = 2**21  # in the matrices of one batch, which is 16 MiB
_MOST_CELLS_REMEMBERED = 2**15  # so that the cache stays small


def batches_of(missing: Array) -> Sequence[Batch]:
    """The incomplete rows, by how many values they lack. `missing` is columns x rows."""
    if missing.size > _MOST_CELLS_REMEMBERED:
        return list(_sorted_into_batches(missing))
    return _remembered_batches(missing.tobytes(), missing.shape)


@functools.lru_cache(maxsize=64)  # a separate covariance takes an entry for each group
def _remembered_batches(cells: bytes, shape: tuple[int, ...]) -> Sequence[Batch]:
    """Every step of EM meets the same patterns, and on few rows sorting them is a third of it."""
    return tuple(_sorted_into_batches(np.frombuffer(cells, bool).reshape(shape)))


def _sorted_into_batches(missing: Array) -> Iterator[Batch]:
    counts = missing.sum(axis=0)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        pieces = math.ceil(len(alike) * count**2 / _MOST_NUMBERS)
        for rows in np.array_split(alike, min(pieces, len(alike))):
            found = Patterns.of(missing[:, rows])
            patterns = found.missing.T.nonzero()[1].reshape(-1, count)
            yield Batch(rows, patterns[found.of_row], patterns, found.of_row)


# Every step of EM factors a whole covariance, at a cost in the cube of the columns.
_MOST_INCOMPLETE_COLUMNS = 2_000


def first_moments(sample: Sample, by_group: bool) -> Moments:
    """The moments of the rows, with any missing value replaced by its group's mean.

    Those understate the scatter, and serve only to start from. A column that some group has no
    value in is made constant, so that training leaves it out.
    """
    if not sample.has_missing:
        return sample.moments(by_group)
    counts, sums = observed_sums(sample)
    if counts.shape[1] > _MOST_INCOMPLETE_COLUMNS:
        raise DiscriminantError(
            "Training on incomplete rows needs the whole covariance, for up to "
            f"{_MOST_INCOMPLETE_COLUMNS:,} columns. Fill in the missing values, or use "
            'missing="drop".'
        )
    means = np.where(counts.all(axis=0), sums / np.maximum(counts, 1), np.nan)

    def filled(part: Part) -> Part:
        return replace(part, rows=_MeanFilled(part.rows, part.codes, means))

    moments = sample.derive(filled).moments(by_group)
    scatter = moments.scatter if by_group else moments.scatter.pooled()
    return replace(moments, scatter=DenseScatter(scatter.matrices, by_group))


def complete_and_incomplete(sample: Sample) -> tuple[Sample, Sample]:
    """The rows that have every value, and the others."""
    groups = sample.groups

    def incomplete_positions(block: Block) -> Array:
        return block.positions[np.isnan(block.values).any(axis=0)]

    def complete_part(part: Part) -> Part:
        codes = part.codes.copy()
        for positions in part.scan(incomplete_positions, groups):
            codes[positions] = -1
        return replace(part, codes=codes)

    def other_part(part: Part, complete: Part) -> Part:
        codes = part.codes.copy()
        codes[complete.codes >= 0] = -1
        return replace(part, codes=codes)

    complete = replace(sample.derive(complete_part), has_missing=False)
    return complete, sample.derive(other_part, complete.parts)


def observed_sums(sample: Sample) -> tuple[Array, Array]:
    """For groups x columns, the count of the values that are there, and their sum."""
    groups = sample.groups

    def of_block(block: Block) -> Array:
        present = ~np.isnan(block.values)
        members = in_own_group(block.frequencies, block.codes, groups)
        return np.array([members @ present.T, members @ np.where(present, block.values, 0).T])

    counts, sums = np.sum(sample.scan(of_block), axis=0)
    return counts, sums


class _MeanFilled:
    """Other rows, with the `means` (groups x columns) in place of their missing values."""

    def __init__(self, source: Rows, codes: Array, means: Array) -> None:
        self.source = source
        self.codes = codes
        self.means = means
        self.rows = source.rows
        self.width = source.width

    def block(self, rows: slice, picks: Array | None = None) -> Array:
        values = self.source.block(rows, picks)
        codes = self.codes[rows] if picks is None else self.codes[rows][picks]
        filled = np.where(np.isnan(values), self.means.T[:, codes], values)
        filled[np.isnan(self.means[0])] = 0
        return filled
