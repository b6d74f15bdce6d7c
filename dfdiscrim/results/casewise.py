"""The casewise table of labelled rows, and the outliers that a summary names.

`model/outliers.py` finds the outliers among the training rows.
"""

from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.data.chunks import check_column_names
from dfdiscrim.data.holdout import Holdout
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.frames.tables import as_frame, is_dask, is_stream
from dfdiscrim.model.outliers import culprits, find_outliers, outlier_threshold
from dfdiscrim.model.scores import Detail, Scores, by_position
from dfdiscrim.moments.sample import of_group
from dfdiscrim.output.document import Content, Table
from dfdiscrim.results.prediction import as_categorical, from_values

_FIGURES = ("predicted", "posterior", "runner_up", "runner_up_posterior", "distance", "typicality")
_NO_FIGURE = -1.0  # while the table is built, since NaN there marks a row that cannot be scored


def casewise(fit: Fit, data: Any, group: Any) -> Any:
    if data is None:
        if group is not None:
            raise DiscriminantError("group= gives the true groups of data=. Give both, or neither.")
        return _of_training_rows(fit)
    if is_stream(data):
        raise DiscriminantError("casewise() takes one table. For chunks, call it once for each.")
    if not is_dask(data):
        return _of_new_rows(as_frame(data), fit, group)
    check_column_names({"group": group})
    none = np.empty(0)
    meta = _table(fit, none, np.empty((len(_FIGURES), 0)), none, data._meta.index)
    return data.map_partitions(lambda frame: _of_new_rows(frame, fit, group), meta=meta)


def _of_training_rows(fit: Fit) -> pd.DataFrame:
    sample = fit.data.rows_in_memory("casewise() without data", "Pass a labelled frame as data=.")
    codes = sample.parts[0].codes

    # Each training row is scored by a rule that never saw it.
    unseen = by_position(fit.held_out.gathered(_detail(fit)))
    figures = _figures(fit, unseen.scores, unseen.rows.codes)
    index = fit.origin.source.frame.index
    if (codes < 0).any():  # a row that took no part in the fit may still have an answer
        of_training = figures
        figures, _ = _scored_by_fit(fit, None, codes)
        figures[:, unseen.rows.positions] = of_training

    outliers = np.zeros(len(codes), dtype=bool)
    if fit.model.typicality_if_any():
        outliers[find_outliers(fit.held_out).positions] = True
    return _table(fit, codes, figures, outliers, index)


def _of_new_rows(frame: pd.DataFrame, fit: Fit, group: Any) -> pd.DataFrame:
    once_each = np.ones(len(frame))
    wanted = fit.classifier.columns
    keep_missing = fit.specification.uses_missing
    holdout = Holdout(frame, fit.origin, wanted, group, once_each, keep_missing)
    (codes,), _ = holdout.map(lambda part, _: part.codes)
    figures, index = _scored_by_fit(fit, frame, codes)
    typicality = figures[_FIGURES.index("typicality")]
    return _table(fit, codes, figures, typicality < outlier_threshold(fit.data), index)


def _detail(fit: Fit) -> Detail:
    if fit.model.typicality_if_any():
        return Detail.TYPICALITY
    return Detail.DENSITIES if fit.classifier.densities.gaussian is None else Detail.DISTANCES


def _scored_by_fit(fit: Fit, data: Any, codes: Array) -> tuple[Array, pd.Index]:
    detail = _detail(fit)

    def compute(values: Array, rows: slice) -> Array:
        scores = fit.classifier.score(values, detail)
        figures = _figures(fit, scores, codes[rows])
        unusable = scores.unusable()
        return figures if unusable is None else np.where(unusable, np.nan, figures)

    found: tuple[Array, pd.Index] = from_values(fit, data, len(_FIGURES), compute, lambda *x: x)
    return found


