"""What the plots of scores show: two groups' histograms, and the groups on the canonical axes.

`plotted_rows.py` chooses and scores the rows, and `output/score_plots.py` does the drawing.
"""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy
lazy from matplotlib.axes import Axes

from dfdiscrim.arguments import one_of
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.tables import is_dask
from dfdiscrim.model.normal_theory import can_simulate, simulated_log_densities
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scores
from dfdiscrim.moments.sample import Block
from dfdiscrim.output import score_plots
from dfdiscrim.output.plot_style import check_axes
from dfdiscrim.output.score_plots import Marks, Scatter, Wording
from dfdiscrim.results import plotted_rows
from dfdiscrim.results.plotted_rows import (
    MOST_POINTS,
    Plotted,
    beyond_reach,
    beyond_the_bulk,
    notes_on_beyond,
)
from dfdiscrim.results.prediction import as_frame_of, from_values
from dfdiscrim.stats.pairs import all_pairs, midpoints


def overview(fit: Fit, ax: Axes | None, options: PlotOptions) -> Axes:
    """Two groups on the scale that decides between them, and more on the canonical axes."""
    has_ratios = fit.data.sample is not None or can_simulate(fit.classifier)
    if len(fit.groups) == 2 and has_ratios:
        return _two_groups(fit, ax, options)
    return _canonical(fit, ax, options, with_arrows=False)


def biplot(fit: Fit, ax: Axes | None, options: PlotOptions) -> Axes:
    return _canonical(fit, ax, options, with_arrows=True)


# The options, and new specimens


Reader = Callable[[int, Callable[[Array], Array]], pd.DataFrame]
"""Given how many scores a function makes of the classifier's columns, the new specimens' scores."""


class PlotOptions(NamedTuple):
    """The checked options of a plot. The `shown` axes, one or two, count from 0."""

    shown: Sequence[int]
    spread: str | None
    specimens: Reader | None


def plot_options(fit: Fit, ax: Axes | None, data: Any, axes: Any, spread: Any) -> PlotOptions:
    check_axes(ax)
    if spread is not None:
        one_of("spread", spread, ("ellipse", "hull", None))

    def read(count: int, score: Callable[[Array], Array]) -> pd.DataFrame:
        def compute(values: Array, _: slice) -> Array:
            scores = score(values)
            return np.where(np.isfinite(scores), scores, np.nan)

        scores = from_values(fit, data, count, compute, as_frame_of(pd.RangeIndex(count)))
        return scores.compute() if is_dask(scores) else scores

    return PlotOptions(_shown_axes(fit, axes), spread, None if data is None else read)


def _shown_axes(fit: Fit, axes: Any) -> list[int]:
    """From the user's two axes, which count from 1, to those shown, which count from 0."""
    count = min(len(fit.groups) - 1, len(fit.variables))
    given = list(axes) if isinstance(axes, tuple | list | range | np.ndarray) else []
    are_whole = all(isinstance(axis, int | np.integer) for axis in given)
    if count == 1:
        if are_whole and given == [1, 2]:
            return [0]
        raise DiscriminantError(
            "With two groups or one column there is only one canonical axis. Leave axes out."
        )
    are_two = are_whole and len(given) == len(set(given)) == 2
    if are_two and all(1 <= axis <= count for axis in given):
        return [int(axis) - 1 for axis in given]
    raise DiscriminantError(
        f"axes must be two different whole numbers from 1 to {count}, as in axes=(1, 2), not "
        f"{reprlib.repr(axes)}."
    )


