"""What every figure shares: its Axes, the groups' colours and markers, text and the legend."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

lazy from matplotlib.axes import Axes
lazy from matplotlib.text import Annotation

from dfdiscrim.display import cells
from dfdiscrim.display.legends import is_small, place_legend, size_in_points
from dfdiscrim.errors import DiscriminantError, import_extra

GREY = "#777777"
NEW_SPECIMENS = "To mark new specimens, use data=, as in fit.plot(data=new)."

# The first six are Okabe and Ito's, for colour-blind readers. All show on white and on black.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#8A4FE0", "#8C8C1E", "#C2183C", "#94684E", "#6CCB2E", "#F032C8", "#1CCFC0"),
)
# Markers tell groups apart in print. With one fewer than colours, 156 groups differ in the pair.
_MARKERS = "os^Dv<>PXpdh"
_FIGURE_INCHES = (7, 4.6)
_LARGE_FIGURE_INCHES = (8.5, 7)
_MOST_IN_LEGEND = 36
_LETTERS_IN_LEGEND_LINE = 28
_LETTER_WIDTH = 0.54  # on average, as a share of the font's size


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


def colour(group: int) -> str:
    return _COLOURS[group % len(_COLOURS)]


def marker(group: int) -> str:
    return _MARKERS[group % len(_MARKERS)]


def ink(ax: Axes) -> Any:
    """The colour of text in the style in use: dark on a light page, and light on a dark one."""
    return ax.xaxis.label.get_color()


def as_plot_text(label: object) -> str:
    """A user's label, which matplotlib must not read as mathematics."""
    return cells.plain(label).replace("$", r"\$")


def annotate(
    ax: Axes, text: object, at: Any, offset: tuple[float, float], **style: Any
) -> Annotation:
    """Write `text` at `offset` points from the data point `at`, legibly over whatever is there."""
    effects = import_extra("matplotlib.patheffects", "plot")
    halo = effects.withStroke(linewidth=2.5, foreground=ax.get_facecolor())
    # With a halo, letters are drawn as paths, and snapping those to pixels erases the stem of an L.
    style = {"fontsize": "small", "path_effects": [halo], "snap": False, "zorder": 5, **style}
    return ax.annotate(as_plot_text(text), at, offset, textcoords="offset points", **style)


def caption(ax: Axes, lines: Sequence[str]) -> None:
    """Say how to read the plot, in the title on the left, folded to the panel's width."""
    title = ax.set_title("", loc="left", fontsize="x-small" if is_small(ax) else "small")
    letter_width = _LETTER_WIDTH * float(title.get_fontsize())
    letters = max(int(size_in_points(ax)[0] / letter_width), 1)
    title.set_text(_folded(" ".join(lines), letters))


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
    place_legend(ax, handles, texts, heading, optional=optional)
    return ax


def _folded(label: object, letters: int) -> str:
    return textwrap.fill(as_plot_text(label), letters, break_long_words=False)
