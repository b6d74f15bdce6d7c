"""The type of a column that an expression reads, and reading new data as that type."""

import datetime
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dfdiscrim.design.labels import TRUTH_OF_TEXT
from dfdiscrim.design.tracked import with_categories
from dfdiscrim.errors import DiscriminantError, listing

KINDS = {
    "boolean": "True and False",
    "text": "text",
    "category": "categories",
    "datetime": "dates and times",
    "date": "dates",
    "duration": "durations",
    "other": "other objects",
}
_INFERRED = {
    "boolean": "boolean",
    "string": "text",
    "categorical": "category",
    "datetime64": "datetime",
    "datetime": "datetime",
    "date": "date",
    "timedelta64": "duration",
    "timedelta": "duration",
}


@dataclass(frozen=True, eq=False)
class InputType:
    """What a column that is not numeric held in training. `kind` is one of KINDS.

    A Categorical has `categories`. Times and durations have a `unit`, and times may have a `zone`.
    """

    kind: str
    categories: pd.CategoricalDtype | None = None
    unit: str | None = None
    zone: datetime.tzinfo | None = None

    @classmethod
    def of(cls, column: pd.Series) -> InputType:
        kind = _kind(column)
        if kind == "category":
            return cls(kind, column.astype("category").dtype)
        if kind in ("datetime", "duration"):
            times = _as_times(column)
            if times.dtype.kind not in "mM":  # several zones, or years beyond pandas' range
                return cls("other")
            return cls(kind, unit=times.dt.unit, zone=getattr(times.dtype, "tz", None))
        return cls(kind)

    def read(self, values: pd.Series, label: Hashable, *, uses_codes: bool) -> pd.Series:
        """Values without gaps, as this type. `uses_codes` forbids categories that are new."""
        if self.categories is not None:
            return self._as_categories(values, label, uses_codes)
        if self.kind == "other":
            return values
        if values.empty:  # a column of nothing but gaps comes as floats
            return pd.Series([], name=values.name, dtype=self._dtype())
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        found = _kind(values)
        if self.kind == "boolean" and (found == "boolean" or values.isin([0, 1]).all()):
            return values.astype(bool)
        if self.kind == "boolean" and values.isin(list(TRUTH_OF_TEXT)).all():
            return values.map(TRUTH_OF_TEXT).astype(bool)  # as Dask holds truth values with gaps
        if self.kind == found == "text" or self.kind == found == "date":
            return values
        if self.kind == "date" and found == "datetime":
            return _as_times(values).dt.date
        if self.kind == found == "duration":
            return _as_times(values).dt.as_unit(self.unit)
        if self.kind == "datetime" and found in ("datetime", "date"):
            return self._as_datetimes(values, label)
        raise self._refusal(values, label)

    def _dtype(self) -> Any:
        if self.kind == "duration":
            return f"timedelta64[{self.unit}]"
        if self.kind == "datetime":
            return pd.Series([], dtype=f"datetime64[{self.unit}]").dt.tz_localize(self.zone).dtype
        return bool if self.kind == "boolean" else object

    def _as_categories(self, values: pd.Series, label: Hashable, uses_codes: bool) -> pd.Series:
        known: Any = self.categories
        if values.dtype == known and values.cat.categories.equals(known.categories):
            return values
        is_text = known.categories.inferred_type == "string"
        new = [value for value in values.unique() if value not in known.categories]
        if any(isinstance(value, str) != is_text for value in new):
            raise self._refusal(values, label)
        try:
            return with_categories(values, known, may_add=not (known.ordered or uses_codes))
        except ValueError as error:
            raise DiscriminantError(
                f"In {label!r}, {error}: {listing(known.categories)}. "
                "Recode or drop those rows, or refit with them."
            ) from None

    def _as_datetimes(self, values: pd.Series, label: Hashable) -> pd.Series:
        has_zone = getattr(values.iloc[0], "tzinfo", None) is not None
        if has_zone != (self.zone is not None):
            raise DiscriminantError(
                f"{label!r} had {'no' if has_zone else 'a'} time zone in training, and now has "
                f"{'one' if has_zone else 'none'}. Make them alike with .dt.tz_localize()."
            )
        times = _as_times(values)
        if times.dtype.kind != "M":
            times = pd.to_datetime(times, utc=has_zone)
        return (times.dt.tz_convert(self.zone) if has_zone else times).dt.as_unit(self.unit)

    def _refusal(self, values: pd.Series, label: Hashable) -> DiscriminantError:
        return DiscriminantError(
            f"{label!r} held {KINDS[self.kind]} in training, but now holds "
            f"{listing(values.drop_duplicates().tolist(), 3)}. "
            "Convert it to the type that it had then."
        )


def _kind(column: pd.Series) -> str:
    return _INFERRED.get(pd.api.types.infer_dtype(column, skipna=True), "other")


def _as_times(column: pd.Series) -> pd.Series:
    """Times or durations in pandas' own dtype, whether they were objects or Arrow's."""
    if isinstance(column.dtype, pd.ArrowDtype):
        return column.array.__arrow_array__().to_pandas()
    return column.infer_objects()
