"""The held-out error of the whole training, on the true labels and on permuted ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.draws import permutations
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.model.model import train
from dfdiscrim.model.rule import Rule
from dfdiscrim.model.scores import Scored
from dfdiscrim.model.specification import Specification
from dfdiscrim.moments.sample import Sample
from dfdiscrim.progress import progress

_MOST_FAILURES_IN_A_ROW = 50


def permutation_errors(
    specification: Specification, data: Dataset, rule: Rule, draws: int, seed: int
) -> tuple[float, Array]:
    """The error on the true labels, and on each of `draws` permutations.

    Nothing is withheld: bounds keep the errors low whether or not the groups differ.
    """
    # The test is exact as long as every labelling is trained alike, however roughly.
    data = replace(data.for_refits(specification.needs_group_scatter), resampled=True, trial=True)
    data.rows_in_memory("permutation_test()", "Fit a sample of the rows in memory.")
    rule = Rule(rule.priors, rule.costs, rule.source)

    def null_errors(samples: Iterator[Sample]) -> Iterator[float]:
        """Labels that the rule cannot be trained on are passed over, as the true ones are not."""
        failures = 0
        for permuted in samples:
            try:
                yield _total_error(specification, data.subset(permuted), rule)
                failures = 0
            except DiscriminantError:
                failures += 1
                if failures == _MOST_FAILURES_IN_A_ROW:
                    raise

    observed = _total_error(specification, data, rule)
    errors = null_errors(permutations(data, seed))
    return observed, np.array([next(errors) for _ in progress(range(draws), draws, "permutations")])


def _total_error(specification: Specification, data: Dataset, rule: Rule) -> float:
    counts = data.moments.counts
    if rule.source == "proportional":  # subjects of unequal size change the counts as they move
        rule = replace(rule, priors=counts / counts.sum())
    model = train(specification, data, rule, None)

    def mistakes(scored: Scored) -> Array:
        rows = scored.rows
        wrong = model.rule.decide(scored.scores) != rows.codes
        return np.bincount(rows.codes[wrong], rows.frequencies[wrong], len(counts))

    return float(model.rule.priors @ (sum(model.held_out.scan(mistakes)) / counts))
