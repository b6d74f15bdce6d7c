"""Training data as one frame in memory."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.formula.expressions import MAX_TERM_COLUMNS, Column
from dfdiscrim.formula.factors import Factor
from dfdiscrim.formula.learning import TrainingRows, draft_response, seen_levels
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import MISSING, check_group_limit, recode
from dfdiscrim.frames.side_by_side import has_number_dtype
from dfdiscrim.ingest.gathering import Census, check_every_factor_present, gather, settle
from dfdiscrim.ingest.ingested import Ingested
from dfdiscrim.ingest.labelled import Labelled
from dfdiscrim.ingest.plan import Plan, reads_one_row_at_a_time
from dfdiscrim.ingest.request import Request
from dfdiscrim.ingest.snapshot import Snapshot

_ROWS_PREVIEWED = 25_000
_FEWEST_ROWS_FOR_PREVIEW = 100_000


def ingest_frame(request: Request, frame: pd.DataFrame, scope: Mapping[str, Any]) -> Ingested:
    given = request.columns_given(frame)
    formula = request.parse(frame, given, scope, has_number_dtype(frame))
    columns = Snapshot(frame, formula.size)
    plan = Plan.drafted(request, formula, columns)
    if columns.rows > _FEWEST_ROWS_FOR_PREVIEW:
        _preview(plan, Columns(frame.iloc[:_ROWS_PREVIEWED]))
    labelled = plan.labelled(columns)
    if request.keeps_gaps or not plan.only_numeric_columns:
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
