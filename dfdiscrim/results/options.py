"""Arguments given by group or by variable, matched by label and turned into arrays."""

import enum
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfdiscrim.arguments import covariance_matrix, number, numbers, one_of
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.frames.labels import Levels
from dfdiscrim.frames.tables import nearest

_LARGEST_VALUE = 1e30
_PRIORS = ("equal", "proportional", "minimax")

Data = pd.DataFrame | pd.Series | Mapping[Any, Any]
PerRow = Hashable | pd.Series | Sequence[Any] | np.ndarray
PerGroup = Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray
Priors = Literal["equal", "proportional", "minimax"] | PerGroup | None
Costs = PerGroup | pd.DataFrame | Mapping[Any, Mapping[Any, float]] | None


class Default(enum.Enum):
    """Marks an option that was left out, since None switches one off."""

    OWN = "own"

    def __repr__(self) -> str:
        return "<the fit's own>"


OWN = Default.OWN


def position_of(name: str, label: Any, known: Levels, kind: str = "group") -> int:
    if not (pd.api.types.is_hashable(label) and label in known.positions):
        raise DiscriminantError(
            f"{name} names {label!r}, which is not a {kind}.{nearest(label, known.values)} "
            f"The {kind}s are {listing(known.values)}."
        )
    return known.positions[label]


def in_order(name: str, given: Any, known: Levels, kind: str = "group") -> list[Any]:
    """The values of a mapping or Series, one for each known label."""
    pairs = list(given.items())
    found = {position_of(name, label, known, kind): value for label, value in pairs}
    if len(found) < len(pairs):
        raise DiscriminantError(f"{name} names a {kind} twice. Give one value for each.")
    if absent := [label for position, label in enumerate(known.values) if position not in found]:
        raise DiscriminantError(
            f"{name} has no value for {listing(absent)}. Give one for every {kind}."
        )
    return [found[position] for position in range(len(known))]


def per_group(name: str, given: Any, groups: Levels) -> Array:
    """From a mapping or Series by label, or a sequence in the groups' order."""
    values = numbers(name, in_order(name, given, groups) if _is_labelled(given) else given)
    if values.shape != (len(groups),):
        raise DiscriminantError(
            f"{name} must give one number for each group, best as a dict by label. "
            f"The groups are {listing(groups.values)}."
        )
    return _not_negative(name, values)


def read_priors(given: Any, groups: Levels, counts: Array) -> tuple[Array, str]:
    """The priors and their source. Minimax priors start as equal ones."""
    if not (given is None or isinstance(given, str)):
        priors = per_group("priors", given, groups)
        rounding = min(0.005 * len(groups), 0.05)  # of priors that are typed to two decimals
        if abs(priors.sum() - 1) > rounding + 1e-9:
            raise DiscriminantError(
                f"priors must sum to 1, but sum to {priors.sum():g}. Divide them by their sum."
            )
        return priors / priors.sum(), "given"
    source = one_of("priors", "equal" if given is None else given, _PRIORS)
    if source != "proportional":
        return np.full(len(groups), 1 / len(groups)), source
    if np.isinf(counts[0]):
        raise DiscriminantError(
            'priors="proportional" needs group sizes, and there are none. State the priors.'
        )
    return counts / counts.sum(), source


def read_costs(given: Any, groups: Levels) -> Array:
    """The matrix of costs, with true groups as rows."""
    mistakes = 1 - np.eye(len(groups))
    if given is None:
        return mistakes
    if isinstance(given, pd.DataFrame):
        given = pd.Series([row for _, row in given.iterrows()], given.index, dtype=object)
    if _is_labelled(given):
        rows = zip(groups.values, in_order("costs", given, groups))
        given = [_row_of_costs(label, row, groups) for label, row in rows]
    costs = _not_negative("costs", numbers("costs", given))
    if costs.shape != mistakes.shape:
        return per_group("costs", costs, groups)[:, None] * mistakes
    if costs.diagonal().any():
        raise DiscriminantError(
            "costs must be 0 on the diagonal, where the decision is right. Subtract each diagonal "
            "entry from its row."
        )
    return costs


def read_alphas(name: str, given: Any, groups: Levels) -> tuple[float, ...]:
    """One error level for each group."""
    if pd.api.types.is_list_like(given):
        alphas = per_group(name, given, groups).tolist()
        return tuple(number(name, alpha, 0, 1, ends=False) for alpha in alphas)
    return (number(name, given, 0, 1, ends=False),) * len(groups)


def read_covariance(name: str, given: Any, variables: Sequence[Hashable]) -> Array:
    """A frame is matched to the variables by whichever of its labels it has."""
    if isinstance(given, pd.DataFrame):
        has_row_labels, has_column_labels = (not isinstance(a, pd.RangeIndex) for a in given.axes)
        if has_row_labels or has_column_labels:
            known = Levels(name, tuple(variables))
            across = _positions_of(name, given.columns, known)
            follows_columns = not has_row_labels and len(given) == len(across)
            down = across if follows_columns else _positions_of(name, given.index, known)
            given = given.iloc[down, across]
    return covariance_matrix(name, given, len(variables))


def check_free(outcomes: Sequence[str], groups: Levels) -> None:
    """A group must never be merged with an outcome of the same name."""
    for outcome in outcomes:
        taken = groups.positions if groups.dtype is None else groups.dtype.categories.tolist()
        if outcome in taken:
            raise DiscriminantError(
                f"A group is called {outcome!r}, which is also what an unassigned item is called. "
                "Rename the group."
            )


def _row_of_costs(label: Any, row: Any, groups: Levels) -> Any:
    """A row that is given by label may leave out its own group."""
    if not _is_labelled(row):
        return row
    return in_order(f"costs[{label!r}]", row if label in row else {**row, label: 0}, groups)


def _positions_of(name: str, labels: pd.Index, known: Levels) -> list[int]:
    return in_order(name, pd.Series(range(len(labels)), labels), known, "variable")


def _is_labelled(given: Any) -> bool:
    return isinstance(given, Mapping | pd.Series)


def _not_negative(name: str, values: Array) -> Array:
    wrong = (values < 0) | (values > _LARGEST_VALUE)
    if wrong.any():
        raise DiscriminantError(
            f"{name} cannot be negative or above 1e30, but one is {values[wrong][0]:g}. Correct it."
        )
    return values
