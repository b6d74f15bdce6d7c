"""Scoring many settings on one fold, from as much shared work as they allow.

Settings that differ only in their shrinkage share a decomposition of each covariance, and score as
their own fits would. On incomplete rows the normal settings share runs of EM, and score nearly so.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, complete_rows
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Setting
from dfdiscrim.families.estimation import (
    CovarianceOptions,
    check_groups_suffice,
    check_rows_suffice,
    estimate_gaussian,
    shrinkage_paths,
)
from dfdiscrim.families.kernel import Kernel, log_kernel_sums
from dfdiscrim.families.members import Members
from dfdiscrim.families.normal import Normal
from dfdiscrim.moments.covariance import TOLERANCE
from dfdiscrim.moments.missing import marginal_distances_of_each
from dfdiscrim.moments.moments import FactoredScatter, Moments

type _Scorer = Callable[[Sequence[Setting], Dataset, Array], Array]
"""From a batch of settings, the training set and the values, to settings x groups x rows."""


def score_settings(
    settings: Sequence[Setting], data: Dataset, values: Array
) -> tuple[Array, list[DiscriminantError]]:
    """Fit each setting to `data`, and give the log densities of `values` (columns x rows).

    They are settings x groups x rows, and NaN for a setting that cannot be fitted. The refusals of
    those come second. A term that is the same for every group may be left out.
    """
    log_densities = np.zeros((len(settings), len(data.groups), values.shape[1]))
    if not data.moments.width:
        return log_densities, []
    refusals = []
    for scorer, places in _batches(settings, data, values):
        try:
            with np.errstate(all="ignore"):
                log_densities[places] = scorer([settings[place] for place in places], data, values)
        except DiscriminantError as error:
            log_densities[places] = np.nan
            refusals.append(error)
    return log_densities, refusals


# A path saves factoring, but costs more for each held-out row than a whitener's matrix product.
# At 25 rows for each column, of 26 groups, it was the slower. This changes only the speed.
_MOST_ROWS_PER_COLUMN = 16


def _batches(
    settings: Sequence[Setting], data: Dataset, values: Array
) -> Iterator[tuple[_Scorer, list[int]]]:
    """The places of settings that share their work and any refusal, with what scores them."""
    normals = sum(setting.family == Normal() for setting in settings)
    shares_em = data.has_missing and data.moments.by_group and normals > 1
    after_em = partial(_normals_after_em, _SharedEM(data))
    is_complete = not (data.has_missing or np.isnan(values).any())
    width = data.moments.width
    path_pays = values.shape[1] <= _MOST_ROWS_PER_COLUMN * width
    has_path = is_complete and path_pays and width > 1  # one column has no correlation to shrink
    is_wide = isinstance(data.moments.scatter, FactoredScatter)

    batches: dict[tuple[_Scorer, Hashable], list[int]] = defaultdict(list)
    for place, (family, covariance) in enumerate(settings):
        blend = (covariance.separate, covariance.pooling)
        is_stated = covariance.known is None and covariance.shrinkage != "auto"
        # With less shrinkage a covariance may be singular, which its own fit has to decide.
        is_on_path = has_path and is_stated and float(covariance.shrinkage) > TOLERANCE
        if family == Normal() and shares_em and is_stated:
            batches[after_em, (blend, _stand_in_for(covariance))].append(place)
        elif family == Normal() and is_on_path:
            batches[_normals_on_path, blend].append(place)
        elif type(family) is Kernel and is_on_path and is_wide and not covariance.separate:
            batches[_kernels_on_path, blend].append(place)
        else:
            batches[_by_family, (type(family), covariance)].append(place)

    for (scorer, _), places in batches.items():
        is_alone_on_path = scorer is _normals_on_path and len(places) == 1  # Cholesky is quicker
        yield (_by_family if is_alone_on_path else scorer), places


def _by_family(settings: Sequence[Setting], data: Dataset, values: Array) -> Array:
    """Settings of one family and one covariance, which share what that family lets them."""
    family, covariance = settings[0]
    if family.uses_covariance:
        _check_invertible(data, covariance)
    return family.score_each([setting.family for setting in settings], data, covariance, values)


def _check_invertible(data: Dataset, covariance: CovarianceOptions) -> None:
    if not covariance.shrinks and covariance.known is None:
        check_rows_suffice(data.moments.width, data.moments.df)


def _normals_on_path(settings: Sequence[Setting], data: Dataset, values: Array) -> Array:
    """Normal settings that differ only in their shrinkage."""
    covariance = settings[0].covariance
    shrinkages = np.array([setting.covariance.shrinkage for setting in settings])
    paths = shrinkage_paths(data, covariance, shrinkages)
    if not covariance.separate:
        return next(paths).closeness(data.moments.means.T, values)
    by_group = [
        path.distances(values - mean[:, None]) + path.log_determinants[:, None]
        for path, mean in zip(paths, data.moments.means)
    ]
    return -np.stack(by_group, axis=1) / 2


def _kernels_on_path(settings: Sequence[Setting], data: Dataset, values: Array) -> Array:
    """Kernels on a pooled covariance of wide data, where distances cost more than their sums."""
    covariance = settings[0].covariance
    members = Members.of(data, covariance)
    amounts = np.array([setting.covariance.shrinkage for setting in settings])
    bandwidths = np.array([family.bandwidth for family, _ in settings if type(family) is Kernel])
    shrinkages = np.unique(amounts)
    (path,) = shrinkage_paths(data, covariance, shrinkages)
    log_sums = np.empty((len(settings), len(data.groups), values.shape[1]))
    for shrinkage, closeness in zip(shrinkages, path.closeness(members.values, values)):
        own = amounts == shrinkage
        log_sums[own] = log_kernel_sums(members, closeness.T, bandwidths[own].tolist())
    return log_sums - np.log(data.moments.counts)[:, None]


# The models whose runs of EM stand in for all the normal settings. The shrunk one always exists:
# at 0.01 it often failed to settle on 24 rows of 30 columns, and at 0.05 it took under 70 steps.
_SHRUNK = CovarianceOptions(separate=True, pooling=0.3, shrinkage=0.05)
_LINEAR = CovarianceOptions()
_BLENDED = CovarianceOptions(separate=True, pooling=0.3)
_QUADRATIC = CovarianceOptions(separate=True)


def _stand_in_for(covariance: CovarianceOptions) -> CovarianceOptions:
    """The model that drifts toward a singular covariance when this one would."""
    if float(covariance.shrinkage) >= float(_SHRUNK.shrinkage):
        return _SHRUNK
    if not covariance.separate:
        return _LINEAR
    return _BLENDED if covariance.pooling else _QUADRATIC


class _SharedEM:
    """The runs of EM on one fold. Each is made once, when it is first needed.

    One run serves all settings if all are sure to exist. Otherwise each setting takes the run of
    its stand-in, and is refused with it, so that none is chosen whose final fit is bound to fail.
    """

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._outcomes: dict[CovarianceOptions, Moments | DiscriminantError] = {}

    def moments(self, covariance: CovarianceOptions) -> Moments:
        """The completed moments to estimate this covariance from."""
        if self._moments_for_all is not None:
            return self._moments_for_all
        model = _stand_in_for(covariance)
        if model not in self._outcomes:
            # A slow drift would pass for settled at the loose tolerance of a trial.
            data = self._data if model.shrinks else replace(self._data, trial=False)
            try:
                self._outcomes[model] = _completed(data, model)
            except DiscriminantError as error:
                self._outcomes[model] = error
        outcome = self._outcomes[model]
        if isinstance(outcome, DiscriminantError):
            raise outcome
        return outcome

    @cached_property
    def _moments_for_all(self) -> Moments | None:
        """If the complete rows alone give each group a covariance, every likelihood is bounded."""
        try:
            estimate_gaussian(complete_rows(self._data, "EM"), _QUADRATIC)
            return _completed(self._data, _BLENDED)
        except DiscriminantError:
            return None


def _completed(data: Dataset, model: CovarianceOptions) -> Moments:
    _check_invertible(data, model)
    completed = estimate_gaussian(data, model).completed
    assert completed is not None
    return completed


def _normals_after_em(
    em: _SharedEM, settings: Sequence[Setting], data: Dataset, values: Array
) -> Array:
    """Normal settings that differ only in their shrinkage, each from the same completed moments."""
    covariance = settings[0].covariance
    check_groups_suffice(data, covariance)  # on the observed values, as its own EM would
    completed = replace(data, moments=em.moments(covariance))
    gaussians = (estimate_gaussian(completed, setting.covariance) for setting in settings)
    distances = marginal_distances_of_each(gaussians, values)
    return np.array([each.normal_log_densities() for each in distances])
