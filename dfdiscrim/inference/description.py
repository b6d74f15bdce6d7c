"""Each group's count, mean and standard deviation in each column."""

from functools import partial

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import TrainingSet
from dfdiscrim.moments.sample import Block


def describe_groups(data: TrainingSet) -> dict[str, Array]:
    """`count`, `mean` and `std`, each k x p, of the values that were observed."""
    moments = data.moments
    if moments.by_group and not data.has_gaps:
        counts = np.broadcast_to(moments.counts[:, None], moments.means.shape)
        means = moments.means
        squares = moments.scatter.diagonals
    else:
        sample = data.rows("Describing each group", "Refit on the data.")
        # Sums about the fitted means stay accurate far from the origin.
        counts, sums, squares = np.sum(sample.scan(partial(_sums, centres=moments.means)), axis=0)
        shifts = sums / np.where(counts > 0, counts, np.nan)
        means = moments.means + shifts
        squares = np.maximum(squares - sums * shifts, 0)
    variances = squares / np.where(counts > 1, counts - 1, np.nan)
    return {"count": counts.astype(np.int64), "mean": means, "std": np.sqrt(variances)}


def _sums(block: Block, centres: Array) -> Array:
    """The observed values' counts, and their sums and squares about `centres`: 3 x k x p."""
    sums = np.zeros((3, *centres.shape))
    for group in np.unique(block.codes):
        members = block.where(block.codes == group)
        observed = ~np.isnan(members.values)
        residuals = np.where(observed, members.values - centres[group, :, None], 0)
        sums[:, group] = [
            part @ members.frequencies for part in (observed, residuals, residuals**2)
        ]
    return sums
