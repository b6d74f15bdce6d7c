"""Arrays, labels and constants as JSON, each checked as it is read."""

import base64
import datetime
import decimal
import math
import re
from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dfdiscrim.arguments import numbers, whole
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.expressions import MAX_DIGITS, MAX_TEXT, check_depth

_TYPES = {kind.__name__: kind for kind in (float, int, str, bool)}
# How dateutil prints a zone. Files of format 1 hold this text.
_DATEUTIL_ZONE = re.compile(r"tzfile\('(?:.*zoneinfo[^/]*/)?([\w+/-]+)'\)")
_DATEUTIL_OFFSET = re.compile(r"tzutc\(\)|tzoffset\(.*\)")


def listed(array: Array | None) -> Any:
    return None if array is None else array.tolist()


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} cannot be right")


def read_array(
    data: Any, shape: tuple[int, ...], low: float = -1e300, high: float = 1e300
) -> Array:
    array = numbers("an array", data)
    require(array.shape == shape and ((low <= array) & (array <= high)).all(), "an array")
    return array


def read_positions(data: Any, size: int) -> Array:
    return np.array([whole("a position", item, 0, size - 1) for item in data], dtype=int)


def check_known_keys(data: Any, *known: str) -> None:
    """A key that is ignored could change the model's meaning."""
    require(isinstance(data, dict), "an object")
    if unknown := sorted(data.keys() - set(known)):
        raise ValueError(f"it has the unknown key {unknown[0]!r}")


def read_object(data: Any, keys: Collection[str]) -> dict[str, Any]:
    """An object with exactly these keys."""
    check_known_keys(data, *keys)
    return {key: data[key] for key in keys}


def read_flag(data: Any) -> bool:
    require(isinstance(data, bool), "a flag")
    return bool(data)


def write_packed(array: Array) -> dict[str, Any]:
    """Any array of numbers, NaN included, in a quarter of the time and half the space of a list."""
    raw = np.ascontiguousarray(array, dtype="<f8").tobytes()
    return {"shape": list(array.shape), "float64": base64.b64encode(raw).decode()}


def read_packed(data: Any) -> Array:
    data = read_object(data, ("shape", "float64"))
    shape = [whole("a length", length, 0) for length in data["shape"]]
    raw = base64.b64decode(data["float64"], validate=True)
    return np.frombuffer(raw, dtype="<f8").reshape(shape).astype(float)


class CannotOpen(DiscriminantError):
    """A model file is sound, but needs a later release or the user's own function."""


def _zone_name(zone: datetime.tzinfo | None) -> str | None:
    if zone is None:
        return None
    if named := _DATEUTIL_ZONE.fullmatch(str(zone)):
        return f"dateutil/{named[1]}"
    offset = zone.utcoffset(None)
    if offset is not None and not hasattr(zone, "key"):
        return str(datetime.timezone(offset))
    return str(zone)


def _timestamp_parts(at: datetime.datetime) -> list[Any]:
    if at is pd.NaT:
        return ["NaT", None]
    return [at.isoformat(), _zone_name(at.tzinfo), pd.Timestamp(at).unit]


def _timestamp(text: str, zone: str | None, unit: str | None = None) -> pd.Timestamp:
    at = pd.Timestamp(text)
    if zone is not None and not _DATEUTIL_OFFSET.fullmatch(zone):
        named = _DATEUTIL_ZONE.fullmatch(zone)
        zone = f"dateutil/{named[1]}" if named else zone
        require(re.fullmatch(r"[\w+:-]+(/[\w+-]+)*", zone), "a time zone")  # a name, not a path
        at = at.tz_convert(zone)
        require(at.tzinfo, "a time zone")
    return at if unit is None else at.as_unit(unit)


def _timedelta_parts(span: datetime.timedelta) -> list[Any]:
    exact = pd.Timedelta(span)
    return [int(exact.to_timedelta64().astype(np.int64)), exact.unit]


def _timedelta(amount: int | str, unit: Any = None) -> pd.Timedelta:
    """Format 1 has ISO 8601 text, and no unit."""
    return pd.Timedelta(amount if unit is None else np.timedelta64(amount, unit))


