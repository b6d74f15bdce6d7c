"""The territorial map: a fit's decisions over two canonical axes."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from dfdiscrim.arguments import number
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.options import position_of
from dfdiscrim.output import score_plots
from dfdiscrim.reports.figures import canonical_scatter, canonical_wording
from dfdiscrim.reports.planes import Plane, decide_over

_MARGIN = 0.06  # beyond the points, as a share of their range
_DEVIATIONS_AROUND_CENTROIDS = 3  # where there are no points


def names_an_axis(label: object) -> bool:
    return isinstance(label, str) and re.fullmatch(r"LD\d+", label) is not None


def territorial_map(
    fit: Fit, x: Hashable, y: Hashable, hold: Mapping[Hashable, Any], ax: Axes | None
) -> Axes:
    axes = fit.axes
    names = Levels(None, tuple(f"LD{axis + 1}" for axis in range(len(axes.eigenvalues))))
    if len(names) < 2:
        raise DiscriminantError(
            "The territorial map needs two canonical axes, and with two groups or one column "
            "there is only LD1. Use plot(), which draws it."
        )
    shown = choose_two(names, x, y, "canonical axis")
    others = Levels(
        None, tuple(name for axis, name in enumerate(names.values) if axis not in shown)
    )
    held = np.zeros(len(names))
    for name, value in hold.items():
        position_of("hold", name, others, "held axis")
        held[names.positions[name]] = number(f"hold[{name!r}]", value, -1e100, 1e100)

    scatter, notes = canonical_scatter(fit, shown, None)
    assert scatter.centroids is not None
    spanned = scatter.in_view
    if not spanned.size:
        reach = _DEVIATIONS_AROUND_CENTROIDS
        spanned = np.hstack([scatter.centroids.T - reach, scatter.centroids.T + reach])
    margin = _MARGIN * np.maximum(np.ptp(spanned, axis=1), 1)
    limits = np.column_stack([spanned.min(axis=1) - margin, spanned.max(axis=1) + margin])

    # With coefficients A and the pooled covariance S, A' S A = I. So origin + S A s has the scores
    # s, and is the nearest such point to the origin.
    steps = fit.pooled.covariances[0].times(axes.coefficients)
    plane = Plane(axes.origin + steps @ held, steps[:, shown])
    regions = score_plots.Regions(*decide_over(fit, plane, limits), fit.rule.outcomes)
    wording = canonical_wording(fit, shown, notes + _notes_on_held(fit, hold))
    return score_plots.plane(ax, wording, scatter, regions=regions)


def choose_two(able: Levels, x: Hashable, y: Hashable, kind: str) -> list[int]:
    """The positions of x and y among two or more. For None, the first that is not named."""
    named = {
        name: position_of(name, label, able, kind)
        for name, label in (("x", x), ("y", y))
        if label is not None
    }
    if len(set(named.values())) < len(named):
        raise DiscriminantError(f"x and y both name {x!r}. Choose two different ones.")
    spare = (place for place in range(len(able)) if place not in named.values())
    return [named[name] if name in named else next(spare) for name in ("x", "y")]


def _notes_on_held(fit: Fit, hold: Mapping[Hashable, Any]) -> list[str]:
    """A linear rule depends on the axes alone, and any other on every column."""
    deciding = len(fit.axes.eigenvalues)
    if fit.classifier.linear is None or fit.rule.min_typicality is not None:
        deciding = len(fit.variables)
    notes = [f"{name} is held at {value:g}." for name, value in hold.items()]
    if deciding > 2 + len(hold):
        notes.append("Regions hold the other dimensions at their mean, and points do not.")
    return notes
