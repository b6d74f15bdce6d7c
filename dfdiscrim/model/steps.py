"""Steps: what training learns about the columns before a family sees them.

A step learns a ColumnMap from a Dataset. The maps of all the steps compose into one, which the
classifier holds, applies to new rows and saves. Every fold learns it again.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import Field, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, Variables
from dfdiscrim.moments.sample import Part, Rows

STEPS: dict[str, type[Step]] = {}
"""Every step that a user can ask for, under the name by which model files know it."""


class Step(ABC):
    """A frozen dataclass whose fields are its options."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    name: ClassVar[str]
    stage: ClassVar[int] = 3
    """Steps run in this order, whichever was asked for first. Screening is 1, and stepwise 2."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            STEPS[cls.name] = cls

    @abstractmethod
    def learn(self, data: Dataset) -> ColumnMap:
        """The map of these columns, learned from these rows."""

    def cost(self, data: Dataset) -> float:
        """How many times as long a training takes with this step, and with any tuning of it."""
        return 30 if self.is_tuned else 1

    @property
    def is_tuned(self) -> bool:
        """Whether one of `settings` has to be chosen, by held-out score, ahead of `learn`."""
        return False

    def settings(self, data: Dataset) -> Sequence[Self]:
        """What to choose from, with the fewest variables first."""
        return [self]

    @classmethod
    def learn_each(cls, steps: Sequence[Self], data: Dataset) -> Iterable[ColumnMap]:
        """A step overrides this if its settings can share work."""
        return (step.learn(data) for step in steps)


class Move(NamedTuple):
    """A row of `fit.steps`. `action` is "enter", "remove" or "screen"."""

    term: int
    action: str
    wilks: float
    F: float
    pvalue: float
    tolerance: float = math.nan


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """From columns to the variables that a family sees.

    It reads the `columns`, which are positions in increasing order. Those are the variables,
    unless a `matrix` (columns x variables) combines them into new ones with these `names`.
    `moves` says how terms were selected.
    """

    columns: Array
    matrix: Array | None = None
    names: tuple[Hashable, ...] = ()
    moves: tuple[Move, ...] = ()

    def then(self, later: ColumnMap) -> ColumnMap:
        """This map, followed by a map of its variables."""
        moves = self.moves + later.moves
        if self.matrix is None:
            return ColumnMap(self.columns[later.columns], later.matrix, later.names, moves)
        matrix = self.matrix[:, later.columns]
        if later.matrix is not None:
            return ColumnMap(self.columns, matrix @ later.matrix, later.names, moves)
        names = tuple(self.names[column] for column in later.columns.tolist())
        return ColumnMap(self.columns, matrix, names, moves)

    def of_values(self, values: Array) -> Array:
        """Variables x rows, from rows that have every column, or only those that are read."""
        if len(values) > len(self.columns):
            values = values[self.columns]
        return values if self.matrix is None else self.matrix.T @ values

    def of_dataset(self, data: Dataset) -> Dataset:
        data = data.of_columns(self.columns)
        matrix = self.matrix
        if matrix is None:
            return data

        def combined(part: Part) -> Part:
            return replace(part, rows=_CombinedRows(part.rows, matrix))

        return replace(
            data,
            variables=Variables.numeric(self.names),
            moments=data.moments.mapped(matrix),
            sample=data.sample and data.sample.derive(combined),
        )

    def on_columns(self, coefficients: Array) -> Array:
        """From coefficients of the variables (variables x functions) to those of the columns."""
        return coefficients if self.matrix is None else self.matrix @ coefficients


class _CombinedRows:
    def __init__(self, source: Rows, matrix: Array) -> None:
        self.source = source
        self.matrix = matrix
        self.rows = source.rows
        self.width = matrix.shape[1]

    def block(self, rows: slice, picks: Array | None = None) -> Array:
        return self.matrix.T @ self.source.block(rows, picks)