def _specimens(
    options: PlotOptions, score: Callable[[Array], tuple[Array, Array]], spanned: Array
) -> tuple[Marks | None, list[str]]:
    """The new specimens, and what the caption should say of them.

    `score` gives their scores, and which of them it imputed.
    `spanned` (axes x points) spans what the plot shows without them.
    """
    if options.specimens is None:
        return None, []
    scores = options.specimens(len(spanned) + 1, lambda values: np.vstack(score(values)))
    drawn = scores.dropna()
    notes = plotted_rows.notes_on_missing(len(scores) - len(drawn), "new specimen")
    if len(drawn) > MOST_POINTS:
        notes.append(f"{MOST_POINTS:,} of {len(drawn):,} new specimens are marked.")
        drawn = drawn.sample(MOST_POINTS, random_state=0)
    if not len(drawn):
        return None, notes
    points = drawn.to_numpy().T[:-1]
    imputed = drawn.to_numpy().T[-1] > 0
    notes += plotted_rows.notes_on_imputed(imputed, "new specimen")
    beyond = beyond_reach(points, spanned)
    notes += notes_on_beyond(beyond, "new specimen")
    return Marks(points, drawn.index.tolist(), beyond, imputed), notes


# Histograms of one score


def _two_groups(fit: Fit, ax: Axes | None, options: PlotOptions) -> Axes:
    """A linear rule is drawn on the scale of its printed equation."""
    classifier = fit.classifier
    name = "Log density ratio, {} over {}".format(*fit.groups.values)
    shift = 0.0
    if classifier.linear is not None:
        name = "Discriminant score"
        shift = midpoints(classifier.linear, all_pairs(2))[0]

    def score(values: Array) -> tuple[Array, Array]:
        scores = classifier.score(values)
        ratios = scores.log_densities[:1] - scores.log_densities[1:] + shift
        if (unusable := scores.unusable()) is not None:
            ratios[:, unusable] = np.nan
        return ratios, np.zeros(ratios.shape[1], dtype=bool)  # a ratio needs nothing imputed

    # The bars, from the rows or else from draws of the fitted groups.
    if fit.data.sample is None:
        members = simulated_log_densities(classifier, _MEMBERS_OF_MODEL)
        rows, notes, _ = _members_of_model(fit, np.array([np.subtract(*own) for own in members]))
    else:
        rows, notes, _ = plotted_rows.log_density_ratios(fit, fit.data.sample)
    rows = rows._replace(values=rows.values + shift)
    edges, heights, notes_on_outliers = _bins(fit, rows, long_tails=classifier.linear is None)

    # What is marked on them.
    specimens, notes_on_new = _specimens(options, score, edges[None])
    cutoff = fit.rule.cutoffs(*all_pairs(2))[0] + shift
    zone = _doubtful_zone(fit.rule, edges[0] - shift, edges[-1] - shift)
    if zone is not None and fit.specification.uses_missing:
        notes = [*notes, "The doubtful zone is that of complete rows."]
    return score_plots.histograms(
        ax,
        _histogram_wording(fit, name, notes + notes_on_outliers + notes_on_new),
        edges,
        heights,
        cutoff=cutoff if np.isfinite(cutoff) else None,
        zone=None if zone is None else (zone + shift).tolist(),
        specimens=specimens,
    )


_STEPS_IN_ZONE = 2**17  # far finer than a figure's pixels


def _doubtful_zone(rule: Rule, low: float, high: float) -> Array | None:
    """The least and greatest log density ratio, from low to high, that the rule doubts."""
    ratios = np.linspace(low, high, _STEPS_IN_ZONE)
    scores = Scores(np.array([ratios, np.zeros_like(ratios)]))
    doubted = ratios[replace(rule, min_typicality=None).decide(scores) >= len(rule.priors)]
    return doubted[[0, -1]] if len(doubted) else None


_MEMBERS_OF_MODEL = 2**15  # of each group, for the histograms of a fit without rows


def _only_axis(fit: Fit) -> Plotted:
    if fit.data.sample is not None:
        return plotted_rows.canonical_scores(fit, fit.data.sample, [0])
    quantiles = scipy.special.ndtri((np.arange(_MEMBERS_OF_MODEL) + 0.5) / _MEMBERS_OF_MODEL)
    spreads = np.sqrt(_covariances_on_axes(fit, [0])[:, 0])
    return _members_of_model(fit, fit.model.axes.centroids + spreads * quantiles)


def _members_of_model(fit: Fit, scores: Array) -> Plotted:
    """Stand-ins for the rows, from `scores` of groups x members."""
    groups, members = scores.shape
    codes = np.repeat(np.arange(groups), members)
    rows = Block(scores.reshape(1, -1), codes, None, np.arange(len(codes)), 0)
    return Plotted(rows, ["Groups are as fitted.", *plotted_rows.notes_on_fitted(fit)])


