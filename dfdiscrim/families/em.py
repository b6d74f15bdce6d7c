"""Means and scatter of incomplete rows, by EM (Dempster, Laird and Rubin, JRSS B 39, 1977).

Each step fills the missing values with what the current model expects, adds the covariance of those
guesses, and estimates again. Shrinkage and pooling are part of every step. Two steps at a time are
extrapolated by Varadhan and Roland's SQUAREM (Scandinavian Journal of Statistics 35, 2008).
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.missing import Conditional, batches_of, complete_and_incomplete
from dfdiscrim.moments.moments import DenseScatter, Moments, merge
from dfdiscrim.moments.sample import Block, Sample, in_own_group
from dfdiscrim.progress import progress

# Of three steps each. Plain EM gains ten digits in that many if each step cuts the error by 5%.
_MOST_ROUNDS = 150


def em_moments(
    sample: Sample,
    start: Moments,
    separate: bool,
    estimate: Callable[[Moments], Gaussian],
    tolerance: float,
) -> Moments:
    """The moments that give themselves back. `estimate` makes a model of any moments."""
    scatter = start.scatter if separate else start.scatter.pooled()
    scatter = DenseScatter(scatter.matrices, separate)
    moments = Moments(start.counts, start.means, scatter, iterated=True)
    if not start.width:  # as in a fold where selection kept no column
        return moments
    gaussian = estimate(moments)
    # The model's covariances divide by their degrees of freedom, and those of EM by the rows.
    rows = start.counts if separate else start.counts.sum()
    step = _step_on(sample, separate, scales=np.minimum(gaussian.df / rows, 1))

    cause = f"it was still moving after {3 * _MOST_ROUNDS} steps."
    try:
        for _ in progress(range(_MOST_ROUNDS), _MOST_ROUNDS, "EM, at most"):
            # Two plain steps.
            first = step(gaussian)
            after_first = estimate(first)
            if _has_settled(gaussian, after_first, tolerance):
                return first
            second = step(after_first)
            after_second = estimate(second)
            if _has_settled(after_first, after_second, tolerance):
                return second

            # The longest leap along their path that gives a model, and one step to steady it.
            leaps = _extrapolated(moments, first, second)
            moments = second
            gaussian = after_second
            for guess in leaps:
                try:
                    leap = estimate(guess)
                    steadied = step(leap)
                    gaussian = estimate(steadied)
                except DiscriminantError:  # the leap has left the positive definite matrices
                    continue
                if _has_settled(leap, gaussian, tolerance):
                    return steadied
                moments = steadied
                break
    except DiscriminantError as error:
        cause = f"it ends in a singular covariance. {str(error).partition('. ')[0]}."
    raise DiscriminantError(
        f"The fit to the incomplete rows did not settle: {cause} There are too few values for so "
        'many columns. Use more shrinkage, such as shrinkage=0.1 or "auto", or fewer terms.'
    )


def _step_on(sample: Sample, separate: bool, scales: Array) -> Callable[[Gaussian], Moments]:
    """A step of EM. Complete rows add the same to every step, so they are summed only once."""
    if sample.lazy:  # Dask would read each partition, and sort its rows out, at every step
        return lambda gaussian: expected_moments(sample, gaussian, scales)
    complete, incomplete = complete_and_incomplete(sample)
    fixed = complete.moments(separate)
    fixed = fixed if separate else fixed.pooled()
    fixed = replace(fixed, scatter=DenseScatter(fixed.scatter.matrices, separate), iterated=True)
    if not any(part.frequencies().any() for part in incomplete.parts):  # as may be in a fold
        return lambda _: fixed

    def step(gaussian: Gaussian) -> Moments:
        expected = expected_moments(incomplete, gaussian, scales)
        return replace(merge([fixed, expected]), iterated=True)

    return step


def expected_moments(
    sample: Sample, gaussian: Gaussian, scales: Array, weigh: Callable[[Block], Array] | None = None
) -> Moments:
    """One step: the moments that the rows are expected to have under `gaussian`.

    Each covariance is taken times its entry in `scales`. With `weigh`, a row counts so many times
    its frequency, and the counts are the sums of those weights.
    """
    groups, width = gaussian.means.shape

    def of_block(block: Block) -> tuple[Array, Array, Array]:
        """Sums of weights, of residuals about the current means, and of their products."""
        weights = np.zeros(groups)
        sums = np.zeros((groups, width))
        products = np.zeros((len(gaussian.covariances), width, width))
        for place, covariance in enumerate(gaussian.covariances):
            rows = block if gaussian.is_pooled else block.where(block.codes == place)
            missing = np.isnan(rows.values)
            conditional = Conditional([covariance], batches_of(missing))
            residuals = np.where(missing, 0, gaussian.residuals(rows.values, rows.codes))
            residuals = conditional.filled(residuals)[0]
            own = rows.frequencies if weigh is None else rows.frequencies * weigh(rows)
            members = in_own_group(own, rows.codes, groups)
            weights += members.sum(axis=1)
            sums += members @ residuals.T
            residuals *= np.sqrt(own)
            products[place] = residuals @ residuals.T
            products[place] += scales[place] * conditional.total_covariance(rows.frequencies)
        return weights, sums, products

    # The E step.
    weights, sums, products = (np.sum(parts, axis=0) for parts in zip(*sample.scan(of_block)))

    # The M step: move the means, and centre the products on the new ones.
    shifts = sums / np.where(weights > 0, weights, 1)[:, None]  # a group may have no rows here
    if gaussian.is_pooled:
        products -= shifts.T @ sums
    else:
        products -= shifts[:, :, None] * sums[:, None, :]
    products = (products + products.transpose(0, 2, 1)) / 2
    scatter = DenseScatter(products, not gaussian.is_pooled)
    return Moments(weights, gaussian.means + shifts, scatter, iterated=True)


# Each has half the excess of the last over a plain step, so the sixth has 3% of the first's.
_MOST_LEAPS = 6


def _extrapolated(start: Moments, first: Moments, second: Moments) -> Iterator[Moments]:
    """With the step r and its change v: start + 2 a r + a^2 v, for a = |r| / |v| and then less."""
    spread = np.sqrt(second.within_diagonal)
    path = (start, first, second)
    means = np.array([moments.means for moments in path])
    matrices = np.array([moments.scatter.matrices for moments in path])

    def length(order: int) -> float:
        """|r| for order 1 and |v| for order 2, on the scale of correlations."""
        of_means = np.diff(means, order, axis=0)[0] * np.sqrt(second.df) / spread
        of_matrices = np.diff(matrices, order, axis=0)[0] / np.outer(spread, spread)
        return float(np.hypot(np.linalg.norm(of_means), np.linalg.norm(of_matrices)))

    def leap(values: Array, reach: float) -> Array:
        step, next_step = np.diff(values, axis=0)
        return values[0] + 2 * reach * step + reach**2 * (next_step - step)

    longest = max(length(1) / max(length(2), 1e-300), 1)  # a = 1 gives the second step
    for reach in 1 + (longest - 1) / 2 ** np.arange(_MOST_LEAPS):
        scatter = DenseScatter(leap(matrices, reach), second.by_group)
        if (scatter.diagonals >= 0).all() and np.isfinite(scatter.matrices).all():
            yield replace(second, means=leap(means, reach), scatter=scatter)


# The last step, in standard deviations.
_TOLERANCE = 1e-9  # beyond any digit that is printed
_TOLERANCE_IN_FOLDS = 1e-6  # a fold's estimates are never printed, and only score held-out rows
_TOLERANCE_IN_TRIALS = 3e-3  # a third of the standard error of a mean of 10,000 rows

# The last step in a log determinant. A covariance that drifts toward singularity hardly moves in
# its entries, but its determinant keeps falling.
_VOLUME_TOLERANCE = 1e-6


def tolerance_for(data: Dataset) -> float:
    """The step, in standard deviations, at which an iteration on these rows has settled."""
    return _TOLERANCE_IN_TRIALS if data.trial else _TOLERANCE


def em_tolerance_for(data: Dataset) -> float:
    """The same for EM, which also stops sooner in a fold."""
    return _TOLERANCE_IN_FOLDS if data.resampled and not data.trial else tolerance_for(data)


def _has_settled(old: Gaussian, new: Gaussian, tolerance: float) -> bool:
    """Whether the means, the covariances and their determinants have all stopped moving."""
    spreads = np.sqrt([covariance.variances for covariance in new.covariances])
    rounding = 1e-15 * np.abs(new.means / spreads).max()  # of the means
    changes = [np.abs((new.means - old.means) / spreads).max()]
    for before, after, spread in zip(old.covariances, new.covariances, spreads):
        changes.append(np.abs((after.matrix - before.matrix) / np.outer(spread, spread)).max())
    volume_change = np.abs(new.log_determinants - old.log_determinants).max()
    has_steady_volume = volume_change < max(_VOLUME_TOLERANCE, tolerance)
    return bool(max(changes) < tolerance + rounding and has_steady_volume)
