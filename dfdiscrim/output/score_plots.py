"""Drawing scores: histograms of one, a plane of two, and distances against their quantiles.

Each plot takes what is to be shown, already computed, and returns the Axes.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import to_rgba_array
lazy from matplotlib.patches import Patch

from dfdiscrim.arrays import Array
from dfdiscrim.output import plot_style
from dfdiscrim.output.plot_style import GREY, colour, ink, is_small, marker
lazy from dfdiscrim.output.point_labels import PointLabels

# What is to be shown


class Wording(NamedTuple):
    """`caption` is a list of sentences. `short_axes` stand in for `axes` in a small panel."""

    groups: Sequence[object]
    legend_title: object
    axes: Sequence[object]
    caption: Sequence[str]
    short_axes: Sequence[object] | None = None


class Marks(NamedTuple):
    """Named points, 1 or 2 x marks: new specimens, or the tips of arrows.

    Those that are `beyond` the view are drawn at its edge, and `imputed` ones are hollow.
    """

    points: Array
    names: Sequence[object]
    beyond: Array | None = None
    imputed: Array | None = None


class Scatter(NamedTuple):
    """`points` is 2 x rows, and `codes` are their groups.

    `centroids` is groups x 2, with NaN where there is none. `outlines` are 2 x vertices, by group.
    Points that are `beyond` the view are drawn at its edge, and `imputed` ones are hollow.
    """

    points: Array
    codes: Array
    centroids: Array | None = None
    outlines: dict[int, Array] | None = None
    beyond: Array | None = None
    imputed: Array | None = None

    @property
    def in_view(self) -> Array:
        return self.points if self.beyond is None else self.points[:, ~self.beyond]


class Regions(NamedTuple):
    """`decided` is y x x, and holds a group, then each of `outcomes`, or -1 for no answer."""

    x: Array
    y: Array
    decided: Array
    outcomes: Sequence[str]


# The plots

_LINE_STYLES = ("-", "--", ":", "-.")
_HEIGHT_OF_SPECIMENS = 0.04  # as a share of the tallest bar


def histograms(
    ax: Axes | None,
    wording: Wording,
    edges: Array,
    heights: Array,
    *,
    cutoff: float | None = None,
    zone: Sequence[float] | None = None,
    specimens: Marks | None = None,
) -> Axes:
    """One outline for each group, from `heights` of groups x bins, with the doubtful `zone`."""
    ax = _new_axes(ax, wording)
    handles: list[Any] = [
        ax.stairs(
            height,
            edges,
            fill=True,
            lw=1.3,
            ls=_LINE_STYLES[group % len(_LINE_STYLES)],
            edgecolor=colour(group),
            facecolor=(colour(group), 0.3),
        )
        for group, height in enumerate(heights)
    ]
    entries = list(wording.groups)

    # The rule, and any new specimens.
    if cutoff is not None:
        handles.append(ax.axvline(cutoff, color=ink(ax), lw=1.3))
        entries.append(f"cut-off {cutoff:.5g}")
    if zone is not None:
        handles.append(ax.axvspan(zone[0], zone[1], facecolor=(GREY, 0.32), lw=0, zorder=0))
        entries.append("doubtful")
    labels = PointLabels(ax)
    if specimens is not None:
        height = np.full_like(specimens.points, _HEIGHT_OF_SPECIMENS * heights.max())
        on_axis = specimens._replace(points=np.vstack([specimens.points, height]))
        handles.append(_mark_specimens(ax, on_axis, labels))
        entries.append("new")
    return _finish(ax, labels, handles, entries, wording)


_FEW_GROUPS = 6  # with more, colour and marker no longer suffice, and centroids are named
_MANY_GROUPS = 12  # with more, points and outlines are faint, so that the centroids stand out
_MOST_GROUPS_NAMED = 60  # with more, the names would cover the plot


def plane(
    ax: Axes | None,
    wording: Wording,
    scatter: Scatter,
    *,
    regions: Regions | None = None,
    arrows: Marks | None = None,
    specimens: Marks | None = None,
) -> Axes:
    """The groups on two axes. Without `regions`, which set the limits, the two have one scale."""
    ax = _new_axes(ax, wording)
    groups = len(wording.groups)
    labels = PointLabels(ax)

    # The groups.
    handles = _draw_points(ax, scatter, groups)
    entries = list(wording.groups)
    _draw_outlines_and_centroids(ax, scatter, groups)
    named = False
    if scatter.centroids is not None and _FEW_GROUPS < groups <= _MOST_GROUPS_NAMED:
        named = True
        for name, centroid in zip(wording.groups, scatter.centroids):
            if np.isfinite(centroid).all():
                labels.add(name, centroid, fontweight="bold")

    # What is laid over and under them.
    if arrows is not None:
        _draw_arrows(ax, arrows, labels)
    if specimens is not None:
        handles.append(_mark_specimens(ax, specimens, labels))
        entries.append("new")
    if regions is not None:
        for outcome, handle in _draw_regions(ax, regions, groups).items():
            handles.append(handle)
            entries.append(outcome)
        if groups > _FEW_GROUPS and _name_regions(ax, regions, wording.groups, scatter.centroids):
            wording = wording._replace(caption=[*wording.caption, "Italics name regions."])
    if _has_imputed(scatter) or _has_imputed(specimens):
        wording = wording._replace(caption=[*wording.caption, "Hollow marks have missing values."])

    # The view, which can be fixed now that all else is drawn.
    _draw_points_at_edge(ax, scatter)
    if regions is None:
        # Limits that have points at their edge are fixed, and must not grow to fill the panel.
        ax.set_aspect("equal", adjustable="datalim" if ax.get_autoscale_on() else "box")
    return _finish(ax, labels, handles, entries, wording, groups_are_named=named)


# So many rows, evenly spaced in rank, trace the curve. As many again of the furthest show its tail.
_MOST_POINTS = 2000
_LOG_SCALE_FROM = 10  # times the largest quantile, where one row would flatten all the others


def quantile_plot(
    ax: Axes | None,
    quantiles_at: Callable[[Array], Array],
    distances: Array,
    codes: Array,
    groups: pd.Index,
    labels: Sequence[object],
    x_label: str,
) -> Axes:
    """`distances` are in increasing order, and `labels` name the last of them."""
    ax = plot_style.new_axes(ax, x_label, "Squared distance from own group")

    # Thin the rows.
    ranks = np.arange(len(distances))
    ranks = np.union1d(ranks[:: 1 + len(ranks) // _MOST_POINTS], ranks[-_MOST_POINTS:])
    quantiles = quantiles_at(ranks)
    distances = distances[ranks]

    # The line of equality, the groups' points, and the names of the furthest.
    ax.plot(quantiles, quantiles, color=GREY, lw=0.8)
    handles = []
    for group in range(len(groups)):
        members = codes[ranks] == group
        x = quantiles[members]
        y = distances[members]
        handles.append(ax.scatter(x, y, s=16, color=colour(group), marker=marker(group), lw=0))
    for label, x, y in zip(labels[::-1], quantiles[::-1], distances[::-1]):
        plot_style.annotate(ax, label, (x, y), (-4, 2), ha="right")
    if distances[-1] > _LOG_SCALE_FROM * quantiles[-1]:
        ax.set(xscale="log", yscale="log")
    return plot_style.legend(ax, handles, list(groups), groups.name)


def _new_axes(ax: Axes | None, wording: Wording) -> Axes:
    if ax is not None and wording.short_axes is not None and is_small(ax):
        return plot_style.new_axes(ax, *wording.short_axes)
    return plot_style.new_axes(ax, *wording.axes, large=len(wording.groups) > _MANY_GROUPS)


def _finish(
    ax: Axes,
    labels: PointLabels,
    handles: Sequence[Any],
    entries: Sequence[object],
    wording: Wording,
    groups_are_named: bool = False,
) -> Axes:
    plot_style.caption(ax, wording.caption)
    plot_style.legend(ax, handles, entries, wording.legend_title, optional=groups_are_named)
    labels.arrange()
    return ax


# The groups' points

_FEW_POINTS = 1000  # with more, points are smaller and fainter, so that they hide each other less


def _draw_points(ax: Axes, scatter: Scatter, groups: int) -> list[Any]:
    x, y = scatter.points
    codes = scatter.codes
    if scatter.beyond is not None:
        codes = np.where(scatter.beyond, -1, codes)

    # The more crowded the plot, the smaller and fainter its points.
    area = 18.0
    alpha = 0.75
    if len(scatter.codes) > _FEW_POINTS:
        area = 9
        alpha = 0.55
    if groups > _MANY_GROUPS:
        alpha /= 2
    if is_small(ax):
        area /= 2

    hollow = np.zeros(len(codes), dtype=bool) if scatter.imputed is None else scatter.imputed

    def draw(group: int, chosen: Array, **look: Any) -> Any:
        own = chosen & (codes == group)
        return ax.scatter(x[own], y[own], s=area, alpha=alpha, marker=marker(group), **look)

    handles = [draw(group, ~hollow, lw=0, color=colour(group)) for group in range(groups)]
    for group in np.intersect1d(codes[hollow], range(groups)).tolist():
        draw(group, hollow, lw=0.8, fc="none", ec=colour(group), gid=f"imputed{group}")
    return handles


def _has_imputed(marks: Scatter | Marks | None) -> bool:
    return marks is not None and marks.imputed is not None and bool(marks.imputed.any())


def _draw_points_at_edge(ax: Axes, scatter: Scatter) -> None:
    """Arrowheads in the groups' colours, which point to where the rows lie."""
    if scatter.beyond is None or not scatter.beyond.any():
        return
    points = scatter.points[:, scatter.beyond]
    colours = np.array([colour(group) for group in scatter.codes[scatter.beyond]])
    at_edge = _within_fixed_view(ax, points)
    across, up = points - at_edge
    heads = np.select([across > 0, across < 0, up > 0], [">", "<", "^"], "v")
    for head in np.unique(heads).tolist():
        own = heads == head
        look: dict[str, Any] = {"edgecolor": ink(ax), "lw": 0.6, "clip_on": False, "zorder": 4}
        x, y = at_edge[:, own]
        ax.scatter(x, y, s=50, c=colours[own], marker=head, gid="beyond", **look)


