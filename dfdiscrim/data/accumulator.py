"""The groups, levels and moments of the training data, added up one chunk at a time.

Each chunk is coded with one indicator per level that it holds. Moments of indicators can be widened
when a new level appears, and turned into those of the formula's contrasts at the end.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.labelled import Labelled, Losses
from dfdiscrim.data.reader import Reader, Size, never_present
from dfdiscrim.errors import DiscriminantError, listing, warn
from dfdiscrim.formula.design import Design, conversion
from dfdiscrim.formula.expressions import Column
from dfdiscrim.formula.learning import check_levels_exist, seen_levels
from dfdiscrim.formula.matrix import Matrix, check_finite
from dfdiscrim.frames.labels import (
    MISSING,
    Labels,
    Levels,
    check_group_limit,
    check_groups,
    check_no_markers,
    check_not_identifier,
)
from dfdiscrim.frames.tables import row_name
from dfdiscrim.moments.moments import DenseScatter, Moments, merge
from dfdiscrim.moments.sample import NotFinite, Part

# A predictor with no more levels than this is never taken for an ID.
_LEVELS_ALWAYS_ALLOWED = 5
_LEVELS_ALWAYS_ALLOWED_IN_CHUNK = 1000  # a short chunk may well hold no level twice


@dataclass(frozen=True, eq=False)
class Totals:
    """What some rows add up to.

    `counts` are of the rows in use, complete or not, in each of the `groups`. `levels` has, by
    position, the levels that they hold of each categorical factor. `moments` are those of the
    complete rows, in the columns of `design`. Rows that give no design, such as none, have neither.
    """

    groups: Levels
    counts: Array
    levels: dict[int, Levels]
    losses: Losses
    design: Design | None = None
    moments: Moments | None = None


def read_chunk(reader: Reader, labelled: Labelled) -> tuple[Totals, Part | None]:
    """One pass over a frame or a chunk: its totals, and its rows if any are in use."""
    labels = _groups_of(labelled)
    keeps_missing = reader.request.keeps_missing

    # Find the rows in use. Missing numbers are left for the pass to find, so that complete data
    # are read only once.
    used = labelled.counted
    if keeps_missing or not reader.only_numeric_columns:
        used = reader.usable(labelled)
    complete = labelled.complete(reader.factors) if keeps_missing else used
    categories = {
        position: factor.labels(labelled.columns, used)
        for position, factor in enumerate(reader.factors)
        if factor.levels is not None
    }
    for found in categories.values():
        complete = complete & (found.codes >= 0)  # an expression may give blank text
    if keeps_missing:
        _check_incomplete_rows(reader, labelled, used & ~complete)
    else:
        used = complete
    levels = _levels_in_use(reader, categories, used)

    # Code the design, and gather the moments of the complete rows.
    has_design = used.any() and all(levels.values())
    if has_design:
        design = reader.design(levels, indicators=reader.in_chunks)
        total = np.inf if reader.in_chunks else labelled.total(used)
        size = Size(len(labels.levels), len(design.names), int(np.count_nonzero(used)), total)
        by_group = reader.request.admit(size)
        matrix = Matrix(design, labelled.columns)
        moments, part = _moments(reader, labelled, matrix, labels, complete, by_group)
        if keeps_missing:
            part = labelled.part(matrix, labels.codes, used)
        else:
            used = part.codes >= 0

    # Account for the rows that are left out.
    if reader.request.missing == "raise":
        _refuse_missing(reader, labelled, used)
    losses = labelled.losses(reader.factors, used, keeps_missing)
    subjects = labelled.subject_ids(used)
    if not (has_design and used.any()):
        return Totals(labels.levels, _counts(labelled, labels, used), levels, losses), None
    counts = _counts(labelled, labels, used) if keeps_missing else moments.counts
    totals = Totals(labels.levels, counts, levels, losses, design, moments)
    return totals, part if subjects is None else replace(part, subjects=subjects)


def accumulate(reader: Reader, chunks: Iterable[Totals]) -> Totals:
    """Add up the chunks, of which one is held at a time. A frame is a single chunk."""
    totals = functools.reduce(functools.partial(_added, reader), chunks)
    _check_levels(reader, totals)

    # From one indicator for each level to the formula's contrasts.
    if reader.in_chunks:
        totals = _in_design(reader, totals, reader.design(totals.levels))
    totals = _without_empty_groups(reader, totals)
    _warn_of_few_rows(reader, totals)
    return totals


def _added(reader: Reader, left: Totals, right: Totals) -> Totals:
    """The totals of both, with an indicator for every level that either holds."""
    groups = left.groups.union(right.groups)
    check_group_limit(groups)
    sides = [_regrouped(side, groups) for side in (left, right)]
    levels = left.levels | right.levels
    for position in left.levels.keys() & right.levels.keys():
        levels[position] = left.levels[position].union(right.levels[position])
    both = Totals(groups, sides[0].counts + sides[1].counts, levels, left.losses + right.losses)

    if left.moments is None or right.moments is None:
        side = sides[1] if left.moments is None else sides[0]
        return replace(both, design=side.design, moments=side.moments)

    design = reader.design(levels, indicators=True) if levels else left.design
    assert design is not None
    rows = left.moments.scatter.lines + right.moments.scatter.lines
    by_group = reader.request.admit(Size(len(groups), len(design.names), rows, np.inf))
    moments = [_moments_in(side, design, by_group) for side in sides]
    return replace(both, design=design, moments=merge(moments))


def _regrouped(totals: Totals, groups: Levels) -> Totals:
    """The same rows under other groups, which are empty where they are new."""
    known = totals.groups.positions
    sources = np.array([known.get(label, MISSING) for label in groups.values], dtype=int)
    counts = np.append(totals.counts, [0.0])[sources]
    moments = totals.moments and totals.moments.regrouped(sources)
    return replace(totals, groups=groups, counts=counts, moments=moments)


def _moments_in(totals: Totals, design: Design, by_group: bool = True) -> Moments:
    """The same rows' moments in the columns of another design."""
    assert totals.design is not None and totals.moments is not None
    moments = totals.moments if by_group else totals.moments.pooled()
    return moments.mapped(conversion(totals.design, design)) if totals.levels else moments