def _figures(fit: Fit, scores: Scores, codes: Array) -> Array:
    """_FIGURES x rows. A row without a group has a code of -1."""
    rule = fit.rule
    chosen = rule.choose(scores)
    posteriors = rule.posteriors(scores.log_densities)

    # The runner-up is the likeliest group once the chosen one is set aside.
    others = rule.log_posteriors(scores.log_densities)
    np.maximum(others, np.finfo(float).min, out=others)  # above the chosen, even at a prior of 0
    others[chosen, np.arange(len(chosen))] = -np.inf
    runner_up = others.argmax(axis=0)

    # The distance from the row's own group, and its typicality there.
    of_own_group = np.full((2, len(codes)), _NO_FIGURE)
    if scores.distances is not None:
        of_own_group[0] = of_group(scores.distances, codes)
    if scores.scaled_distances is not None:
        of_own_group[1] = fit.model.typicality().of_one(scores, codes)
    of_own_group[:, codes < 0] = _NO_FIGURE

    decision = [rule.decide(scores, chosen), of_group(posteriors, chosen)]
    return np.array([*decision, runner_up, of_group(posteriors, runner_up), *of_own_group])


def _table(
    fit: Fit, codes: Array, figures: Array, outliers: Array, index: pd.Index
) -> pd.DataFrame:
    groups = fit.groups
    found = dict(zip(_FIGURES, np.where(figures == _NO_FIGURE, np.nan, figures)))
    predicted = found["predicted"]
    wrong = (predicted != codes) & (predicted < len(groups))
    columns = {
        "actual": as_categorical(codes, groups, []),
        "predicted": as_categorical(predicted, groups, fit.rule.outcomes),
        "wrong": pd.arrays.BooleanArray(wrong, (codes < 0) | np.isnan(predicted)),
        "posterior": found["posterior"],
        "runner_up": as_categorical(found["runner_up"], groups, []),
        "runner_up_posterior": found["runner_up_posterior"],
        "distance": found["distance"],
        "typicality": found["typicality"],
        "outlier": pd.arrays.BooleanArray(outliers.astype(bool), np.isnan(found["typicality"])),
    }
    return pd.DataFrame(columns, index)


# What a summary says

_MOST_NAMED = 8
_MOST_SHARE_MISRECORDED = 0.05  # more outliers point to the groups' shape, not to recording errors


def outlier_sections(fit: Fit) -> Content:
    """Nothing if there are none, or if this fit cannot look for them."""
    if fit.classifier.densities.gaussian is None:
        return []
    try:
        outliers = find_outliers(fit.held_out)
    except DiscriminantError:
        return []
    count = len(outliers.positions)
    if not count:
        return []
    blamed = culprits(fit.held_out, _MOST_NAMED)
    columns = {
        "group": fit.group_index()[outliers.codes[:_MOST_NAMED]],
        "variable": [fit.variables[culprit.column] for culprit in blamed],
        "value": [culprit.value for culprit in blamed],
        "expected": [culprit.expected for culprit in blamed],
    }
    labels = fit.origin.source.frame.index[outliers.positions[:_MOST_NAMED]]
    title = "Outliers, each with the variable most to blame"
    if count > _MOST_NAMED:
        title = f"Outliers: the worst {_MOST_NAMED} of {count:,}, with the variable most to blame"
    return [Table(title, pd.DataFrame(columns, labels), _advice(fit, count), digits=5)]


def _advice(fit: Fit, count: int) -> str:
    remedy = "a transformation such as log()"
    if fit.classifier.family.tests_means:  # so it rests on the ordinary means and scatter
        remedy = f'family="robust" or {remedy}'
    most_misrecorded = max(_MOST_NAMED, _MOST_SHARE_MISRECORDED * fit.data.moments.counts.sum())
    if count > most_misrecorded:
        return f"So many suggest that the groups are not normal; see normality(). Try {remedy}."
    return (
        "Check them for a recording error or a wrong label; casewise() marks them all. "
        f"If they are right, try {remedy}."
    )
