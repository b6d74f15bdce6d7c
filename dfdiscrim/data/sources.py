"""The one way in for training data, whether a frame, a stream of frames or Dask.

Each source parses the formula, lets a Reader learn it from the rows, and hands the totals of its
chunks to `accumulate`. They differ in how often they can be read, and so in what rows they keep.
"""

import itertools
import math
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from dfdiscrim.data.accumulator import Totals, accumulate, read_chunk
from dfdiscrim.data.chunks import (
    Kinds,
    check_column_names,
    kinds_in_runs,
    of_steady_kinds,
    partition_checksum,
    with_booleans_restored,
    with_kinds_of,
)
from dfdiscrim.data.dataset import Dataset, Variables
from dfdiscrim.data.labelled import Labelled
from dfdiscrim.data.reader import Origin, Reader, Request, Size, reads_one_row_at_a_time
from dfdiscrim.data.snapshot import Snapshot
from dfdiscrim.errors import DiscriminantError, import_extra, warn
from dfdiscrim.formula.design import Design
from dfdiscrim.formula.expressions import MAX_TERM_COLUMNS, Column, columns_of
from dfdiscrim.formula.factors import Factor
from dfdiscrim.formula.learning import Declared, TrainingRows, draft_response, seen_levels
from dfdiscrim.formula.terms import Formula
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.labels import MISSING, Levels, check_group_limit, recode
from dfdiscrim.frames.side_by_side import has_number_dtype
from dfdiscrim.frames.tables import (
    ColumnFinder,
    as_frame,
    in_formula,
    is_dask,
    is_stream,
)
from dfdiscrim.moments.moments import MAX_MATRIX_COLUMNS, Moments
from dfdiscrim.moments.sample import Part, Sample

# A preview changes no answer: it only brings forward a refusal that the whole frame would get.
_ROWS_PREVIEWED = 25_000
_FEWEST_ROWS_FOR_PREVIEW = 100_000

_NAMED_AS_ID = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z](Id|ID)")
_FEWEST_ROWS = 20  # fewer measurements may be consecutive numbers by design


def read_dataset(request: Request, data: Any, scope: Mapping[str, Any]) -> tuple[Origin, Dataset]:
    """Read the training data. `scope` holds the caller's names, which the formula may use."""
    if is_dask(data):
        return _from_dask(request, data, scope)
    if is_stream(data):
        return _from_stream(request, data, scope)
    return _from_frame(request, as_frame(data), scope)


def _assembled(
    request: Request,
    totals: Totals,
    response: Factor | None,
    given: Mapping[str, Hashable | None],
    parts: Sequence[Any] | None = None,
    source: Any = None,
) -> tuple[Origin, Dataset]:
    """`given` has the columns that weights= and subject= stand for."""
    assert totals.design is not None and totals.moments is not None
    origin = Origin(
        totals.design,
        totals.groups,
        response,
        given.get("weights"),
        given.get("subject"),
        needs_group=response is None,
        needs_weights=request.weights is not None and given.get("weights") is None,
        dropped=totals.losses.dropped,
        missing=totals.losses.worst_first,
        source=source,
    )
    has_subjects = request.subject is not None
    variables = Variables.of_design(totals.design)
    data = Dataset(totals.groups.values, variables, totals.moments, has_subjects=has_subjects)
    if parts is None:
        return origin, data
    has_missing = bool((totals.counts > totals.moments.counts).any())
    sample = Sample(parts, len(totals.groups), is_dask(source), has_subjects, has_missing)
    return origin, data.with_rows(sample)


def _from_frame(
    request: Request, frame: pd.DataFrame, scope: Mapping[str, Any]
) -> tuple[Origin, Dataset]:
    # Learn the formula.
    given = request.columns_given(frame)
    formula = request.parse(frame, given, scope, has_number_dtype(frame))
    columns = Snapshot(frame, formula.size)
    reader = Reader.drafted(request, formula, columns, in_chunks=False)
    if columns.rows > _FEWEST_ROWS_FOR_PREVIEW:
        _preview(reader, Columns(frame.iloc[:_ROWS_PREVIEWED]))
    labelled = reader.labelled(columns)
    if request.keeps_missing or not reader.only_numeric_columns:
        reader = _learned(reader, labelled)

    # Read the frame as a single chunk.
    chunk, part = read_chunk(reader, labelled)
    if not chunk.counts.any():
        raise reader.no_rows(labelled)
    totals = accumulate(reader, [chunk])
    assert part is not None
    if len(totals.groups) < len(chunk.groups):
        present = chunk.counts > 0
        new_codes = np.where(present, present.cumsum() - 1, MISSING)
        part = replace(part, codes=recode(part.codes, new_codes))

    response = _response_for_test_sets(reader, labelled, given.get("group"))
    columns.watch(reader.factors)
    return _assembled(request, totals, response, given, [part], columns)


