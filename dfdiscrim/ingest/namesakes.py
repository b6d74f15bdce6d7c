"""What a Series given as group=, weights= or subject= has to do with the column of its name.

pandas keeps a name through most operations, so `data.status == 0` is called "status" too.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.frames.labels import read_labels
from dfdiscrim.frames.tables import ColumnFinder, as_column, get_column, is_column_name


def namesake(values: Any, frame: pd.DataFrame) -> Hashable | None:
    """The label of the column that one value per row is named after, if any."""
    name = getattr(values, "name", None)
    if name is None or not isinstance(name, Hashable):
        return None
    return ColumnFinder(frame.columns).find(name)


def column_given(argument: str, values: Any, frame: pd.DataFrame) -> Hashable | None:
    """The column that the argument stands for: by its name, or as a Series of its values."""
    if is_column_name(values):
        return values
    label = namesake(values, frame)
    if label is None:
        return None
    given = as_column(argument, values, frame)
    return label if _same_values(given, get_column(frame, label)) else None


def _same_values(given: pd.Series, column: pd.Series) -> bool:
    if given.array is column.array:
        return True
    if given.dtype == column.dtype:
        return bool(given.array.equals(column.array))
    if not isinstance(given.dtype, pd.CategoricalDtype):
        return False
    # .astype("category") changes no value. True equals 1, so the types are compared too.
    labels = read_labels(given, given.name)
    own_labels = read_labels(column, column.name)
    if set(map(type, labels.present().values)) != set(map(type, own_labels.present().values)):
        return False
    return np.array_equal(labels.coded_as(own_labels.levels), own_labels.codes)


def follows_from(given: pd.Series, column: pd.Series) -> bool:
    """Whether `given` was evidently computed from the column, as a recoding or as bands."""
    try:
        given_codes = pd.factorize(given)[0]
        column_codes = pd.factorize(column, sort=True)[0]
    except TypeError, UnicodeError:
        return False  # such values are refused, with the reason, where they are used
    in_both = (given_codes >= 0) & (column_codes >= 0)
    column_codes = column_codes[in_both]
    given_codes = given_codes[in_both]

    # For each of the column's values in order, what `given` makes of it.
    image = np.full(column_codes.max(initial=-1) + 1, -1)
    image[column_codes] = given_codes
    if (image[column_codes] != given_codes).any():
        return False
    image = image[image >= 0]
    if len(image) <= len(column_codes) / 2:
        return True
    # Anything is a function of values that hardly repeat. Ask for two bands to a label at most.
    bands = 1 + np.count_nonzero(np.diff(image))
    return bool(bands <= 2 * len(np.unique(image)))
