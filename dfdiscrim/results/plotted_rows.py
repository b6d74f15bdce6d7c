"""The rows that a plot shows: thinned if they are many, and held out if the fit is overfitted.

On each axis, the core spans the middle half of every group, so a small group is no outlier for
lying far from a large one. The bulk is what lies near the core. Points outside it are given up
only if they would take most of the axis, or if an empty stretch wider than the bulk parts them from
it. So mere long tails are shown whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.draws import subsample
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.model import Model
from dfdiscrim.model.resampling import scoring
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Detail, Scored
from dfdiscrim.moments.missing import expected_values
from dfdiscrim.moments.sample import Block, Sample, join
from dfdiscrim.stats.canonical import CanonicalAxes, FoldScores, on_common_axes

MOST_POINTS = 4000  # drawn one by one

_MOST_ROWS = 200_000  # behind a histogram, a curve or an outline
_MOST_SCORES = 2**22
_LEAST_OF_A_GROUP = 20
_CROWDED_FIT = 0.5  # columns per degree of freedom, from which noise alone parts the groups

Thinning = Callable[[Block], Array]
"""Says which rows of a block to keep."""

_REACH_OF_BULK = 8  # beyond the core, in interquartile ranges of the widest group
_MOST_STRETCH = 3  # the width of the view over that of the bulk
_REACH_OF_VIEW = 2  # how far outside a view further points may lie, in its widths


class Plotted(NamedTuple):
    """Rows whose values are their scores, and what the caption should say of them.

    `imputed` marks any rows that are incomplete, and stand at their expected scores.
    """

    rows: Block
    notes: list[str]
    imputed: Array | None = None


class _Kept(NamedTuple):
    """The rows that thinning keeps, and the number before it that had no scores."""

    rows: Block
    incomplete: int
    imputed: Array


def is_overfitted(fit: Fit) -> bool:
    """Whether the fit selected, tuned, regularised, or may have learnt its subjects by heart."""
    classifier = fit.classifier
    learns_its_noise = fit.specification.adapts or classifier.covariance.regularised
    return learns_its_noise or classifier.data.has_subjects


def draws_held_out(fit: Fit) -> bool:
    return is_overfitted(fit) and _can_hold_out(fit)


def notes_on_fitted(fit: Fit) -> list[str]:
    """The warning that a plot of the fit itself needs, if it needs one."""
    moments = fit.classifier.moments
    if moments.known:
        return []
    if fit.data.sample is not None and not _can_hold_out(fit):
        return ["A group's only subject cannot be held out, so this may overstate the separation."]
    if is_overfitted(fit):
        return ["With no rows to hold out, this may overstate the separation."]
    if fit.classifier.covariance.known is None and moments.width > _CROWDED_FIT * moments.df:
        return [
            f"With {moments.width:,} columns for {moments.counts.sum():,.0f} rows, this "
            "overstates the separation."
        ]
    return []


def notes_on_missing(count: int, kind: str = "row") -> list[str]:
    return [f"{_so_many_are(count, kind)} left out for missing values."] if count else []


def notes_on_imputed(imputed: Array, kind: str = "row") -> list[str]:
    count = int(np.count_nonzero(imputed))
    if not count:
        return []
    return [f"{_so_many_are(count, f'incomplete {kind}')} drawn at expected scores."]


def log_density_ratios(fit: Fit, sample: Sample) -> Plotted:
    """Of two groups, the first over the second."""
    classifier = fit.classifier
    keep = thinning(fit, sample)

    def ratios(scored: Scored) -> _Kept:
        log_densities = scored.scores.log_densities
        none_imputed = np.zeros(len(scored.rows.codes), dtype=bool)
        return _kept(scored.rows, log_densities[:1] - log_densities[1:], none_imputed, keep)

    # Densities that are built on the rows themselves peak at each of them.
    peaks_at_its_rows = classifier.densities.state_holds_rows
    if (is_overfitted(fit) or peaks_at_its_rows) and _can_hold_out(fit):
        kept = _joined(fit.held_out.scan(ratios))
        notes = [_held_out_note(fit, fit.held_out.name), *_notes_on_reversal(fit, kept.rows)]
    else:
        kept = _joined(sample.scan(scoring(classifier, ratios, Detail.DENSITIES)))
        notes = notes_on_fitted(fit)
    return Plotted(kept.rows, notes + notes_on_missing(kept.incomplete))


def canonical_scores(fit: Fit, sample: Sample, shown: Sequence[int]) -> Plotted:
    """On the `shown` axes, which count from 0."""
    if not draws_held_out(fit):
        kept = _scores_of(sample, fit, fit.model.axes, shown, thinning(fit, sample))
        imputed = kept.imputed
        rows = kept.rows
        notes = notes_on_fitted(fit) + notes_on_missing(kept.incomplete)
    else:
        key = ("canonical scores", fit.rule.priors.tobytes() if fit.data.has_missing else None)
        folds, imputed, notes = fit.held_out.remember(key, lambda: _fold_scores(fit, sample))
        rows = on_common_axes(folds, fit.model.axes.centroids, fit.classifier.moments.shares, shown)
        notes = [_held_out_note(fit, "cross-validation"), *notes]
    return Plotted(rows, notes + notes_on_imputed(imputed), imputed)


def project(
    classifier: Classifier, rule: Rule, axes: CanonicalAxes, shown: Sequence[int], values: Array
) -> tuple[Array, Array]:
    """From the classifier's columns x rows to the `shown` axes x rows, and which were imputed.

    With missing="use", a row with some values gets the scores that are expected given those.
    """
    imputed: Array = np.zeros(values.shape[1], dtype=bool)
    if classifier.specification.uses_missing:
        missing = np.isnan(values)
        imputed = np.logical_and(missing.any(axis=0), ~missing.all(axis=0))
    if imputed.any():
        partial = values[:, imputed]
        posteriors = rule.posteriors(classifier.score(partial).log_densities)
        gaussian = classifier.gaussian_for("An expected score")
        values = values.copy()
        values[:, imputed] = expected_values(gaussian, partial, posteriors)
    return axes.coefficients[:, shown].T @ (values - axes.origin[:, None]), imputed


def thinning(fit: Fit, sample: Sample, most: int | None = None) -> Thinning:
    """Keep about `most` of the sample's rows, by default as many as a curve can use."""
    groups = sample.groups
    if most is None:
        most = min(_MOST_ROWS, _MOST_SCORES // groups)
    sizes = fit.data.moments.counts
    if sizes.sum() > most:  # the counts are of weights, so the rows may yet be few
        by_part = sample.map(lambda part: np.bincount(part.codes + 1, minlength=groups + 1)[1:])
        sizes = np.sum(by_part, axis=0)
    return _thinning_of(sizes, most)


def few_enough_to_draw(rows: Block) -> Array:
    """Which rows to draw."""
    return _thinning_of(np.bincount(rows.codes), MOST_POINTS)(rows)


def _thinning_of(sizes: Array, most: int) -> Thinning:
    """Cut the large groups down to one size, and leave the small ones whole."""
    ordered = np.sort(sizes)
    in_smaller = ordered.cumsum() - ordered
    cap = ((most - in_smaller) / np.arange(len(sizes), 0, -1)).max()
    shares = max(cap, _LEAST_OF_A_GROUP) / np.maximum(sizes, 1)
    return lambda block: subsample(block, shares) > 0


def _fold_scores(fit: Fit, sample: Sample) -> tuple[list[FoldScores], Array, list[str]]:
    """Each row on the axes of a fit that never saw it, which rows were imputed, and any notes."""
    keep = thinning(fit, sample)
    refusals = []
    folds = []
    imputed = []
    incomplete = 0
    untrained = 0
    for refit, test in fit.held_out.refits.attempts():
        if isinstance(refit, DiscriminantError):  # as when the fold holds a group's only row
            refusals.append(refit)
            untrained += sum(test.scan(lambda block: len(block.codes)))
            continue
        # The expected scores of incomplete rows depend on the posteriors, and so on calibration.
        classifier = replace(refit.classifier, factor=fit.classifier.factor)
        model = Model.of(classifier, refit.training, fit.rule)
        axes = model.axes if len(classifier.columns) else _no_axes(sample.groups)
        kept = _scores_of(test, fit.with_model(model), axes, range(len(axes.eigenvalues)), keep)
        folds.append(FoldScores(kept.rows, axes.centroids))
        imputed.append(kept.imputed)
        incomplete += kept.incomplete
    if not folds:
        raise refusals[0]

    notes = notes_on_missing(incomplete)
    if untrained:
        notes.append(f"{_so_many_are(untrained, 'row')} left out, in folds that the rule needs.")
    return folds, np.concatenate(imputed), notes


def _no_axes(groups: int) -> CanonicalAxes:
    """For a fold in which selection kept no column."""
    none = np.empty((0, 0))
    return CanonicalAxes(np.empty(0), np.empty(0), none, none, none, none, np.empty((groups, 0)))


def _scores_of(
    sample: Sample, fit: Fit, axes: CanonicalAxes, shown: Sequence[int], keep: Thinning
) -> _Kept:
    # On Dask these go to the workers, so the rule is without its bounds, which refer to the rows.
    classifier = fit.classifier
    rule = Rule(fit.rule.priors, fit.rule.costs)

    def score(block: Block) -> _Kept:
        scores, imputed = project(classifier, rule, axes, shown, classifier.own(block.values))
        return _kept(block, scores, imputed, keep)

    return _joined(sample.scan(score))


def _kept(rows: Block, scores: Array, imputed: Array, keep: Thinning) -> _Kept:
    has_scores = np.isfinite(scores).all(axis=0)
    kept = has_scores & keep(rows)
    unscored = int(np.count_nonzero(~has_scores))
    return _Kept(rows._replace(values=scores).where(kept), unscored, imputed[kept])


def _joined(blocks: Sequence[_Kept]) -> _Kept:
    return _Kept(
        join([one.rows for one in blocks]),
        sum(one.incomplete for one in blocks),
        np.concatenate([one.imputed for one in blocks]),
    )


def _can_hold_out(fit: Fit) -> bool:
    if fit.data.sample is None:
        return False
    return not fit.data.sample.has_subjects or bool(fit.data.subjects.per_group.min() > 1)


def _held_out_note(fit: Fit, method: str) -> str:
    if fit.classifier.data.has_subjects:
        return f"Scores are held out by subject ({len(fit.data.subjects.ids):,} subjects)."
    return f"Scores are held out ({method})."


def _notes_on_reversal(fit: Fit, ratios: Block) -> list[str]:
    """Held out, groups that do not differ often change sides, which can pass for separation."""
    first, second = (ratios.values[0, ratios.codes == group] for group in range(2))
    if not (len(first) and len(second)) or np.median(first) >= np.median(second):
        return []
    return [
        f"High scores point to {fit.groups.values[0]}, so the groups lie on the wrong sides: "
        "the rule does not separate them."
    ]


def _so_many_are(count: int, kind: str) -> str:
    return f"1 {kind} is" if count == 1 else f"{count:,} {kind}s are"


def beyond_the_bulk(points: Array, codes: Array) -> Array:
    """Which of `points` (axes x rows, in the groups `codes`) to leave beyond the view."""
    return np.any([_outlying_on_axis(values, codes) for values in points], axis=0)


def beyond_reach(points: Array, shown: Array) -> Array:
    """Which further `points` would stretch the view of those `shown`. Both are axes x points."""
    low = np.nanmin(shown, axis=1, keepdims=True)
    high = np.nanmax(shown, axis=1, keepdims=True)
    reach = _REACH_OF_VIEW * (high - low).max()  # the axes have one scale
    return ((points < low - reach) | (points > high + reach)).any(axis=0)


def notes_on_beyond(beyond: Array, kind: str) -> list[str]:
    count = np.count_nonzero(beyond)
    if count == 1:
        return [f"1 {kind} lies beyond the view, and is drawn at its edge."]
    return [f"{count:,} {kind}s lie beyond the view, and are drawn at its edge."] if count else []


def _outlying_on_axis(values: Array, codes: Array) -> Array:
    none = np.zeros(len(values), dtype=bool)
    present = ~np.isnan(values)
    if not present.any():
        return none
    members = [values[present & (codes == group)] for group in np.unique(codes[present])]
    core = np.array([_quartiles(own) for own in members])  # groups x 2
    reach = _REACH_OF_BULK * max(np.ptp(core, axis=1).max(), _pooled_spread(members))
    outside = (values < core.min() - reach) | (values > core.max() + reach)
    bulk = values[present & ~outside]
    width = np.ptp(bulk)
    if width == 0 or not outside.any():
        return none
    is_squeezed = np.ptp(values[present]) > _MOST_STRETCH * width
    space = np.maximum(values[outside] - bulk.max(), bulk.min() - values[outside]).min()
    return outside if is_squeezed or space > width else none


def _pooled_spread(members: list[Array]) -> float:
    """Twice the median deviation, which stands in for the quartiles of very small groups."""
    deviations = np.concatenate([np.abs(own - np.median(own)) for own in members])
    return 2 * float(np.median(deviations[deviations > 0])) if deviations.any() else 0.0


def _quartiles(values: Array) -> Array:
    """Of the distinct values, so that a column of mostly zeros has a core too.

    They are rounded inwards, so that one outlier in a group of three is not among them.
    """
    distinct = np.unique(values)
    outer = int(np.ceil((len(distinct) - 1) / 4))
    return distinct[[outer, -1 - outer]]
