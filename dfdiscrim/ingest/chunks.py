"""Training data in chunks: what streams and Dask share, and the one pass over a stream."""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.expressions import columns_of
from dfdiscrim.formula.terms import Formula
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.side_by_side import has_number_dtype
from dfdiscrim.frames.tables import as_frame, is_column_name
from dfdiscrim.ingest.gathering import Census, Gathered, gather
from dfdiscrim.ingest.ingested import Ingested
from dfdiscrim.ingest.kinds import Kinds, kinds_in_runs, with_kinds_of
from dfdiscrim.ingest.labelled import Labelled
from dfdiscrim.ingest.merging import merge_chunks
from dfdiscrim.ingest.plan import Plan, reads_one_row_at_a_time
from dfdiscrim.ingest.request import Request


def ingest_stream(request: Request, data: Iterable[Any], scope: Mapping[str, Any]) -> Ingested:
    if request.subject is not None:
        raise needs_second_pass("subject=", "join the frames with pd.concat")
    if request.keeps_gaps:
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
    plan, so_far = _learn(request, formula, chunks)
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


def _learn(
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
