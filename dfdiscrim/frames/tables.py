"""Taking in a table of any kind as a DataFrame, and finding its columns by name."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.errors import DiscriminantError, MissingExtraError, listing


def as_frame(data: Any) -> pd.DataFrame:
    """Any one table as a DataFrame. A Series, or a dict of single values, is one row."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return _one_row(data.tolist(), data.index, 0 if data.name is None else data.name)
    if hasattr(data, "to_pandas"):
        return _from_foreign_table(data)
    if isinstance(data, Mapping):
        return _from_mapping(data)
    raise DiscriminantError(
        "data must be a DataFrame, a dict of columns, or a polars or Arrow table, "
        f"not {type(data).__name__}. Read a file with pd.read_csv(path), "
        "and name an array's columns with pd.DataFrame(array, columns=...)."
    )


def is_dask(data: Any) -> bool:
    if isinstance(data, pd.DataFrame):  # which would search its columns for the attribute
        return False
    return hasattr(data, "__dask_graph__") and hasattr(data, "columns")


def is_stream(data: Any) -> bool:
    """Whether `data` is an iterable of tables, and not itself a table."""
    if isinstance(data, pd.DataFrame | pd.Series | Mapping | np.ndarray | str | bytes):
        return False
    if hasattr(data, "to_pandas") or is_dask(data):
        return False
    return isinstance(data, Iterable)


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    try:
        if not any(map(pd.api.types.is_list_like, data.values())):
            return _one_row(list(data.values()), list(data), 0)
        return pd.DataFrame(dict(data))
    except UnicodeError as error:
        raise not_unicode("The dict", error) from None
    except (ValueError, TypeError) as error:
        raise DiscriminantError(
            f"The dict is not a table ({error}). Give columns of one length."
        ) from None


def _one_row(values: list[Any], labels: Any, name: Hashable) -> pd.DataFrame:
    """Untyped, since pandas takes longer to infer each column's type than a prediction does."""
    row = np.fromiter(values, dtype=object, count=len(values))[None]
    return pd.DataFrame(row, pd.Index([name]), labels, dtype=object, copy=False)


def _from_foreign_table(table: Any) -> pd.DataFrame:
    """A polars or Arrow table, with the categories that pandas would give the same values."""
    frame = _to_pandas(table)
    if not isinstance(frame, pd.DataFrame):
        raise DiscriminantError("data must be a table, not one column. Pass the whole table.")
    if getattr(getattr(table, "schema", None), "pandas_metadata", None):
        return frame  # it was made from a pandas frame, whose order of categories it has kept
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.CategoricalDtype):
            frame.isetitem(position, _with_sorted_categories(frame.iloc[:, position]))
    return frame


def _to_pandas(data: Any) -> Any:
    try:
        return data.to_pandas()
    except ImportError as error:
        raise MissingExtraError(
            "polars needs pyarrow to hand its data to pandas. Install it with: pip install pyarrow"
        ) from error


