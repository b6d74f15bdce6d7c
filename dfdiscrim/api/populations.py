"""The decision rule for any known populations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dfdiscrim.arguments import whole
from dfdiscrim.data.dataset import Layout, TrainingSet
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.populations import Populations
from dfdiscrim.frames.labels import read_labels
from dfdiscrim.moments.moments import known_moments
from dfdiscrim.options import Costs, PerGroup, Priors, in_order
from dfdiscrim.results.bayes_rule import BayesRule
from dfdiscrim.results.doubt import DoubtfulBounds
from dfdiscrim.results.rule_options import train_as_asked
from dfdiscrim.training.specification import Specification


def bayes_rule(
    populations: Mapping[Any, Any],
    priors: Priors = "equal",
    costs: Costs = None,
    doubt: float | PerGroup | DoubtfulBounds | None = None,
    *,
    seed: int = 0,
) -> BayesRule:
    """Apply the decision rule to known populations.

    Parameters
    ----------
    populations : mapping
        For each group, a distribution with `logpdf` or `logpmf`, such as a frozen one from SciPy.
    priors : {"equal", "minimax"}, mapping or sequence, default "equal"
        Each group's prior probability.
    costs : mapping, sequence or matrix, optional
        The cost of misclassifying a member of each group, or a matrix with true groups as rows.
    doubt : float, mapping or DoubtfulBounds, optional
        The highest acceptable error for a group.
    seed : int, default 0
        For the draws that minimax priors, doubtful bounds and error rates come from.

    Returns
    -------
    BayesRule
        With `predict`, `predict_proba` and `error_rates`.

    Examples
    --------
    >>> from scipy import stats
    >>> from dfdiscrim import bayes_rule
    >>> rule = bayes_rule({"quiet": stats.poisson(2), "busy": stats.poisson(7)})
    >>> rule.predict([1, 9]).tolist()
    ['quiet', 'busy']
    """
    if not isinstance(populations, Mapping) or len(populations) < 2:
        raise DiscriminantError(
            "populations must map two or more groups to their distributions, as a dict."
        )
    groups = read_labels(pd.Series(list(populations), dtype=object), None).levels
    distributions = tuple(in_order("populations", populations, groups))
    family = Populations(groups.values, distributions, whole("seed", seed, 0))
    no_columns = np.empty(0, dtype=int)
    layout = Layout(groups.values, (), no_columns, no_columns)
    data = TrainingSet(layout, known_moments(np.empty((len(groups), 0))))
    trained = train_as_asked(Specification(family), data, groups, priors, costs, doubt)
    return BayesRule(groups, trained.classifier, trained.rule)
