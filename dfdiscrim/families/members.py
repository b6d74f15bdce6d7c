"""The training rows that kernels and neighbours are made of, and how close new rows lie to them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, pairwise

import numpy as np

from dfdiscrim.arrays import Array, for_each
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities
from dfdiscrim.families.estimation import CovarianceOptions, estimate_gaussian
from dfdiscrim.moments.covariance import Covariance
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.progress import progress


@dataclass(frozen=True, eq=False)
class Members:
    """`values` is columns x members, sorted by group, and each member occurs `frequencies` times.

    Group i has the members from `edges[i]` up to `edges[i + 1]`. `gaussian` gives the covariances
    that distances are measured by.
    """

    gaussian: Gaussian
    values: Array
    frequencies: Array
    edges: Array

    @classmethod
    def of(
        cls, data: Dataset, options: CovarianceOptions, state: Mapping[str, Array] | None = None
    ) -> Members:
        """From the rows of `data`, or from the `state` that `densities` gave."""
        if state is not None:
            gaussian = estimate_gaussian(data, options, state["shrinkage"])
            members = cls(gaussian, state["rows"], state["frequencies"], state["edges"].astype(int))
            members._check_state()
            return members
        sample = data.rows_in_memory("A rule that is made of its rows", 'Use family="normal".')
        rows = sample.gathered()
        order = rows.codes.argsort(kind="stable")
        edges = rows.codes[order].searchsorted(np.arange(sample.groups + 1))
        values = rows.values.take(order, axis=1)
        return cls(estimate_gaussian(data, options), values, rows.frequencies[order], edges)

    def densities(self, log_densities: Callable[[Array], Array]) -> Densities:
        state = {
            "shrinkage": self.gaussian.shrinkage,
            "rows": self.values,
            "frequencies": self.frequencies,
            "edges": self.edges,
        }
        return Densities(log_densities, state, state_holds_rows=True, estimates=self.gaussian)

    @cached_property
    def groups(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.edges.tolist())]

    @cached_property
    def codes(self) -> Array:
        return np.repeat(np.arange(len(self.groups)), np.diff(self.edges))

    @cached_property
    def log_divisors(self) -> Array:
        """log(n sqrt|S|) for each group, which turns a count of its members into a density."""
        return np.log(self.gaussian.counts) + self.gaussian.log_determinants / 2

    def _check_state(self) -> None:
        """Refuse a damaged model file."""
        size = len(self.frequencies)
        is_consistent = (
            self.values.shape == (self.gaussian.width, size)
            and (self.frequencies >= 1).all()
            and self.edges[[0, -1]].tolist() == [0, size]
            and [self.frequencies[own].sum() for own in self.groups] == list(self.gaussian.counts)
        )
        if not is_consistent:
            raise DiscriminantError("its rows do not match its counts")


# Pairs of a row and a member in one block. They change the speed and the memory, not the answer.
_PAIRS_IN_BLOCK = 2**19  # 4 MiB of distances
_MOST_PAIRS_IN_BLOCK = 2**22  # 32 MiB

_EFFICIENT_ROWS = 64  # with fewer, a product spends its time on reading the members
_FEWEST_ROWS = 16


@dataclass(frozen=True, eq=False)
class Closeness:
    """Minus half the squared distance from a row to each member.

    Each group's members are dealt into batches of its own, one to a batch in each of the `rounds`,
    so that a search can pass over a whole batch by its nearest member. With one round the batches
    are the members, in their order.
    """

    members: Members
    rounds: int = 1

    @cached_property
    def places(self) -> Array:
        """Rounds x batches: which member is there, or -1 where a group has run out."""
        places = np.full((self.rounds, self._edges[-1]), -1)
        for own, (start, stop) in zip(self.members.groups, pairwise(self._edges)):
            places[:, start:stop].flat[: own.stop - own.start] = np.arange(own.start, own.stop)
        return places

    def nearest_by_group(self, by_batch: Array) -> Array:
        """From a closeness for each batch (rows x batches) to each group's best (rows x groups)."""
        return np.maximum.reduceat(by_batch, self._edges[:-1], axis=1)

    def in_blocks(self, work: Callable[[Array], Array], values: Array) -> Array:
        """Join what `work` makes of the closeness (rows x rounds x batches) of each block of rows.

        An empty place has -inf. `work` may overwrite its argument, and gives an array whose last
        axis is the rows.
        """
        pairs = min(_EFFICIENT_ROWS * self.places.size, _MOST_PAIRS_IN_BLOCK)
        size = max(max(pairs, _PAIRS_IN_BLOCK) // self.places.size, _FEWEST_ROWS)
        blocks = [values[:, start : start + size] for start in range(0, values.shape[1], size)]
        answers = for_each(lambda block: work(self._of_block(block)), blocks or [values])
        return np.concatenate(answers, axis=-1)

    def _of_block(self, values: Array) -> Array:
        """z.m - |m|^2 / 2 - |z|^2 / 2, where z and m are a whitened row and member.

        Under a pooled covariance the last term is common to all members. It is left out, which
        keeps the rest accurate for a far row.
        """
        gaussian = self.members.gaussian
        count = values.shape[1]
        if gaussian.is_pooled:
            rows = _whitened(values, gaussian.centre, gaussian.covariances[0])
            return (rows.T @ self._factors[0]).reshape(count, *self.places.shape)
        closeness = np.empty((count, *self.places.shape))
        for group, (start, stop) in enumerate(pairwise(self._edges)):
            rows = _whitened(values, gaussian.means[group], gaussian.covariances[group])
            products = (rows.T @ self._factors[group]).reshape(count, self.rounds, stop - start)
            np.subtract(products, _half_squares(rows)[:, None, None], closeness[:, :, start:stop])
        return closeness

    @cached_property
    def _edges(self) -> list[int]:
        """Group i has the batches from `_edges[i]` up to `_edges[i + 1]`."""
        batches = np.ceil(np.diff(self.members.edges) / self.rounds).astype(int)
        return [0, *batches.cumsum().tolist()]

    @cached_property
    def _factors(self) -> list[Array]:
        """For each covariance, the whitened members at its places, each followed by -|m|^2 / 2."""
        gaussian = self.members.gaussian
        if gaussian.is_pooled:
            return [self._factor(self.places, gaussian.centre, gaussian.covariances[0])]
        own_places = np.split(self.places, self._edges[1:-1], axis=1)
        return list(map(self._factor, own_places, gaussian.means, gaussian.covariances))

    def _factor(self, places: Array, centre: Array, covariance: Covariance) -> Array:
        places = places.ravel()
        factor = _whitened(self.members.values.take(places, axis=1), centre, covariance)
        factor[-1] = np.where(places >= 0, -_half_squares(factor), -np.inf)
        return factor


def _whitened(values: Array, centre: Array, covariance: Covariance) -> Array:
    """The whitened rows with a last column of ones, as (columns + 1) x rows."""
    whitened = np.ones((len(values) + 1, values.shape[1]))
    covariance.whiten(values - centre[:, None], out=whitened[:-1])
    return whitened


def _half_squares(whitened: Array) -> Array:
    return np.einsum("pn,pn->n", whitened[:-1], whitened[:-1]) / 2


def cost_of_pairs(data: Dataset) -> float:
    """Roughly the milliseconds that it takes to compare every two rows."""
    return 1e-5 * float(data.moments.counts.sum()) ** 2


_PAIRS_IN_TASK = 2**24  # about a tenth of a second
_TASKS_IN_WAVE = 8  # two for each thread, between two moves of the bar


def in_short_tasks(blocks: Sequence[slice], members: float) -> list[slice]:
    """The blocks of rows, cut so that none takes long to compare with so many members."""
    size = max(int(_PAIRS_IN_TASK / members), _EFFICIENT_ROWS)
    return [
        slice(start, min(start + size, block.stop))
        for block in blocks
        for start in range(block.start, block.stop, size)
    ]


def for_each_with_progress[Task, Answer](
    work: Callable[[Task], Answer], tasks: Sequence[Task]
) -> list[Answer]:
    """As `for_each`, in waves, so that the calling thread can move one bar between them."""
    if len(tasks) <= _TASKS_IN_WAVE:
        return for_each(work, tasks)
    waves = list(batched(tasks, _TASKS_IN_WAVE, strict=False))
    shown = progress(waves, len(waves), "predicting")
    return [answer for some in shown for answer in for_each(work, some)]