def _array_parts(array: Any) -> list[Any]:
    if array.dtype.kind in "mM":
        return [array.astype(np.int64).tolist(), array.dtype.name]
    return [array.tolist()] if array.dtype.kind in "SU" else [array.tolist(), array.dtype.name]


def _array(items: Any, dtype: str | None = None) -> Any:
    if dtype is None:
        # Every entry of an array of text takes the room of the longest.
        entries = np.array(items, dtype=object).flat
        require(all(len(str(entry)) <= MAX_TEXT for entry in entries), "an array of text")
        return np.array(items)
    kind = np.dtype(dtype).kind
    require(kind in "biufmMO", "an array's type")
    return np.array(items, dtype=np.int64).view(dtype) if kind in "mM" else np.array(items, dtype)


def _decimal(text: str) -> decimal.Decimal:
    value = decimal.Decimal(text)
    require(abs(value.adjusted()) <= MAX_DIGITS, "a decimal number")
    return value


class _Tag(NamedTuple):
    """A value of this `kind` is written as {tag: parts(value)}, and read as build(*parts)."""

    kind: Any
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any]


_TAGS = {
    "float": _Tag(float, lambda value: [repr(value)], float),
    "tuple": _Tag(tuple, list, lambda *items: items),
    "set": _Tag(set | frozenset, list, lambda *items: frozenset(items)),
    "dict": _Tag(dict, lambda value: list(map(list, value.items())), lambda *pairs: dict(pairs)),
    "array": _Tag(np.ndarray, _array_parts, _array),
    "numpy_time": _Tag(
        np.datetime64 | np.timedelta64, _array_parts, lambda *parts: _array(*parts)[()]
    ),
    "bytes": _Tag(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": _Tag(decimal.Decimal, lambda value: [str(value)], _decimal),
    "timestamp": _Tag(datetime.datetime, _timestamp_parts, _timestamp),
    "date": _Tag(datetime.date, lambda value: [value.isoformat()], datetime.date.fromisoformat),
    "time": _Tag(datetime.time, lambda value: [value.isoformat()], datetime.time.fromisoformat),
    "timedelta": _Tag(datetime.timedelta, _timedelta_parts, _timedelta),
    "period": _Tag(pd.Period, lambda value: [str(value), value.freqstr], pd.Period),
    "interval": _Tag(
        pd.Interval, lambda value: [value.left, value.right, value.closed], pd.Interval
    ),
    "type": _Tag(type, lambda value: [value.__name__], _TYPES.__getitem__),
}


def write_value(value: Any) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list | range):
        return list(map(write_value, value))
    for name, tag in _TAGS.items():
        if isinstance(value, tag.kind):
            try:
                written = {name: write_value(tag.parts(value))}
                if _is_restored(value, read_value(written)):
                    return written
            except ValueError, TypeError, LookupError, ArithmeticError:
                pass  # refused below
            break
    raise DiscriminantError(
        f"A label or constant of type {type(value).__name__} cannot be saved exactly: "
        f"{value!r:.80}. Use text, numbers, or dates with a named time zone, and move anything "
        "else in the formula into a named function of your own."
    )


def _is_restored(value: Any, restored: Any) -> bool:
    """The items of a container were each checked as they were written."""
    if isinstance(value, dict):
        return type(value) in (dict, OrderedDict)  # others answer for keys that they lack
    if isinstance(value, tuple | set | frozenset):
        return True
    if isinstance(value, np.ndarray):
        same_kind = value.dtype.kind == restored.dtype.kind
        return type(value) is np.ndarray and same_kind and value.shape == restored.shape
    if pd.isna(value) is True:
        return pd.isna(restored) is True
    if isinstance(value, datetime.datetime):
        # Python holds a time in the repeated hour of autumn unequal to any in another zone object.
        return value.isoformat() == restored.isoformat()
    return bool(value == restored)


def read_value(data: Any, depth: int = 0) -> Any:
    """Builds only what is listed here, and runs nothing."""
    check_depth(depth)
    if isinstance(data, list):
        return [read_value(item, depth + 1) for item in data]
    if isinstance(data, dict):
        ((name, parts),) = data.items()
        return _TAGS[name].build(*read_value(list(parts), depth + 1))
    return data
