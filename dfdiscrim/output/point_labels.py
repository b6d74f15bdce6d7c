"""Labels that keep clear of each other, each joined to its own point by a line if need be.

How much room a label takes depends on the size of the figure, so the places are chosen again
whenever it is drawn. Lengths here are in typographic points.

`PointLabels` derives from a class of matplotlib's, so other modules must import this one lazily.
"""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation, Text

from dfdiscrim.arrays import Array
from dfdiscrim.output.plot_style import POINTS_PER_INCH, annotate, ink, is_small

# A label may stand at each of these distances from its point, in each of these directions.
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_LENGTHS_TRIED = np.array([5, 11, 17, 24, 32, 42, 55, 72, 95])
_LINE_LENGTHS = np.repeat(_LENGTHS_TRIED, len(_ANGLES))
_DIRECTIONS = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_LENGTHS_TRIED), 1))

_ROUNDS = 3  # of placing every label in turn, given where the others are
_PADDING = 1.2  # around a label's text
_NEAR = 4  # a line that passes this close to a point seems to lead to it

# What each flaw of a place costs, as the length of line that is worth adding to avoid it.
_HIDDEN_OR_CUT = 2000
_LINE_THROUGH_LABEL = 200
_LINES_CROSS = 100
_COVERS_MARK = 120
_MISTAKABLE = 40
_CROSSES_ARROW = 8
_POINTS_BACK = 5


class _Place(NamedTuple):
    """A label's box, and where its line leaves the box. Arrays are 2, or labels x 2."""

    centre: Array
    half_size: Array
    line_end: Array


class PointLabels(Artist):
    """Draws nothing itself, but moves its labels just before they are drawn."""

    zorder = 0

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self.set_in_layout(False)
        ax.add_artist(self)
        self._ax = ax
        self._labels: list[Annotation] = []
        self._tails: list[Array] = []
        self._offsets: dict[Annotation, Any] = {}

    def add(self, text: object, point: Array, tail: Array | None = None, **style: Any) -> None:
        """Label a data point, which may be the tip of an arrow from `tail`."""
        line = {"arrowstyle": "-", "lw": 0.6, "shrinkA": 0, "shrinkB": 1, "color": ink(self._ax)}
        if tail is not None:
            line["linestyle"] = (0, (1.5, 1.5))  # so that it is not taken for an arrow
        label = annotate(
            self._ax,
            text,
            tuple(point),
            (0, 0),
            ha="center",
            va="center",
            fontsize="x-small" if is_small(self._ax) else "small",
            bbox={"pad": _PADDING, "visible": False},  # where the line stops
            arrowprops=line,
            in_layout=False,
            **style,
        )
        self._labels.append(label)
        self._tails.append(point if tail is None else tail)
        self._offsets[label] = label.xyann

    def draw(self, renderer: Any) -> None:
        self.arrange(renderer)

    def arrange(self, renderer: Any = None) -> None:
        """Place every label that the user has not moved or removed."""
        own = [
            number
            for number, label in enumerate(self._labels)
            if label.axes is not None and label.xyann == self._offsets[label]
        ]
        if not own:
            return

        # Measure the labels and their surroundings, in points.
        ax = self._ax
        labels = [self._labels[number] for number in own]
        to_points = POINTS_PER_INCH / ax.figure.dpi
        points = to_points * ax.transData.transform([label.xy for label in labels])
        tails = to_points * ax.transData.transform([self._tails[number] for number in own])
        sizes = to_points * np.array([Text.get_window_extent(one, renderer).size for one in labels])
        legend = ax.get_legend()
        taken = None if legend is None else to_points * legend.get_window_extent(renderer).corners()

        layout = _Layout(points, tails, sizes, to_points * ax.bbox.get_points(), taken)
        for label, point, place in zip(labels, points, layout.solve()):
            self._offsets[label] = label.xyann = tuple(place.centre - point)


