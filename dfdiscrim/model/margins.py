"""From held-out margins to the limits of the doubtful region.

A row's margin is its own group's log density less the best of the others. First come the wide
bounds, one order statistic of each group's margins. Then, for three or more groups, the tight ones.

A new member's margin falls below the r-th smallest of n others with chance r / (n + 1), whatever
their distribution. Over training samples that chance is Beta(r, n + 1 - r).

A member of group i is misassigned only if every other rival is ruled out too. So, given the other
bounds, i's own can be the r-th smallest ratio among just those of its mistakes that they let
stand. Each bound depends on the rest, so all are moved part of the way, again and again.
"""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.model.normal_theory import simulated_log_densities
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored, Scores, margins
from dfdiscrim.moments.sample import Block, Part, join, of_group
from dfdiscrim.stats.design_effect import effective_counts

_DRAWS_OF_KNOWN_GROUPS = 2**17  # which give a level of 0.05 a standard error of 0.0006
_FEWEST_DRAWS = 2**12
_SCORES_DRAWN = 2**25  # in all, over true groups, groups and draws

_ROUNDING = 1e-9
_LEAST_EFFECTIVE = 2  # Student's limit needs a degree of freedom
_CAUTION = 0.25  # of the rows that a rank spans; simulation shows that this keeps the level

_ROUNDS = 20  # each halves the distance to the proposed bounds
_LARGEST = 1e38  # in single precision, which the ratios of rivals are kept in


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
class HeldOutMargins:
    """`mistakes` are gathered for more than two groups only."""

    margins: list[Margins]
    mistakes: Mistakes | None


def missing_allowed(held_out: Predictions, fewest: Array) -> Array | None:
    """For each group, the most values that a row may lack and still count. None if none lacks any.

    Rows that have all the classifier's columns are like the rows that the bounds are for. Only
    where they are fewer than `fewest` do those that lack one count too, and so on.
    """
    sample = held_out.data.sample
    if sample is None or not sample.has_missing:
        return None
    columns = held_out.classifier.columns
    shape = (sample.groups, len(columns) + 1)

    def of_block(block: Block) -> Array:
        cells = np.ravel_multi_index((block.codes, np.isnan(block.values[columns]).sum(0)), shape)
        return np.bincount(cells, block.frequencies, np.prod(shape)).reshape(shape)

    up_to = np.sum(sample.scan(of_block), axis=0).cumsum(axis=1)
    return np.minimum((up_to < fewest[:, None]).sum(axis=1), max(len(columns) - 1, 0))


def held_out_margins(
    held_out: Predictions, rule: Rule, most_missing: Array | None
) -> HeldOutMargins:
    """One pass over the held-out rows, or over draws of populations that are known."""
    groups = len(rule.priors)
    chooser = Rule(rule.priors, rule.costs, nearest=rule.nearest)
    reduce = partial(_of_block, rule=chooser)
    if held_out.data.sample is None:
        blocks = list(map(reduce, _known_members(held_out, chooser)))
    elif most_missing is not None:
        blocks = held_out.scan(reduce, chooser.detail, most_missing)
    else:
        blocks = _without_lone_rows(held_out).scan(reduce, chooser.detail)
    rows = join([margin_rows for margin_rows, _ in blocks])
    by_group = rows.codes.argsort(kind="stable")
    members = np.split(by_group, np.bincount(rows.codes, minlength=groups).cumsum()[:-1])
    found = [mistakes for _, mistakes in blocks if mistakes is not None]
    return HeldOutMargins(
        [_sorted(rows, own) for own in members], _joined(found) if found else None
    )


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


def _known_members(held_out: Predictions, rule: Rule) -> Iterator[Scored]:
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


def _without_lone_rows(held_out: Predictions) -> Predictions:
    """The only row of a group cannot be left out, but the other groups' rows still can."""
    data = held_out.data
    lone = np.flatnonzero(data.moments.counts < 2)
    if data.sample is None or not len(lone) or held_out.by_folds:
        return held_out

    def others(part: Part) -> Part:
        return part.counted(np.where(np.isin(part.codes, lone), 0, part.frequencies()))

    return replace(held_out, data=replace(data, sample=data.sample.derive(others)))


class Cut(NamedTuple):
    """A group's wide bound, the rank of its margin, and its level for any distribution.

    The bound lies `allowance` below that margin. A rank of 0 marks a group without margins.
    """

    limit: float
    rank: int
    guaranteed: float
    allowance: float = 0.0


def rank_for(count: float, alpha: float, confidence: float | None) -> int:
    """The largest rank among `count` that keeps to `alpha`, or 0 if there is none."""
    if confidence is None:
        return int(alpha * (count + 1) + _ROUNDING)

    def overshoots(rank: int) -> bool:
        return bool(scipy.special.betainc(rank, count + 1 - rank, alpha) < confidence)

    return bisect.bisect_left(range(1, int(count) + 1), True, key=overshoots)


def fewest_for(alpha: float, confidence: float | None) -> int:
    """The count at which the least margin keeps to `alpha`."""
    needed = 1 / alpha - 1 if confidence is None else np.log1p(-confidence) / np.log1p(-alpha)
    return max(int(np.ceil(needed - _ROUNDING)), 1)


