"""What a fit says of unlabelled rows: outcomes, posteriors, distances, and the groups' shares.

Each answer is a function of a block of rows and a way to label its output. `from_scores` applies it
to the classifier's scores, and `from_values` to the classifier's columns. Both take care of reading
the frame, threads, Dask and incomplete rows.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from dfdiscrim.arguments import one_of, whole
from dfdiscrim.arrays import LONG_BLOCK_ROWS, Array, for_each, spans
from dfdiscrim.data.holdout import if_present
from dfdiscrim.data.labelled import Labelled
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.members import for_each_with_progress, in_short_tasks
from dfdiscrim.fit import Fit
from dfdiscrim.formula.matrix import Matrix, check_incomplete_rows, rows_without_predictors
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import MISSING, Levels, recode
from dfdiscrim.frames.tables import as_frame, is_dask, is_stream
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Detail, Scored, Scores, by_position, join_scored, without_values
from dfdiscrim.moments.sample import Sample, of_group
from dfdiscrim.validation.proportions import (
    Sums,
    held_out_means,
    mean_of,
    shares_with_intervals,
    sums_of,
)

Labeller = Callable[[Array, pd.Index], Any]
"""Turns the answers, height x rows with NaN for an incomplete row, into a Series or frame."""


# One answer for each row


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
    typicalities = fit.model.typicality_if_any()
    if typicalities is not None:
        figures.append("typicality")
        detail = Detail.TYPICALITY

    def compute(scores: Scores) -> Array:
        chosen = rule.choose(scores)
        posteriors = rule.posteriors(scores.log_densities)
        expected_costs = (posteriors * rule.costs[:, chosen]).sum(axis=0)
        found = [rule.decide(scores, chosen), chosen, of_group(posteriors, chosen), expected_costs]
        if typicalities is not None:
            found.append(typicalities.of_one(scores, chosen))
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
        columns = [pd.arrays.BooleanArray(kept > 0, unanswered.copy()) for kept in out]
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


def left_out_if(loo: bool, fit: Fit, data: Any, detail: Detail) -> Scored | None:
    """The training rows in their order, each scored without itself, if `loo` asks for that."""
    if not one_of("loo", loo, (False, True)):
        return None
    if data is not None:
        raise DiscriminantError(
            "loo=True scores the rows that were fitted, so it takes no data. Leave data out."
        )
    fit.data.rows_in_memory("loo=True", "Use error_rates() for the error rates.")
    return by_position(join_scored(fit.held_out.left_out(without_values, detail)))


def linear_scores(fit: Fit, data: Any, slopes: Array, origin: Array, columns: pd.Index) -> Any:
    return linear_combinations(fit, data, slopes, origin, as_frame_of(columns))


def linear_combinations(fit: Fit, data: Any, slopes: Array, origin: Array, label: Labeller) -> Any:
    """`slopes @ (x - origin)` for each row x."""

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


# The groups' shares of a mixed sample


def proportions(fit: Fit, data: Any, seed: Any) -> pd.DataFrame:
    """The mixture of the groups' mean held-out posteriors that matches the sample's mean."""
    seed = whole("seed", seed, 0)
    fit.data.rows("proportions()", "Refit on the data in a frame.")
    if data is None:
        raise DiscriminantError("proportions() needs the mixed sample. Pass it as a frame.")

    # The mixed sample's posteriors, at equal priors.
    groups = len(fit.groups)
    equal_priors = Rule(np.full(groups, 1 / groups), 1 - np.eye(groups))
    parts = _sums_of_chunks(fit.with_model(replace(fit.model, rule=equal_priors)), data)
    if not any(part.rows.any() for part in parts):
        raise DiscriminantError(
            "The mixed sample has no row that can be scored. Fill in the missing values."
        )

    # The groups' own, and the shares that mix them into the sample's.
    columns = held_out_means(fit.held_out, equal_priors)
    figures = shares_with_intervals(columns, mean_of(parts), seed)
    return pd.DataFrame(figures.T, fit.group_index(), ["share", "ci_low", "ci_high"])


def _sums_of_chunks(fit: Fit, data: Any) -> list[Sums]:
    """The columns that held the fit's weights and subjects serve again, if `data` has them."""

    def of_chunk(chunk: Any) -> Sums:
        frame = as_frame(chunk)
        probabilities = posteriors(fit, frame, loo=False).to_numpy().T
        columns = Columns(frame)
        weights = if_present(fit.origin.weights, columns)
        subject = if_present(fit.origin.subject, columns)
        one_group = np.zeros(len(frame), dtype=np.int8)
        rows = Labelled(columns, one_group, weights, subject)
        used = rows.counted & ~np.isnan(probabilities[0])
        counts = np.ones(len(frame)) if rows.weights is None else rows.weights
        subjects = rows.subject_ids(used)
        return sums_of(
            probabilities[:, used], counts[used], None if subjects is None else subjects[used]
        )

    if is_dask(data):
        return Sample(data.to_delayed(), len(fit.groups), lazy=True).map(of_chunk)
    return list(map(of_chunk, data if is_stream(data) else [data]))


# Applying a function to the rows, block by block


_FEW_GROUPS = 120  # the codes of so many, and of the other outcomes, fit into one byte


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


_FEW_ROWS = 1_000  # up to here, one copy of the numeric columns is quicker than reading each


def _answers(fit: Fit, data: Any, job: _Job) -> Any:
    """Do the job on a frame, block by block, or on each partition of a Dask frame."""
    design = fit.design
    wanted = fit.classifier.columns
    groups = len(fit.groups)
    numeric_inputs = design.excerpt(wanted).numeric_inputs

    def answer(source: Any) -> Any:
        if not isinstance(source, Columns):
            source = Columns(as_frame(source))
            if source.rows <= _FEW_ROWS and numeric_inputs:
                source.side_by_side(numeric_inputs)
        matrix = Matrix(design, source, wanted)

        # Threads fill their own blocks of one array.
        out: Array = np.empty((job.height, matrix.rows), job.dtype)
        blocks = spans(matrix.rows, matrix.width, groups, longest=job.longest_block)
        run = for_each
        if fit.classifier.densities.state_holds_rows and not is_dask(data):  # Dask has its own bars
            blocks = in_short_tasks(blocks, fit.data.moments.counts.sum())
            run = for_each_with_progress
        masks = run(lambda rows: job.fill(matrix, rows, out[:, rows]), blocks)

        # A row without an answer must be explained by its missing values.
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


USE_MISSING = 'A fit with missing="use" answers for them from the predictors that they have.'
_LOG = logging.getLogger("dfdiscrim")


def _explain_unanswered(fit: Fit, matrix: Matrix, unanswered: Array, uses_missing: bool) -> None:
    """Refuse the rows that missing values do not explain, and say once how to answer the others."""
    suspects = unanswered & ~matrix.missing
    if suspects.any():
        raise matrix.refusal(suspects)

    # Rows that have some predictors matter only if they were due an answer, or could have one.
    has_marginals = fit.classifier.densities.from_distances is not None
    is_news = not (fit.specification.uses_missing or USE_MISSING in fit.advice_given)
    should_advise = has_marginals and is_news
    if not (uses_missing or should_advise):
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
