"""Drawing the error rates against the share of items withheld."""

from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes

from dfdiscrim.arrays import Array
from dfdiscrim.display import style
from dfdiscrim.display.legends import is_small
from dfdiscrim.display.style import colour, ink, marker
lazy from dfdiscrim.display.point_labels import PointLabels

_MOST_CURVES = 7
_LEAST_GAP = 0.12  # between marked points, as a share of the range withheld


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
    ax = style.new_axes(ax, "Share withheld as doubtful", f"Error rate ({method})")
    if is_small(ax):
        ax.set_ylabel(f"Error rate\n({method})")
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

    labels = PointLabels(ax)
    marked: list[float] = []
    for row, text in marks.items():
        if all(abs(withheld[row] - other) > _LEAST_GAP * np.ptp(withheld) for other in marked):
            marked.append(withheld[row])
            point = np.array([withheld[row], errors[row, -1]])
            ax.plot(*point, "o", color=ink(ax), clip_on=False)
            labels.add(text, point)
    ax.xaxis.set_major_formatter(_percent)
    ax.yaxis.set_major_formatter(_percent)
    ax.set_ylim(bottom=0)
    style.caption(ax, caption)
    style.legend(ax, handles, entries)
    labels.arrange()
    return ax


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:g}%"
