"""Subjects as integers that are the same in every partition, process and order of rows."""

import datetime
import hashlib
import math
import numbers
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.frames.labels import check_no_markers, check_spelling, read_labels
from dfdiscrim.frames.tables import as_column, row_name


class Subjects:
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
