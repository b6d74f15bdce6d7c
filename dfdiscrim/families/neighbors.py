"""The nearest-neighbour rule, as a density for each group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from dfdiscrim.arguments import one_of, whole
from dfdiscrim.arrays import Array, without_waking_blas
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import TUNING_COST, Densities, Family, Setting
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.families.members import Closeness, Members, cost_of_pairs

# What "auto" tries: steps of about a half, and odd, so that two groups cannot split the vote.
_SIZES = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 95, 135)


@dataclass(frozen=True)
class Neighbors(Family):
    """Each group's density is the share of its rows that are among an item's k nearest.

    Distances are Mahalanobis's, and rows that tie with the k-th count too, as in SAS. A group with
    no row among them gets a very small density that falls with the distance to its nearest row.
    Equal shares are ranked as the normal rule would. With separate covariances, each group's rows
    are measured by its own, and its share is divided by the root of that one's determinant. The
    rule is made of the training rows, so they must be in memory, and saving needs ``rows=True``.

    Parameters
    ----------
    k : int or "auto", default "auto"
        The number of neighbours. "auto" takes the best by held-out Brier score of twelve numbers
        from 1 to 135, up to half the rows.

    References
    ----------
    E. Fix and J. L. Hodges, Discriminatory analysis. Nonparametric discrimination: consistency
    properties, International Statistical Review 57 (1989).

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant, families
    >>> fit = discriminant("species ~ .", datasets.load_iris(), family=families.Neighbors(5))
    >>> fit.predict().iloc[[0, 50, 100]].tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    k: int | Literal["auto"] = "auto"

    name: ClassVar[str] = "neighbors"
    uses_covariance: ClassVar[bool] = True
    needs_memory: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if isinstance(self.k, str):
            one_of("k", self.k, ("auto",))
        else:
            object.__setattr__(self, "k", whole("k", self.k, 1))

    @property
    def is_tuned(self) -> bool:
        return self.k == "auto"

    def cost(self, data: Dataset) -> float:
        one_setting = super().cost(data) + cost_of_pairs(data)
        return TUNING_COST * one_setting if self.is_tuned else one_setting

    def settings(self, data: Dataset, covariance: CovarianceOptions) -> list[Setting]:
        if not self.is_tuned:
            return [Setting(self, covariance)]
        half = data.moments.counts.sum() / 2
        return [Setting(Neighbors(k), covariance) for k in reversed(_SIZES) if k <= half]

    def fit(
        self,
        data: Dataset,
        covariance: CovarianceOptions,
        state: Mapping[str, Array] | None = None,
    ) -> Densities:
        rows = data.moments.counts.sum()
        if int(self.k) > rows and not data.resampled:
            raise DiscriminantError(
                f'k={self.k} is more than the {rows:,.0f} rows. Use a smaller k, or k="auto".'
            )
        members = Members.of(data, covariance, state)
        closeness = _for_search(members, int(self.k))
        return members.densities(partial(_log_densities, closeness, int(self.k)))

    @classmethod
    def score_each(
        cls,
        families: Sequence[Neighbors],
        data: Dataset,
        covariance: CovarianceOptions,
        values: Array,
    ) -> Array:
        sizes = [int(family.k) for family in families]
        return _at_each_size(_for_search(Members.of(data, covariance), max(sizes)), sizes, values)

    def title(self, covariance: CovarianceOptions) -> str:
        return "nearest-neighbour"


# The most that a group with no member among the neighbours counts for. It is far under one row,
# and yet not 0, so that log densities stay finite and such groups can still be ranked.
_ABSENT_COUNT = 1e-3


def _log_densities(closeness: Closeness, size: int, values: Array) -> Array:
    return _at_each_size(closeness, [size], values)[0]


