"""The doubtful region: what is asked for, and the limits that deliver it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.moments.missing import Patterns
from dfdiscrim.moments.sample import of_group
from dfdiscrim.progress import progress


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
    `guaranteed` is each group's level for any distribution, or NaN. Rows with gaps take the bounds
    that `for_gaps` gives for their pattern.
    """

    wide: Array
    method: str
    request: Doubt | None = None
    guaranteed: Array | None = None
    tight: Array | None = None
    for_gaps: Callable[[Array], Bounds] | None = None

    @property
    def limits(self) -> Array:
        """Those that decide what is doubtful."""
        return self.wide if self.tight is None else self.tight

    @property
    def from_margins(self) -> bool:
        return self.method.startswith("loo")

    def for_any_rule(self) -> Bounds:
        return replace(self, tight=None, for_gaps=None)

    def by_rows(self, gaps: Array | None) -> Iterator[tuple[Bounds, Array | slice]]:
        """The bounds that apply, each with its rows. `gaps` is columns x rows."""
        if self.for_gaps is None or gaps is None or not gaps.any():
            yield self, slice(None)
            return
        patterns = Patterns.of(gaps)
        for pattern, rows in progress(patterns.rows_by_pattern(), len(patterns.gaps.T), "bounds"):
            is_partial = pattern.any() and not pattern.all()
            yield self.for_gaps(pattern) if is_partial else self, rows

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
