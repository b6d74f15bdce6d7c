"""The distribution behind typicality: the exact F, or else one fitted to held-out distances."""

from typing import NamedTuple

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.scores import Detail, Scored
from dfdiscrim.model.typicality import ScaledF, Typicality
from dfdiscrim.moments.sample import Block, of_group
from dfdiscrim.stats.design_effect import effective_counts

_MOST_POINTS = 2000  # of a group; more rows are stood for by so many quantiles
_LEAST_FOR_OWN_SHAPE = 60  # independent rows; smaller groups share one shape
_LEAST_FOR_OWN_SHAPE_IF_SEPARATE = 6  # a covariance from few rows gives a shape unlike the others'
# Chances on the log scale, beyond which rows are left out of the fit. Real groups have heavy tails
# that it has to follow, but a family that discounts far rows does not count them as members.
_OUTLYING_CHANCE = 3e-5
_OUTLYING_CHANCE_IF_DISCOUNTED = 3e-3
_MAD_TO_SD = 1.4826  # for normal values
_MAD_EFFICIENCY = 0.37  # so a MAD of n values is as good as an SD of 0.37 n
_TRIMMING_ROUNDS = 4  # each unmasks more outliers, and the loop ends once none is new
_SCALE_ROUNDS = 6
_LEAST_SHARE_OF_MEDIAN = 1e-4  # a row on its group's mean would have a log of minus infinity
_LEAST_HEAVINESS = 1e-8  # as good as none, and keeps the F density finite


def has_typicality(held_out: Predictions) -> bool:
    try:
        typicality_of(held_out)
    except DiscriminantError:
        return False
    return True


def typicality_of(held_out: Predictions) -> Typicality:
    classifier = held_out.classifier
    gaussian = classifier.gaussian_for("Typicality")
    is_exact = gaussian.classical and not classifier.data.has_subjects
    if is_exact or not len(classifier.statistic.numbers):
        return Typicality()
    return Typicality(held_out.remember("typicality", lambda: _fitted_distribution(held_out)))


class _Points(NamedTuple):
    """Rows, each with its group, its log scaled distance from it, and the columns that it has."""

    codes: Array
    logs: Array
    widths: Array
    subjects: Array

    def where(self, kept: Array) -> _Points:
        return _Points._make(values[kept] for values in self)


def _fitted_distribution(held_out: Predictions) -> ScaledF:
    """Maximum likelihood on the rows that are not outliers, with a scale for each group."""
    points = _held_out_points(held_out)
    discounts = held_out.classifier.densities.moments is not None
    chance = _OUTLYING_CHANCE_IF_DISCOUNTED if discounts else _OUTLYING_CHANCE
    points = points.where(~_are_outliers(points, chance))

    # Small groups share one shape, and each of the others has its own.
    counts = np.bincount(points.codes)
    independent = counts / held_out.data.copies_per_row
    if held_out.data.has_subjects:
        places = np.arange(len(points.codes))
        rows = Block(points.logs[None], points.codes, None, places, 0, points.subjects)
        independent = effective_counts(rows, points.logs, len(counts))
    parameters = np.empty((3, len(counts)))
    spread_df = independent - 1.0
    is_separate = held_out.classifier.covariance.separate
    least = _LEAST_FOR_OWN_SHAPE_IF_SEPARATE if is_separate else _LEAST_FOR_OWN_SHAPE
    shares_shape = independent < least
    if shares_shape.any():
        parameters[:] = _likeliest(points)
        spread_df[shares_shape] = spread_df.sum()
    for group in np.flatnonzero(~shares_shape):
        members = points.where(points.codes == group)
        parameters[:, [group]] = _likeliest(members._replace(codes=np.zeros_like(members.codes)))
    scale, unevenness, heaviness = parameters
    scale_df = np.maximum(independent - 1.0, 1)
    return ScaledF(scale, unevenness, heaviness, scale_df, np.maximum(spread_df, 1))


