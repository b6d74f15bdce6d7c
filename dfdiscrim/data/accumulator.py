"""The groups, levels and moments of the training data, added up one chunk at a time.

Each chunk is coded with one indicator per level that it holds. Moments of indicators can be widened
when a new level appears, and turned into those of the formula's contrasts at the end.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.labelled import Labelled, Losses
from dfdiscrim.data.reader import Plan, Size, never_present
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
class Census:
    """The rows in use, complete or not: their `counts` in each of the `groups`.

    `levels` has, by position, the levels that they hold of each categorical factor.
    """

    groups: Levels
    counts: Array
    levels: dict[int, Levels]
    losses: Losses


@dataclass(frozen=True, eq=False)
class Gathered:
    """`moments` are those of the complete rows, in the census's groups and the design's columns."""

    census: Census
    design: Design
    moments: Moments

    @property
    def has_missing(self) -> bool:
        return bool((self.census.counts > self.moments.counts).any())


def gather(plan: Plan, labelled: Labelled, *, whole: bool) -> tuple[Gathered, Part] | Census:
    """Read a frame once. Rows that give no design, such as none at all, give only their census.

    A chunk that is not the `whole` gets an indicator for every level, so that it can be merged.
    """
    labels = _groups_of(labelled)
    keeps_missing = plan.request.keeps_missing
    # Gaps in numeric columns are left for the pass to find, so that complete data are read once.
    used = labelled.counted
    if keeps_missing or not plan.only_numeric_columns:
        used = plan.usable(labelled)
    complete = labelled.complete(plan.factors) if keeps_missing else used
    categories = {
        position: factor.labels(labelled.columns, used)
        for position, factor in enumerate(plan.factors)
        if factor.levels is not None
    }
    for found in categories.values():
        complete = complete & (found.codes >= 0)  # an expression may give blank text
    if not keeps_missing:
        used = complete
    levels = _levels_in_use(plan, categories, used, whole)
    if keeps_missing:
        _check_values_beside_gaps(plan, labelled, used & ~complete)

    has_design = used.any() and all(levels.values())
    if has_design:
        design = plan.design(levels, indicators=not whole)
        total = labelled.total(used) if whole else np.inf
        size = Size(len(labels.levels), len(design.names), int(np.count_nonzero(used)), total)
        by_group = plan.request.admit(size)
        matrix = Matrix(design, labelled.columns)
        moments, part = _moments(labelled, matrix, labels, complete, by_group)
        if keeps_missing:
            part = labelled.part(matrix, labels.codes, used)
        else:
            used = part.codes >= 0
    if plan.request.missing == "raise":
        _refuse_missing(plan, labelled, used, "" if whole else " in a chunk")

    losses = labelled.losses(plan.factors, used, keeps_missing)
    subjects = labelled.subject_ids(used)
    if not (has_design and used.any()):
        return Census(labels.levels, _counts(labelled, labels, used), levels, losses)
    counts = _counts(labelled, labels, used) if keeps_missing else moments.counts
    if subjects is not None:
        part = replace(part, subjects=subjects)
    return Gathered(Census(labels.levels, counts, levels, losses), design, moments), part


def check_every_factor_present(plan: Plan, census: Census) -> None:
    for position, levels in census.levels.items():
        if not levels:
            raise never_present(plan.factors[position])


def settle(plan: Plan, gathered: Gathered) -> Gathered:
    """Leave out the groups that have no row in use, check the rest, and warn of what was lost."""
    census = gathered.census
    if plan.response and plan.response.levels:
        check_levels_exist(plan.response.name, plan.response.levels, census.groups)
    for position, levels in census.levels.items():
        if isinstance(plan.factors[position].tree, Column) and not plan.declared[position]:
            check_no_markers(levels)

    every_group = census.groups
    present = census.counts > 0
    is_emptied = not present.all()
    if is_emptied:
        census = replace(census, groups=every_group.where(present), counts=census.counts[present])
        moments = gathered.moments.regrouped(np.flatnonzero(present))
        gathered = Gathered(census, gathered.design, moments)
    check_groups(census.groups, census.counts, plan.groups_declared)

    if is_emptied and census.losses.dropped:
        emptied = listing(every_group.where(~present).values)
        warn(f"No usable row is left in {emptied}, so the fit omits it.")
    census.losses.warn_if_heavy(int(census.counts.sum()), plan.request.keeps_missing)
    if census.counts.min() == 1:
        lone = listing(census.groups.where(census.counts == 1).values)
        warn(
            f"{census.groups.name!r} has groups of only one row: {lone}. "
            "If a label is mistyped, mend it; otherwise that one row stands for its whole group."
        )
    return gathered


def _groups_of(labelled: Labelled) -> Labels:
    """The rows' groups, without a Categorical's unused categories."""
    labels = labelled.labels
    if labels.levels.dtype is not None:
        present = labels.present()
        labels = Labels(labels.coded_as(present), present)
    check_group_limit(labels.levels)
    return labels


def _levels_in_use(
    plan: Plan, categories: dict[int, Labels], used: Array, whole: bool
) -> dict[int, Levels]:
    allowed = _LEVELS_ALWAYS_ALLOWED if whole else _LEVELS_ALWAYS_ALLOWED_IN_CHUNK
    levels = {}
    for position, labels in categories.items():
        is_declared = plan.declared[position] is not None
        levels[position] = seen_levels(labels, used & (labels.codes >= 0), is_declared, allowed)
    return levels


def _check_values_beside_gaps(plan: Plan, labelled: Labelled, incomplete: Array) -> None:
    """The pass for the moments does not read these rows."""
    if incomplete.any():
        for factor in plan.factors:
            if factor.levels is None:
                check_finite(factor, labelled.columns, incomplete)


def _moments(
    labelled: Labelled, matrix: Matrix, labels: Labels, rows: Array, by_group: bool
) -> tuple[Moments, Part]:
    """The moments of the complete ones among a mask of rows, and the Part that holds those."""
    try:
        part = labelled.part(matrix, labels.codes, rows)
        return part.moments(len(labels.levels), by_group), part
    except NotFinite:
        if not (rows & matrix.missing).any():
            raise matrix.refusal(rows) from None
    return _moments(labelled, matrix, labels, rows & ~matrix.missing, by_group)


def _counts(labelled: Labelled, labels: Labels, used: Array) -> Array:
    weights = None if labelled.weights is None else labelled.weights[used]
    return np.bincount(labels.codes[used], weights, minlength=len(labels.levels)).astype(float)


def _refuse_missing(plan: Plan, labelled: Labelled, used: Array, where: str) -> None:
    lacking = ~used if labelled.weights is None else ~used & (labelled.weights != 0)
    if lacking.any():
        row = row_name(labelled.columns.frame, lacking.argmax())
        raise DiscriminantError(
            f"Values are missing (NaN){where}, first in row {row}. "
            f"{plan.gaps_in_words(labelled, used)} "
            'Fill them in, or drop those rows as missing="drop" would.'
        )


def merge_chunks(plan: Plan, chunks: Iterable[Gathered | Census]) -> Gathered:
    """What the whole frame would have given. Only one chunk is held at a time."""
    merged = None
    census = Census(Levels(None, ()), np.zeros(0), {}, Losses())
    for chunk in chunks:
        if isinstance(chunk, Census):
            census = _join_censuses(census, chunk)
        else:
            merged = chunk if merged is None else _join(plan, merged, chunk)
    if merged is not None:
        census = _join_censuses(merged.census, census)
    if not census.counts.any():
        raise DiscriminantError(
            "No row of any chunk is complete. Fill in the gaps, or leave those columns out."
        )
    check_every_factor_present(plan, census)
    for position, levels in census.levels.items():
        if not plan.declared[position]:
            check_not_identifier(levels, int(census.counts.sum()))

    design = plan.design(census.levels)
    if merged is None:
        moments = _of_no_rows(plan, len(census.groups), len(design.names))
    else:
        moments = _moments_as(merged, design, census.groups)
    return settle(plan, Gathered(census, design, moments))


def _join(plan: Plan, left: Gathered, right: Gathered) -> Gathered:
    census = _join_censuses(left.census, right.census)
    design = plan.design(census.levels, indicators=True) if census.levels else left.design
    rows = left.moments.scatter.lines + right.moments.scatter.lines
    by_group = plan.request.admit(Size(len(census.groups), len(design.names), rows, np.inf))
    sides = []
    for side in (left, right):
        if not by_group:
            side = Gathered(side.census, side.design, side.moments.pooled())
        sides.append(_moments_as(side, design, census.groups))
    return Gathered(census, design, merge(sides))


def _join_censuses(left: Census, right: Census) -> Census:
    groups = left.groups.union(right.groups)
    check_group_limit(groups)
    counts = np.zeros(len(groups))
    for side in (left, right):
        counts[_positions_in(groups, side.groups)] += side.counts
    levels = left.levels | right.levels
    for position in left.levels.keys() & right.levels.keys():
        levels[position] = left.levels[position].union(right.levels[position])
    return Census(groups, counts, levels, left.losses + right.losses)


def _moments_as(gathered: Gathered, design: Design, groups: Levels) -> Moments:
    """The same rows' moments, for more groups and in the columns of another design."""
    moments = gathered.moments.regrouped(_positions_in(gathered.census.groups, groups))
    if not gathered.census.levels:
        return moments
    return moments.mapped(conversion(gathered.design, design))


def _positions_in(known: Levels, wanted: Levels) -> Array:
    return np.array([known.positions.get(label, MISSING) for label in wanted.values], dtype=int)


def _of_no_rows(plan: Plan, groups: int, width: int) -> Moments:
    by_group = plan.request.admit(Size(groups, width, np.inf, np.inf))
    scatter = np.zeros((groups if by_group else 1, width, width))
    return Moments(np.zeros(groups), np.zeros((groups, width)), DenseScatter(scatter, by_group))