def _with_sorted_categories(column: pd.Series) -> pd.Series:
    """polars and Arrow number unordered categories as they meet them, which means nothing."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.cat.ordered:
        return column
    present = column.cat.remove_unused_categories()
    return present.cat.reorder_categories(present.cat.categories.sort_values())


# Finding a column


def get_column(
    frame: pd.DataFrame, label: Hashable, finder: ColumnFinder | None = None
) -> pd.Series:
    """One column as a Series. A `finder` saves work when many are looked up."""
    column = frame[(finder or ColumnFinder(frame.columns)).require(label)]
    if column.ndim > 1:
        raise DiscriminantError(
            f"The frame has more than one column named {label!r}. Rename or drop one."
        )
    if isinstance(label, str) and not label.isascii():
        check_unicode("The header", [label])
    return _in_native_byte_order(column)


def as_column(name: str, values: Any, frame: pd.DataFrame) -> pd.Series:
    """An argument given as a column name, a Series on the same index, or an array by position."""
    if is_column_name(values):
        return get_column(frame, values)
    if isinstance(values, pd.Series) and not values.index.equals(frame.index):
        raise DiscriminantError(
            f"{name} is a Series whose index differs from the frame's. Align it with "
            ".reindex(data.index), or pass .to_numpy() to match rows by position."
        )
    column = _as_series(name, values)
    if len(column) != len(frame):
        raise DiscriminantError(
            f"{name} has {len(column):,} values for {len(frame):,} rows. "
            "Give one per row, or a column name."
        )
    return _in_native_byte_order(column)


def is_column_name(value: Any) -> bool:
    return not pd.api.types.is_list_like(value) and isinstance(value, Hashable)


class ColumnFinder:
    """Finds a column by its exact label, or else across outer spaces if only one matches."""

    def __init__(self, labels: pd.Index | list[Hashable]) -> None:
        self._labels = labels
        self._by_stripped_name: dict[str, list[str]] | None = None

    def find(self, wanted: Hashable) -> Hashable | None:
        """The label as the frame spells it, or None."""
        if wanted in self._labels:
            return wanted
        if not isinstance(wanted, str):
            return None
        if self._by_stripped_name is None:
            by_stripped_name = defaultdict(list)
            for label in self._labels:
                if isinstance(label, str):
                    by_stripped_name[label.strip()].append(label)
            self._by_stripped_name = by_stripped_name
        matches = self._by_stripped_name.get(wanted.strip(), [])
        return matches[0] if len(matches) == 1 else None

    def positions(self, wanted: Sequence[Hashable]) -> Sequence[int] | None:
        """Where these columns are, as a range if they are neighbours in this order.

        None unless each is there exactly once.
        """
        labels = self._labels if isinstance(self._labels, list) else self._labels.tolist()
        places = dict(zip(labels, range(len(labels))))
        if len(places) < len(labels):
            for label, count in Counter(labels).items():
                if count > 1:
                    del places[label]
        try:
            positions = list(map(places.__getitem__, wanted))
        except KeyError:
            spellings = list(map(self.find, wanted))
            if not all(label is not None and label in places for label in spellings):
                return None
            positions = [places[label] for label in spellings]
        neighbours = range(positions[0], positions[0] + len(positions))
        return neighbours if positions == list(neighbours) else positions

    def require(self, wanted: Hashable) -> Hashable:
        """The label as the frame spells it, or an error."""
        label = self.find(wanted)
        if label is None and wanted not in self._labels:
            raise no_column(wanted, self._labels)
        return label


def _as_series(name: str, values: Any) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if hasattr(values, "to_pandas") and isinstance(converted := _to_pandas(values), pd.Series):
        return _with_sorted_categories(converted)
    try:
        return pd.Series(values)
    except UnicodeError as error:
        raise not_unicode(name, error) from None
    except ValueError, TypeError:
        raise DiscriminantError(
            f"{name} must be one column name, or hold one value per row."
        ) from None


def _in_native_byte_order(column: pd.Series) -> pd.Series:
    """FITS and some HDF5 files give big-endian columns, which most of pandas refuses."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and not dtype.isnative:
        return column.astype(dtype.newbyteorder("="))
    return column


# Messages about rows and columns

_SEPARATORS = {";": "semicolons", "\t": "tabs", ",": "commas", "|": "bars"}


def no_column(wanted: object, labels: Iterable[Hashable]) -> DiscriminantError:
    """The error for an absent column, with the likeliest cause."""
    labels = list(labels)
    start = f"The data have no column {wanted!r}."
    if len(labels) == 1 and (hint := _separator_hint(str(wanted), str(labels[0]))):
        return DiscriminantError(start + hint)
    return DiscriminantError(
        f"{start}{_name_hint(wanted, labels)} The columns are {listing(labels, 10) or 'none'}."
    )


def _separator_hint(wanted: str, header: str) -> str:
    """Advice for a file whose whole header was read as one name."""
    for separator, plural in _SEPARATORS.items():
        if separator in header:
            hint = f" Their only column is full of {plural}: read the file with sep={separator!r}"
            if wanted not in header:
                hint += ", and skiprows= if a title stands above the header"
            return hint + "."
    return ""


def _name_hint(wanted: object, labels: list[Hashable]) -> str:
    names = [str(label) for label in labels]
    suggestion = nearest(wanted, labels)
    unnamed = sum(name.startswith("Unnamed: ") for name in names)
    mostly_unnamed = unnamed > 0 and unnamed >= len(names) / 2
    if mostly_unnamed or (len(names) == 1 and not suggestion):
        return " If a title row stands above the header, read the file with skiprows= or header=."
    for name in names:
        if name.startswith(f"{wanted} ") and name.strip() != wanted:
            return f" Put a name with spaces in backticks: `{name}`."
    return suggestion or " If it is in the index, use data.reset_index()."


def nearest(wanted: object, known: Iterable[object]) -> str:
    """A sentence that suggests the closest known name, or nothing."""
    folded = {str(name).strip().casefold(): name for name in known}
    close = difflib.get_close_matches(str(wanted).strip().casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def row_name(frame: pd.DataFrame, position: Any) -> str:
    """The index label of a row, for a message."""
    return repr(frame.index[position : position + 1].tolist()[0])


def in_formula(label: Hashable) -> str:
    """A column's name as it has to be typed in a formula."""
    text = str(label)
    return text if text.replace(".", "_").isidentifier() else f"`{text}`"


def check_unicode(owner: str, texts: Iterable[str]) -> None:
    """Refuse a lone surrogate, which can be neither printed nor saved."""
    try:
        "".join(texts).encode()
    except UnicodeError as error:
        raise not_unicode(owner, error) from None


def not_unicode(owner: str, error: Any) -> DiscriminantError:
    character = error.object[error.start]
    return DiscriminantError(
        f"{owner} holds text with the undecoded character {character!r}. "
        'Read the file with its own encoding=, such as "latin-1".'
    )
