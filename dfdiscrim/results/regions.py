"""The decision regions: what a fit decides over two columns, or over two canonical axes.

Either map is a grid of cells, which the rule decides with everything else held fixed.
"""

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
lazy from matplotlib.axes import Axes

from dfdiscrim.arguments import number
from dfdiscrim.arrays import Array, for_each, spans
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.model.scores import Scores, join_scores
from dfdiscrim.moments.sample import Block, Sample, join
from dfdiscrim.output import score_plots
from dfdiscrim.output.plot_style import NEW_SPECIMENS, check_axes, is_data
from dfdiscrim.output.score_plots import Regions, Scatter, Wording
from dfdiscrim.results.figures import canonical_scatter, canonical_wording
from dfdiscrim.results.options import position_of
from dfdiscrim.results.plotted_rows import (
    MOST_POINTS,
    beyond_the_bulk,
    notes_on_beyond,
    notes_on_missing,
    thinning,
)
from dfdiscrim.results.prediction import predict

_MARGIN = 0.06  # beyond the points, as a share of their range


def plot_regions(fit: Fit, x: Hashable, y: Hashable, hold: Any, ax: Axes | None) -> Axes:
    check_axes(ax)
    if is_data(x) or is_data(y):
        raise DiscriminantError(f"x and y must be the names of columns. {NEW_SPECIMENS}")
    hold = _checked_hold(hold)
    inputs = fit.design.inputs(fit.classifier.columns)
    named = [label for label in (x, y) if label is not None]
    if named and all(_names_an_axis(label) and label not in inputs for label in named):
        return _territorial_map(fit, x, y, hold, ax)
    return _map_of_columns(fit, inputs, x, y, hold, ax)


def _checked_hold(hold: Any) -> Mapping[Hashable, Any]:
    if hold is None:
        return {}
    if not (isinstance(hold, Mapping) and all(map(pd.api.types.is_scalar, hold.values()))):
        raise DiscriminantError(
            'hold must give one value for each column that it names, as in {"sex": "female"}.'
        )
    return hold


def _names_an_axis(label: object) -> bool:
    return isinstance(label, str) and re.fullmatch(r"LD\d+", label) is not None


def _choose_two(able: Levels, x: Hashable, y: Hashable, kind: str) -> list[int]:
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


# Over two columns


Settings = dict[Hashable, Any]


class _View(NamedTuple):
    """The values of the columns that are not shown, the points, and what the axes must span."""

    held: Settings
    scatter: Scatter
    spanned: Array


def _map_of_columns(
    fit: Fit,
    inputs: dict[Hashable, bool],
    x: Hashable,
    y: Hashable,
    hold: Mapping[Hashable, Any],
    ax: Axes | None,
) -> Axes:
    """`inputs` are the frame's columns that the rule reads, each marked as numeric or not."""
    # Choose the two columns, and a value for each of the others.
    shown = _choose_columns(fit, inputs, x, y)
    others = {label: numeric for label, numeric in inputs.items() if label not in shown}
    holdable = Levels(None, tuple(others))
    for label in hold:
        position_of("hold", label, holdable, "held variable")
    unstated = {label: numeric for label, numeric in others.items() if label not in hold}
    are_in_design = {*shown, *unstated} <= set(fit.variables)
    read = _view_from_design if are_in_design else _view_from_frame
    usual, scatter, spanned = read(fit, shown, unstated)
    held = {**hold, **usual}

    # Decide over the grid. Where no term is transformed, it is a plane in the design's columns.
    limits = np.array([_padded(values) for values in spanned])
    is_untransformed = set(inputs) == set(fit.variables)
    if is_untransformed and all(map(_is_finite_number, hold.values())):
        grid = _decide_over(fit, _plane(fit, shown, held), limits)
    else:
        grid = _predict_over(fit, shown, held, limits)

    # The caption.
    notes = _notes_on_held(held, stated=bool(hold))
    notes += notes_on_missing(int(np.isnan(scatter.points).any(axis=0).sum()), "point")
    if scatter.beyond is not None:
        notes += notes_on_beyond(scatter.beyond, "point")
    if fit.leaves_columns_out:
        notes.append("The columns were selected on these rows, which overstates the separation.")
    if fit.classifier.data.has_subjects:
        notes.append("Subjects are not held out here, so this may overstate the separation.")
    wording = Wording(fit.groups.values, fit.groups.name, shown, notes)
    return score_plots.plane(ax, wording, scatter, regions=Regions(*grid, fit.rule.outcomes))


