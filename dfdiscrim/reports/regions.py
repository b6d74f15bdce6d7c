"""The map of a fit's decisions over two columns."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from dfdiscrim.arrays import Array, spans
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.moments.sample import Block, Sample, join
from dfdiscrim.options import position_of
from dfdiscrim.output import score_plots
from dfdiscrim.output.plot_style import NEW_SPECIMENS, check_axes, is_data
from dfdiscrim.output.score_plots import Regions, Scatter, Wording
from dfdiscrim.reports.bulk import beyond_the_bulk, notes_on_beyond
from dfdiscrim.reports.planes import Plane, cells_across, decide_over
from dfdiscrim.reports.plotted_rows import MOST_POINTS, notes_on_gaps, thinning
from dfdiscrim.reports.territories import choose_two, names_an_axis, territorial_map

_MARGIN = 0.06  # beyond the points, as a share of their range
_DEVIATIONS_AROUND_MEANS = 2.5  # where there are no points
_MOST_SETTINGS_NAMED = 4

Settings = dict[Hashable, Any]
Predict = Callable[[pd.DataFrame], pd.Series]


class _View(NamedTuple):
    """The values of the columns that are not shown, the points, and what the axes must span."""

    held: Settings
    scatter: Scatter
    spanned: Array


def plot_regions(
    fit: Fit, predict: Predict, x: Hashable, y: Hashable, hold: Any, ax: Axes | None
) -> Axes:
    check_axes(ax)
    if is_data(x) or is_data(y):
        raise DiscriminantError(f"x and y must be the names of columns. {NEW_SPECIMENS}")
    hold = _checked_hold(hold)
    inputs = fit.design.inputs(fit.classifier.columns)
    named = [label for label in (x, y) if label is not None]
    if named and all(names_an_axis(label) and label not in inputs for label in named):
        return territorial_map(fit, x, y, hold, ax)

    shown = _choose_columns(fit, inputs, x, y)
    others = {label: numeric for label, numeric in inputs.items() if label not in shown}
    holdable = Levels(None, tuple(others))
    for label in hold:
        position_of("hold", label, holdable, "held variable")
    unstated = {label: numeric for label, numeric in others.items() if label not in hold}
    read = _view_from_design if {*shown, *unstated} <= set(fit.variables) else _view_from_frame
    usual, scatter, spanned = read(fit, shown, unstated)
    held = {**hold, **usual}
    limits = np.array([_padded(values) for values in spanned])
    if set(inputs) == set(fit.variables) and all(map(_is_finite_number, hold.values())):
        grid = decide_over(fit, _plane(fit, shown, held), limits)
    else:
        grid = _predict_over(fit, predict, shown, held, limits)

    notes = _notes_on_held(held, stated=bool(hold))
    notes += notes_on_gaps(int(np.isnan(scatter.points).any(axis=0).sum()), "point")
    if scatter.beyond is not None:
        notes += notes_on_beyond(scatter.beyond, "point")
    if len(fit.variables) + len(fit.classifier.redundant) < fit.data.moments.width:
        notes.append("The columns were selected on these rows, which overstates the separation.")
    if fit.classifier.layout.has_subjects:
        notes.append("Subjects are not held out here, so this may overstate the separation.")
    wording = Wording(fit.groups.values, fit.groups.name, shown, notes)
    return score_plots.plane(ax, wording, scatter, regions=Regions(*grid, fit.rule.outcomes))


def _checked_hold(hold: Any) -> Mapping[Hashable, Any]:
    if hold is None:
        return {}
    if not (isinstance(hold, Mapping) and all(map(pd.api.types.is_scalar, hold.values()))):
        raise DiscriminantError(
            'hold must give one value for each column that it names, as in {"sex": "female"}.'
        )
    return hold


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
        able[place] for place in choose_two(Levels(None, tuple(able)), x, y, "numeric predictor")
    ]


def _inputs_of_factors(fit: Fit, *, categorical: bool) -> set[Hashable]:
    factors = [
        factor for factor in fit.design.factors if (factor.levels is not None) == categorical
    ]
    return {label for factor in factors for label in factor.inputs}


def _view_from_design(fit: Fit, shown: list[Hashable], others: dict[Hashable, bool]) -> _View:
    """These inputs are columns of the design, so no frame is needed."""
    place = {label: position for position, label in enumerate(fit.variables)}
    means = (fit.classifier.densities.moments or fit.classifier.moments).grand_mean
    held: Settings = {label: float(means[place[label]]) for label in others}
    both = [place[label] for label in shown]
    if fit.data.sample is not None:
        rows = _rows_to_draw(fit, fit.data.sample, fit.classifier.columns[both])
        return _view_of_points(held, rows.values, rows.codes)
    centres = fit.estimates.means[:, both]
    variances = np.array([own.variances[both] for own in fit.estimates.covariances])
    reach = _DEVIATIONS_AROUND_MEANS * np.sqrt(variances)
    scatter = Scatter(np.empty((2, 0)), np.empty(0, dtype=int), centres)
    return _View(held, scatter, np.vstack([centres - reach, centres + reach]).T)


def _view_from_frame(fit: Fit, shown: list[Hashable], others: dict[Hashable, bool]) -> _View:
    sample = fit.data.rows_in_memory(
        "plot_regions() with transformed or categorical terms",
        "Choose untransformed x and y, and give the other such inputs in hold=. Or use plot().",
    )
    columns = fit.source
    weights = sample.parts[0].frequencies()
    categorical = _inputs_of_factors(fit, categorical=True)
    held: Settings = {}
    for label, numeric in others.items():
        if numeric and label not in categorical:
            values = np.ma.masked_invalid(columns.numbers(label))
            if fit.classifier.densities.moments is not None:  # robust, so its means are too
                wild = beyond_the_bulk(values.filled(np.nan)[None], sample.parts[0].codes)
                values = np.ma.masked_where(wild, values)
            held[label] = float(np.ma.average(values, weights=weights))
        else:
            labels = columns.labels(label)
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


def _plane(fit: Fit, shown: list[Hashable], held: Settings) -> Plane:
    base = np.array([held.get(label, 0.0) for label in fit.variables], dtype=float)
    directions = np.zeros((len(base), 2))
    directions[[list(fit.variables).index(label) for label in shown], [0, 1]] = 1
    return Plane(base, directions)


def _predict_over(
    fit: Fit, predict: Predict, shown: list[Hashable], held: Settings, limits: Array
) -> tuple[Array, Array, Array]:
    """As `decide_over`, by way of the formula. The code is -1 where there is no answer."""
    across = cells_across(fit)
    x, y = (np.linspace(low, high, across) for low, high in limits)
    cells = np.reshape(np.meshgrid(x, y), (2, -1))
    outcomes = pd.Index([*fit.groups.values, *fit.rule.outcomes], tupleize_cols=False)
    decided = []
    for block in spans(cells.shape[1], len(held)):
        predicted = predict(pd.DataFrame(dict(zip(shown, cells[:, block])) | held)).cat
        codes = np.append(outcomes.get_indexer(predicted.categories), -1)
        decided.append(codes[predicted.codes])
    return x, y, np.concatenate(decided).reshape(across, across)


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
