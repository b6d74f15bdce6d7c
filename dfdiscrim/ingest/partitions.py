"""Training data as a Dask frame, whose partitions can be read as often as needed."""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from dfdiscrim.errors import import_extra
from dfdiscrim.formula.design import Design
from dfdiscrim.formula.factors import Factor
from dfdiscrim.formula.learning import Declared, TrainingRows
from dfdiscrim.formula.terms import Formula
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import TRUTH_OF_TEXT, Levels
from dfdiscrim.frames.side_by_side import has_number_dtype
from dfdiscrim.frames.tables import ColumnFinder
from dfdiscrim.ingest.chunks import columns_needed, gather_chunk, of_steady_kinds, parse_for_chunks
from dfdiscrim.ingest.gathering import Census, Gathered
from dfdiscrim.ingest.ingested import Ingested
from dfdiscrim.ingest.kinds import Kinds, kinds_in_runs, with_kinds_of
from dfdiscrim.ingest.merging import merge_chunks
from dfdiscrim.ingest.plan import Plan
from dfdiscrim.ingest.request import Request, Size
from dfdiscrim.moments.moments import MAX_MATRIX_COLUMNS
from dfdiscrim.moments.sample import Part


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

    plan, kinds = _learn(request, formula, first, partitions)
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


def _learn(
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
    return labelled.part_for(design, groups, number, keep_gaps=plan.request.keeps_gaps)
