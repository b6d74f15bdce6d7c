"""Where a legend goes: in an empty corner of a small panel, or beside the plot in its own panel."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.legend import Legend
lazy from matplotlib.transforms import Bbox

from dfdiscrim.arrays import Array

POINTS_PER_INCH = 72

_SMALL_PANEL = 4.5 * POINTS_PER_INCH
_CORNERS = ("upper right", "upper left", "lower right", "lower left")
_MOST_IN_CORNER = 6
_USUAL_SHARE = 0.35  # of the panel's width; a legend that needs more gets smaller type
_LARGEST_SHARE = 0.6
_MARKER_AREA = 30
_COMPACT: dict[str, Any] = {
    "frameon": False,
    "alignment": "left",
    "handlelength": 1.2,
    "handletextpad": 0.5,
    "columnspacing": 0.9,
    "labelspacing": 0.35,
    "borderpad": 0.2,
}


def size_in_points(ax: Axes) -> Array:
    """The width and height of the panel, with any room that its legend takes."""
    pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
    return pixels * POINTS_PER_INCH / ax.figure.dpi


def is_small(ax: Axes) -> bool:
    return bool(size_in_points(ax)[0] < _SMALL_PANEL)


def place_legend(
    ax: Axes, handles: Sequence[Any], texts: Sequence[str], title: str | None, *, optional: bool
) -> None:
    def make(fontsize: str, **place: Any) -> Legend:
        legend = ax.legend(
            handles,
            texts,
            title=title,
            fontsize=fontsize,
            title_fontsize=fontsize,
            **_COMPACT,
            **place,
        )
        for handle in legend.legend_handles:
            if handle is not None and hasattr(handle, "get_sizes"):
                handle.set(sizes=np.maximum(handle.get_sizes(), _MARKER_AREA), alpha=1)
        return legend

    fontsizes = ["small", "x-small", "xx-small"]
    if not is_small(ax):
        fontsizes.insert(0, "medium")
    elif len(texts) <= _MOST_IN_CORNER and not ax.images:
        ax.apply_aspect()
        for fontsize, corner in itertools.product(fontsizes[:2], _CORNERS):
            if _is_empty(ax, make(fontsize, loc=corner).get_window_extent()):
                return

    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    for fontsize in fontsizes:
        columns = math.ceil(_shares_of_panel(ax, make(fontsize, **beside))[1])
        legend = make(fontsize, ncols=columns, **beside)
        if _shares_of_panel(ax, legend)[1] > 1:  # the title takes a line from every column
            legend = make(fontsize, ncols=columns + 1, **beside)
        if _shares_of_panel(ax, legend)[0] <= _USUAL_SHARE:
            break
    else:
        if optional:
            legend.remove()
            return
    ax.set_axes_locator(_RoomForLegend(ax, legend))


class _RoomForLegend:
    """An Axes locator that narrows the plot by its legend's width, at any size of the figure."""

    def __init__(self, ax: Axes, legend: Legend) -> None:
        earlier: Any = ax.get_axes_locator()  # as an inset has
        self.earlier: Any = earlier.earlier if isinstance(earlier, _RoomForLegend) else earlier
        self.ax = ax
        self.legend = legend

    def __call__(self, ax: Any, renderer: Any) -> Bbox:
        panel = self.earlier(ax, renderer) if self.earlier else ax.get_position(original=True)
        if ax.get_legend() is not self.legend or not self.legend.get_visible():
            return panel
        gap = self.legend.borderaxespad * self.legend.prop.get_size_in_points()
        pixels = self.legend.get_window_extent(renderer).width
        pixels += 2 * gap * ax.figure.dpi / POINTS_PER_INCH
        pixels += _intrusion(ax, panel.transformed(ax.figure.transSubfigure), renderer)
        share = pixels / ax.figure.bbox.width / panel.width
        return panel.shrunk(1 - min(share, _LARGEST_SHARE), 1)

    def get_subplotspec(self) -> Any:
        """`tight_layout` asks this of a locator."""
        return self.ax.get_subplotspec()


def _intrusion(ax: Axes, panel: Bbox, renderer: Any) -> float:
    """How many pixels the next panel's labels reach into this one, as in a grid with no layout."""
    if ax.figure.get_layout_engine() is not None:
        return 0
    reach = 0.0
    middle = panel.intervaly.mean()
    for other in ax.figure.axes:
        box = other.bbox
        is_next = panel.x1 <= box.x0 < panel.x1 + panel.width and box.containsy(middle)
        if is_next and (labels := other.yaxis.get_tightbbox(renderer)):
            reach = max(reach, panel.x1 - labels.x0)
    return reach


def _shares_of_panel(ax: Axes, legend: Legend) -> Array:
    """The legend's width and height over the panel's."""
    pixels = np.array(legend.get_window_extent().size)
    return pixels * POINTS_PER_INCH / ax.figure.dpi / size_in_points(ax)


def _is_empty(ax: Axes, box: Bbox) -> bool:
    """Whether the box, in pixels, lies within the plot and is clear of all that is drawn."""
    if not all(ax.bbox.contains(*corner) for corner in box.corners()):
        return False
    box = box.padded(0.03 * ax.bbox.width)
    for points in ax.collections:
        if box.count_contains(ax.transData.transform(np.asarray(points.get_offsets()))):
            return False
    for shapes, filled in ((ax.lines, False), (ax.patches, True)):
        for shape in shapes:
            if shape.get_transform().transform_path(shape.get_path()).intersects_bbox(box, filled):
                return False
    return not any(box.overlaps(text.get_window_extent()) for text in ax.texts)
