"""What scored rows add up to: the counts of their outcomes, and how well their posteriors hold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored
from dfdiscrim.moments.sample import of_group

_BINS = 10
_FEWEST_IN_BIN = 15  # rows, at which a share's standard error is about 0.13 at most
_FEWEST_OF_EACH_KIND = 3  # true and false, for log odds


type Use[Answer] = Callable[[Scored, Rule], Answer]
"""Work on a block of scored rows, given the rule that decides them."""

Scan = Callable[[Use[Any]], list[Any]]
"""Gives every block of some scored rows to a Use, as often as it is called."""


class Tally(NamedTuple):
    """Cells of the flattened table of groups x outcomes, and their counts."""

    cells: Array
    counts: Array


@dataclass(frozen=True, eq=False)
class Run:
    """Labelled rows that were each scored once: the counts of their outcomes, and their scores.

    What the counts do not give is worked out from `scan` when it is asked for. That is None where
    the scores were too many to keep and cannot be made again.
    """

    confusion: Array
    scan: Scan | None

    @property
    def matrix(self) -> Array:
        return row_shares(self.confusion)


def tally(scored: Scored, rule: Rule) -> Tally:
    rows = scored.rows
    outcomes = len(rule.priors) + len(rule.outcomes)
    cell_of_row = rows.codes.astype(np.intp) * outcomes + rule.decide(scored.scores)
    counts = np.bincount(cell_of_row, rows.weights)
    cells = np.flatnonzero(counts)
    return Tally(cells, counts[cells])


def total(tallies: Sequence[Tally], rule: Rule, scan: Scan | None = None) -> Run:
    groups = len(rule.priors)
    confusion = np.zeros((groups, groups + len(rule.outcomes)), dtype=np.int64)
    for one in tallies:
        confusion.ravel()[one.cells] += one.counts.astype(np.int64)
    return Run(confusion, scan)


def counted(scan: Scan, rule: Rule) -> Run:
    return total(scan(tally), rule, scan)


def replaying(blocks: Sequence[tuple[Scored, Rule]]) -> Scan:
    """The scan of blocks that are kept in memory."""
    return partial(_replay, blocks)


def _replay[Answer](blocks: Sequence[tuple[Scored, Rule]], use: Use[Answer]) -> list[Answer]:
    return [use(scored, rule) for scored, rule in blocks]


def row_shares(counts: Array) -> Array:
    """A group with no rows has no rates, so its row is NaN."""
    sizes = counts.sum(axis=1, keepdims=True)
    return np.divide(counts, sizes, out=np.full(counts.shape, np.nan), where=sizes > 0)


def errors_of(matrix: Array) -> Array:
    """For each true group, the sum of its cells for the other groups."""
    groups = len(matrix)
    return np.where(np.eye(groups, dtype=bool), 0, matrix[:, :groups]).sum(axis=1)


def among_present(weights: Array, rates: Array) -> Array:
    """The groups' weights, scaled to sum to 1 over the groups whose rates are not NaN."""
    present = ~np.isnan(rates)
    own = np.where(present, weights, 0.0)
    if not own.any():
        own = np.where(present, 1.0, 0.0)
    return own / own.sum()


def weighted_mean(rates: Array, weights: Array) -> float:
    shares = among_present(weights, rates)
    return float(shares[shares > 0] @ rates[shares > 0])


class Losses(NamedTuple):
    """Each group's mean loss, or NaN if it has no rows."""

    log: Array
    brier: Array


class Calibration(NamedTuple):
    """For each bin: its mean posterior, how often that came true, and its share."""

    stated: Array
    observed: Array
    shares: Array


def mean_losses(scans: list[Scan], groups: int) -> Losses:
    """Brier's score sums the squared errors over the groups. For two, it counts one of them."""

    def sums(scored: Scored, rule: Rule) -> Array:
        rows = scored.rows
        log_posteriors = rule.log_posteriors(scored.scores.log_densities)
        own = of_group(log_posteriors, rows.codes)
        squares = np.exp(2 * log_posteriors).sum(axis=0) - 2 * np.exp(own) + 1
        per_row = (1, -own, np.maximum(squares, 0))
        return np.array([np.bincount(rows.codes, rows.frequencies * v, groups) for v in per_row])

    sizes, log, brier = np.sum([block for scan in scans for block in scan(sums)], axis=0)
    sizes = np.where(sizes > 0, sizes, np.nan)
    if groups == 2:
        brier = brier / 2
    return Losses(log / sizes, brier / sizes)


def calibration(
    scan: Scan, row_weights: Array, positive: int | None, *, for_log_odds: bool
) -> Calibration:
    """Of the `positive` group's posterior, or without one, of each row's largest posterior.

    `row_weights` is what a row of each group weighs, so that the groups stand at their priors.
    `for_log_odds`, every bin needs some rows of both kinds.
    """

    def sums(scored: Scored, rule: Rule) -> Array:
        rows = scored.rows
        posteriors = rule.posteriors(scored.scores.log_densities)
        if positive is None:
            named = posteriors.argmax(axis=0)
            binned = posteriors.max(axis=0)
        else:
            named = np.full_like(rows.codes, positive)
            # At a rare group's prior, nearly all rows would share the first bin.
            in_sample = posteriors / np.where(row_weights > 0, row_weights, 1)[:, None]
            binned = in_sample[positive] / in_sample.sum(axis=0)
        bins = np.minimum((binned * _BINS).astype(int), _BINS - 1)
        came_true = named == rows.codes
        weights = row_weights[rows.codes]
        stated = of_group(posteriors, named)
        per_row = (weights, weights * stated, weights * came_true, came_true, ~came_true)
        return np.array([np.bincount(bins, rows.frequencies * value, _BINS) for value in per_row])

    by_bin: Array = np.array(scan(sums)).sum(axis=0)
    weights, stated, observed, _, _ = _merge_sparse(by_bin[:, by_bin[0] > 0], for_log_odds)
    return Calibration(stated / weights, observed / weights, weights / weights.sum())


def _merge_sparse(sums: Array, for_log_odds: bool) -> Array:
    """Join the sparsest bin to its sparser neighbour, until every bin has enough rows.

    The last two rows of `sums` count the rows whose posterior came true, and the others.
    """
    while sums.shape[1] > 1:
        fullness = sums[-2:].sum(axis=0) / _FEWEST_IN_BIN
        if for_log_odds:
            fullness = np.minimum(fullness, sums[-2:].min(axis=0) / _FEWEST_OF_EACH_KIND)
        sparsest = int(fullness.argmin())
        if fullness[sparsest] >= 1:
            break
        neighbours = [place for place in (sparsest - 1, sparsest + 1) if 0 <= place < len(fullness)]
        later = max(sparsest, min(neighbours, key=fullness.__getitem__))
        starts = np.delete(np.arange(len(fullness)), later)
        sums = np.add.reduceat(sums, starts, axis=1)
    return sums
