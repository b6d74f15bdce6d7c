"""Drawing error rates: the confusion map, and the ROC, calibration and error-reject curves.

Each function takes what is to be shown, already computed, and returns the Axes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy
lazy from matplotlib.axes import Axes

from dfdiscrim.arrays import Array
from dfdiscrim.output import plot_style
from dfdiscrim.output.plot_style import GREY, as_plot_text, colour, ink, is_small, marker, new_axes
lazy from dfdiscrim.output.point_labels import PointLabels

# The confusion map

# What a figure of the default size has room for. Beyond these, in turn: the cells' figures get
# smaller type, they are left out, the names below are slanted, and only some groups are named.
_MOST_GROUPS_IN_LARGE_TYPE = 6
_MOST_GROUPS_WITH_FIGURES = 12
_MOST_LETTERS_ACROSS = 36
_MOST_TICKS = 40
# Above this share, a cell's blue is dark enough for white figures.
_DARK_CELL = 0.55


def confusion(
    ax: Axes | None,
    rows: Sequence[object],
    columns: Sequence[object],
    shares: Array,
    counts: Array | None,
    title: Sequence[str],
) -> Axes:
    """`shares` and any `counts` are true groups x outcomes."""
    ax = new_axes(ax, "Assigned to", "True group")
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Share of the true group")

    # Name the groups along both axes.
    has_room = len(rows) <= _MOST_GROUPS_WITH_FIGURES
    size = "medium" if has_room else "x-small"
    slant: dict[str, Any] = {}
    if len(columns) * max(len(str(column)) for column in columns) > _MOST_LETTERS_ACROSS:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    step = 1 + len(columns) // _MOST_TICKS
    across = [as_plot_text(column) for column in columns[::step]]
    down = [as_plot_text(row) for row in rows[::step]]
    ax.set_xticks(range(0, len(columns), step), across, fontsize=size, **slant)
    ax.set_yticks(range(0, len(rows), step), down, fontsize=size)

    if has_room:
        _write_cells(ax, shares, counts)
    return _titled(ax, title)


def _write_cells(ax: Axes, shares: Array, counts: Array | None) -> None:
    size = "medium" if len(shares) <= _MOST_GROUPS_IN_LARGE_TYPE else "x-small"
    for row, column in np.argwhere(np.isfinite(shares)).tolist():
        share = shares[row, column]
        text = f"{share:.1%}" if counts is None else f"{counts[row, column]:,}"
        contrast = "white" if share > _DARK_CELL else "black"
        ax.text(column, row, text, ha="center", va="center", color=contrast, fontsize=size)


# The ROC curve

# More points than this cannot be told apart, and only swell a PDF or SVG file.
_MOST_CURVE_POINTS = 5000
_MARK_COLOUR = 5  # vermilion, against the curve's blue


def roc(
    ax: Axes | None,
    false_positives: Array,
    sensitivities: Array,
    name: str,
    points: Mapping[str, tuple[float, float]],
    title: Sequence[str],
) -> Axes:
    """The curve, with one or two `points` under their names."""
    ax = _unit_square(ax, "1 - specificity", "Sensitivity")
    step = max(1, len(sensitivities) // _MOST_CURVE_POINTS)
    x = np.append(false_positives[::step], 1)
    y = np.append(sensitivities[::step], 1)
    ax.plot(x, y, color=colour(0), label=name)
    for (label, point), shape in zip(points.items(), "os"):
        ax.plot(*point, shape, color=colour(_MARK_COLOUR), label=label)
    ax.legend(frameon=False, loc="lower right", fontsize="small")
    return _titled(ax, title)


# Calibration

# Areas, in square points.
_SMALLEST_DOT = 12
_DOT_OF_ALL_ROWS = 500


def calibration(
    ax: Axes | None,
    stated: Array,
    observed: Array,
    shares: Array,
    labels: tuple[str, str],
    title: Sequence[str],
) -> Axes:
    """One dot for each bin of posteriors, whose area grows with its share of the items."""
    ax = _unit_square(ax, *labels)
    ax.lines[-1].set_label("perfect")
    (line,) = ax.plot(stated, observed, color=colour(0), lw=1, label="observed (size: items)")
    sizes = _SMALLEST_DOT + _DOT_OF_ALL_ROWS * shares
    ax.scatter(stated, observed, sizes, color=line.get_color(), lw=0, clip_on=False, zorder=3)
    ax.legend(frameon=False, loc="best", fontsize="small")
    return _titled(ax, title)


# matplotlib ticks a short logit axis only at powers of ten, which may leave half of it bare. An
# axis that would take more of our own ticks than this is long enough for matplotlib's.
_MOST_TICKS_OF_CHANCE = 6
_SMALL_CHANCES = np.array([0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.25])
_TICKS_OF_CHANCE = np.concatenate([_SMALL_CHANCES, [0.5], 1 - _SMALL_CHANCES[::-1]])
# Chances of 0 and 1 have infinite log odds.
_LEAST_CHANCE = 1e-6


def on_log_odds(ax: Axes, shown: Sequence[float]) -> Axes:
    """A unit square with logit axes, around the chances that are `shown`."""
    logits = scipy.special.logit(np.clip(shown, _LEAST_CHANCE, 1 - _LEAST_CHANCE))
    ends = scipy.special.expit([logits.min() - 1, logits.max() + 1])
    ax.lines[0].set_data(ends, ends)
    ax.set(xscale="logit", yscale="logit", xlim=ends, ylim=ends)
    ax.minorticks_off()
    ticks = _TICKS_OF_CHANCE[(ends[0] <= _TICKS_OF_CHANCE) & (ends[1] >= _TICKS_OF_CHANCE)]
    for axis in (ax.xaxis, ax.yaxis):
        if len(ticks) <= _MOST_TICKS_OF_CHANCE:
            axis.set_ticks(ticks)
        axis.set_major_formatter("{x:g}")
    return ax


def _unit_square(ax: Axes | None, x: str, y: str) -> Axes:
    ax = new_axes(ax, x, y)
    ax.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
    ax.set_aspect("equal")
    return ax


def _titled(ax: Axes, lines: Sequence[str]) -> Axes:
    ax.set_title("\n".join(map(as_plot_text, lines)), fontsize="medium")
    return ax


# Errors against the share withheld

# More curves than this are a tangle, so only the worst group's is drawn.
_MOST_CURVES = 7
# Between marked points, as a share of the range withheld, so that their labels have room.
_LEAST_SPACING = 0.12  # between marked points, as a share of the range withheld


def trade_off(
    ax: Axes | None,
    names: Sequence[object],
    withheld: Array,
    errors: Array,
    marks: dict[int, str],
    method: str,
    caption: Sequence[str],
) -> Axes:
    """`errors` has a row for each rule: each group's error, then the total.

    `marks` name some of the rows. They are tried in order, and skipped where they would crowd.
    """
    ax = new_axes(ax, "Share withheld as doubtful", f"Error rate ({method})")
    if is_small(ax):
        ax.set_ylabel(f"Error rate\n({method})")

    # The curves.
    handles = []
    entries = []
    if len(names) <= _MOST_CURVES:
        for group, name in enumerate(names):
            look = {"color": colour(group), "marker": marker(group), "ms": 3, "lw": 1}
            handles += ax.plot(withheld, errors[:, group], **look)  # type: ignore[arg-type]
            entries.append(name)
    else:
        handles += ax.plot(withheld, errors[:, :-1].max(axis=1), color=colour(0), lw=1, ls="--")
        entries.append("worst group")
    handles += ax.plot(withheld, errors[:, -1], color=ink(ax), lw=2)
    entries.append("all groups")

    # The named points on the total's curve.
    labels = PointLabels(ax)
    marked: list[float] = []
    for row, text in marks.items():
        if all(abs(withheld[row] - other) > _LEAST_SPACING * np.ptp(withheld) for other in marked):
            marked.append(withheld[row])
            point = np.array([withheld[row], errors[row, -1]])
            ax.plot(*point, "o", color=ink(ax), clip_on=False)
            labels.add(text, point)

    ax.xaxis.set_major_formatter(_percent)
    ax.yaxis.set_major_formatter(_percent)
    ax.set_ylim(bottom=0)
    plot_style.caption(ax, caption)
    plot_style.legend(ax, handles, entries)
    labels.arrange()
    return ax


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"
