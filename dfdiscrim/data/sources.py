"""The one way in for training data, whether a frame, a stream of frames or Dask.

pandas types each chunk alone, so the label "01" is the number 1 until its chunk holds an "X".
"""

import itertools
import math
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from dfdiscrim.data.accumulator import (
    Census,
    Gathered,
    check_every_factor_present,
    gather,
    merge_chunks,
    settle,
)
from dfdiscrim.data.labelled import Labelled
from dfdiscrim.data.reader import Origin, Plan, Request, Size, reads_one_row_at_a_time
from dfdiscrim.data.snapshot import Snapshot
from dfdiscrim.errors import DiscriminantError, import_extra, warn
from dfdiscrim.formula.design import Design
from dfdiscrim.formula.expressions import MAX_TERM_COLUMNS, Column, columns_of
from dfdiscrim.formula.factors import Factor
from dfdiscrim.formula.learning import Declared, TrainingRows, draft_response, seen_levels
from dfdiscrim.formula.terms import Formula
from dfdiscrim.frames.columns import Columns, kind_of
from dfdiscrim.frames.labels import MISSING, TRUTH_OF_TEXT, Levels, check_group_limit, recode
from dfdiscrim.frames.side_by_side import has_number_dtype
from dfdiscrim.frames.tables import (
    ColumnFinder,
    as_frame,
    in_formula,
    is_column_name,
    is_dask,
    is_stream,
)
from dfdiscrim.moments.moments import MAX_MATRIX_COLUMNS, Moments
from dfdiscrim.moments.sample import Part, Sample

_ROWS_PREVIEWED = 25_000
_FEWEST_ROWS_FOR_PREVIEW = 100_000

Kinds = dict[Hashable, str]
"""What each column holds, in words. A column that has been empty so far has no entry."""

_IN_WORDS = {"number": "numbers", "label": "text", "date": "dates", "complex": "complex numbers"}

_NAMED_AS_ID = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z](Id|ID)")
_FEWEST_ROWS = 20  # fewer measurements may be consecutive numbers by design


def ingest(request: Request, data: Any, scope: Mapping[str, Any]) -> Ingested:
    """Read the training data. `scope` holds the caller's names, which the formula may use."""
    if is_dask(data):
        return ingest_dask(request, data, scope)
    if is_stream(data):
        return ingest_stream(request, data, scope)
    return ingest_frame(request, as_frame(data), scope)


@dataclass(frozen=True, eq=False)
class Ingested:
    """`source` is the fitted frame: its Columns, or a Dask frame. A stream leaves no rows.

    If the sample has gaps, `moments` cover only its complete rows, of which a group may have none.
    """

    design: Design
    groups: Levels
    moments: Moments
    origin: Origin
    sample: Sample | None = None
    source: Any = None

    @classmethod
    def assembled(
        cls,
        request: Request,
        gathered: Gathered,
        response: Factor | None,
        *,
        weights: Hashable | None,
        subject: Hashable | None,
        parts: Sequence[Any] | None = None,
        source: Any = None,
    ) -> Ingested:
        """`response`, `weights` and `subject` are as in `Origin`."""
        census = gathered.census
        origin = Origin(
            response,
            weights,
            dropped=census.losses.dropped,
            gaps=census.losses.worst_first,
            subject=subject,
            has_subjects=request.subject is not None,
            needs_group=response is None,
            needs_weights=request.weights is not None and weights is None,
        )
        sample = None
        if parts is not None:
            sample = Sample(
                parts,
                len(census.groups),
                lazy=is_dask(source),
                has_subjects=origin.has_subjects,
                has_missing=gathered.has_missing,
            )
        return cls(gathered.design, census.groups, gathered.moments, origin, sample, source)