def _preview(reader: Reader, first_rows: Columns) -> None:
    """Refuse a continuous group or an ID at once: sorting a million labels would take seconds."""
    if reader.response and isinstance(reader.response.tree, Column):
        check_group_limit(reader.response.labels(first_rows).present())
    every_row = np.ones(first_rows.rows, dtype=bool)
    for factor, declared in zip(reader.factors, reader.declared):
        if isinstance(factor.tree, Column) and not (declared or factor.inputs[factor.tree.label]):
            seen_levels(factor.labels(first_rows), every_row, False, MAX_TERM_COLUMNS)


def _learned(reader: Reader, labelled: Labelled) -> Reader:
    usable = reader.usable(labelled)

    def passes(name: Hashable) -> Iterator[TrainingRows]:
        yield reader.training_rows(labelled, usable, name)

    return reader.with_factors(reader.learn_factors(labelled, usable, passes), labelled)


def _response_for_test_sets(
    reader: Reader, labelled: Labelled, group_column: Hashable
) -> Factor | None:
    """The factor that gives other rows their groups as these got theirs, if there is one."""
    if reader.response is not None:
        return reader.response if reads_one_row_at_a_time(reader.response, labelled) else None
    if group_column is None:
        return None
    return draft_response(group_column, Column(group_column), labelled.columns)[0]


def _from_stream(
    request: Request, data: Iterable[Any], scope: Mapping[str, Any]
) -> tuple[Origin, Dataset]:
    if request.subject is not None:
        raise needs_second_pass("subject=", "join the frames with pd.concat")
    if request.keeps_missing:
        raise needs_second_pass('missing="use"', "join the frames with pd.concat")

    # Parse the formula against the first frame.
    frames: Iterator[pd.DataFrame] = map(as_frame, data)
    first = next(frames, None)
    if first is None:
        raise DiscriminantError("The stream holds no frames. If it was read before, open it again.")
    # An empty column has a number's dtype too, whatever the later chunks hold.
    is_number = first[:1].notna().to_numpy().any(axis=0) & np.array(has_number_dtype(first), bool)
    formula = _parse_for_chunks(request, first, scope, is_number.tolist())
    needed = _columns_needed(request, formula)
    chunks = of_steady_kinds(_starting_with(first, frames), needed, kinds_in_runs(formula))
    del first  # only one chunk is to be in memory at a time

    # Learn it from the first chunk that has a complete row, and add up the rest as they come.
    reader, so_far = _learn_from_stream(request, formula, chunks)
    rest = (_totals_of(reader, reader.labelled(columns)) for columns in chunks)
    totals = accumulate(reader, itertools.chain(so_far, rest))
    return _assembled(request, totals, reader.response, request.per_row_arguments)


def needs_second_pass(what: str, alternative: str) -> DiscriminantError:
    return DiscriminantError(
        f"{what} needs a second pass over the data, and a stream of frames can be read only once. "
        f"Pass a Dask DataFrame, or {alternative}."
    )


def _parse_for_chunks(
    request: Request, frame: Any, scope: Mapping[str, Any], is_number: Sequence[bool]
) -> Formula:
    """`frame` is the first chunk, or a Dask frame."""
    check_column_names(request.per_row_arguments)
    return request.parse(frame, request.columns_given(frame), scope, is_number)


def _columns_needed(request: Request, formula: Formula) -> list[Hashable]:
    trees = [tree for _, tree in formula.factors]
    if formula.response:
        trees.append(formula.response[1])
    labels = [label for tree in trees for label in columns_of(tree)]
    return list(dict.fromkeys([*labels, *request.per_row_arguments.values()]))


def _totals_of(reader: Reader, chunk: Labelled) -> Totals:
    if reader.response and not reads_one_row_at_a_time(reader.response, chunk):
        raise DiscriminantError(
            f"The groups {reader.response.name!r} depend on other rows, so they would mean "
            "something else in each chunk. Write them with fixed numbers, or add them as a column."
        )
    return read_chunk(reader, chunk)[0]