def _choose_columns(
    fit: Fit, inputs: dict[Hashable, bool], x: Hashable, y: Hashable
) -> list[Hashable]:
    continuous = _inputs_of_factors(fit, categorical=False)
    able = [label for label, numeric in inputs.items() if numeric and label in continuous]
    if len(able) < 2:
        raise DiscriminantError(
            "plot_regions() needs two different numeric predictors, and there are "
            f"{listing(able) or 'none'}. Use plot()."
        )
    return [
        able[place] for place in _choose_two(Levels(None, tuple(able)), x, y, "numeric predictor")
    ]


def _inputs_of_factors(fit: Fit, *, categorical: bool) -> set[Hashable]:
    factors = [
        factor for factor in fit.design.factors if (factor.levels is not None) == categorical
    ]
    return {label for factor in factors for label in factor.inputs}


_DEVIATIONS_AROUND_MEANS = 2.5  # where there are no points


def _view_from_design(fit: Fit, shown: list[Hashable], others: dict[Hashable, bool]) -> _View:
    """These inputs are columns of the design, so no frame is needed."""
    place = {label: position for position, label in enumerate(fit.variables)}
    means = (fit.classifier.densities.moments or fit.classifier.moments).grand_mean
    held: Settings = {label: float(means[place[label]]) for label in others}
    both = [place[label] for label in shown]
    if fit.data.sample is not None:
        rows = _rows_to_draw(fit, fit.data.sample, fit.classifier.columns[both])
        return _view_of_points(held, rows.values, rows.codes)
    centres = fit.model.estimates.means[:, both]
    variances = np.array([own.variances[both] for own in fit.model.estimates.covariances])
    reach = _DEVIATIONS_AROUND_MEANS * np.sqrt(variances)
    scatter = Scatter(np.empty((2, 0)), np.empty(0, dtype=int), centres)
    return _View(held, scatter, np.vstack([centres - reach, centres + reach]).T)


def _view_from_frame(fit: Fit, shown: list[Hashable], others: dict[Hashable, bool]) -> _View:
    sample = fit.data.rows_in_memory(
        "plot_regions() with transformed or categorical terms",
        "Choose untransformed x and y, and give the other such inputs in hold=. Or use plot().",
    )
    columns = fit.origin.source
    weights = sample.parts[0].frequencies()
    categorical = _inputs_of_factors(fit, categorical=True)
    held: Settings = {}
    for label, numeric in others.items():
        if numeric and label not in categorical:
            values = np.ma.masked_invalid(columns.numbers(label).astype(float, copy=False))
            if fit.classifier.densities.moments is not None:  # robust, so its means are too
                outliers = beyond_the_bulk(values.filled(np.nan)[None], sample.parts[0].codes)
                values = np.ma.masked_where(outliers, values)
            held[label] = float(np.ma.average(values, weights=weights))
        else:
            labels = columns.labels(label)
            # A missing label has the code -1.
            commonest = np.bincount(labels.codes + 1, weights)[1:].argmax()
            held[label] = labels.levels.values[commonest]
    rows = _rows_to_draw(fit, sample, np.empty(0, dtype=int))
    points = np.array([columns.numbers(label, rows.positions) for label in shown], dtype=float)
    return _view_of_points(held, points, rows.codes)


def _view_of_points(held: Settings, points: Array, codes: Array) -> _View:
    has_place = ~np.isnan(points).any(axis=0)
    beyond = beyond_the_bulk(points, codes)
    return _View(held, Scatter(points, codes, beyond=beyond & has_place), points[:, ~beyond])


