"""The model file: a JSON envelope with a version and a checksum, and the migration of old ones."""

import hashlib
import json
import os
from typing import Any

import numpy as np

from dfdiscrim.arguments import numbers
from dfdiscrim.atomic import as_path, write_atomically
from dfdiscrim.errors import DiscriminantError, listing, warn
from dfdiscrim.fit import Fit
from dfdiscrim.formula.expressions import Call, walk
from dfdiscrim.model.margins import rank_for
from dfdiscrim.storage.disclosure import check_undisclosing
from dfdiscrim.storage.formulas import Functions
from dfdiscrim.storage.schema import read_fit, write_fit
from dfdiscrim.storage.values import CannotOpen, read_object, write_packed

FORMAT = "dfdiscrim"
VERSION = 2

_SUFFIXES_OF_REPORTS = {".csv", ".docx", ".html", ".md", ".pdf", ".tex", ".xlsx"}
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

_UNCHANGED = ("design", "groups", "response", "weights", "dropped", "from_table")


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


def from_format_1(content: Any) -> dict[str, Any]:
    """Format 1 has the normal family only, and calls the specification a recipe."""
    content = read_object(content, (*_UNCHANGED, "moments", "recipe", "classifier", "rule"))
    recipe = read_object(
        content["recipe"], ("separate", "known", "shrinkage", "pooling", "selection")
    )
    trained = read_object(content["classifier"], ("columns", "redundant", "shrinkage", "steps"))
    family = {"name": "normal", "options": {"axes": None}}
    covariance = {
        "separate": recipe["separate"],
        "shrinkage": "auto" if recipe["shrinkage"] is None else recipe["shrinkage"],
        "pooling": recipe["pooling"],
    }
    return {
        **{key: content[key] for key in _UNCHANGED},
        "typicality": None,
        "rows": None,
        "gaps": [],
        "subject": None,
        "has_subjects": False,
        # Format 1 does not say whether groups that were given row by row were a column.
        "needs_group": content["response"] is None and not content["from_table"],
        "needs_weights": False,
        "moments": {**content["moments"], "iterated": False},
        "specification": {
            "family": family,
            "covariance": {**covariance, "known": recipe["known"]},
            "screening": None,
            "stepwise": recipe["selection"]
            and {**recipe["selection"], "max_terms": None, "by": "pvalue"},
            "tunes_pooling": False,
            "calibration": 1.0,
            "uses_gaps": False,
        },
        "classifier": {
            "family": family,
            "covariance": covariance,
            "state": {"shrinkage": write_packed(numbers("the shrinkage", trained["shrinkage"]))},
            "columns": trained["columns"],
            "redundant": trained["redundant"],
            "steps": trained["steps"],
            "tuning": None,
            "factor": 1.0,
            "completed": None,
        },
        "rule": {
            **content["rule"],
            "bounds": _bounds(content["rule"]["bounds"], content["moments"]["counts"]),
        },
    }


def _bounds(data: Any, counts: Any) -> dict[str, Any] | None:
    """Format 1 has wide bounds only, and they stay as they are."""
    if data is None:
        return None
    data = read_object(data, ("method", "limits", "levels"))
    method = data["method"]
    alphas = data["levels"]
    guaranteed = None
    if method == "loo" and counts is not None:
        levels = [
            rank_for(count, alpha, None) / (count + 1) for count, alpha in zip(counts, alphas)
        ]
        guaranteed = write_packed(numbers("the levels", levels))
    return {
        "method": method,
        "wide": data["limits"],
        "tight": None,
        "guaranteed": guaranteed,
        "request": alphas and {"alphas": alphas, "method": method, "confidence": None},
    }
