"""Where a fit's groups, weights and subjects came from, as JSON and back."""

from collections.abc import Hashable
from typing import Any

from dfdiscrim.arguments import whole
from dfdiscrim.ingest.origin import Origin
from dfdiscrim.storage.design import read_factor, write_factor
from dfdiscrim.storage.expressions import Functions
from dfdiscrim.storage.fields import read_flag
from dfdiscrim.storage.values import read_value, write_value

ORIGIN_KEYS = frozenset(
    {
        "response",
        "weights",
        "dropped",
        "gaps",
        "subject",
        "has_subjects",
        "needs_group",
        "needs_weights",
    }
)
"""The keys that `write_origin` adds to a file's model."""


def write_origin(origin: Origin) -> dict[str, Any]:
    return {
        "response": None if origin.response is None else write_factor(origin.response),
        "weights": write_value(origin.weights),
        "dropped": origin.dropped,
        "gaps": [[write_value(label), count] for label, count in origin.gaps],
        "subject": write_value(origin.subject),
        "has_subjects": origin.has_subjects,
        "needs_group": origin.needs_group,
        "needs_weights": origin.needs_weights,
    }


def read_origin(data: dict[str, Any], functions: Functions) -> Origin:
    response = None if data["response"] is None else read_factor(data["response"], functions)
    gaps = [(_label(label), whole("a gap", count, 1)) for label, count in data["gaps"]]
    return Origin(
        response,
        weights=_label(data["weights"]),
        dropped=whole("dropped", data["dropped"], 0),
        gaps=tuple(gaps),
        subject=_label(data["subject"]),
        has_subjects=read_flag(data["has_subjects"]),
        needs_group=read_flag(data["needs_group"]),
        needs_weights=read_flag(data["needs_weights"]),
    )


def _label(data: Any) -> Hashable:
    label = read_value(data)
    hash(label)  # a list is no column's label, and raises TypeError
    return label