def _held_out_points(held_out: Predictions) -> _Points:
    def own_group(scored: Scored) -> tuple[Array, ...]:
        rows = scored.rows
        scores = scored.scores
        assert scores.scaled_distances is not None
        assert scores.df_num is not None
        distances = of_group(scores.scaled_distances, rows.codes)
        widths = of_group(scores.df_num, rows.codes)
        subjects = np.zeros(len(widths), dtype=np.int8) if rows.subjects is None else rows.subjects
        return rows.codes, distances, widths, subjects, rows.frequencies

    held_out.data.rows(
        "After shrinkage or pooling, with subjects, or in this family, typicality",
        "Use distances(), or fit a frame.",
    )
    blocks = held_out.scan(own_group, Detail.TYPICALITY)
    codes, distances, widths, subjects, frequencies = map(np.concatenate, zip(*blocks))

    # Stand for each group by evenly spaced quantiles of its distances.
    picks = []
    floors = []
    for group, name in enumerate(held_out.data.groups):
        members = np.flatnonzero((codes == group) & (distances > 0) & (distances < np.inf))
        if not len(members):
            raise DiscriminantError(
                f"Typicality is learned from held-out distances, and no row of {name!r} has one. "
                "Use distances(), or add rows."
            )
        members = members[distances[members].argsort()]
        ends = frequencies[members].cumsum()
        count = int(min(ends[-1], _MOST_POINTS))
        picks.append(members[ends.searchsorted((np.arange(count) + 0.5) * ends[-1] / count)])
        floors.append(_LEAST_SHARE_OF_MEDIAN * distances[picks[-1][count // 2]])
    picked = np.concatenate(picks)
    codes = codes[picked].astype(np.intp)
    logs = np.log(np.maximum(distances[picked], np.array(floors)[codes]))
    return _Points(codes, logs, widths[picked], subjects[picked])


def _are_outliers(points: _Points, chance: float) -> Array:
    """The rows far above their group's median, which would fatten the tail that is to find them."""
    groups = np.arange(points.codes.max() + 1)
    least_spread = np.sqrt(scipy.special.polygamma(1, points.widths / 2))  # a normal group's
    outlying = np.zeros(len(points.codes), dtype=bool)
    for _ in range(_TRIMMING_ROUNDS):
        rest = points.where(~outlying)
        # The lower of two middle values, so that one outlier of two does not move it.
        medians = [np.quantile(rest.logs[rest.codes == g], 0.5, method="lower") for g in groups]
        deviations = points.logs - np.array(medians)[points.codes]
        spread = np.maximum(_MAD_TO_SD * np.median(np.abs(deviations[~outlying])), least_spread)
        df = _MAD_EFFICIENCY * max(len(rest.codes) - len(groups), 1)
        beyond = deviations > -scipy.special.stdtrit(df, chance) * spread
        if not (beyond & ~outlying).any():
            break
        outlying |= beyond
    return outlying


def _likeliest(points: _Points) -> Array:
    """The scale, unevenness and heaviness of ScaledF, 3 x groups. Only the scales differ."""
    codes = points.codes
    counts = np.bincount(codes)
    centres = np.bincount(codes, points.logs) / counts
    deviations = points.logs - centres[codes]
    values = np.exp(deviations)
    widths, width_of_row = np.unique(points.widths, return_inverse=True)
    # The variance of log F is near 2 / df_num + 2 / df_denom, which sets the size of the search.
    unit = min(deviations.var() / 2, 1)

    def profile(roots: Array) -> tuple[Array, float, float, float]:
        """The likeliest scales for this shape, the shape, and minus twice the log likelihood."""
        unevenness, heaviness = unit * roots**2
        df_denom = 1 / (heaviness + _LEAST_HEAVINESS)
        df_nums = 1 / (1 / widths + unevenness)
        df_num = df_nums[width_of_row]
        scales = np.ones(len(counts))
        for _ in range(_SCALE_ROUNDS):  # the reweighting of a t fit
            weights = df_num * (df_num + df_denom) / (df_denom + df_num * values / scales[codes])
            scales = np.bincount(codes, weights * values) / np.bincount(codes, weights)
        odds = df_num * values / (df_denom * scales[codes])
        deviance = (df_num + df_denom) @ np.log1p(odds) - df_num @ np.log(odds)
        deviance += 2 * scipy.special.betaln(df_nums / 2, df_denom / 2)[width_of_row].sum()
        return scales, unevenness, heaviness, deviance

    best = scipy.optimize.minimize(
        lambda roots: profile(roots)[3],
        [0.5, 0.5],
        method="Nelder-Mead",
        options={
            "initial_simplex": [[0.4, 0.4], [0.9, 0.3], [0.2, 0.8]],
            "xatol": 0.02,
            "fatol": 0.05,
        },
    )
    scales, unevenness, heaviness, _ = profile(best.x)
    return np.array(np.broadcast_arrays(scales * np.exp(centres), unevenness, heaviness))
