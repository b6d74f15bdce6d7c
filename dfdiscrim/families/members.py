"""The training rows themselves, which kernels and neighbours are made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Densities
from dfdiscrim.families.estimation import CovarianceOptions, estimate_gaussian
from dfdiscrim.families.gaussian import Gaussian
from dfdiscrim.moments.training_set import TrainingSet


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
        cls, data: TrainingSet, options: CovarianceOptions, state: Mapping[str, Array] | None = None
    ) -> Members:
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
        size = len(self.frequencies)
        is_whole = (
            self.values.shape == (self.gaussian.width, size)
            and (self.frequencies >= 1).all()
            and self.edges[[0, -1]].tolist() == [0, size]
            and [self.frequencies[own].sum() for own in self.groups] == list(self.gaussian.counts)
        )
        if not is_whole:
            raise DiscriminantError("its rows do not match its counts")
