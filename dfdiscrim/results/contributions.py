"""Each variable's part of a row's log density ratio."""

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.missing import Patterns
from dfdiscrim.options import Data
from dfdiscrim.results.rowwise import as_frame_of, from_values
from dfdiscrim.stats.pairs import Pairs, coefficients

_MOST_COLUMNS = 10_000  # of an answer for several pairs


def contributions(fit: Fit, data: Data | None, pairs: Pairs) -> pd.DataFrame:
    linear = fit.linear("contributions()", "Use predict_log_proba().")
    count = len(pairs[0])
    if count > 1 and count * linear.width > _MOST_COLUMNS:
        raise DiscriminantError(
            f"{count:,} pairs of {linear.width:,} variables are past the limit of "
            f"{_MOST_COLUMNS:,} columns. Name two groups with pair=."
        )
    columns = fit.variable_index() if count == 1 else index_by_variable(fit, pairs)

    uses_gaps = fit.specification.uses_gaps
    parts_of = _parts_of_observed if uses_gaps else _parts

    def compute(values: Array, _: slice) -> Array:
        parts = parts_of(linear, pairs, values).reshape(len(columns), values.shape[1])
        return np.where(np.isfinite(parts).all(axis=0), parts, np.nan)

    return from_values(fit, data, len(columns), compute, as_frame_of(columns), uses_gaps)


def index_by_variable(fit: Fit, pairs: Pairs) -> pd.MultiIndex:
    """Every variable of one pair after another."""
    width = len(fit.variables)
    labels = [fit.group_index(), fit.group_index(), fit.variable_index()]
    codes = [*np.repeat(pairs, width, axis=1), np.tile(np.arange(width), len(pairs[0]))]
    return pd.MultiIndex(labels, codes, names=["first", "second", "variable"])


def _parts(linear: Gaussian, pairs: Pairs, values: Array) -> Array:
    """b_j (x_j - (mean1_j + mean2_j) / 2), pairs x columns x rows."""
    first, second = pairs
    middles = (linear.means[first] + linear.means[second]) / 2
    return coefficients(linear, pairs)[:, :, None] * (values - middles[:, :, None])


def _parts_of_observed(linear: Gaussian, pairs: Pairs, values: Array) -> Array:
    """`_parts` by the marginal model of the columns that each row has. A gap's part is 0."""
    parts = np.zeros((len(pairs[0]), *values.shape))
    for gaps, rows in Patterns.of(np.isnan(values)).rows_by_pattern():
        observed = np.flatnonzero(~gaps)
        if len(observed):
            found = _parts(linear.of_columns(observed), pairs, values[np.ix_(observed, rows)])
            parts[:, observed[:, None], rows] = found
        else:
            parts[:, :, rows] = np.nan
    return parts
