"""Merging what was gathered from the chunks of a stream or the partitions of a Dask frame.

Each chunk is coded with one indicator per level that it holds. Moments of indicators can be widened
when a new level appears, and turned into those of the formula's contrasts at the end.
"""

from collections.abc import Iterable

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.design import Design, conversion
from dfdiscrim.frames.labels import MISSING, Levels, check_group_limit, check_not_identifier
from dfdiscrim.ingest.gathering import Census, Gathered, check_every_factor_present, settle
from dfdiscrim.ingest.losses import Losses
from dfdiscrim.ingest.plan import Plan
from dfdiscrim.ingest.request import Size
from dfdiscrim.moments.moments import DenseScatter, Moments, merge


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
