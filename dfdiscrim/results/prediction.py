"""Answers with one entry per row: outcomes, posteriors, distances and typicality."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from dfdiscrim.arguments import one_of
from dfdiscrim.arrays import LONG_BLOCK_ROWS, Array, for_each, spans
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.formula.matrix import Matrix, check_incomplete_rows, rows_without_predictors
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import MISSING, Levels, recode
from dfdiscrim.frames.tables import as_frame, is_dask, is_stream
from dfdiscrim.model.resampling import (
    Scored,
    by_position,
    join_scored,
    leave_one_out,
    without_values,
)
from dfdiscrim.model.scores import Detail, Scores
from dfdiscrim.moments.sample import of_group

_FEW_ROWS = 1_000
_FEW_GROUPS = 120  # the codes of so many, and of the other outcomes, fit into one byte

Labeller = Callable[[Array, pd.Index], Any]
"""Turns the answers, height x rows with NaN for an incomplete row, into a Series or frame."""

USE_MISSING = 'A fit with missing="use" answers for them from the predictors that they have.'
_LOG = logging.getLogger("dfdiscrim")


def predict(fit: Fit, data: Any, loo: bool) -> Any:
    rule = fit.rule
    groups = fit.groups

    def label(out: Array, index: pd.Index) -> pd.Series:
        predicted = as_categorical(out[0], groups, rule.outcomes)
        return pd.Series(predicted, index, name="predicted", copy=False)

    unseen = left_out_if(loo, fit, data, rule.detail)
    return from_scores(fit, data, rule.detail, 1, rule.decide, label, unseen, as_codes=True)


def classify(fit: Fit, data: Any, loo: bool) -> Any:
    rule = fit.rule
    groups = fit.groups
    figures = ["posterior", "expected_cost"]
    detail = rule.detail
    tails = fit.model.typicality_if_any()
    if tails is not None:
        figures.append("typicality")
        detail = Detail.TYPICALITY

    def compute(scores: Scores) -> Array:
        chosen = rule.choose(scores)
        posteriors = rule.posteriors(scores.log_densities)
        expected_costs = (posteriors * rule.costs[:, chosen]).sum(axis=0)
        found = [rule.decide(scores, chosen), chosen, of_group(posteriors, chosen), expected_costs]
        if tails is not None:
            found.append(tails.of_one(scores, chosen))
        return np.array(found)

    def label(out: Array, index: pd.Index) -> pd.DataFrame:
        columns = {
            "predicted": as_categorical(out[0], groups, rule.outcomes),
            "provisional": as_categorical(out[1], groups, []),
            **dict(zip(figures, out[2:])),
        }
        return pd.DataFrame(columns, index)

    unseen = left_out_if(loo, fit, data, detail)
    return from_scores(fit, data, detail, 2 + len(figures), compute, label, unseen)


def candidates(fit: Fit, data: Any) -> Any:
    rule = fit.rule
    groups = fit.group_index()

    def label(out: Array, index: pd.Index) -> pd.DataFrame:
        unanswered = np.isnan(out[0])
        columns = [pd.arrays.BooleanArray(line > 0, unanswered.copy()) for line in out]
        return pd.DataFrame(dict(enumerate(columns)), index).set_axis(groups, axis=1)

    return from_scores(fit, data, rule.detail, len(groups), rule.candidates, label)


def posteriors(fit: Fit, data: Any, loo: bool) -> Any:
    rule = fit.rule
    return _by_group(fit, data, loo, Detail.DENSITIES, lambda s: rule.posteriors(s.log_densities))


def log_posteriors(fit: Fit, data: Any, loo: bool) -> Any:
    rule = fit.rule
    return _by_group(
        fit, data, loo, Detail.DENSITIES, lambda scores: rule.log_posteriors(scores.log_densities)
    )


def distances(fit: Fit, data: Any, loo: bool) -> Any:
    fit.classifier.gaussian_for("distances()")
    return _by_group(fit, data, loo, Detail.DISTANCES, lambda scores: scores.distances)


def centours(fit: Fit, data: Any, loo: bool) -> Any:
    width = fit.classifier.gaussian_for("centours()").width

    def compute(scores: Scores) -> Array:
        observed = width if scores.missing is None else width - scores.missing.sum(axis=0)
        return scipy.special.chdtrc(observed, scores.distances)

    return _by_group(fit, data, loo, Detail.DISTANCES, compute)


def typicality(fit: Fit, data: Any, loo: bool) -> Any:
    return _by_group(fit, data, loo, Detail.TYPICALITY, fit.model.typicality().of_all)


def _by_group(
    fit: Fit, data: Any, loo: bool, detail: Detail, compute: Callable[[Scores], Any]
) -> Any:
    label = as_frame_of(fit.group_index())
    unseen = left_out_if(loo, fit, data, detail)
    return from_scores(fit, data, detail, len(fit.groups), compute, label, unseen)


def from_values(
    fit: Fit,
    data: Any,
    height: int,
    compute: Callable[[Array, slice], Array],
    label: Labeller,
    uses_missing: bool = False,
) -> Any:
    """`compute` takes a block of the classifier's variables, and gives NaN where it cannot answer.

    If it `uses_missing`, it has to answer for every row that has some predictor.
    """

    def fill(matrix: Matrix, rows: slice, out: Array) -> Array | None:
        out[:] = compute(fit.classifier.own(matrix.block(rows)), rows)
        return None if out.max() < np.inf else ~(out.max(axis=0) < np.inf)

    return _answers(fit, data, _Job(height, float, fill, label, uses_missing))


class _Job(NamedTuple):
    """`fill` writes the answers for some rows, and gives the mask of any that it cannot answer.

    `longest_block` is the most rows that it takes at once.
    """

    height: int
    dtype: type
    fill: Callable[[Matrix, slice, Array], Array | None]
    label: Labeller
    uses_missing: bool
    longest_block: int = LONG_BLOCK_ROWS


def _answers(fit: Fit, data: Any, job: _Job) -> Any:
    design = fit.design
    wanted = fit.classifier.columns
    groups = len(fit.groups)
    numeric_inputs = design.excerpt(wanted).numeric_inputs

    def answer(source: Any) -> Any:
        if not isinstance(source, Columns):
            source = Columns(as_frame(source))
            if source.rows <= _FEW_ROWS and numeric_inputs:
                source.side_by_side(numeric_inputs)  # which costs less than a Series for each
        matrix = Matrix(design, source, wanted)
        out: Array = np.empty((job.height, matrix.rows), job.dtype)
        blocks = spans(matrix.rows, matrix.width, groups, longest=job.longest_block)
        masks = for_each(lambda rows: job.fill(matrix, rows, out[:, rows]), blocks)
        if any(mask is not None for mask in masks):
            unanswered = np.zeros(matrix.rows, dtype=bool)
            for rows, mask in zip(blocks, masks):
                unanswered[rows] = False if mask is None else mask
            _explain_unanswered(fit, matrix, unanswered, job.uses_missing)
        return job.label(out, source.frame.index)

    if data is None:
        fit.data.rows("Answering for the fitted frame", "Pass the frame as data=.")
        data = fit.origin.source
    if is_dask(data):
        return data.map_partitions(answer, meta=answer(data._meta))
    if is_stream(data):
        raise DiscriminantError(
            f"data must be one table, not a {type(data).__name__}. For chunks, call this once for "
            "each; for a list of rows, pass pd.DataFrame(rows)."
        )
    return answer(data)


def from_scores(
    fit: Fit,
    data: Any,
    detail: Detail,
    height: int,
    compute: Callable[[Scores], Array],
    label: Labeller,
    held_out: Scored | None = None,
    *,
    as_codes: bool = False,
) -> Any:
    """`held_out` has the scores of the training rows, which then stand in for the fit's own.

    With `as_codes` the answers are small integers, and -1 takes the place of NaN.
    """
    classifier = fit.classifier
    # One product reads the rows once, in whatever order they lie, and makes nothing of their size.
    is_one_product = detail is Detail.DENSITIES and classifier.linear is not None

    def fill(matrix: Matrix, rows: slice, out: Array) -> Array | None:
        values = matrix.read_only(rows) if is_one_product else matrix.block(rows)
        scores = classifier.score(classifier.own(values), detail)
        if held_out is not None:
            scores = scores.copy()
            positions = held_out.rows.positions
            among = slice(*positions.searchsorted([rows.start, rows.stop]))
            scores.overwrite(positions[among] - rows.start, held_out.scores.where(among))
        out[:] = compute(scores)
        unusable = scores.unusable()
        if unusable is not None:
            out[:, unusable] = MISSING if as_codes else np.nan
        return unusable

    dtype: type = float
    if as_codes:
        dtype = np.int8 if len(fit.groups) < _FEW_GROUPS else np.int16
    longest_block = 4 * LONG_BLOCK_ROWS if is_one_product else LONG_BLOCK_ROWS
    job = _Job(height, dtype, fill, label, fit.specification.uses_missing, longest_block)
    return _answers(fit, data, job)


def left_out_if(loo: bool, fit: Fit, data: Any, detail: Detail) -> Scored | None:
    """The training rows in their order, each scored without itself, if `loo` asks for that."""
    if not one_of("loo", loo, (False, True)):
        return None
    if data is not None:
        raise DiscriminantError(
            "loo=True scores the rows that were fitted, so it takes no data. Leave data out."
        )
    fit.data.rows_in_memory("loo=True", "Use error_rates() for the error rates.")
    return by_position(join_scored(leave_one_out(fit.held_out, without_values, detail)))


def linear_scores(fit: Fit, data: Any, slopes: Array, origin: Array, columns: pd.Index) -> Any:
    return linear_combinations(fit, data, slopes, origin, as_frame_of(columns))


def linear_combinations(fit: Fit, data: Any, slopes: Array, origin: Array, label: Labeller) -> Any:
    def compute(values: Array, _: slice) -> Array:
        values -= origin[:, None]
        scores = slopes @ values
        return np.where(scores > -np.inf, scores, np.nan)

    return from_values(fit, data, len(slopes), compute, label)


def as_frame_of(columns: pd.Index) -> Labeller:
    return lambda out, index: pd.DataFrame(out.T, index, columns, copy=False)


def as_categorical(codes: Array, groups: Levels, outcomes: Sequence[str]) -> pd.Categorical:
    """Codes count through the groups and then the other `outcomes`; NaN and -1 are missing."""
    dtype = groups.categorical_dtype
    if codes.dtype.kind == "f":
        codes = np.fmax(codes, MISSING).astype(np.int16)
    if groups.category_codes is not None:
        of_outcomes = len(dtype.categories) + np.arange(len(outcomes))
        codes = recode(codes, [*groups.category_codes, *of_outcomes])
    if outcomes:
        categories = pd.Index([*dtype.categories, *outcomes], tupleize_cols=False)
        dtype = pd.CategoricalDtype(categories, dtype.ordered)
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def _explain_unanswered(fit: Fit, matrix: Matrix, unanswered: Array, uses_missing: bool) -> None:
    """Refuse the rows that missing values do not explain, and say once how to answer the others."""
    suspects = unanswered & ~matrix.missing
    if suspects.any():
        raise matrix.refusal(suspects)
    has_marginals = fit.classifier.densities.from_distances is not None
    is_news = not (fit.specification.uses_missing or USE_MISSING in fit.advice_given)
    if not (uses_missing or (has_marginals and is_news)):
        return
    partial = unanswered & ~rows_without_predictors(matrix)
    if not partial.any():
        return
    if uses_missing:
        check_incomplete_rows(matrix, partial)
        raise matrix.refusal(partial)
    # A missing answer for an incomplete row is the documented result, so this is no warning.
    counts = f"{partial.sum():,} of {matrix.rows:,} rows"
    _LOG.warning("%s lack some predictor, and got no answer. %s", counts, USE_MISSING)
    fit.advice_given.add(USE_MISSING)