def _rows_to_draw(fit: Fit, sample: Sample, columns: Array) -> Block:
    keep = thinning(fit, sample, MOST_POINTS)

    def thin(block: Block) -> Block:
        return block._replace(values=block.values[columns]).where(keep(block))

    return join(sample.scan(thin))


def _padded(values: Array) -> tuple[float, float]:
    """A positive column stays positive, so that its log and square root are defined."""
    low = np.nanmin(values)
    high = np.nanmax(values)
    margin = _MARGIN * (high - low or abs(high) or 1)
    if low >= 0:
        return max(low - margin, low / 2), high + margin
    return low - margin, high + margin


def _is_finite_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e100


def _plane(fit: Fit, shown: list[Hashable], held: Settings) -> _Plane:
    base = np.array([held.get(label, 0.0) for label in fit.variables], dtype=float)
    directions = np.zeros((len(base), 2))
    directions[[list(fit.variables).index(label) for label in shown], [0, 1]] = 1
    return _Plane(base, directions)


def _predict_over(
    fit: Fit, shown: list[Hashable], held: Settings, limits: Array
) -> tuple[Array, Array, Array]:
    """As `_decide_over`, by way of the formula. The code is -1 where there is no answer."""
    across = _cells_across(fit)
    x, y = (np.linspace(low, high, across) for low, high in limits)
    cells = np.reshape(np.meshgrid(x, y), (2, -1))
    outcomes = pd.Index([*fit.groups.values, *fit.rule.outcomes], tupleize_cols=False)
    decided = []
    for block in spans(cells.shape[1], len(held)):
        frame = pd.DataFrame(dict(zip(shown, cells[:, block])) | held)
        predicted = predict(fit, frame, loo=False).cat
        codes = np.append(outcomes.get_indexer(predicted.categories), -1)
        decided.append(codes[predicted.codes])
    return x, y, np.concatenate(decided).reshape(across, across)


_MOST_SETTINGS_NAMED = 4


def _notes_on_held(held: Settings, *, stated: bool) -> list[str]:
    if not held:
        return []
    settings = [
        f"{label} = {value:.4g}" if isinstance(value, float) else f"{label} = {value}"
        for label, value in list(held.items())[:_MOST_SETTINGS_NAMED]
    ]
    if len(held) > _MOST_SETTINGS_NAMED:
        settings.append(f"and {len(held) - _MOST_SETTINGS_NAMED:,} more")
    how = "Held at" if stated else "Held at the mean or commonest level:"
    return [f"{how} {', '.join(settings)}."]


# Over two canonical axes: the territorial map


_DEVIATIONS_AROUND_CENTROIDS = 3  # where there are no points


def _territorial_map(
    fit: Fit, x: Hashable, y: Hashable, hold: Mapping[Hashable, Any], ax: Axes | None
) -> Axes:
    axes = fit.model.axes
    names = Levels(None, tuple(f"LD{axis + 1}" for axis in range(len(axes.eigenvalues))))
    if len(names) < 2:
        raise DiscriminantError(
            "The territorial map needs two canonical axes, and with two groups or one column "
            "there is only LD1. Use plot(), which draws it."
        )
    shown = _choose_two(names, x, y, "canonical axis")
    others = Levels(
        None, tuple(name for axis, name in enumerate(names.values) if axis not in shown)
    )
    held = np.zeros(len(names))
    for name, value in hold.items():
        position_of("hold", name, others, "held axis")
        held[names.positions[name]] = number(f"hold[{name!r}]", value, -1e100, 1e100)

    # The view spans the points, or without any the centroids.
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
    steps = fit.model.pooled.covariances[0].times(axes.coefficients)
    plane = _Plane(axes.origin + steps @ held, steps[:, shown])
    regions = score_plots.Regions(*_decide_over(fit, plane, limits), fit.rule.outcomes)
    wording = canonical_wording(fit, shown, notes + _notes_on_held_axes(fit, hold))
    return score_plots.plane(ax, wording, scatter, regions=regions)