_FEWEST_BINS = 10
_MOST_BINS = 70
_TAIL_IN_LAST_BIN = 0.002  # the share of the scores at each end that may not stretch the axis


def _bins(fit: Fit, rows: Block, *, long_tails: bool) -> tuple[Array, Array, list[str]]:
    """Shared edges, each group's density (groups x bins), and sentences for the caption.

    Long tails and outliers go in the end bins.
    """
    scores = rows.values[0]
    beyond = np.zeros(len(scores), dtype=bool)
    if fit.data.sample is not None:
        beyond = beyond_the_bulk(rows.values, rows.codes)
    tail = _TAIL_IN_LAST_BIN if long_tails else 0.0
    ends = tuple(np.quantile(scores[~beyond], [tail, 1 - tail], method="nearest"))
    count = int(np.clip(1.8 * np.sqrt(len(scores)), _FEWEST_BINS, _MOST_BINS))
    edges = np.histogram_bin_edges(scores, count, ends)
    scores = np.clip(scores, edges[0], edges[-1])
    heights = np.zeros((len(fit.groups), count))
    for group in np.unique(rows.codes):
        own = rows.codes == group
        weights = rows.frequencies[own]
        heights[group] = np.histogram(scores[own], edges, weights=weights, density=True)[0]
    return edges, heights, notes_on_beyond(beyond, "score")


def _histogram_wording(fit: Fit, name: str, notes: Sequence[str]) -> Wording:
    return Wording(fit.groups.values, fit.groups.name, (name, "Density within group"), notes)


# The canonical axes


def _canonical(fit: Fit, ax: Axes | None, options: PlotOptions, *, with_arrows: bool) -> Axes:
    classifier = fit.classifier
    axes = fit.model.axes
    shown = options.shown
    score = partial(plotted_rows.project, classifier, fit.rule, axes, shown)
    if len(shown) == 1:
        rows, notes, _ = _only_axis(fit)
        edges, heights, notes_on_outliers = _bins(fit, rows, long_tails=False)
        specimens, notes_on_new = _specimens(options, score, edges[None])
        wording = _histogram_wording(fit, "LD1", notes + notes_on_outliers + notes_on_new)
        return score_plots.histograms(ax, wording, edges, heights, specimens=specimens)
    scatter, notes = canonical_scatter(fit, shown, options.spread)
    specimens, notes_on_new = _specimens(options, score, _spanned_by(scatter))
    arrows = None
    if with_arrows:
        arrows = _arrows(fit, shown, scatter)
        if len(arrows.names) < len(fit.variables):
            notes.append(f"Arrows are the {len(arrows.names)} longest of {len(fit.variables):,}.")
    wording = canonical_wording(fit, shown, notes + notes_on_new)
    return score_plots.plane(ax, wording, scatter, arrows=arrows, specimens=specimens)


def canonical_scatter(
    fit: Fit, shown: Sequence[int], spread: str | None
) -> tuple[Scatter, list[str]]:
    """The groups on two canonical axes, and the sentences of the caption."""
    sample = fit.data.sample
    if sample is None:
        return _scatter_of_model(fit, shown, spread)
    rows, notes, imputed = plotted_rows.canonical_scores(fit, sample, shown)
    assert imputed is not None

    # Outliers move neither an outline nor a held-out centroid.
    beyond = beyond_the_bulk(rows.values, rows.codes)
    bulk = rows.where(~beyond)
    members = {group: bulk.where(bulk.codes == group) for group in np.unique(bulk.codes).tolist()}
    centroids = fit.model.axes.centroids[:, shown]
    if plotted_rows.draws_held_out(fit):
        centroids = np.full_like(centroids, np.nan)
        for group, own in members.items():
            centroids[group] = np.average(own.values, axis=1, weights=own.weights)

    # The outlines.
    lines = {}
    if spread == "ellipse":
        held = "each group's rows in view" if beyond.any() else "each group"
        notes.append(f"Ellipses hold {score_plots.COVERAGE:.0%} of {held}.")
        for group, own in members.items():
            lines[group] = score_plots.sample_ellipse(own.values, own.frequencies)
    elif spread == "hull":
        notes.append("Outlines are convex hulls.")
        lines = {group: score_plots.hull(own.values) for group, own in members.items()}

    # The points.
    drawn = plotted_rows.few_enough_to_draw(rows)
    if not drawn.all():
        notes.append("Points are a sample of the rows.")
    notes += notes_on_beyond(beyond[drawn], "point")
    scatter = Scatter(
        rows.values[:, drawn], rows.codes[drawn], centroids, lines, beyond[drawn], imputed[drawn]
    )
    return scatter, notes