def _in_design(reader: Reader, totals: Totals, design: Design) -> Totals:
    if totals.moments is not None:
        return replace(totals, design=design, moments=_moments_in(totals, design))

    # Under missing="use", no chunk may have had a value of every factor.
    groups = len(totals.groups)
    width = len(design.names)
    by_group = reader.request.admit(Size(groups, width, np.inf, np.inf))
    scatter = DenseScatter(np.zeros((groups if by_group else 1, width, width)), by_group)
    moments = Moments(np.zeros(groups), np.zeros((groups, width)), scatter)
    return replace(totals, design=design, moments=moments)


def _check_levels(reader: Reader, totals: Totals) -> None:
    if not totals.counts.any():
        raise DiscriminantError(
            "No row of any chunk is complete. Fill in the missing values, or leave those columns "
            "out."
        )
    for position, levels in totals.levels.items():
        if not levels:
            raise never_present(reader.factors[position])
    undeclared = {
        position: levels
        for position, levels in totals.levels.items()
        if not reader.declared[position]
    }
    if reader.in_chunks:
        for levels in undeclared.values():
            check_not_identifier(levels, int(totals.counts.sum()))
    if reader.response and reader.response.levels:
        check_levels_exist(reader.response.name, reader.response.levels, totals.groups)
    for position, levels in undeclared.items():
        if isinstance(reader.factors[position].tree, Column):
            check_no_markers(levels)


def _without_empty_groups(reader: Reader, totals: Totals) -> Totals:
    present = totals.counts > 0
    kept = totals if present.all() else _regrouped(totals, totals.groups.where(present))
    check_groups(kept.groups, kept.counts, reader.groups_declared)
    if kept is not totals and totals.losses.dropped:
        emptied = listing(totals.groups.where(~present).values)
        warn(f"No usable row is left in {emptied}, so the fit omits it.")
    return kept


def _warn_of_few_rows(reader: Reader, totals: Totals) -> None:
    totals.losses.warn_if_heavy(int(totals.counts.sum()), reader.request.keeps_missing)
    if totals.counts.min() == 1:
        lone = listing(totals.groups.where(totals.counts == 1).values)
        warn(
            f"{totals.groups.name!r} has groups of only one row: {lone}. "
            "If a label is mistyped, mend it; otherwise that one row stands for its whole group."
        )


def _groups_of(labelled: Labelled) -> Labels:
    """The rows' groups, without a Categorical's unused categories."""
    labels = labelled.labels
    if labels.levels.dtype is not None:
        present = labels.present()
        labels = Labels(labels.coded_as(present), present)
    check_group_limit(labels.levels)
    return labels


def _levels_in_use(reader: Reader, categories: dict[int, Labels], used: Array) -> dict[int, Levels]:
    allowed = _LEVELS_ALWAYS_ALLOWED_IN_CHUNK if reader.in_chunks else _LEVELS_ALWAYS_ALLOWED
    levels = {}
    for position, labels in categories.items():
        is_declared = reader.declared[position] is not None
        levels[position] = seen_levels(labels, used & (labels.codes >= 0), is_declared, allowed)
    return levels


def _check_incomplete_rows(reader: Reader, labelled: Labelled, incomplete: Array) -> None:
    """The pass for the moments does not read these rows."""
    if incomplete.any():
        for factor in reader.factors:
            if factor.levels is None:
                check_finite(factor, labelled.columns, incomplete)


def _moments(
    reader: Reader, labelled: Labelled, matrix: Matrix, labels: Labels, rows: Array, by_group: bool
) -> tuple[Moments, Part]:
    """The moments of the complete ones among a mask of rows, and the Part that holds those."""
    try:
        part = labelled.part(matrix, labels.codes, rows)
        if by_group and reader.defers_group_scatter:
            return part.deferred_moments(len(labels.levels)), part
        return part.moments(len(labels.levels), by_group), part
    except NotFinite:
        if not (rows & matrix.missing).any():
            raise matrix.refusal(rows) from None
    return _moments(reader, labelled, matrix, labels, rows & ~matrix.missing, by_group)


def _counts(labelled: Labelled, labels: Labels, used: Array) -> Array:
    weights = None if labelled.weights is None else labelled.weights[used]
    return np.bincount(labels.codes[used], weights, minlength=len(labels.levels)).astype(float)


def _refuse_missing(reader: Reader, labelled: Labelled, used: Array) -> None:
    where = " in a chunk" if reader.in_chunks else ""
    lacking = ~used if labelled.weights is None else ~used & (labelled.weights != 0)
    if lacking.any():
        row = row_name(labelled.columns.frame, lacking.argmax())
        raise DiscriminantError(
            f"Values are missing (NaN){where}, first in row {row}. "
            f"{reader.missing_in_words(labelled, used)} "
            'Fill them in, or drop those rows as missing="drop" would.'
        )
