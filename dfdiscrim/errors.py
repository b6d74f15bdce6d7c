"""The package's exceptions, and the phrasing that their messages share."""

import importlib
import inspect
import warnings
from collections.abc import Iterable
from types import ModuleType


class DiscriminantError(ValueError):
    """The data or arguments cannot give the result asked for. The message says why and what to do."""


class DiscriminantWarning(UserWarning):
    """The analysis went ahead, but left out something that was asked for."""


class MissingExtraError(DiscriminantError, ImportError):
    """An optional dependency is not installed."""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items and count the rest."""
    items = list(items)
    shown = ", ".join(map(repr, items[:most]))
    return f"{shown} and {len(items) - most:,} more" if len(items) > most else shown


def warn(message: str) -> None:
    """Warn at the user's own line, however deep the call."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("dfdiscrim."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DiscriminantWarning, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which could not be imported. "
            f'Install it with: pip install "dfdiscrim[{extra}]"'
        ) from error
