"""What every figure shares: its Axes, the groups' colours and markers, text and the legend."""

import itertools
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.legend import Legend
lazy from matplotlib.patheffects import withStroke
lazy from matplotlib.text import Annotation
lazy from matplotlib.transforms import Bbox

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError, import_extra
from dfdiscrim.output.document import plain

# The Axes

POINTS_PER_INCH = 72
NEW_SPECIMENS = "To mark new specimens, use data=, as in fit.plot(data=new)."

_FIGURE_INCHES = (7, 4.6)
_LARGE_FIGURE_INCHES = (8.5, 7)
# A narrower panel, such as one of a grid, has no room for full-size type and a legend beside it.
_SMALL_PANEL = 4.5 * POINTS_PER_INCH


def new_axes(ax: Axes | None, x: object, y: object, *, large: bool = False) -> Axes:
    """The user's Axes, or those of a new figure, with these labels."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        inches = _LARGE_FIGURE_INCHES if large else _FIGURE_INCHES
        ax = pyplot.subplots(figsize=inches, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    check_axes(ax)
    ax.set(xlabel=as_plot_text(x), ylabel=as_plot_text(y))
    return ax


def check_axes(ax: object) -> None:
    """Refuse an `ax` that is neither None nor matplotlib's Axes."""
    if ax is None or isinstance(ax, import_extra("matplotlib.axes", "plot").Axes):
        return
    advice = "Pass one panel, or leave ax out."
    if is_data(ax):
        advice = NEW_SPECIMENS
    raise DiscriminantError(
        f"ax must be a matplotlib Axes, and this is of type {type(ax).__name__}. {advice}"
    )


def is_data(value: object) -> bool:
    """Whether this is a frame, a Series or a mapping: what `predict` would take."""
    return isinstance(value, Mapping) or hasattr(value, "dtypes")


def is_small(ax: Axes) -> bool:
    return bool(_size_in_points(ax)[0] < _SMALL_PANEL)


def _size_in_points(ax: Axes) -> Array:
    """The width and height of the panel, with any room that its legend takes."""
    pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
    return pixels * POINTS_PER_INCH / ax.figure.dpi


# Colours and markers

GREY = "#777777"
# The first six are Okabe and Ito's, for colour-blind readers. All show on white and on black.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#8A4FE0", "#8C8C1E", "#C2183C", "#94684E", "#6CCB2E", "#F032C8", "#1CCFC0"),
)
# Markers tell groups apart in print. With one fewer than colours, 156 groups differ in the pair.
_MARKERS = "os^Dv<>PXpdh"


def colour(group: int) -> str:
    return _COLOURS[group % len(_COLOURS)]


def marker(group: int) -> str:
    return _MARKERS[group % len(_MARKERS)]


def ink(ax: Axes) -> Any:
    """The colour of text in the style in use: dark on a light page, and light on a dark one."""
    return ax.xaxis.label.get_color()


# Text

_LETTER_WIDTH = 0.54  # on average, as a share of the font's size


def as_plot_text(label: object) -> str:
    """A user's label, which matplotlib must not read as mathematics."""
    return plain(label).replace("$", r"\$")


def annotate(
    ax: Axes, text: object, at: Any, offset: tuple[float, float], **style: Any
) -> Annotation:
    """Write `text` at `offset` points from the data point `at`, legibly over whatever is there."""
    halo = withStroke(linewidth=2.5, foreground=ax.get_facecolor())
    # With a halo, letters are drawn as paths, and snapping those to pixels erases the stem of an L.
    style = {"fontsize": "small", "path_effects": [halo], "snap": False, "zorder": 5, **style}
    return ax.annotate(as_plot_text(text), at, offset, textcoords="offset points", **style)


def caption(ax: Axes, lines: Sequence[str]) -> None:
    """Say how to read the plot, in the title on the left, folded to the panel's width."""
    title = ax.set_title("", loc="left", fontsize="x-small" if is_small(ax) else "small")
    letter_width = _LETTER_WIDTH * float(title.get_fontsize())
    letters = max(int(_size_in_points(ax)[0] / letter_width), 1)
    title.set_text(_folded(" ".join(lines), letters))