def _starting_with(first: pd.DataFrame, rest: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Unlike itertools.chain, this lets go of the first frame."""
    yield first
    del first
    yield from rest


def _learn_from_stream(
    request: Request, formula: Formula, chunks: Iterator[Columns]
) -> tuple[Reader, list[Totals]]:
    """Learn from the first chunk with a complete row, since an empty column shows no type.

    Also returns the totals of the chunks up to that one.
    """
    so_far: list[Totals] = []
    for columns in chunks:
        reader = Reader.drafted(request, formula, columns, in_chunks=True)
        labelled = reader.labelled(columns)
        usable = reader.usable(labelled)
        if usable.any():
            reader = reader.with_factors(reader.learn_factors(labelled, usable, _no_pass), labelled)
            return reader, [*so_far, _totals_of(reader, labelled)]
        so_far.append(_totals_of(reader, labelled))
    raise reader.no_rows(labelled)


def _no_pass(term: Hashable) -> NoReturn:
    raise needs_second_pass(
        f"The term {term!r}", "write the transform with fixed numbers, as in I(x - 4.2)"
    )


def _from_dask(request: Request, data: Any, scope: Mapping[str, Any]) -> tuple[Origin, Dataset]:
    dask = import_extra("dask", "dask")

    # Parse the formula, and keep only the columns that it needs.
    formula = _parse_for_chunks(request, data, scope, has_number_dtype(data))
    needed = _columns_needed(request, formula)
    spellings = set(map(ColumnFinder(data.columns).require, needed))
    data = data[[label for label in data.columns.tolist() if label in spellings]]
    if formula.size > MAX_MATRIX_COLUMNS:
        # A short partition looks wide, and every one would be read before their sum is refused.
        request.admit(Size(1, formula.size, len(data), math.inf))

    # Learn it here, from as few partitions as will do.
    data, first = with_booleans_restored(data)
    partitions = data.to_delayed()
    reader, kinds = _learn_from_partitions(request, formula, first, partitions)

    # The workers read the partitions. patsy's contrasts cannot be sent to them, and are not needed.
    sent = replace(reader, declared=tuple(declared and Declared() for declared in reader.declared))
    read = dask.delayed(partial(_totals_of_partition, reader=sent, labels=needed, kinds=kinds))
    chunks, checksums = dask.compute(
        list(map(read, partitions)), list(map(dask.delayed(partition_checksum), partitions))
    )
    totals = accumulate(reader, chunks)
    assert totals.design is not None
    rows_of = dask.delayed(partial(_part, reader=sent, design=totals.design, groups=totals.groups))
    parts = list(map(rows_of, partitions, itertools.count(), checksums))
    return _assembled(request, totals, reader.response, request.per_row_arguments, parts, data)


def _learn_from_partitions(
    request: Request, formula: Formula, first: pd.DataFrame, partitions: Sequence[Any]
) -> tuple[Reader, Kinds]:
    """Learn each factor where it first has a usable row, since an empty column shows no type."""
    needed = _columns_needed(request, formula)

    def chunks() -> Iterator[Columns]:
        later = (partition.compute() for partition in partitions[1:])
        return of_steady_kinds(itertools.chain([first], later), needed, kinds_in_runs(formula))

    def passes(name: Hashable) -> Iterator[TrainingRows]:
        for columns in chunks():
            reader = Reader.drafted(request, formula, columns, in_chunks=True)
            labelled = reader.labelled(columns)
            yield reader.training_rows(labelled, reader.usable(labelled), name)

    learned: dict[int, Factor] = {}
    kinds = kinds_in_runs(formula)
    for columns in chunks():
        kinds = with_kinds_of(columns, needed, kinds)
        reader = Reader.drafted(request, formula, columns, in_chunks=True)
        labelled = reader.labelled(columns)
        learned |= reader.learn_factors(labelled, reader.usable(labelled), passes, known=learned)
        if len(learned) == len(reader.factors):
            break
    return reader.with_factors(learned, labelled), kinds


def _totals_of_partition(
    frame: pd.DataFrame, reader: Reader, labels: list[Hashable], kinds: Kinds
) -> Totals:
    columns = Columns(frame)
    with_kinds_of(columns, labels, kinds)
    return _totals_of(reader, reader.labelled(columns))


def _part(
    frame: pd.DataFrame, number: int, checksum: int, reader: Reader, design: Design, groups: Levels
) -> Part:
    if partition_checksum(frame) != checksum:
        raise DiscriminantError(
            "The Dask frame no longer gives the rows that were fitted: its files have changed, or "
            "it draws at random. Fit again, on data.persist() if the rows cannot be kept steady."
        )
    labelled = reader.labelled(Columns(frame))
    return labelled.part_for(design, groups, number, keep_missing=reader.request.keeps_missing)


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
