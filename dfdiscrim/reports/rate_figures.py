"""What goes into the figures of error rates."""

from typing import TYPE_CHECKING, Any

import numpy as np
lazy from matplotlib.axes import Axes

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.inference.estimate import Estimate
from dfdiscrim.inference.posterior_checks import calibration
from dfdiscrim.output import rate_plots

if TYPE_CHECKING:
    from dfdiscrim.results.rates import ErrorRates

_RARE_PRIOR = 0.1  # below it, posteriors crowd into a corner of linear axes


def plot_rates(rates: ErrorRates, estimate: Estimate, ax: Axes | None, kind: Any) -> Axes:
    kinds = ["roc"] if estimate.has_curve else []
    kinds.append("confusion")
    if estimate.scan is not None:
        kinds.append("calibration")
    if kind is None:
        kind = kinds[0]
    if not (isinstance(kind, str) and kind in kinds):
        raise DiscriminantError(
            f"kind={kind!r} cannot be drawn for these rates. Use {' or '.join(map(repr, kinds))}."
        )
    if kind == "roc":
        return _roc(rates, estimate, ax)
    if kind == "calibration":
        return _calibration(rates, estimate, ax)
    return _confusion(rates, ax)


def _confusion(rates: ErrorRates, ax: Axes | None) -> Axes:
    matrix = rates.matrix
    # The counts of one run would not match the colours, which are the mean of all.
    counts = rates.confusion if rates.repeats == 1 else None
    return rate_plots.confusion(
        ax,
        list(matrix.index),
        list(matrix.columns),
        matrix.to_numpy(),
        None if counts is None else counts.to_numpy(),
        ["Decisions", rates.description],
    )


def _roc(rates: ErrorRates, estimate: Estimate, ax: Axes | None) -> Axes:
    """A rule that withholds is two points: one for each way to count the withheld items."""
    curve = rates.roc
    assert curve is not None
    positive = _position_of_positive(rates)
    negative = 1 - positive
    matrix = estimate.matrix
    sensitivity = f"sensitivity {rates.sensitivity:.2f}"
    specificity = f"specificity {rates.specificity:.2f}"
    strict = (matrix[negative, positive], rates.sensitivity)
    points = {f"this rule: {sensitivity},\n{specificity}": strict}
    if matrix[:, 2:].any():
        lenient = (1 - rates.specificity, 1 - matrix[positive, negative])
        points = {
            f"withheld as negative:\n{sensitivity}": strict,
            f"withheld as positive:\n{specificity}": lenient,
        }
    return rate_plots.roc(
        ax,
        1 - curve["specificity"].to_numpy(),
        curve["sensitivity"].to_numpy(),
        "ROC curve" if rates.auc is None else f"AUC {rates.auc:.3f}",
        points,
        [f"Detecting {rates.positive}", rates.description],
    )


def _calibration(rates: ErrorRates, estimate: Estimate, ax: Axes | None) -> Axes:
    assert estimate.scan is not None and estimate.sizes is not None
    positive = None
    labels = ("Largest posterior", "Share that is in that group")
    if estimate.groups == 2:
        positive = _position_of_positive(rates)
        labels = (f"Posterior of {rates.positive}", f"Share that is {rates.positive}")
    row_weights = estimate.rule.priors / np.maximum(estimate.sizes, 1)
    is_rare = estimate.groups == 2 and 0 < estimate.rule.priors.min() < _RARE_PRIOR
    bins = calibration(estimate.scan, row_weights, positive, for_log_odds=is_rare)
    title = ["Calibration, with the groups at their priors", rates.description]
    ax = rate_plots.calibration(ax, bins.stated, bins.observed, bins.shares, labels, title)
    return rate_plots.on_log_odds(ax, [*bins.stated, *bins.observed]) if is_rare else ax


def _position_of_positive(rates: ErrorRates) -> int:
    return list(rates.matrix.index).index(rates.positive)