def _notes_on_held_axes(fit: Fit, hold: Mapping[Hashable, Any]) -> list[str]:
    """A linear rule depends on the axes alone, and any other on every column."""
    deciding = len(fit.model.axes.eigenvalues)
    if fit.classifier.linear is None or fit.rule.min_typicality is not None:
        deciding = len(fit.variables)
    notes = [f"{name} is held at {value:g}." for name, value in hold.items()]
    if deciding > 2 + len(hold):
        notes.append("Regions hold the other dimensions at their mean, and points do not.")
    return notes


# Deciding over a grid

_MOST_CELLS_ACROSS = 400
_FEWEST_CELLS_ACROSS = 60
_MOST_VALUES = 2**25  # cells times columns
_MOST_PAIRS = 2**29  # cells times training rows, for a family that compares each with each
_KNOTS_ACROSS = 9


class _Plane(NamedTuple):
    """The point (x, y) has the columns `base + directions @ (x, y)`."""

    base: Array
    directions: Array


def _cells_across(fit: Fit) -> int:
    """The finest grid whose every cell can be scored in a second or so."""
    classifier = fit.classifier
    cells = _MOST_VALUES / len(classifier.columns)
    if classifier.densities.state_holds_rows:
        cells = min(cells, _MOST_PAIRS / classifier.moments.counts.sum())
    return int(np.clip(np.sqrt(cells), _FEWEST_CELLS_ACROSS, _MOST_CELLS_ACROSS))


def _decide_over(fit: Fit, plane: _Plane, limits: Array) -> tuple[Array, Array, Array]:
    """A grid's x and y within `limits` (2 x 2), and the rule's codes on it, y x x."""
    across = _cells_across(fit)
    if across < _MOST_CELLS_ACROSS and fit.classifier.normal is not None:
        return _decide_by_spline(fit, plane, limits)
    x, y = (np.linspace(low, high, across) for low, high in limits)
    decided = for_each(lambda cells: fit.rule.decide(_score(fit, plane, cells)), _cells(fit, x, y))
    return x, y, np.concatenate(decided).reshape(across, across)


def _decide_by_spline(fit: Fit, plane: _Plane, limits: Array) -> tuple[Array, Array, Array]:
    """Score a few knots only, which spares wide data a pass over their columns for every cell.

    Normal log densities and distances are quadratic over a plane, so a cubic spline is exact.
    """
    knots = [np.linspace(low, high, _KNOTS_ACROSS) for low, high in limits]
    at_knots = join_scores([_score(fit, plane, cells) for cells in _cells(fit, *knots)])
    spline = scipy.interpolate.CubicSpline(np.linspace(0, 1, _KNOTS_ACROSS), np.eye(_KNOTS_ACROSS))
    weights = spline(np.linspace(0, 1, _MOST_CELLS_ACROSS))  # cells across x knots across

    def along(row: Array, values: Array | None) -> Array | None:
        """From groups x knots to groups x the cells of the row that has these weights."""
        if values is None:
            return None
        if (values == values[:, :1]).all():  # such as degrees of freedom, which may be infinite
            return values[:, :1].repeat(len(weights), axis=1)
        return row @ values.reshape(len(values), _KNOTS_ACROSS, _KNOTS_ACROSS) @ weights.T

    rows = (Scores._make(along(row, values) for values in at_knots) for row in weights)
    x, y = (np.linspace(low, high, _MOST_CELLS_ACROSS) for low, high in limits)
    return x, y, np.array([fit.rule.decide(scores) for scores in rows])


def _cells(fit: Fit, x: Array, y: Array) -> list[Array]:
    """The grid in blocks of 2 x cells, with x running fastest."""
    cells = np.reshape(np.meshgrid(x, y), (2, -1))
    blocks = spans(cells.shape[1], len(fit.classifier.columns), len(fit.groups))
    return [cells[:, block] for block in blocks]


def _score(fit: Fit, plane: _Plane, cells: Array) -> Scores:
    return fit.classifier.score(plane.base[:, None] + plane.directions @ cells, fit.rule.detail)
