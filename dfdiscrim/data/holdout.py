"""Reading a labelled test set as the training data were read."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.data.chunks import check_column_names, of_steady_kinds
from dfdiscrim.data.labelled import Labelled
from dfdiscrim.data.reader import Origin, reads_one_row_at_a_time
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.factors import Factor
from dfdiscrim.frames.columns import Columns
from dfdiscrim.frames.tables import as_frame, get_column, is_dask, is_stream, no_column
from dfdiscrim.moments.sample import NotFinite, Part, Sample


@dataclass(frozen=True, eq=False)
class Holdout:
    """A test set: a frame, a stream or Dask. Only the `wanted` design columns are read.

    `group` and `weights` are the caller's arguments, which override the fit's `origin`. With
    `keep_missing`, a row needs only one of the wanted predictors, and blocks hold NaN for the rest.
    """

    data: Any
    origin: Origin
    wanted: Array
    group: Any = None
    weights: Any = None
    keep_missing: bool = False

    def map[Answer](self, work: Callable[[Part, pd.Index], Answer]) -> tuple[list[Answer], int]:
        """Give `work` each chunk's rows and index. Returns its answers and the rows dropped.

        `work` raises NotFinite where it cannot score a row, and the error then names that row.
        """
        data = self.data
        if is_dask(data) or is_stream(data):
            check_column_names({"group": self.group, "weights": self.weights})
        self._check_weights_known()
        # A worker needs its own partition only, not the whole of the data.
        reader = replace(self, data=None, group=self._true_groups())
        group_columns = _columns_of(reader.group) if self.group is None else []

        def of_chunk(columns: Columns) -> tuple[Answer, int]:
            _check_groups_present(group_columns, columns)
            return reader.of_chunk(columns, work)

        if is_dask(data):
            partitions = Sample(data.to_delayed(), len(self.origin.groups), lazy=True)
            found = partitions.map(lambda frame: of_chunk(Columns(frame)))
        elif is_stream(data):
            chunks = of_steady_kinds(map(as_frame, data), _columns_of(reader.group), {})
            found = list(map(of_chunk, chunks))
        else:
            found = [of_chunk(Columns(as_frame(data)))]
        return [answer for answer, _ in found], sum(dropped for _, dropped in found)

    def of_chunk[Answer](
        self, columns: Columns, work: Callable[[Part, pd.Index], Answer]
    ) -> tuple[Answer, int]:
        """`work`'s answer for one frame, and the rows dropped from it."""
        weights = self.weights
        if weights is None:
            weights = if_present(self.origin.weights, columns)
        subject = if_present(self.origin.subject, columns)
        labelled = Labelled(columns, self.group, weights, subject)
        # A file of format 1 may hold a response such as I(x > x.median()).
        if isinstance(self.group, Factor) and not reads_one_row_at_a_time(self.group, labelled):
            raise _needs_group()
        part = labelled.part_for(
            self.origin.design,
            self.origin.groups,
            wanted=self.wanted,
            keep_missing=self.keep_missing,
        )
        used = part.codes >= 0
        try:
            return work(part, columns.frame.index), labelled.total(~used)
        except NotFinite:
            matrix: Any = part.rows
            complete = used & ~matrix.missing
            raise matrix.refusal(complete if complete.any() else used) from None

    def _true_groups(self) -> Any:
        if self.group is not None:
            return self.group
        if self.origin.needs_group:
            raise _needs_group()
        if self.origin.response is not None:
            return self.origin.response
        # A fit from a table of means looks for a column named like the table's index.
        if self.origin.groups.name is None:
            raise DiscriminantError("Say where the test set's true groups are, with group=.")
        return self.origin.groups.name

    def _check_weights_known(self) -> None:
        if self.weights is None and self.origin.needs_weights:
            raise DiscriminantError(
                "The fit's weights were not a column of its frame, so the test set's are not "
                "known. Give them as weights=, with all ones if each row counts once."
            )


def _needs_group() -> DiscriminantError:
    return DiscriminantError(
        "The fit's groups were given row by row or computed from other rows, so the test set's "
        "cannot be worked out. Give its true groups as group=."
    )


def _check_groups_present(labels: list[Hashable], columns: Columns) -> None:
    for label in labels:
        if columns.finder.find(label) is None:
            raise DiscriminantError(
                f"This needs each row's true group. {no_column(label, columns.frame.columns)} "
                "Give the groups as group=, or if they are not known, use classify()."
            )


def if_present(label: Hashable | None, columns: Columns) -> pd.Series | None:
    if label is None or columns.finder.find(label) is None:
        return None
    return get_column(columns.frame, label)


def _columns_of(group: Any) -> list[Hashable]:
    return list(group.inputs) if isinstance(group, Factor) else [group]
