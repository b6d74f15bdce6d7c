"""Scoring many settings on one fold, from as much shared work as they allow."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.base import Setting
from dfdiscrim.families.estimation import check_rows_suffice


def score_settings(
    settings: Sequence[Setting], data: Dataset, values: Array
) -> tuple[Array, list[DiscriminantError]]:
    """Fit each setting to `data`, and give the log densities of `values` (columns x rows).

    They are settings x groups x rows, and NaN for a setting that cannot be fitted. The refusals of
    those come second.
    """
    log_densities = np.zeros((len(settings), len(data.groups), values.shape[1]))
    if not data.moments.width:
        return log_densities, []
    batches = defaultdict(list)
    for place, (family, covariance) in enumerate(settings):
        batches[type(family), covariance].append(place)
    refusals = []
    for (kind, covariance), places in batches.items():
        families = [settings[place].family for place in places]
        try:
            if kind.uses_covariance and not covariance.shrinks and covariance.known is None:
                check_rows_suffice(data.moments.width, data.moments.df)
            with np.errstate(all="ignore"):
                log_densities[places] = kind.score_each(families, data, covariance, values)
        except DiscriminantError as error:
            log_densities[places] = np.nan
            refusals.append(error)
    return log_densities, refusals
