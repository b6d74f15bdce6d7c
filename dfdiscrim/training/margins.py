"""What held-out rows say about where bounds can lie: their margins, and the rule's mistakes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.decision.rule import Rule
from dfdiscrim.decision.scores import Scores, margins
from dfdiscrim.moments.sample import Block, Part, join, of_group
from dfdiscrim.training.held_out import HeldOut
from dfdiscrim.training.refits import Scored
from dfdiscrim.training.simulation import simulated_log_densities

_DRAWS_OF_KNOWN_GROUPS = 2**17
_FEWEST_DRAWS = 2**12
_SCORES_DRAWN = 2**25  # in all, over true groups, groups and draws


class Margins(NamedTuple):
    """One group's held-out margins in increasing order, with each row's weight and subject."""

    values: Array
    weights: Array
    subjects: Array | None


class Mistakes(NamedTuple):
    """The held-out rows that a rule misassigns, sorted by group and then by `own`.

    `ratios` (rows x groups) are log density ratios over the chosen group, but minus infinity for
    that group and the true one. `own` is the true group's ratio.
    """

    codes: Array
    chosen: Array
    weights: Array
    own: Array
    ratios: Array

    def where(self, rows: Array) -> Mistakes:
        return Mistakes._make(values[rows] for values in self)


@dataclass(frozen=True, eq=False)
class Evidence:
    """`mistakes` are gathered for more than two groups only."""

    margins: list[Margins]
    mistakes: Mistakes | None


def gaps_allowed(held_out: HeldOut, fewest: Array) -> Array | None:
    """For each group, the most gaps that a row may have and still count. None if there are none.

    Rows that have all the classifier's columns are like the rows that the bounds are for. Only
    where they are fewer than `fewest` do those with one gap count too, and so on.
    """
    sample = held_out.data.sample
    if sample is None or not sample.has_gaps:
        return None
    columns = held_out.classifier.columns
    shape = (sample.groups, len(columns) + 1)

    def of_block(block: Block) -> Array:
        cells = np.ravel_multi_index((block.codes, np.isnan(block.values[columns]).sum(0)), shape)
        return np.bincount(cells, block.frequencies, np.prod(shape)).reshape(shape)

    up_to = np.sum(sample.scan(of_block), axis=0).cumsum(axis=1)
    return np.minimum((up_to < fewest[:, None]).sum(axis=1), max(len(columns) - 1, 0))


def gather_evidence(held_out: HeldOut, rule: Rule, most_gaps: Array | None) -> Evidence:
    """One pass over the held-out rows, or over draws of populations that are known."""
    groups = len(rule.priors)
    chooser = Rule(rule.priors, rule.costs, nearest=rule.nearest)
    reduce = partial(_of_block, rule=chooser)
    if held_out.data.sample is None:
        blocks = list(map(reduce, _known_members(held_out, chooser)))
    elif most_gaps is not None:
        blocks = held_out.scan_some(reduce, chooser.detail, partial(_few_gaps, most_gaps))
    else:
        blocks = _without_lone_rows(held_out).scan(reduce, chooser.detail)
    rows = join([margin_rows for margin_rows, _ in blocks])
    by_group = rows.codes.argsort(kind="stable")
    members = np.split(by_group, np.bincount(rows.codes, minlength=groups).cumsum()[:-1])
    found = [mistakes for _, mistakes in blocks if mistakes is not None]
    return Evidence([_sorted(rows, own) for own in members], _joined(found) if found else None)


def _few_gaps(most_gaps: Array, rows: Block) -> Array:
    return np.isnan(rows.values).sum(axis=0) <= most_gaps[rows.codes]


def _of_block(scored: Scored, rule: Rule) -> tuple[Block, Mistakes | None]:
    """The rows with their margins as values, and the mistakes among them."""
    rows = scored.rows
    log_densities = scored.scores.log_densities
    margin_rows = rows._replace(values=margins(log_densities, rows.codes)[None])
    if len(log_densities) == 2:
        return margin_rows, None
    chosen = rule.choose(scored.scores)
    wrong = np.flatnonzero(chosen != rows.codes)
    codes = rows.codes[wrong]
    chosen = chosen[wrong]
    relative = log_densities.take(wrong, axis=1)
    relative -= of_group(relative, chosen)
    own = of_group(relative, codes)
    with np.errstate(over="ignore"):
        ratios = relative.T.astype(np.float32, order="C")
    ratios[np.arange(len(wrong)), codes] = -np.inf
    ratios[np.arange(len(wrong)), chosen] = -np.inf
    return margin_rows, Mistakes(codes, chosen, rows.frequencies[wrong], own, ratios)


def _sorted(rows: Block, members: Array) -> Margins:
    values = rows.values[0]
    if rows.weights is None and rows.subjects is None:
        return Margins(np.sort(values[members]), np.ones(len(members)), None)
    own = rows.where(members[values[members].argsort()])
    return Margins(own.values[0], own.frequencies, own.subjects)


def _joined(blocks: list[Mistakes]) -> Mistakes:
    mistakes = Mistakes._make(map(np.concatenate, zip(*blocks)))
    by_ratio = mistakes.own.argsort()
    return mistakes.where(by_ratio[mistakes.codes[by_ratio].argsort(kind="stable")])


def _known_members(held_out: HeldOut, rule: Rule) -> Iterator[Scored]:
    classifier = held_out.classifier
    groups = len(rule.priors)
    size = int(np.clip(2 ** np.floor(np.log2(_SCORES_DRAWN / groups**2)), _FEWEST_DRAWS, None))
    size = min(size, _DRAWS_OF_KNOWN_GROUPS)
    for group, log_densities in enumerate(simulated_log_densities(classifier, size)):
        rows = Block(np.empty((0, size)), np.full(size, group), None, np.arange(size), 0)
        distances = None
        if rule.nearest:  # up to a term that is the same for every group
            log_determinants = classifier.gaussian_for('rule="centour"').log_determinants
            distances = -2 * log_densities - log_determinants[:, None]
        yield Scored(rows, Scores(log_densities, distances))


def _without_lone_rows(held_out: HeldOut) -> HeldOut:
    """The only row of a group cannot be left out, but the other groups' rows still can."""
    data = held_out.data
    lone = np.flatnonzero(data.moments.counts < 2)
    if data.sample is None or not len(lone) or held_out.by_folds:
        return held_out

    def others(part: Part) -> Part:
        return part.counted(np.where(np.isin(part.codes, lone), 0, part.frequencies()))

    return HeldOut(held_out.classifier, replace(data, sample=data.sample.derive(others)))
