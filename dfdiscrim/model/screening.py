"""Keeping the terms that separate the groups best, each on its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.selection import Step, observed_part
from dfdiscrim.model.tuning import brier_scores
from dfdiscrim.stats.partial_wilks import WilksModel

Trusted = Callable[[Dataset], tuple[Dataset, Array]]
"""The rows to rank the terms by, and the columns that vary in them."""


@dataclass(frozen=True)
class Screening:
    top: int | Literal["auto"]

    def count(self, data: Dataset, trusted: Trusted, fit: Callable[[Dataset], Classifier]) -> int:
        """How many terms to keep. "auto" takes the least held-out Brier score.

        Each fold ranks the terms afresh, and `fit` trains on each number of them.
        """
        if self.top != "auto":
            return self.top
        counts = _counts_to_try(len(np.unique(data.variables.terms)))
        refusals = []

        def score(training: Dataset, values: Array) -> Array:
            rows, columns = trusted(training)
            ranking = Ranking(rows.of_columns(columns))
            found = np.full((len(counts), len(rows.moments.counts), values.shape[1]), np.nan)
            for place, count in enumerate(counts):
                kept = columns[ranking.columns(count)]
                try:
                    classifier = fit(training.of_columns(kept))
                except DiscriminantError as error:
                    refusals.append(error)
                    break  # more terms would fail too
                found[place] = classifier.score(classifier.own(values[kept])).log_densities
            return found

        means = brier_scores(data, score)
        if np.isnan(means).all():
            raise DiscriminantError(
                f"screen() cannot choose top= by holding rows out. {refusals[0]}"
            )
        return counts[np.nanargmin(means.round(10))]  # a tie goes to fewer terms


class Ranking:
    """The terms in order of their one-way tests.

    A term of several columns takes Rao's F for its Wilks' lambda, and p-values compare it with
    the others. One with more columns than the degrees of freedom has no test, and is never kept.
    """

    def __init__(self, data: Dataset) -> None:
        self._terms = data.variables.terms
        observed, _ = observed_part(data, "screen()")
        self._model = WilksModel(observed.moments, observed.variables.terms)
        moves = self._model.entries()
        if (moves.widths == 1).all():
            order = moves.log_wilks.argsort(kind="stable")
        else:
            f, pvalues = self._model.tests(moves)
            order = np.lexsort((-f, pvalues))  # F decides where p-values underflow
        self._moves = moves.where(order)

    def columns(self, count: int, also: tuple[int, ...] = ()) -> Array:
        """Those of the first terms, and `also` of these."""
        return np.flatnonzero(
            np.isin(self._terms, np.append(self._moves.terms[:count], also).astype(int))
        )

    def steps(self, count: int) -> tuple[Step, ...]:
        moves = self._moves.where(np.arange(min(count, len(self._moves.terms))))
        columns = (moves.terms, np.exp(np.minimum(moves.log_wilks, 0)), *self._model.tests(moves))
        rows = zip(*(column.tolist() for column in columns))
        return tuple(Step(term, "screen", *figures) for term, *figures in rows)


def _counts_to_try(terms: int) -> list[int]:
    """1, 2, 5, 10, 20, 50 and so on, and then all."""
    series = (digit * 10**power for power in range(len(str(terms))) for digit in (1, 2, 5))
    return [*(count for count in series if count < terms), terms]