def _within_fixed_view(ax: Axes, points: Array) -> Array:
    """Fix the limits around what has been drawn, and give the nearest points (2 x any) within."""
    limits = np.array([ax.get_xlim(), ax.get_ylim()])
    ax.set_autoscale_on(False)
    return np.clip(points, limits.min(axis=1)[:, None], limits.max(axis=1)[:, None])


def _draw_outlines_and_centroids(ax: Axes, scatter: Scatter, groups: int) -> None:
    crowded = groups > _MANY_GROUPS
    for group, outline in (scatter.outlines or {}).items():
        ax.plot(
            *outline,
            color=colour(group),
            lw=0.6 if crowded else 1.1,
            alpha=0.55 if crowded else 1,
            gid=f"outline{group}",
        )
    if scatter.centroids is None:
        return
    for group, centroid in enumerate(scatter.centroids):
        ax.plot(
            *centroid,
            marker=marker(group),
            ms=5.5 if is_small(ax) else 8,
            mfc=colour(group),
            mec=ink(ax),
            mew=0.8,
            zorder=4,
            gid=f"centroid{group}",
        )


# Arrows and new specimens


def _draw_arrows(ax: Axes, arrows: Marks, labels: PointLabels) -> None:
    shaft = {
        "arrowstyle": "-|>,head_length=0.45,head_width=0.15",
        "color": ink(ax),
        "lw": 0.8,
        "shrinkA": 0,
        "shrinkB": 0,
    }
    for name, tip in zip(arrows.names, arrows.points.T):
        ax.annotate("", tuple(tip), (0, 0), arrowprops=shaft, zorder=4.5, in_layout=False)
        labels.add(name, tip, tail=np.zeros(2))
    ax.update_datalim(1.1 * arrows.points.T)  # with room for the labels
    ax.autoscale_view()