class _Layout:
    """A greedy search for the labels' places.

    `points`, `tails` and `sizes` are labels x 2. `frame` holds the corners of the plot, and `taken`
    those of its legend.
    """

    def __init__(
        self, points: Array, tails: Array, sizes: Array, frame: Array, taken: Array | None
    ) -> None:
        self.points = points
        self.tails = tails
        self.frame = frame
        self.taken = taken
        self.options = [_options(point, size) for point, size in zip(points, sizes)]

    def solve(self) -> list[_Place]:
        costs = [self._own_costs(label) for label in range(len(self.points))]
        chosen: dict[int, _Place] = {}
        for _ in range(_ROUNDS):
            for label, options in enumerate(self.options):
                chosen.pop(label, None)
                best = np.argmin(costs[label] + self._clash_costs(label, chosen))
                chosen[label] = _Place._make(field[best] for field in options)
        return [chosen[label] for label in range(len(self.points))]

    def _own_costs(self, label: int) -> Array:
        """What each option costs wherever the other labels are."""
        centre, half_size, line_end = self.options[label]
        point = self.points[label]
        others = np.delete(self.points, label, axis=0)
        costs = _LINE_LENGTHS.astype(float)

        # An arrow's label belongs beyond its tip.
        shaft = point - self.tails[label]
        if shaft.any():
            costs += _POINTS_BACK * (1 - _DIRECTIONS @ shaft / np.hypot(*shaft))

        # The frame or the legend would hide it.
        overhang = np.maximum(self.frame[0] - centre, centre - self.frame[1]) + half_size
        costs[overhang.max(axis=1) > 0] += _HIDDEN_OR_CUT
        if self.taken is not None:
            apart = np.abs(centre - self.taken.mean(axis=0)) - np.ptp(self.taken, axis=0) / 2
            costs[(apart < half_size).all(axis=1)] += _HIDDEN_OR_CUT

        # It would cover an arrow or another point.
        on_shafts = _cuts(self.tails, self.points, centre[:, None], half_size[:, None] + 1)
        to_others = _distances(others, centre[:, None], half_size[:, None])
        costs[on_shafts.any(axis=1) | (to_others < _NEAR).any(axis=1)] += _COVERS_MARK

        # It would seem to name another point, being nearer to it or having its line pass by.
        to_own = _distances(point, centre, half_size)
        costs[(to_others < to_own[:, None] + 1).any(axis=1)] += _MISTAKABLE
        distinct = others[np.hypot(*(others - point).T) > 2 * _NEAR]
        costs[_cuts(point, line_end[:, None], distinct, _NEAR).any(axis=1)] += _MISTAKABLE

        crossed = _cross(point, line_end[:, None], self.tails, self.points)
        return costs + _CROSSES_ARROW * crossed.sum(axis=1)

    def _clash_costs(self, label: int, chosen: dict[int, _Place]) -> Array:
        """What each option costs given the labels that are placed."""
        if not chosen:
            return np.zeros(len(_LINE_LENGTHS))
        own = _Place._make(field[:, None] for field in self.options[label])
        others = _Place._make(map(np.array, zip(*chosen.values())))
        point = self.points[label]
        other_points = self.points[list(chosen)]
        overlaps = (np.abs(own.centre - others.centre) < own.half_size + others.half_size).all(-1)
        pierces = _cuts(point, own.line_end, others.centre, others.half_size)
        pierced = _cuts(other_points, others.line_end, own.centre, own.half_size)
        crosses = _cross(point, own.line_end, other_points, others.line_end)
        return (
            _HIDDEN_OR_CUT * overlaps.sum(axis=1)
            + _LINE_THROUGH_LABEL * (pierces | pierced).sum(axis=1)
            + _LINES_CROSS * crosses.sum(axis=1)
        )


def _options(point: Array, size: Array) -> _Place:
    """Every place that a label of this size may take."""
    half_size = np.broadcast_to(size / 2 + _PADDING, _DIRECTIONS.shape)
    edge_to_centre = 1 / (np.abs(_DIRECTIONS) / half_size).max(axis=1, keepdims=True)
    line_end = point + _LINE_LENGTHS[:, None] * _DIRECTIONS
    return _Place(line_end + edge_to_centre * _DIRECTIONS, half_size, line_end)


# The arguments of the functions below broadcast, and have x and y along their last axis.


def _distances(points: Array, centre: Array, half_size: Array) -> Array:
    """From points to boxes."""
    return np.linalg.norm(np.maximum(np.abs(points - centre) - half_size, 0), axis=-1)


def _cuts(start: Array, end: Array, centre: Array, half_size: Array | float) -> Array:
    """Whether segments meet boxes: neither x, y nor the segment's normal separates them."""
    half = (end - start) / 2
    apart = start + half - centre
    along_axes = (np.abs(apart) <= half_size + np.abs(half)).all(axis=-1)
    reach = (half_size * np.abs(half[..., ::-1])).sum(axis=-1)
    return along_axes & (np.abs(_turn(half, apart)) <= reach)


def _cross(start: Array, end: Array, other_start: Array, other_end: Array) -> Array:
    """Whether segments cross: each has its ends on opposite sides of the other."""

    def straddles(a: Array, b: Array, c: Array, d: Array) -> Array:
        return _turn(b - a, c - a) * _turn(b - a, d - a) < 0

    first = straddles(start, end, other_start, other_end)
    return first & straddles(other_start, other_end, start, end)


def _turn(a: Array, b: Array) -> Array:
    """The cross product, which is positive if b lies to the left of a."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