def _folded(label: object, letters: int) -> str:
    return textwrap.fill(as_plot_text(label), letters, break_long_words=False)


# The legend

# Past this many entries a legend would crowd out the plot, and no reader could match its marks.
_MOST_IN_LEGEND = 36
# A longer legend would not fit in a corner of a small panel.
_MOST_IN_CORNER = 6
_CORNERS = ("upper right", "upper left", "lower right", "lower left")
_LETTERS_IN_LEGEND_LINE = 28
# As shares of the panel's width, so that most of it is left to the plot. A legend that needs more
# than the usual gets smaller type, and the plot never gives up more than the largest.
_USUAL_SHARE = 0.35
_LARGEST_SHARE = 0.6
_MARKER_AREA = 30  # in square points, so that a colour can be made out however small the points
_COMPACT: dict[str, Any] = {
    "frameon": False,
    "alignment": "left",
    "handlelength": 1.2,
    "handletextpad": 0.5,
    "columnspacing": 0.9,
    "labelspacing": 0.35,
    "borderpad": 0.2,
}


def legend(
    ax: Axes,
    handles: Sequence[Any],
    names: Sequence[object],
    title: object = None,
    *,
    optional: bool = False,
) -> Axes:
    """Add the legend, within the panel's own space. Call this once everything else is drawn.

    An `optional` legend repeats labels that are on the plot, and is left out if room is short.
    """
    if len(names) > _MOST_IN_LEGEND:
        return ax
    texts = [_folded(name, _LETTERS_IN_LEGEND_LINE) for name in names]
    heading = None if title is None else _folded(title, _LETTERS_IN_LEGEND_LINE)
    for handle, text in zip(handles, texts):
        handle.set_label(text)  # so that the user's own ax.legend(...) finds it

    make = partial(_new_legend, ax, handles, texts, heading)
    # An image, such as a map of regions, leaves no corner empty.
    may_use_corner = is_small(ax) and len(texts) <= _MOST_IN_CORNER and not ax.images
    if not (may_use_corner and _place_in_corner(ax, make)):
        _place_beside(ax, make, optional)
    return ax


def _new_legend(
    ax: Axes,
    handles: Sequence[Any],
    texts: Sequence[str],
    title: str | None,
    fontsize: str,
    **place: Any,
) -> Legend:
    """A legend that replaces any earlier one, with marks that are solid and large enough."""
    made = ax.legend(
        handles, texts, title=title, fontsize=fontsize, title_fontsize=fontsize, **_COMPACT, **place
    )
    for handle in made.legend_handles:
        if handle is not None and hasattr(handle, "get_sizes"):
            handle.set(sizes=np.maximum(handle.get_sizes(), _MARKER_AREA), alpha=1)
    return made


def _place_in_corner(ax: Axes, make: Callable[..., Legend]) -> bool:
    """Try each corner, and say whether one was empty."""
    ax.apply_aspect()
    for fontsize, corner in itertools.product(("small", "x-small"), _CORNERS):
        if _is_empty(ax, make(fontsize, loc=corner).get_window_extent()):
            return True
    return False


def _place_beside(ax: Axes, make: Callable[..., Legend], optional: bool) -> None:
    """Use the largest type that leaves the plot its share, in as many columns as it takes."""
    fontsizes = ["small", "x-small", "xx-small"]
    if not is_small(ax):
        fontsizes.insert(0, "medium")
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    for fontsize in fontsizes:
        columns = math.ceil(_shares_of_panel(ax, make(fontsize, **beside))[1])
        placed = make(fontsize, ncols=columns, **beside)
        if _shares_of_panel(ax, placed)[1] > 1:  # the title takes a line from every column
            placed = make(fontsize, ncols=columns + 1, **beside)
        fits = _shares_of_panel(ax, placed)[0] <= _USUAL_SHARE
        if fits:
            break
    if fits or not optional:
        ax.set_axes_locator(_RoomForLegend(ax, placed))
    else:
        placed.remove()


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


def _shares_of_panel(ax: Axes, legend: Legend) -> Array:
    """The legend's width and height over the panel's."""
    pixels = np.array(legend.get_window_extent().size)
    return pixels * POINTS_PER_INCH / ax.figure.dpi / _size_in_points(ax)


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