def ingest_frame(request: Request, frame: pd.DataFrame, scope: Mapping[str, Any]) -> Ingested:
    given = request.columns_given(frame)
    formula = request.parse(frame, given, scope, has_number_dtype(frame))
    columns = Snapshot(frame, formula.size)
    plan = Plan.drafted(request, formula, columns)
    if columns.rows > _FEWEST_ROWS_FOR_PREVIEW:
        _preview(plan, Columns(frame.iloc[:_ROWS_PREVIEWED]))
    labelled = plan.labelled(columns)
    if request.keeps_missing or not plan.only_numeric_columns:
        plan = _learned(plan, labelled)

    found = gather(plan, labelled, whole=True)
    if isinstance(found, Census):
        if found.counts.any():
            check_every_factor_present(plan, found)
        raise plan.no_rows(labelled)
    gathered, part = found
    present = gathered.census.counts > 0
    if not present.all():
        new_codes = np.where(present, present.cumsum() - 1, MISSING)
        part = replace(part, codes=recode(part.codes, new_codes))
    gathered = settle(plan, gathered)

    response = _response_for_test_sets(plan, labelled, given.get("group"))
    columns.watch(plan.factors)
    return Ingested.assembled(
        request,
        gathered,
        response,
        weights=given.get("weights"),
        subject=given.get("subject"),
        parts=[part],
        source=columns,
    )


def _preview(plan: Plan, first_rows: Columns) -> None:
    """Refuse a continuous group or an ID at once: sorting a million labels would take seconds."""
    if plan.response and isinstance(plan.response.tree, Column):
        check_group_limit(plan.response.labels(first_rows).present())
    every_row = np.ones(first_rows.rows, dtype=bool)
    for factor, declared in zip(plan.factors, plan.declared):
        if isinstance(factor.tree, Column) and not (declared or factor.inputs[factor.tree.label]):
            seen_levels(factor.labels(first_rows), every_row, False, MAX_TERM_COLUMNS)


def _learned(plan: Plan, labelled: Labelled) -> Plan:
    usable = plan.usable(labelled)

    def passes(name: Hashable) -> Iterator[TrainingRows]:
        yield plan.training_rows(labelled, usable, name)

    return plan.with_factors(plan.learn_factors(labelled, usable, passes), labelled)


def _response_for_test_sets(
    plan: Plan, labelled: Labelled, group_column: Hashable
) -> Factor | None:
    """The factor that gives other rows their groups as these got theirs, if there is one."""
    if plan.response is not None:
        return plan.response if reads_one_row_at_a_time(plan.response, labelled) else None
    if group_column is None:
        return None
    return draft_response(group_column, Column(group_column), labelled.columns)[0]


def ingest_stream(request: Request, data: Iterable[Any], scope: Mapping[str, Any]) -> Ingested:
    if request.subject is not None:
        raise needs_second_pass("subject=", "join the frames with pd.concat")
    if request.keeps_missing:
        raise needs_second_pass('missing="use"', "join the frames with pd.concat")
    frames: Iterator[pd.DataFrame] = map(as_frame, data)
    first = next(frames, None)
    if first is None:
        raise DiscriminantError("The stream holds no frames. If it was read before, open it again.")
    # An empty column has a number's dtype too, whatever the later chunks hold.
    is_number = first[:1].notna().to_numpy().any(axis=0) & np.array(has_number_dtype(first), bool)
    formula = parse_for_chunks(request, first, scope, is_number.tolist())
    needed = columns_needed(request, formula)
    chunks = of_steady_kinds(_starting_with(first, frames), needed, kinds_in_runs(formula))
    del first  # only one chunk is to be in memory at a time
    plan, so_far = _learn_from_stream(request, formula, chunks)
    rest = (gather_chunk(plan, plan.labelled(columns)) for columns in chunks)
    gathered = merge_chunks(plan, itertools.chain(so_far, rest))
    return Ingested.assembled(
        request, gathered, plan.response, weights=request.weights, subject=None
    )


def needs_second_pass(what: str, alternative: str) -> DiscriminantError:
    return DiscriminantError(
        f"{what} needs a second pass over the data, and a stream of frames can be read only once. "
        f"Pass a Dask DataFrame, or {alternative}."
    )


def parse_for_chunks(
    request: Request, frame: Any, scope: Mapping[str, Any], is_number: Sequence[bool]
) -> Formula:
    """`frame` is the first chunk, or a Dask frame."""
    check_column_names(request.per_row_arguments)
    return request.parse(frame, request.columns_given(frame), scope, is_number)