def _scatter_of_model(
    fit: Fit, shown: Sequence[int], spread: str | None
) -> tuple[Scatter, list[str]]:
    if spread == "hull":
        fit.data.rows('spread="hull"', 'Use spread="ellipse".')
    centroids = fit.model.axes.centroids[:, shown]
    notes = plotted_rows.notes_on_fitted(fit)
    lines = {}
    if spread == "ellipse":
        notes.append(f"Ellipses hold {score_plots.COVERAGE:.0%} of each group, were it normal.")
        if fit.model.estimates.is_pooled and not fit.classifier.moments.by_group:
            notes.append("They have the pooled covariance.")
        ellipses = map(score_plots.normal_ellipse, centroids, _covariances_on_axes(fit, shown))
        lines = dict(enumerate(ellipses))
    return Scatter(np.empty((2, 0)), np.empty(0, dtype=int), centroids, lines), notes


def _covariances_on_axes(fit: Fit, shown: Sequence[int]) -> Array:
    """Groups x axes x axes: each group's own, if the fit has kept its scatter."""
    coefficients = fit.model.axes.coefficients[:, shown]
    moments = fit.classifier.moments
    if fit.model.estimates.is_pooled and moments.by_group and not moments.known:
        scatters = moments.mapped(coefficients).scatter.matrices
        return scatters / np.maximum(moments.counts - 1, 1)[:, None, None]
    covariances = map(fit.model.estimates.covariance_of, range(len(fit.groups)))
    return np.array([coefficients.T @ own.times(coefficients) for own in covariances])


def canonical_wording(fit: Fit, shown: Sequence[int], notes: Sequence[str]) -> Wording:
    names = [f"LD{axis + 1}" for axis in shown]
    wording = Wording(fit.groups.values, fit.groups.name, names, notes)
    if plotted_rows.is_overfitted(fit):  # the axes' shares are those of the fitted rows
        return wording
    shares = fit.model.axes.proportion[list(shown)]
    return wording._replace(
        axes=[f"{name} ({share:.1%} of the separation)" for name, share in zip(names, shares)],
        short_axes=[f"{name} ({share:.1%})" for name, share in zip(names, shares)],
    )


_DEVIATIONS_IN_GROUP = 2.5  # from its centroid to its edge
_MOST_ARROWS = 8


def _spanned_by(scatter: Scatter) -> Array:
    """Points (2 x any) that span the groups, whether or not their rows are drawn."""
    assert scatter.centroids is not None
    centroids = scatter.centroids.T
    edges = [centroids - _DEVIATIONS_IN_GROUP, centroids + _DEVIATIONS_IN_GROUP]
    return np.hstack([scatter.in_view, *edges])


def _arrows(fit: Fit, shown: Sequence[int], scatter: Scatter) -> Marks:
    """The largest structure correlations, stretched alike to the edge of the groups."""
    assert scatter.centroids is not None
    structure = fit.model.axes.structure[:, shown]
    lengths = np.hypot(*structure.T)
    longest = np.argsort(-lengths)[:_MOST_ARROWS]
    room = np.nanmax(np.abs(scatter.centroids), axis=0) + _DEVIATIONS_IN_GROUP
    tips = structure[longest].T / np.abs(structure[longest] / room).max()
    return Marks(tips, [fit.variables[column] for column in longest])