_MOST_SPECIMENS_NAMED = 15  # with more, stars and names would hide the groups


def _mark_specimens(ax: Axes, specimens: Marks, labels: PointLabels) -> Any:
    points = specimens.points
    if specimens.beyond is not None and specimens.beyond.any():
        ax.update_datalim(points[:, ~specimens.beyond].T)
        ax.autoscale_view()
        points = _within_fixed_view(ax, points)

    # Many specimens are small crosses, and a few are named stars.
    solid: dict[str, Any] = {"marker": "+", "s": 22, "lw": 0.7}
    hollow: dict[str, Any] = {"marker": "P", "s": 26, "lw": 0.5}
    if len(specimens.names) <= _MOST_SPECIMENS_NAMED:
        solid = {"marker": "*", "s": 130, "lw": 0.6, "edgecolor": ax.get_facecolor()}
        hollow = {"marker": "*", "s": 110, "lw": 0.9}
        for name, point in zip(specimens.names, points.T):
            labels.add(name, point, fontstyle="italic")

    look: dict[str, Any] = {"zorder": 4.7, "clip_on": ax.get_autoscale_on()}
    if specimens.imputed is not None and specimens.imputed.any():
        x, y = points[:, specimens.imputed]
        ax.scatter(x, y, fc=ax.get_facecolor(), ec=ink(ax), gid="imputed", **hollow, **look)
        points = points[:, ~specimens.imputed]
    x, y = points
    return ax.scatter(x, y, color=ink(ax), gid="specimens", **solid, **look)


