"""The permutation test that the groups differ, whose statistic is the held-out error.

`validation/permutation.py` permutes the labels and repeats the training.
"""

# So that inspect.signature does not import matplotlib, which is optional, to resolve Axes.
from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from dfdiscrim.arguments import whole
from dfdiscrim.data.draws import least_pvalue
from dfdiscrim.fit import Fit
from dfdiscrim.model.rule import Rule
from dfdiscrim.output import plot_style
from dfdiscrim.output.document import Facts, Number, Section, Text, p_value
from dfdiscrim.output.summary import Record, Summary
from dfdiscrim.validation.permutation import permutation_errors

_LEAST_PVALUE_UNREMARKED = 0.01  # a test that cannot reach this usual level says so


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Record):
    """Whether the rule tells the groups apart better than it would groups that do not differ.

    `DiscriminantResult.permutation_test` makes it.

    Attributes
    ----------
    statistic : float
        The held-out error, weighted by the priors.
    pvalue : float
        The share of labellings, the true one included, whose error is as low.
    null : Series
        The error under each permutation.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> test = discriminant("species ~ .", datasets.load_iris()).permutation_test(draws=99)
    >>> round(test.statistic, 2), test.pvalue
    (0.02, 0.01)
    """

    statistic: float
    pvalue: float
    null: pd.Series
    _permuted: str
    _least_pvalue: float

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the errors under permutation, with the true labels' error beside them.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
            The Axes drawn on.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> test = discriminant("race ~ .", datasets.load_flies()).permutation_test(draws=99)
        >>> test.plot().get_xlabel()
        'Held-out error'
        """
        ax = plot_style.new_axes(ax, "Held-out error", "Permutations")
        counts, edges = np.histogram(self.null, _bin_edges(self.null.to_numpy()))
        bars = ax.stairs(counts, edges, fill=True, color=plot_style.GREY, alpha=0.6)
        line = ax.axvline(self.statistic, color=plot_style.colour(0), lw=2)
        names = ["permuted labels", f"true labels, p = {p_value(self.pvalue)}"]
        return plot_style.legend(ax, [bars, line], names, None)

    def summary(self) -> Summary:
        """The error, the error to be expected by chance, and the p-value.

        Returns
        -------
        Summary
            It prints as text, and exports to other formats.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> test = discriminant("race ~ .", datasets.load_flies()).permutation_test(draws=99)
        >>> test.summary().title
        'Permutation Test'
        """
        draws = len(self.null)
        chance = float(self.null.mean())
        facts = [
            ("Held-out error", Number(self.statistic, f"{self.statistic:.4f}")),
            ("By chance", Number(chance, f"{chance:.4f}")),
            ("Permutations", Number(draws, f"{draws:,}")),
            ("P-value", Number(self.pvalue, p_value(self.pvalue))),
        ]
        note = (
            f"Each permutation moves {self._permuted}, and repeats the whole training. Errors are "
            "weighted by the priors, and nothing is withheld. They come from one run of held-out "
            "scores, so they may differ a little from the error rates."
        )
        sections: list[Section] = [Facts(facts), Text("", [note])]
        if self._least_pvalue > _LEAST_PVALUE_UNREMARKED:
            caution = (
                "There are so few ways to permute these labels that the p-value will be about "
                f"{self._least_pvalue:.2g} or more, however much the groups differ."
            )
            sections.append(Text("", [caution]))
        return Summary("Permutation Test", sections)


_MAX_DRAWS = 10**7
_ROUNDING = 1e-12  # so that an equal error counts as a tie


def permutation_test(fit: Fit, draws: int, seed: int) -> PermutationTest:
    draws = whole("draws", draws, 1, _MAX_DRAWS)
    fit.data.rows("permutation_test()", "Refit on the data, or for a normal rule use manova().")
    statistic, null = permutation_errors(
        fit.specification, fit.data, fit.rule, draws, whole("seed", seed, 0)
    )
    # The true labelling counts among the permutations, so that the test holds its level.
    pvalue = (1 + np.count_nonzero(null <= statistic + _ROUNDING)) / (1 + draws)
    permuted, counts = _what_moves(fit)
    least = least_pvalue(counts, _treats_groups_alike(fit.rule))
    return PermutationTest(statistic, float(pvalue), pd.Series(null, name="error"), permuted, least)


def _what_moves(fit: Fit) -> tuple[str, np.ndarray]:
    """In words, and as counts of strata x groups."""
    if fit.data.is_mostly_copies:
        return "the labels between distinct rows", fit.data.distinct_counts[None]
    if not fit.data.has_subjects:
        return "the labels between rows", fit.data.moments.counts[None]
    subjects = fit.data.subjects
    if subjects.are_nested:
        return "whole subjects between groups", subjects.per_group[None]
    return "the labels within each subject", subjects.counts


def _treats_groups_alike(rule: Rule) -> bool:
    """Whether neither the costs nor any stated priors favour a group by its name."""
    has_equal_costs = rule.group_costs is not None and not np.ptp(rule.group_costs)
    states_unequal_priors = rule.source == "given" and np.ptp(rule.priors) > 0
    return has_equal_costs and not states_unequal_priors


def _bin_edges(errors: np.ndarray) -> np.ndarray:
    """Errors often lie on a lattice, and then each bin must span equally many of its points."""
    points = np.unique(errors.round(12))
    step = np.diff(points).min(initial=0.05)
    width = step * max(np.ceil(np.ptp(points) / step / 25), 1)
    return np.arange(points[0] - step / 2, points[-1] + width, width)
