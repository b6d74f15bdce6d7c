"""The columns that a rule can use, and the refusal of those that make it meaningless."""

from dataclasses import dataclass

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.families.estimation import SingularCovariance, check_rows_suffice
from dfdiscrim.model.steps import ColumnMap, Step
from dfdiscrim.moments.covariance import correlation_of, independent, is_constant
from dfdiscrim.moments.moments import Moments

_TOO_SMALL_TO_SQUARE = 1e-130  # values below it may seem constant only as their squares underflow


@dataclass(frozen=True)
class RankCheck(Step):
    """The step that every training begins and ends with: it leaves out what the family cannot use.

    A covariance that is to be inverted needs `full_rank`. A shrunk one needs columns that vary
    `within_groups`, and a family without any needs only columns that vary.
    """

    within_groups: bool
    full_rank: bool

    def learn(self, data: Dataset) -> ColumnMap:
        if self.within_groups:
            return ColumnMap(usable_columns(data, full_rank=self.full_rank))
        moments = data.moments
        variances = (moments.within_diagonal + moments.between_diagonal) / moments.counts.sum()
        columns = np.flatnonzero(~is_constant(variances, moments.means))
        _check_any_vary(data, columns)
        return ColumnMap(columns)


def usable_columns(data: Dataset, *, full_rank: bool) -> Array:
    """The columns that vary within groups and, for `full_rank`, do not follow from earlier ones."""
    moments = data.moments
    check_rows_suffice(0, moments.df)
    columns = np.flatnonzero(~_is_constant(moments))
    if full_rank and len(columns):
        check_rows_suffice(len(columns), moments.df)
        columns = columns[independent(correlation_of(moments.of_columns(columns).within))]
    if len(columns) < moments.width and not data.resampled:
        _check_none_separates(data, columns)
        _check_any_vary(data, columns)
    return columns


def _is_constant(moments: Moments) -> Array:
    return is_constant(moments.within_diagonal / moments.df, moments.means)


def _check_none_separates(data: Dataset, kept: Array) -> None:
    perfect = _separating(data.moments, kept)
    names = data.name_columns(perfect)
    if len(perfect) and np.abs(data.moments.means[:, perfect]).max() < _TOO_SMALL_TO_SQUARE:
        raise DiscriminantError(f"The values of {names} are too small to square. Rescale them.")
    if len(perfect):
        raise SingularCovariance(_separation_in_words(data, perfect))


def _check_any_vary(data: Dataset, kept: Array) -> None:
    if not (len(kept) or data.resampled):
        raise DiscriminantError(
            f"Every predictor is constant: {listing(data.variables.names)}. Name columns that vary."
        )


def _separation_in_words(data: Dataset, perfect: Array) -> str:
    """Among many groups, a column may only mark off some of them."""
    first = perfect[0]
    name = data.name_columns(perfect[:1])
    others = ""
    if len(perfect) > 1:
        others = f" Other such columns: {data.name_columns(perfect[1:])}."
    _, sides, sizes = np.unique(
        data.moments.means[:, first], return_inverse=True, return_counts=True
    )
    if _is_constant(data.moments)[first] and sizes.max() > 1:
        marked = data.name_groups(sides != sizes.argmax())
        return (
            f"{name} separates {marked} from the other groups perfectly: it is constant within "
            "each group. Classify those by it directly and fit the rest without it, or leave it "
            f"out.{others}"
        )
    return (
        f"{name} separates the groups perfectly: alone or with the other columns, it is constant "
        "within each group but differs between them. Classify by it directly, or leave it "
        f"out.{others}"
    )


def _separating(moments: Moments, kept: Array) -> Array:
    """The left-out columns whose means differ by more than their regression on the kept ones."""
    left_out = np.setdiff1d(np.arange(moments.width), kept)
    spread = np.sqrt(moments.within_diagonal / moments.df)
    differences = moments.means - moments.means[0]
    unexplained = differences[:, left_out]
    varying = ~_is_constant(moments)[left_out]
    if varying.any():
        covariance = moments.within / moments.df
        cross = covariance[np.ix_(kept, left_out[varying])] / spread[kept, None]
        slopes = np.linalg.solve(correlation_of(covariance[np.ix_(kept, kept)]), cross)
        unexplained[:, varying] -= differences[:, kept] / spread[kept] @ slopes
    # A redundant column may keep 1e-5 of its spread, so a hundred times that is no rounding.
    rounding = 1e-3 * spread[left_out] + 1e-13 * np.abs(moments.means[:, left_out]).max(axis=0)
    return left_out[np.abs(unexplained).max(axis=0) > rounding]