# The regions of each decision


def _draw_regions(ax: Axes, regions: Regions, groups: int) -> dict[str, Any]:
    """Fill and bound the regions, and give legend handles for the outcomes that are not groups."""
    x, y, decided, outcomes = regions
    greys = {"doubtful": (GREY, 0.45), "atypical": (GREY, 0.08)}
    fills = [(colour(group), 0.22) for group in range(groups)]
    fills += [greys[outcome] for outcome in outcomes]
    fills.append((GREY, 0))  # for the code -1
    extent = (x[0], x[-1], y[0], y[-1])
    image = to_rgba_array(fills)[decided]
    ax.imshow(image, origin="lower", extent=extent, aspect="auto", interpolation="antialiased")

    # The boundaries.
    present = np.unique(decided)
    if len(present) > 1:
        for code in present:
            ax.contour(x, y, decided == code, levels=[0.5], colors=GREY, linewidths=0.6, zorder=0.5)
    ax.set(xlim=extent[:2], ylim=extent[2:])
    return {
        outcome: Patch(facecolor=fills[code], edgecolor=GREY, lw=0.6)
        for code, outcome in enumerate(outcomes, groups)
        if code in present
    }


# From a region's middle to its edge, as a share of the plot. A name would overflow a thinner one.
_LEAST_DEPTH_NAMED = 0.025


def _name_regions(
    ax: Axes, regions: Regions, names: Sequence[object], centroids: Array | None
) -> bool:
    """Name each roomy region that its own centroid does not, and say whether there were any."""
    x, y, decided, _ = regions
    any_named = False
    for group in np.intersect1d(decided, range(len(names))):
        if centroids is not None:
            across, up = centroids[group]
            if decided[np.abs(y - up).argmin(), np.abs(x - across).argmin()] == group:
                continue
        # The name goes at the point that is deepest within the region.
        depths = scipy.ndimage.distance_transform_edt(np.pad(decided == group, 1))[1:-1, 1:-1]
        if depths.max() >= _LEAST_DEPTH_NAMED * len(x):
            row, column = np.unravel_index(depths.argmax(), depths.shape)
            look = {"ha": "center", "va": "center", "fontstyle": "italic", "zorder": 3}
            plot_style.annotate(ax, names[group], (x[column], y[row]), (0, 0), **look)
            any_named = True
    return any_named


# The groups' outlines, as 2 x vertices

COVERAGE = 0.95

_ANGLES = np.linspace(0, 2 * np.pi, 181)
_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_FLAT = 1e-12  # a variance this far below the largest is rounding
_CLEARANCE = 1.001  # so that the last point held lies within the polygon that is drawn


def sample_ellipse(points: Array, weights: Array) -> Array:
    """The least ellipse, of the points' own mean and covariance, that holds COVERAGE of them.

    Its size is a quantile of their distances, so it keeps its claim if they are not normal.
    Points on one line give a segment.
    """
    centre = np.average(points, axis=1, weights=weights)
    root = _root(np.cov(points, aweights=weights, ddof=0))
    distances = np.hypot(*np.linalg.pinv(root) @ (points - centre[:, None]))
    radius = np.quantile(distances, COVERAGE, weights=weights, method="inverted_cdf")
    return centre[:, None] + _CLEARANCE * radius * root @ _CIRCLE


def normal_ellipse(centre: Array, covariance: Array) -> Array:
    """The ellipse that holds COVERAGE of a bivariate normal distribution."""
    radius = np.sqrt(-2 * np.log(1 - COVERAGE))  # since P(distance > r) is exp(-r^2 / 2)
    return centre[:, None] + radius * _root(covariance) @ _CIRCLE


def hull(points: Array) -> Array:
    """The convex hull. Points on one line give a segment."""
    try:
        vertices = scipy.spatial.ConvexHull(points.T).vertices
    except scipy.spatial.QhullError:
        along = points[np.ptp(points, axis=1).argmax()]
        vertices = np.array([along.argmin(), along.argmax()])
    return points[:, np.append(vertices, vertices[0])]


def _root(covariance: Array) -> Array:
    """R with R R' = the covariance, which may be singular."""
    variances, directions = np.linalg.eigh(covariance)
    variances[variances < _FLAT * variances.max()] = 0
    return directions * np.sqrt(variances)
