"""What a family of densities has to supply, and what it may."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import Field, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.moments.gaussian import Distances, Gaussian
from dfdiscrim.moments.missing import marginal_distances
from dfdiscrim.moments.moments import Moments

# Rough milliseconds. No clock is read, so that every machine gives one answer.
_PER_TRAINING = 0.6
_PER_VALUE = 1e-5
_PER_PRODUCT = 1e-7
_STEPS_OF_EM = 10

TUNING_COST = 8
"""What trying a few settings in five folds costs, in trainings."""

FAMILIES: dict[str, type[Family]] = {}
"""Every family, under the name by which `family=` and model files know it."""


@dataclass(frozen=True, eq=False)
class Densities:
    """A family's fit: its log densities and its saved state, then its abilities.

    Every ability is opt-in. Where one is lacking, the caller refits or refuses.
    """

    log_densities: Callable[[Array], Array]
    """From columns x rows, which it leaves as they are, to groups x rows.

    A term that is the same for every group may be left out. Unless the family `uses_covariance`,
    every value that it gets is finite.
    """

    state: Mapping[str, Array] = field(default_factory=dict)
    """What `Family.fit` needs in place of the rows in order to give these densities again."""

    state_holds_rows: bool = False
    """Whether training rows can be read back from the state, so that saving needs rows=True."""

    estimates: Gaussian | None = None
    """The means and covariances to report and to find canonical axes by, if not the usual ones."""

    moments: Moments | None = None
    """The moments behind the estimates, if those are not the training set's."""

    gaussian: Gaussian | None = None
    """The model to measure distances by, and to draw members of the groups from."""

    from_distances: Callable[[Distances], Array] | None = None
    """The log densities as a function of those distances. It gives the marginal densities too."""

    draw: Callable[[int], Iterator[Array]] | None = None
    """So many members of each group in turn, columns x rows, where there is no `gaussian`."""

    is_normal: bool = False
    """Whether the densities are exactly those of `gaussian`. If that is pooled, they are linear."""

    has_closed_leave_one_out: bool = False
    """Whether `from_distances`, given a row's left-out distances, equals a refit without it."""

    has_sampling_theory: bool = False
    """Whether this is the textbook linear rule, of which the exact distributions speak."""


class Setting(NamedTuple):
    """A family with the shape of its covariance, and nothing left to choose."""

    family: Family
    covariance: CovarianceOptions


def marginal_scores(densities: Densities, values: Array) -> tuple[Array, Distances]:
    """The log densities and distances of incomplete rows, each on the columns that it has."""
    assert densities.gaussian is not None
    assert densities.from_distances is not None
    distances = marginal_distances(densities.gaussian, values)
    return densities.from_distances(distances), distances


def marginal_densities(densities: Densities, columns: Array) -> Densities:
    """Those of some columns, for densities that are a function of the distances."""
    assert densities.gaussian is not None
    from_distances = densities.from_distances
    assert from_distances is not None
    gaussian = densities.gaussian.of_columns(columns)
    return replace(
        densities,
        log_densities=lambda values: from_distances(gaussian.distances(values)),
        gaussian=gaussian,
        estimates=None,
        moments=None,
    )


class Family(ABC):
    """A way to model the density of each group.

    A family is a frozen dataclass whose fields are its options. Pass one as `family=`.

    Examples
    --------
    >>> from dfdiscrim import families
    >>> isinstance(families.Normal(), families.Family)
    True
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    name: ClassVar[str]

    needs_rows: ClassVar[bool] = True
    """Whether a fit needs more than the moments, which are all that a stream or a table gives."""

    needs_memory: ClassVar[bool] = False
    """Whether a fit needs all its rows in memory at once, which rules out Dask."""

    uses_covariance: ClassVar[bool] = False
    """Whether it inverts a covariance. If so, it gets only columns that leave one invertible."""
    chooses_covariance: ClassVar[bool] = False
    """Whether its `settings` shape the covariance themselves, and start from the linear rule."""

    has_marginals: ClassVar[bool] = False
    """Whether it trains on incomplete rows, and its densities always have `from_distances`."""

    tests_means: ClassVar[bool] = False
    """Whether the classical tests of equal means belong to this model."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls

    @abstractmethod
    def fit(
        self,
        data: Dataset,
        covariance: CovarianceOptions,
        state: Mapping[str, Array] | None = None,
    ) -> Densities:
        """Fit the densities to `data`, or with a saved `state` build them again without rows."""

    def title(self, covariance: CovarianceOptions) -> str:
        """What a summary calls the rule."""
        return self.name

    def without_wild_rows(self, data: Dataset, covariance: CovarianceOptions) -> Dataset:
        """The rows by which columns are checked and selected. Most families trust them all."""
        return data

    def cost(self, data: Dataset) -> float:
        """Roughly how many milliseconds one core takes to train on these rows, with any tuning.

        It says how often folds can be repeated. By default it is that of the linear rule.
        """
        rows = data.moments.counts.sum()
        width = data.moments.width
        one_pass = _PER_TRAINING + rows * width * (_PER_VALUE + _PER_PRODUCT * min(rows, width))
        return float(one_pass * (_STEPS_OF_EM if data.has_missing else 1))

    @property
    def is_tuned(self) -> bool:
        """Whether one of `settings` has to be chosen, by held-out score, ahead of `fit`."""
        return False

    def settings(self, data: Dataset, covariance: CovarianceOptions) -> list[Setting]:
        """What to choose from. A tie goes to the earlier one."""
        return [Setting(self, covariance)]

    @classmethod
    def score_each(
        cls,
        families: Sequence[Self],
        data: Dataset,
        covariance: CovarianceOptions,
        values: Array,
    ) -> Array:
        """Fit each to `data` and give its log densities, families x groups x rows.

        A family overrides this if its settings can share work.
        """
        fits = [each.fit(data, covariance) for each in families]
        if np.isnan(values).any():
            return np.array([marginal_scores(densities, values)[0] for densities in fits])
        return np.array([densities.log_densities(values) for densities in fits])
