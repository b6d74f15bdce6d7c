"""The model file: a JSON envelope with a version and a checksum."""

import hashlib
import json
import os
from typing import Any

import numpy as np

from dfdiscrim.atomic import as_path, write_atomically
from dfdiscrim.errors import DiscriminantError, listing, warn
from dfdiscrim.fit import Fit
from dfdiscrim.formula.expressions import Call, walk
from dfdiscrim.storage.disclosure import check_undisclosing
from dfdiscrim.storage.expressions import Functions
from dfdiscrim.storage.fields import read_object
from dfdiscrim.storage.migration import from_format_1
from dfdiscrim.storage.schema import read_fit, write_fit
from dfdiscrim.storage.values import CannotOpen

FORMAT = "dfdiscrim"
VERSION = 2

_SUFFIXES_OF_REPORTS = {".csv", ".docx", ".html", ".md", ".pdf", ".tex", ".xlsx"}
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
    content = write_fit(fit, rows)
    _check_reads_back(fit, content)
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(content), "model": content}
    _warn_of_own_functions(fit)
    write_atomically(path, json.dumps(document, allow_nan=False).encode())


def load_fit(path: str | os.PathLike[str], functions: Functions) -> Fit:
    raw = as_path(path).read_bytes()
    name = repr(os.fspath(path))
    try:
        with np.errstate(all="raise", under="ignore"):
            return read_fit(_content(raw, name), functions)
    except CannotOpen:
        raise
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DiscriminantError(
            f"{name} is damaged or is not a model file: {cause}. Restore it from a copy, or fit "
            "and save again."
        ) from None


def checksum(content: Any) -> str:
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _content(raw: bytes, name: str) -> Any:
    """The model in the file, in the current format."""
    document = json.loads(raw, parse_constant=int)  # int() refuses NaN, which save() never writes
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("it was not written by save()")
    version = document["version"]
    if version > VERSION:
        raise CannotOpen(
            f"{name} has format version {version}, which is newer than this dfdiscrim reads "
            f"({VERSION}). Upgrade dfdiscrim."
        )
    content = read_object(document, ("format", "version", "sha256", "model"))["model"]
    if version not in (1, VERSION) or document["sha256"] != checksum(content):
        raise ValueError("it has been edited since it was saved")
    return from_format_1(content) if version == 1 else content


def _check_reads_back(fit: Fit, content: dict[str, Any]) -> None:
    try:
        read_fit(content, _own_functions(fit))
    except _DAMAGE as error:
        raise DiscriminantError(
            f"This model cannot be saved, since its file would not open: {str(error).rstrip('.')}. "
            "Simplify the formula, or keep the result with pickle."
        ) from None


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
