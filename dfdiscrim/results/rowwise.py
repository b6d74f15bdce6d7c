"""Answers with one entry per row: the frame is read in blocks, and the answer carries its index."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdiscrim.arguments import one_of
from dfdiscrim.arrays import LONG_BLOCK_ROWS, Array, for_each, spans
from dfdiscrim.decision.scores import Detail, Scores
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.formula.matrix import Matrix
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import MISSING, Levels, recode
from dfdiscrim.frames.tables import as_frame, is_dask, is_stream
from dfdiscrim.results.unanswered import explain_unanswered, hints_for
from dfdiscrim.training.leave_one_out import leave_one_out
from dfdiscrim.training.refits import Scored, by_position, join_scored, without_values

_FEW_ROWS = 1_000
_FEW_GROUPS = 120  # the codes of so many, and of the other outcomes, fit into one byte

Labeller = Callable[[Array, pd.Index], Any]
"""Turns the answers, height x rows with NaN for an incomplete row, into a Series or frame."""


def from_values(
    fit: Fit,
    data: Any,
    height: int,
    compute: Callable[[Array, slice], Array],
    label: Labeller,
    uses_gaps: bool = False,
) -> Any:
    """`compute` takes a block of the classifier's columns, and gives NaN where it cannot answer.

    If it `uses_gaps`, it has to answer for every row that has some predictor.
    """

    def fill(matrix: Matrix, rows: slice, out: Array) -> Array | None:
        out[:] = compute(matrix.block(rows), rows)
        return None if out.max() < np.inf else ~(out.max(axis=0) < np.inf)

    return _answers(fit, data, _Job(height, float, fill, label, uses_gaps))


class _Job(NamedTuple):
    """`fill` writes the answers for some rows, and gives the mask of any that it cannot answer.

    `longest_block` is the most rows that it takes at once.
    """

    height: int
    dtype: type
    fill: Callable[[Matrix, slice, Array], Array | None]
    label: Labeller
    uses_gaps: bool
    longest_block: int = LONG_BLOCK_ROWS


def _answers(fit: Fit, data: Any, job: _Job) -> Any:
    design = fit.design
    wanted = fit.classifier.columns
    groups = len(fit.groups)
    hints = hints_for(fit)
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
            explain_unanswered(matrix, unanswered, job.uses_gaps, hints)
        return job.label(out, source.frame.index)

    if data is None:
        fit.data.rows("Answering for the fitted frame", "Pass the frame as data=.")
        data = fit.source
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
        scores = classifier.score(values, detail)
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
    job = _Job(height, dtype, fill, label, fit.specification.uses_gaps, longest_block)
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
    return by_position(join_scored(leave_one_out(fit.classifier, fit.data, without_values, detail)))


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