def _at_each_size(closeness: Closeness, sizes: Sequence[int], values: Array) -> Array:
    """Sizes x groups x rows: log(count among the nearest / (n sqrt|S|))."""
    members = closeness.members
    groups = len(members.groups)
    sizes = np.minimum(sizes, members.frequencies.sum()).astype(int).tolist()
    log_absent = np.log(_ABSENT_COUNT) - members.log_divisors.max()

    def log_densities(block: Array) -> Array:
        # List each row's nearest members, enough for the largest size.
        rows = np.arange(len(block))
        by_batch = block.max(axis=1) if closeness.rounds > 1 else block[:, 0]
        nearest = closeness.nearest_by_group(by_batch)
        listed, listed_closeness = _shortlist(block, by_batch, closeness.places, max(sizes))
        frequencies = members.frequencies[listed]
        running_counts = frequencies.cumsum(axis=1)
        cells = (rows[:, None] * groups + members.codes[listed]).ravel()

        # Count each group's members up to the edge, which is the closeness of the k-th.
        answers = np.empty((len(sizes), groups, len(rows)))
        for answer, size in zip(answers, sizes):
            edge = listed_closeness[rows, (running_counts >= size).argmax(axis=1), None]
            inside = np.where(listed_closeness >= _less_rounding(edge), frequencies, 0)
            counts = np.bincount(cells, inside.ravel(), nearest.size).reshape(nearest.shape)
            present = np.log(counts) - members.log_divisors
            answer[:] = np.where(counts > 0, present, log_absent + (nearest - edge)).T
        return answers

    return closeness.in_blocks(log_densities, values) + _tie_breaks(members, values)


# In a log density. One more neighbour among k adds about 1 / k, which this cannot outweigh.
_LARGEST_TIE_BREAK = 1e-9


def _tie_breaks(members: Members, values: Array) -> Array:
    """Groups x rows: a trace that ranks equal counts as the normal rule would.

    Without it, a doubtful region could only hold all the items with a given count, or none.
    """
    with without_waking_blas():
        normal = members.gaussian.log_densities(values)
    shortfalls = normal.max(axis=0) - normal
    return -_LARGEST_TIE_BREAK * shortfalls / (1 + shortfalls)


# These change the speed of the search, and not its answer.
_FEWEST_BATCHES = 256

_BATCHES_PER_NEIGHBOR = 4  # or per group, so that few places are left empty
_MOST_ROUNDS = 64


def _for_search(members: Members, size: int) -> Closeness:
    """The members in enough batches that a search for `size` of them opens only a few."""
    batches = max(_FEWEST_BATCHES, _BATCHES_PER_NEIGHBOR * max(size, len(members.groups)))
    rounds = min(len(members.frequencies) // batches, _MOST_ROUNDS)
    return Closeness(members, max(rounds, 1))


def _shortlist(block: Array, by_batch: Array, places: Array, size: int) -> tuple[Array, Array]:
    """Each row's `size` nearest members, any ties and a few more, and their closeness.

    Both are rows x slots, nearest first, and spare slots have a closeness of -inf. At least `size`
    members are as close as the best of the `size`-th best batch, so only batches that reach that
    bound are opened.
    """
    # Open the batches that reach the bound, and find the members in them that do.
    count, batches = by_batch.shape
    rank = max(batches - size, 0)
    bounds = _less_rounding(np.partition(by_batch, rank, axis=1)[:, rank, None])
    rows, opened = np.divmod(np.flatnonzero(by_batch >= bounds), batches)
    contents = block[rows, :, opened]  # opened batches x rounds
    found = np.flatnonzero(contents >= bounds[rows])
    among_opened, rounds = np.divmod(found, len(places))
    rows = rows[among_opened]

    # Lay those out in one list for each row, and sort it.
    slots = np.arange(len(found)) - rows.searchsorted(np.arange(count))[rows]
    listed = np.zeros((count, slots.max(initial=0) + 1), dtype=int)
    listed_closeness = np.full(listed.shape, -np.inf)
    listed[rows, slots] = places[rounds, opened[among_opened]]
    listed_closeness[rows, slots] = contents.take(found)
    nearest_first = np.arange(count)[:, None], np.argsort(-listed_closeness, axis=1)
    return listed[nearest_first], listed_closeness[nearest_first]


# Distances that differ by no more than rounding are ties. A closeness is a difference of products,
# so it has an absolute error even where it is near 0.
_ABSOLUTE_ROUNDING = 1e-9

_RELATIVE_ROUNDING = 1e-13


def _less_rounding(closeness: Array) -> Array:
    return closeness - _ABSOLUTE_ROUNDING - _RELATIVE_ROUNDING * np.abs(closeness)
