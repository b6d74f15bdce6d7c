"""Raising the wide bounds of three or more groups as far as one rule's mistakes allow.

A member of group i is misassigned only if every other rival is ruled out too. So, given the other
bounds, i's own can be the r-th smallest ratio among just those of its mistakes that they let
stand. Each bound depends on the rest, so all are moved part of the way, again and again.
"""

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.training.margins import Mistakes
from dfdiscrim.training.ranks import Cut, below_ties

_ROUNDS = 20
_LARGEST = 1e38  # in single precision, which the ratios of rivals are kept in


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
