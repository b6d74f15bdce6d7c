"""One frame's groups, weights and subjects, and which of its rows can be used."""

import datetime
import hashlib
import math
import numbers
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError, warn
from dfdiscrim.formula.design import Design
from dfdiscrim.formula.factors import Factor, missing_rows
from dfdiscrim.formula.matrix import (
    Matrix,
    check_incomplete_rows,
    missing_in,
    rows_without_predictors,
)
from dfdiscrim.frames.columns import Columns, as_numbers
from dfdiscrim.frames.labels import (
    MISSING,
    UNKNOWN,
    Levels,
    check_no_markers,
    check_spelling,
    read_labels,
)
from dfdiscrim.frames.side_by_side import as_array
from dfdiscrim.frames.tables import as_column, row_name
from dfdiscrim.moments.sample import Part

_MOST_COLUMNS_NAMED = 6
_SHARE_LOST_IN_SILENCE = 0.25  # a smaller loss is usual, and the summary still reports it

_LARGEST_WEIGHT = 1e12  # so that sums of weights stay exact in floating point


class SubjectLabels:
    """The subject of each row of one frame, from a column name or one label per row."""

    def __init__(self, subject: Any, frame: pd.DataFrame) -> None:
        column = as_column("subject", subject, frame)
        self._frame = frame
        self._labels = read_labels(column, "subject" if column.name is None else column.name)

    def ids(self, used: Array) -> Array:
        """One int64 for each row, and 0 for a row without a subject, which must not be `used`."""
        labels = self._labels
        lacking = used & (labels.codes < 0)
        if lacking.any():
            raise DiscriminantError(
                f"The subject is missing in {np.count_nonzero(lacking):,} of the rows in use, "
                f"first in row {row_name(self._frame, lacking.argmax())}. Fill it in, with a "
                "label of its own for a row that stands alone, or drop those rows."
            )
        # A misspelling would split a subject, and let it into training and testing at once.
        present = labels.present(used)
        check_no_markers(present)
        check_spelling(present)
        table = np.array([*map(_stable_hash, labels.levels.values), 0], dtype=np.int64)
        return table[labels.codes]