def cut_margins(margins: Margins, alpha: float, confidence: float | None, copies: float) -> Cut:
    """So many `copies` count as one row. A group too small for `alpha` takes its least margin."""
    if not margins.weights.any():
        return Cut(np.inf, 0, np.nan)
    if margins.subjects is not None:
        return _cut_dependent(margins, margins.subjects, alpha, confidence)
    count = max(round(margins.weights.sum() / copies), 1)
    rank = max(rank_for(count, alpha, confidence), 1)
    level = rank / (count + 1)
    if confidence is not None:
        level = scipy.special.betaincinv(rank, count + 1 - rank, confidence)
    first_copy = 1 + int((rank - 1) * copies + _ROUNDING)
    return Cut(_at_rank(margins, first_copy), first_copy, level)


def below_ties(limits: np.ndarray) -> np.ndarray:
    """A new item that ties with the bounding row must not be ruled out by rounding."""
    return limits - 1e-11 * np.minimum(np.abs(limits), 1e3)


def _at_rank(margins: Margins, rank: int) -> float:
    return float(margins.values[margins.weights.cumsum().searchsorted(rank)])


def _cut_dependent(
    margins: Margins, subjects: np.ndarray, alpha: float, confidence: float | None
) -> Cut:
    """The n rows of subjects are worth e independent ones, so each rank among e spans n / e rows.

    If e is too few for `alpha`, the bound goes on below the least margin, to Student's prediction
    limit for a new one.
    """
    count = margins.weights.sum()
    if confidence is not None:
        units = len(np.unique(subjects))
        earlier = max(rank_for(units, alpha, confidence) - 1, 0)
        rank = 1 + int(earlier * count / units)
        return Cut(_at_rank(margins, rank), rank, np.nan)
    effective = _effective_count(margins)
    effective_rank = alpha * (effective + 1)
    rank = max(int((effective_rank - _CAUTION) * count / effective + _CAUTION + _ROUNDING), 1)
    limit = _at_rank(margins, rank)
    if effective_rank >= 1:
        return Cut(limit, rank, np.nan)
    # Margins far above the median say nothing of the lower tail, so only those below it count.
    median = _at_rank(margins, int(count + 1) // 2)
    shortfalls = np.minimum(margins.values - median, 0)
    spread = np.sqrt(2 * (margins.weights @ shortfalls**2) / count * effective / (effective - 1))
    point = scipy.special.stdtrit(effective - 1, alpha) * np.sqrt(1 + 1 / effective)
    predicted = min(median + point * spread, limit)
    return Cut(predicted, rank, np.nan, limit - predicted)


def _effective_count(margins: Margins) -> float:
    """How many independent rows would say as much of the margins' ranks."""
    ranks = margins.weights.cumsum() - margins.weights / 2
    rows = len(ranks)
    one_group = np.zeros(rows, dtype=int)
    block = Block(ranks[None], one_group, margins.weights, np.arange(rows), 0, margins.subjects)
    return max(float(effective_counts(block, ranks, 1)[0]), _LEAST_EFFECTIVE)


def tighten(mistakes: Mistakes, cuts: list[Cut], cutoffs: Array, exact: Array) -> Array:
    """One bound for each group. A group of rank 0 keeps its wide one.

    `cutoffs` has each group's largest pairwise cut-off, and `exact` (k x k) any fixed limits.
    """
    limits, ranks, _, allowances = map(np.array, zip(*cuts))
    wide = below_ties(limits)
    if np.isfinite(exact).any():
        stands = mistakes.own < exact[mistakes.codes, mistakes.chosen]
        mistakes = mistakes.where(stands & (mistakes.ratios < exact.T[mistakes.chosen]).all(axis=1))
    # Infinity here would let through the mistakes that the training rows happen not to show.
    if_too_few = np.maximum(wide, cutoffs - allowances)
    edges = mistakes.codes.searchsorted(np.arange(len(wide) + 1))
    own = np.append(below_ties(mistakes.own), [np.nan])
    watch = _Watch(mistakes.ratios)

    def propose(bounds: Array) -> Array:
        standing = np.append(0, np.where(watch.standing(bounds), mistakes.weights, 0).cumsum())
        bounding = standing.searchsorted(standing[edges[:-1]] + ranks) - 1
        proposed = np.where(bounding < edges[1:], own[bounding] - allowances, if_too_few)
        return np.where(ranks > 0, proposed, wide)

    bounds = wide
    for _ in range(_ROUNDS):
        proposed = propose(bounds)
        finite = np.isfinite(bounds) & np.isfinite(proposed)
        halfway = (np.where(finite, bounds, 0) + np.where(finite, proposed, 0)) / 2
        bounds = np.where(finite, halfway, proposed)
    return np.minimum(bounds, propose(bounds))


class _Watch:
    """Which mistakes stand as the bounds move, that is, have no rival left.

    Most keep the same rival throughout, so one is remembered for each, and the other groups are
    looked at only where that one has been ruled out.
    """

    def __init__(self, ratios: Array) -> None:
        self._ratios = ratios
        self._rivals = np.zeros(len(ratios), dtype=np.intp)
        self._ratios_of_rivals = ratios[:, 0].copy()

    def standing(self, bounds: Array) -> Array:
        bounds = np.clip(bounds, -_LARGEST, _LARGEST).astype(np.float32)
        unsure = np.flatnonzero(self._ratios_of_rivals < bounds[self._rivals])
        excess = self._ratios[unsure]
        excess -= bounds
        self._rivals[unsure] = excess.argmax(axis=1)
        self._ratios_of_rivals[unsure] = self._ratios[unsure, self._rivals[unsure]]
        return self._ratios_of_rivals < bounds[self._rivals]
