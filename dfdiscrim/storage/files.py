"""Saving and loading: a JSON file with a version and a checksum around the model.

`schema` declares the format, `fits` and `formulas` convert a fit to it and back, and `disclosure`
decides whether the file would give away a training row.
"""

import hashlib
import json
import os
import re
from typing import Any

import numpy as np

# This and the rest of the folder are lazy, so that `import dfdiscrim` does not wait for them.
lazy import msgspec

from dfdiscrim.atomic import as_path, write_atomically
from dfdiscrim.errors import DiscriminantError, listing, warn
from dfdiscrim.fit import Fit
from dfdiscrim.formula.expressions import Call, walk
lazy from dfdiscrim.storage.disclosure import check_undisclosing
lazy from dfdiscrim.storage.fits import read_fit, write_fit
lazy from dfdiscrim.storage.formulas import Functions
lazy from dfdiscrim.storage.schema import VERSION, CannotOpen, Envelope, from_json, to_json

FORMAT = "dfdiscrim"

_SUFFIXES_OF_REPORTS = {".csv", ".docx", ".html", ".md", ".pdf", ".tex", ".xlsx"}
# What rebuilding a fit from wrong values can raise. msgspec's own errors are ValueErrors.
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


def save_fit(fit: Fit, path: str | os.PathLike[str], rows: bool) -> None:
    """`rows` allows the file to disclose training rows."""
    target = as_path(path)
    if target.suffix.lower() in _SUFFIXES_OF_REPORTS:
        raise DiscriminantError(
            f"save() writes the model as JSON, and {target.name!r} is named as a report. Use "
            "fit.summary().save() for a report, or end the name with .json."
        )
    if not rows:
        check_undisclosing(fit)
    content = to_json(write_fit(fit, rows))
    _check_reads_back(fit, content)
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(content), "model": content}
    _warn_of_own_functions(fit)
    write_atomically(path, json.dumps(document, allow_nan=False).encode())


def load_fit(path: str | os.PathLike[str], functions: Functions) -> Fit:
    """`functions` are the user's own that the formula calls, by name."""
    raw = as_path(path).read_bytes()
    name = repr(os.fspath(path))
    try:
        with np.errstate(all="raise", under="ignore"):
            envelope = _open_envelope(raw, name)
            return read_fit(from_json(envelope.model, envelope.version), functions)
    except CannotOpen:
        raise
    except _DAMAGE as error:
        raise DiscriminantError(
            f"{name} is damaged or is not a model file: {_cause(error)}. Restore it from a copy, "
            "or fit and save again."
        ) from None


def checksum(content: Any) -> str:
    """It catches edits and damage, and does not depend on the order of keys or on spacing."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _open_envelope(raw: bytes, name: str) -> Envelope:
    """The version is looked at before the other keys, which a later format may change."""
    document = json.loads(raw, parse_constant=int)  # int() refuses NaN, which save() never writes
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it was not written by save()")
    version = document["version"]
    if version > VERSION:
        raise CannotOpen(
            f"{name} has format version {version}, which is newer than this dfdiscrim reads "
            f"({VERSION}). Upgrade dfdiscrim."
        )
    envelope = msgspec.convert(document, Envelope)
    if envelope.sha256 != checksum(envelope.model):
        raise ValueError("it has been edited since it was saved")
    return envelope


def _check_reads_back(fit: Fit, content: dict[str, Any]) -> None:
    try:
        read_fit(from_json(content), _own_functions(fit))
    except _DAMAGE as error:
        raise DiscriminantError(
            f"This model cannot be saved, since its file would not open: {_cause(error)}. "
            "Simplify the formula, or keep the result with pickle."
        ) from None


def _cause(error: Exception) -> str:
    """The error as a clause, with msgspec's "fields" called keys, as the manual calls them."""
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    cause = str(error).rstrip(".")
    cause = re.sub("Object contains unknown field `(.*?)`", r"it has the unknown key '\1'", cause)
    return re.sub("Object missing required field `(.*?)`", r"it lacks '\1'", cause)


def _own_functions(fit: Fit) -> Functions:
    factors = [*fit.design.factors, *filter(None, [fit.origin.response])]
    nodes = (node for factor in factors for node in walk(factor.tree))
    return {node.name: node.function for node in nodes if isinstance(node, Call) and node.function}


def _warn_of_own_functions(fit: Fit) -> None:
    if own := sorted(_own_functions(fit)):
        pairs = ", ".join(f"{name!r}: {name}" for name in own)
        warn(
            f"The formula calls your own {listing(own)}, and a model file holds no code. "
            f"Open it with load(path, functions={{{pairs}}})."
        )