def check_column_names(arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if not is_column_name(value):
            raise DiscriminantError(
                f"With chunks or Dask, {name}= must be a column name. Add it as a column."
            )


def columns_needed(request: Request, formula: Formula) -> list[Hashable]:
    trees = [tree for _, tree in formula.factors]
    if formula.response:
        trees.append(formula.response[1])
    labels = [label for tree in trees for label in columns_of(tree)]
    return list(dict.fromkeys([*labels, *request.per_row_arguments.values()]))


def of_steady_kinds(
    frames: Iterable[pd.DataFrame], labels: list[Hashable], kinds: Kinds
) -> Iterator[Columns]:
    """Each chunk, once these columns are seen to hold the `kinds` known and met so far."""
    for frame in frames:
        columns = Columns(frame)
        kinds = with_kinds_of(columns, labels, kinds)
        yield columns


def gather_chunk(plan: Plan, labelled: Labelled) -> Gathered | Census:
    if plan.response and not reads_one_row_at_a_time(plan.response, labelled):
        raise DiscriminantError(
            f"The groups {plan.response.name!r} depend on other rows, so they would mean something "
            "else in each chunk. Write them with fixed numbers, or add them as a column."
        )
    found = gather(plan, labelled, whole=False)
    return found if isinstance(found, Census) else found[0]


def _starting_with(first: pd.DataFrame, rest: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Unlike itertools.chain, this lets go of the first frame."""
    yield first
    del first
    yield from rest


def _learn_from_stream(
    request: Request, formula: Formula, chunks: Iterator[Columns]
) -> tuple[Plan, list[Gathered | Census]]:
    """Learn from the first chunk with a complete row, since an empty column shows no type.

    Also returns what was gathered from the chunks up to that one.
    """
    so_far: list[Gathered | Census] = []
    for columns in chunks:
        plan = Plan.drafted(request, formula, columns)
        labelled = plan.labelled(columns)
        usable = plan.usable(labelled)
        if usable.any():
            plan = plan.with_factors(plan.learn_factors(labelled, usable, _no_pass), labelled)
            return plan, [*so_far, gather_chunk(plan, labelled)]
        so_far.append(gather_chunk(plan, labelled))
    raise plan.no_rows(labelled)


def _no_pass(term: Hashable) -> NoReturn:
    raise needs_second_pass(
        f"The term {term!r}", "write the transform with fixed numbers, as in I(x - 4.2)"
    )


def ingest_dask(request: Request, data: Any, scope: Mapping[str, Any]) -> Ingested:
    dask = import_extra("dask", "dask")
    formula = parse_for_chunks(request, data, scope, has_number_dtype(data))
    needed = columns_needed(request, formula)
    spellings = set(map(ColumnFinder(data.columns).require, needed))
    data = data[[label for label in data.columns.tolist() if label in spellings]]
    if formula.size > MAX_MATRIX_COLUMNS:
        # A short partition looks wide, and every one would be read before their sum is refused.
        request.admit(Size(1, formula.size, len(data), math.inf))
    data, first = _with_booleans_restored(data)
    partitions = data.to_delayed()

    plan, kinds = _learn_from_partitions(request, formula, first, partitions)
    # patsy's contrasts cannot be sent to a worker, which does not need them.
    sent = replace(plan, declared=tuple(declared and Declared() for declared in plan.declared))
    gather = dask.delayed(partial(_gather, plan=sent, labels=needed, kinds=kinds))
    gathered = merge_chunks(plan, dask.compute(*map(gather, partitions)))

    groups = gathered.census.groups
    part = dask.delayed(partial(_part, plan=sent, design=gathered.design, groups=groups))
    return Ingested.assembled(
        request,
        gathered,
        plan.response,
        weights=request.weights,
        subject=request.subject,
        parts=list(map(part, partitions, itertools.count())),
        source=data,
    )


def _with_booleans_restored(data: Any) -> tuple[Any, pd.DataFrame]:
    """Undo Dask's turning of booleans with gaps into text. Also returns the first partition."""
    first = data.partitions[0].compute()
    suspects = [
        label
        for label, dtype in first.dtypes.items()
        if isinstance(dtype, pd.StringDtype) and _only_truth_values(first[label]).all()
    ]
    if suspects:
        is_boolean = _only_truth_values(data[suspects]).all().compute()
        restore = partial(_as_booleans, labels=is_boolean.index[is_boolean].tolist())
        data = data.map_partitions(restore, meta=restore(first.head(0)))
        first = restore(first)
    return data, first


def _only_truth_values(text: Any) -> Any:
    return text.isin(list(TRUTH_OF_TEXT)) | text.isna()


def _as_booleans(frame: pd.DataFrame, labels: list[Hashable]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for label in labels:
        frame[label] = frame[label].map(TRUTH_OF_TEXT).astype("boolean")
    return frame


def _learn_from_partitions(
    request: Request, formula: Formula, first: pd.DataFrame, partitions: Sequence[Any]
) -> tuple[Plan, Kinds]:
    """Learn each factor where it first has a usable row, since an empty column shows no type."""
    needed = columns_needed(request, formula)

    def chunks() -> Iterator[Columns]:
        later = (partition.compute() for partition in partitions[1:])
        return of_steady_kinds(itertools.chain([first], later), needed, kinds_in_runs(formula))

    def passes(name: Hashable) -> Iterator[TrainingRows]:
        for columns in chunks():
            plan = Plan.drafted(request, formula, columns)
            labelled = plan.labelled(columns)
            yield plan.training_rows(labelled, plan.usable(labelled), name)

    learned: dict[int, Factor] = {}
    kinds = kinds_in_runs(formula)
    for columns in chunks():
        kinds = with_kinds_of(columns, needed, kinds)
        plan = Plan.drafted(request, formula, columns)
        labelled = plan.labelled(columns)
        learned |= plan.learn_factors(labelled, plan.usable(labelled), passes, known=learned)
        if len(learned) == len(plan.factors):
            break
    return plan.with_factors(learned, labelled), kinds


def _gather(
    frame: pd.DataFrame, plan: Plan, labels: list[Hashable], kinds: Kinds
) -> Gathered | Census:
    columns = Columns(frame)
    with_kinds_of(columns, labels, kinds)
    return gather_chunk(plan, plan.labelled(columns))


def _part(frame: pd.DataFrame, number: int, plan: Plan, design: Design, groups: Levels) -> Part:
    labelled = plan.labelled(Columns(frame))
    return labelled.part_for(design, groups, number, keep_missing=plan.request.keeps_missing)


def kinds_in_runs(formula: Formula) -> Kinds:
    """What is known before any chunk is read."""
    return dict.fromkeys(formula.in_runs, _IN_WORDS["number"])


def with_kinds_of(columns: Columns, labels: Iterable[Hashable], earlier: Kinds) -> Kinds:
    """The `earlier` kinds and those of this chunk's columns, which must agree with them."""
    kinds = dict(earlier)
    numbers = set(
        itertools.compress(columns.frame.columns.tolist(), has_number_dtype(columns.frame))
    )
    for label in labels:
        if label in numbers and kinds.get(label) == _IN_WORDS["number"]:
            continue
        column = columns.series(label)
        kind = _kind_in_words(column)
        if kind == kinds.get(label) or column.isna().all():
            continue
        if label in kinds:
            raise DiscriminantError(
                f"{label!r} holds {kinds[label]} in one chunk and {kind} in another, so a value "
                f"may have been read in two ways. If it holds labels, read it with "
                f"dtype={{{label!r}: str}}. If it holds numbers, list the marks of its missing "
                "values in na_values=."
            )
        kinds[label] = kind
    return kinds


def _kind_in_words(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.categories.to_series()
    kind = kind_of(column)
    if column.dtype.kind not in "fiu" and pd.api.types.infer_dtype(column) == "boolean":
        return "True and False"
    return _IN_WORDS[kind]


def warn_of_identifiers(design: Design, moments: Moments) -> None:
    """Only of the frame's own columns, and of those that the formula does not name."""
    names = design.names
    suspects: list[Hashable] = [
        name
        for name in names
        if isinstance(name, str) and name[-1:] in "dD" and _NAMED_AS_ID.fullmatch(name)
    ]
    if (position := _counter(moments)) is not None:
        suspects.append(names[position])
    for name in dict.fromkeys(suspects):
        is_named = re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", design.formula)
        if not is_named and name in design.inputs():
            warn(
                f"The dot takes in {name!r}, which looks like an ID and may give the groups away. "
                f"Write - {in_formula(name)} to leave it out, or + {in_formula(name)} if it is a "
                "measurement."
            )


def _counter(moments: Moments) -> int | None:
    """The one column, among others, that holds consecutive numbers. Several would be ranks.

    n consecutive numbers have a sum of squares of n (n^2 - 1) / 12 about their mean.
    """
    rows = moments.df + len(moments.counts)
    if rows < _FEWEST_ROWS or moments.width < 2:
        return None
    squares = moments.within_diagonal + moments.between_diagonal
    expected = rows * (rows**2 - 1) / 12
    (positions,) = np.nonzero(np.abs(squares - expected) < 1e-12 * expected)
    return int(positions[0]) if len(positions) == 1 else None
