"""Counting outcomes. A matrix has true groups as rows, and as columns groups and other outcomes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.decision.rule import Rule
from dfdiscrim.training.refits import Scored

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
