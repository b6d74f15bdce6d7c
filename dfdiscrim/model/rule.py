"""The decision rule. It takes scores, and knows nothing of where they came from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.model.scores import Detail, Scores
from dfdiscrim.model.typicality import Typicality
from dfdiscrim.moments.missing import Patterns
from dfdiscrim.moments.sample import of_group
from dfdiscrim.progress import progress

DOUBTFUL = "doubtful"
ATYPICAL = "atypical"

_ROUNDING = 1e-14
_SIZE_OF_TERMS = 10  # of those that cancel in a score, whose rounding stays in it


@dataclass(frozen=True)
class Doubt:
    """A request to keep each group's error under its alpha, by a method that may be "auto".

    It is to hold on average over training samples, or for the share `confidence` of them.
    """

    alphas: tuple[float, ...]
    method: str = "auto"
    confidence: float | None = None


@dataclass(frozen=True, eq=False)
class Bounds:
    """Group i is ruled out in favour of j if log f_i - log f_j is below an entry [i, j].

    The `wide` limits bound the chance that a member's own group is ruled out, under any rule.
    `tight` ones bound only the chance that it is misassigned, and hold for the one rule that they
    were set for. `method` set them to meet `request`; a user's own limits have no request.
    `guaranteed` is each group's level for any distribution, or NaN. Incomplete rows take the bounds
    that `for_pattern` gives for their pattern.
    """

    wide: Array
    method: str
    request: Doubt | None = None
    guaranteed: Array | None = None
    tight: Array | None = None
    for_pattern: Callable[[Array], Bounds] | None = None

    @property
    def limits(self) -> Array:
        """Those that decide what is doubtful."""
        return self.wide if self.tight is None else self.tight

    @property
    def from_margins(self) -> bool:
        return self.method.startswith("loo")

    def for_any_rule(self) -> Bounds:
        return replace(self, tight=None, for_pattern=None)

    def by_rows(self, missing: Array | None) -> Iterator[tuple[Bounds, Array | slice]]:
        """The bounds that apply, each with its rows. `missing` is columns x rows."""
        if self.for_pattern is None or missing is None or not missing.any():
            yield self, slice(None)
            return
        patterns = Patterns.of(missing)
        for pattern, rows in progress(
            patterns.rows_by_pattern(), len(patterns.missing.T), "bounds"
        ):
            is_partial = pattern.any() and not pattern.all()
            yield self.for_pattern(pattern) if is_partial else self, rows

    def rivals(self, log_densities: Array, chosen: Array) -> Array:
        """Groups x rows: the groups that are not ruled out in favour of the chosen one."""
        rivals = log_densities - of_group(log_densities, chosen) >= self.limits.take(chosen, axis=1)
        rivals[chosen, np.arange(len(chosen))] = False
        return rivals

    def survivors(self, log_densities: Array) -> Array:
        """Groups x rows: the groups that the wide limits rule out in favour of no other."""
        groups = len(log_densities)
        others = ~np.eye(groups, dtype=bool)
        limits = self.wide[others].reshape(groups, groups - 1)
        runner_up, best = np.partition(log_densities, groups - 2, axis=0)[-2:]
        best_other = np.where(log_densities == best, runner_up, best)
        survivors = log_densities - best_other >= limits[:, :1]
        for group in np.flatnonzero((limits != limits[:, :1]).any(axis=1)):
            ratios = log_densities[group] - log_densities[others[group]]
            survivors[group] = (ratios >= limits[group, :, None]).all(axis=0)
        return survivors


@dataclass(frozen=True, eq=False)
class Rule:
    """`costs` has true groups as rows, and `source` says how the priors were chosen.

    A `nearest` rule is York's centour rule: it takes the least distance, not the least expected
    cost. `typicality` comes with `min_typicality`.
    """

    priors: Array
    costs: Array
    source: str = "given"
    bounds: Bounds | None = None
    min_posterior: float | None = None
    min_typicality: float | None = None
    typicality: Typicality | None = None
    nearest: bool = False

    @property
    def has_doubt(self) -> bool:
        return self.bounds is not None or self.min_posterior is not None

    @property
    def doubt(self) -> Doubt | Bounds | None:
        """What was asked for: a request, the user's own bounds, or nothing."""
        return self.bounds and (self.bounds.request or self.bounds)

    @property
    def outcomes(self) -> list[str]:
        """What `decide` can give besides a group. Their codes follow those of the groups."""
        outcomes = [DOUBTFUL] if self.has_doubt else []
        if self.min_typicality is not None:
            outcomes.append(ATYPICAL)
        return outcomes

    @property
    def detail(self) -> Detail:
        """How much of the scores `decide` needs."""
        if self.min_typicality is not None:
            return Detail.TYPICALITY
        return Detail.DISTANCES if self.nearest else Detail.DENSITIES

    @property
    def choice(self) -> tuple[bytes, ...]:
        """A key that is equal for rules that choose the same groups."""
        return () if self.nearest else (self.priors.tobytes(), self.costs.tobytes())

    @cached_property
    def group_costs(self) -> Array | None:
        """The cost of misclassifying each group, if it does not depend on where the item goes."""
        highest = self.costs.max(axis=1)
        alike = (self.costs == highest[:, None]) | np.eye(len(highest), dtype=bool)
        return highest if alike.all() else None

    @cached_property
    def log_priors(self) -> Array:
        return _log(self.priors)

    @cached_property
    def offsets(self) -> Array:
        """What is added to each log density to make the group's score."""
        if self.nearest:
            return np.zeros(len(self.priors))
        if self.group_costs is None:
            return self.log_priors
        return self.log_priors + _log(self.group_costs)

    def cutoffs(self, first: Array, second: Array) -> Array:
        """The log density ratio from which `first` is preferred to `second`, were they alone."""
        if self.nearest:
            return np.zeros(np.shape(first))
        against = self.log_priors[second] + _log(self.costs[second, first])
        towards = self.log_priors[first] + _log(self.costs[first, second])
        always = np.full(np.shape(first), -np.inf)
        return np.subtract(against, towards, out=always, where=against > -np.inf)

    def zone(self, first: Array, second: Array) -> tuple[Array, Array, Array]:
        """The lower bound, cut-off and upper bound of each pair's log density ratio."""
        cutoffs = self.cutoffs(first, second)
        if self.bounds is None:
            return cutoffs, cutoffs, cutoffs
        lower = np.minimum(self.bounds.limits[first, second], cutoffs)
        upper = np.maximum(-self.bounds.limits[second, first], cutoffs)
        return lower, cutoffs, upper

    def log_posteriors(self, log_densities: Array) -> Array:
        relative = self._relative_to_best(log_densities)
        return relative - np.log(np.exp(relative).sum(axis=0))

    def posteriors(self, log_densities: Array) -> Array:
        if len(log_densities) == 2:
            return self._posteriors_of_two(log_densities)
        posteriors = self._relative_to_best(log_densities)
        np.exp(posteriors, out=posteriors)
        posteriors /= posteriors.sum(axis=0)
        return posteriors

    def choose(self, scores: Scores) -> Array:
        """Each row's group before anything is withheld."""
        log_densities = scores.log_densities
        if self.nearest:
            assert scores.distances is not None
            return first_largest(-scores.distances)
        if self.group_costs is None:
            return first_largest(-self.costs.T @ self.posteriors(log_densities), size=0)
        return first_largest(log_densities + self.offsets.astype(log_densities.dtype)[:, None])

    def decide(self, scores: Scores, chosen: Array | None = None) -> Array:
        """Each row's group or other outcome. `chosen` spares working out `choose` again."""
        if chosen is None:
            chosen = self.choose(scores)
        decided = chosen
        groups = len(self.priors)
        if self.has_doubt:
            decided = np.where(self._doubts(scores, chosen), groups, decided)
        if self.min_typicality is not None:
            assert self.typicality is not None
            atypical = self.typicality.atypical(scores, self.min_typicality)
            decided = np.where(atypical, groups + self.outcomes.index(ATYPICAL), decided)
        return decided

    def candidates(self, scores: Scores) -> Array:
        """Groups x rows: those that the wide bounds do not rule out, and always the chosen one."""
        assert self.bounds is not None
        candidates: Array = np.empty_like(scores.log_densities, dtype=bool)
        for bounds, rows in self.bounds.by_rows(scores.missing):
            candidates[:, rows] = bounds.survivors(scores.log_densities[:, rows])
        candidates[self.choose(scores), np.arange(candidates.shape[1])] = True
        return candidates

    def _doubts(self, scores: Scores, chosen: Array) -> Array:
        log_densities = scores.log_densities
        doubtful = np.zeros(len(chosen), dtype=bool)
        if self.bounds is not None:
            for bounds, rows in self.bounds.by_rows(scores.missing):
                doubtful[rows] = bounds.rivals(log_densities[:, rows], chosen[rows]).any(axis=0)
        if self.min_posterior is not None:
            doubtful |= of_group(self.posteriors(log_densities), chosen) < self.min_posterior
        return doubtful

    def _posteriors_of_two(self, log_densities: Array) -> Array:
        """1 / (1 + the odds against each group), which takes one exponential for both."""
        odds = np.empty_like(log_densities)
        against_first = np.subtract(log_densities[1], log_densities[0], out=odds[0])
        against_first += float(self.log_priors[1] - self.log_priors[0])
        with np.errstate(over="ignore", divide="ignore"):
            np.exp(against_first, out=against_first)
            np.divide(1, against_first, out=odds[1])
        odds += 1
        return np.divide(1, odds, out=odds)

    def _relative_to_best(self, log_densities: Array) -> Array:
        scores = log_densities + self.log_priors.astype(log_densities.dtype)[:, None]
        scores -= scores.max(axis=0)
        return scores


def first_largest(scores: Array, size: float = _SIZE_OF_TERMS) -> Array:
    """The argmax over groups, which NumPy does slowly along this axis.

    A tie, up to the rounding of the scores and of terms of this `size`, goes to the earlier group.
    """
    if len(scores) == 2:
        is_first = scores[0] >= _least_that_ties(scores[1], size)
        return np.logical_not(is_first).view(np.int8)
    best = _least_that_ties(scores.max(axis=0), size)
    last = len(scores) - 1
    from_last = np.arange(last, -1, -1, dtype=np.int8 if last < 120 else np.int16)
    # Multiplying by the mask keeps the work in small integers, several times as fast as np.where.
    return last - ((scores >= best) * from_last[:, None]).max(axis=0)


def _least_that_ties(scores: Array, size: float) -> Array:
    rounding = np.abs(scores)
    rounding += size
    rounding *= _ROUNDING
    return np.subtract(scores, rounding, out=rounding)


def _log(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(values)