def _stable_hash(label: Any) -> int:
    """Python's own hash of text differs between processes."""
    digest = hashlib.blake2b(ascii(_canonical(label)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _canonical(label: Any) -> Any:
    """One spelling for all labels that are equal, such as 1 and 1.0."""
    if isinstance(label, str):
        return str(label)
    if isinstance(label, numbers.Real | Decimal):
        is_whole = math.isfinite(label) and label == math.floor(label)
        return math.floor(label) if is_whole else float(label)
    if isinstance(label, tuple):
        return tuple(map(_canonical, label))
    if isinstance(label, datetime.datetime):
        moment = pd.Timestamp(label)
        return [(moment if moment.tz is None else moment.tz_convert("UTC")).isoformat()]
    return [str(label)]


@dataclass(frozen=True)
class Losses:
    """Rows left out, each counted as often as its weight.

    `unlabelled` rows lack their group or weight, and `incomplete` ones lack predictors. `missing`
    counts for each column the rows left out that lack it.
    """

    unlabelled: int = 0
    incomplete: int = 0
    missing: Counter[Hashable] = field(default_factory=Counter)

    def __add__(self, other: Losses) -> Losses:
        return Losses(
            self.unlabelled + other.unlabelled,
            self.incomplete + other.incomplete,
            self.missing + other.missing,
        )

    @property
    def dropped(self) -> int:
        return self.unlabelled + self.incomplete

    @property
    def worst_first(self) -> tuple[tuple[Hashable, int], ...]:
        """Ties go by name, so that the order does not depend on how the rows were split."""
        return tuple(sorted(self.missing.items(), key=lambda pair: (-pair[1], str(pair[0]))))

    def in_words(self) -> str:
        """Such as "40 rows lack 'x', 1 lacks 'y'"."""
        named = self.worst_first[:_MOST_COLUMNS_NAMED]
        phrases: list[str] = []
        for label, count in named:
            noun, verb = ("row", "lacks") if count == 1 else ("rows", "lack")
            subject = f"{count:,}" if phrases else f"{count:,} {noun}"
            phrases.append(f"{subject} {verb} {label!r}")
        text = ", ".join(phrases)
        if others := len(self.missing) - len(named):
            text += f", and {others:,} more columns have missing values"
        return text

    def warn_if_heavy(self, rows_used: int, keeps_missing: bool) -> None:
        """Rows without a group do not count: they are often there to be predicted."""
        labelled = rows_used + self.incomplete
        if self.incomplete <= _SHARE_LOST_IN_SILENCE * labelled:
            return
        remedy = "Fill in the missing values."
        if not keeps_missing:
            remedy = 'Leave the emptiest columns out, or keep those rows with missing="use".'
        warn(
            f"Missing values remove {self.incomplete:,} of the {labelled:,} rows that have a "
            f"group. In all, {self.in_words()}. {remedy}"
        )


class Labelled:
    """`weights` and `subject` are None, a column name or one value per row.

    `group` is either of the last two, or the factor that computes the groups. `counted` marks the
    rows that have a group and a weight above 0.
    """

    def __init__(
        self,
        columns: Columns,
        group: Any,
        weights: Any,
        subject: Any = None,
        whole_weights: bool = True,
    ) -> None:
        frame = columns.frame
        self.columns = columns
        if isinstance(group, Factor):
            self.labels = group.groups(columns)
        else:
            column = as_column("group", group, frame)
            self.labels = read_labels(column, "group" if column.name is None else column.name)
        self.counted = self.labels.codes >= 0
        self.weights: Array | None = None
        self._weights_name: Hashable = "weights"
        if weights is not None:
            column = as_column("weights", weights, frame)
            self.weights = _frequencies(column, frame) if whole_weights else column.to_numpy()
            self.counted &= self.weights > 0
            if column.name is not None:
                self._weights_name = column.name
        self._subjects = None if subject is None else SubjectLabels(subject, frame)

    def complete(self, factors: Sequence[Factor]) -> Array:
        """The counted rows that have a value for each of these factors."""
        return self.counted & ~missing_rows(factors, self.columns)

    def total(self, rows: Array) -> int:
        """How many rows the mask holds, each as often as its weight; once if that is missing."""
        if self.weights is None:
            return int(np.count_nonzero(rows))
        return _sum_of(self.weights[rows])

    def part(self, matrix: Matrix, codes: Array, used: Array, number: int = 0) -> Part:
        """The `used` rows, with their groups' `codes`."""
        if not used.all():
            codes = np.where(used, codes, codes.dtype.type(MISSING))
        weights = None if self.weights is None else np.where(used, self.weights, 0)
        return Part(matrix, codes, weights, number)

    def subject_ids(self, used: Array) -> Array | None:
        return None if self._subjects is None else self._subjects.ids(used)

    def part_for(
        self,
        design: Design,
        groups: Levels,
        number: int = 0,
        wanted: Array | None = None,
        keep_missing: bool = False,
    ) -> Part:
        """These rows under a design and groups that are already fixed."""
        matrix = Matrix(design, self.columns, wanted)
        if keep_missing:
            used = self.counted & ~rows_without_predictors(matrix)
            check_incomplete_rows(matrix, used & matrix.missing)
        else:
            used = self.counted & ~matrix.missing
        codes = self.labels.coded_as(groups)
        unknown = used & (codes == UNKNOWN)
        if unknown.any():
            raise self.labels.unknown(unknown, groups, "groups")
        return replace(self.part(matrix, codes, used, number), subjects=self.subject_ids(used))

    def losses(self, factors: Sequence[Factor], used: Array, keep_missing: bool = False) -> Losses:
        """The rows that are not `used`, and the columns whose missing values are to blame."""
        if used.all():
            return Losses()
        lacking: Counter[Hashable] = Counter()
        lacking[self.labels.levels.name] = self.total(self.labels.codes < 0)
        if self.weights is not None:
            lacking[self._weights_name] += self.total(np.isnan(self.weights))
        # With missing="use", a row without its group was not lost for a predictor that it lacks.
        lost = ~used & self.counted if keep_missing else ~used
        for label, rows in self._to_blame(factors, np.flatnonzero(lost)).items():
            lacking[label] = len(rows) if self.weights is None else _sum_of(self.weights[rows])
        # The unary plus drops the columns that lack nothing.
        return Losses(self.total(~self.counted), self.total(self.counted & ~used), +lacking)

    def _to_blame(self, factors: Sequence[Factor], lost: Array) -> dict[Hashable, Array]:
        """For each column, the positions among `lost` where its absence makes a factor missing.

        A factor that is missing though it has its inputs, as pd.cut can be, is itself to blame.
        """
        columns = self.columns
        blamed: dict[Hashable, Array] = {}
        for factor in factors:
            rows = lost if factor.is_bare else lost[missing_in([factor], columns)[lost]]
            explained = np.zeros(len(rows), dtype=bool)
            for label, is_numeric in factor.inputs.items():
                if columns.is_known_complete(label):
                    continue
                lacks = columns.missing({label: is_numeric})[rows]
                explained |= lacks
                found = rows[lacks]
                blamed[label] = np.union1d(blamed[label], found) if label in blamed else found
            if not (factor.is_bare or explained.all()):
                blamed[factor.name] = rows[~explained]
        return blamed


def _sum_of(weights: Array) -> int:
    return round(np.nan_to_num(weights, nan=1).sum())


def _frequencies(weights: pd.Series, frame: pd.DataFrame) -> Array:
    values = as_array(as_numbers(weights, "weights")).astype(float)
    wrong = (values < 0) | (values > _LARGEST_WEIGHT) | (np.floor(values) < values)
    if wrong.any():
        raise DiscriminantError(
            "Weights count how often each row occurs, so they must be whole numbers from 0 to "
            f"1e12, but row {row_name(frame, wrong.argmax())} has {values[wrong][0]:g}. "
            "To weight the groups, use priors=."
        )
    return values
