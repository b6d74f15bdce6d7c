"""Tests that the groups' means differ: Fisher's ANOVA, Hotelling's T2, MANOVA and one-way tests.

`stats` computes them. This file labels them, and chooses those that a summary prints, by the shape
of the covariance and by whether `box_m.Diagnosis` finds that their assumptions hold.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit, table_of_tests
from dfdiscrim.output.document import Content, Note, Table, Text
from dfdiscrim.output.summary import shortened
from dfdiscrim.results.box_m import Diagnosis
from dfdiscrim.results.canonical import axes_overview, canonical_analysis, separation_in_words
from dfdiscrim.results.options import position_of
from dfdiscrim.stats import pairs
from dfdiscrim.stats.anova import f_to_remove, one_way
from dfdiscrim.stats.box_m import own_covariances
from dfdiscrim.stats.hotelling import hotelling_unequal
from dfdiscrim.stats.manova import multivariate_tests


def anova(fit: Fit, pair: tuple[Hashable, Hashable] | None = None) -> pd.DataFrame:
    gaussian = fit.for_tests("Fisher's analysis of variance")
    chosen = pairs.all_pairs(len(fit.groups)) if pair is None else read_pair(fit, pair)
    index = pd.Index(["Between", "Within", "Total"])
    if len(chosen[0]) > 1:  # three rows for each pair
        codes = [*np.repeat(chosen, 3, axis=1), np.tile(range(3), len(chosen[0]))]
        labels = [fit.group_index(), fit.group_index(), index]
        index = pd.MultiIndex(labels, codes, names=["first", "second", "source"])
    return table_of_tests(fit, pairs.fisher_anova(gaussian, chosen), index)


def hotelling(fit: Fit, confidence: float = 0.95) -> pd.DataFrame:
    gaussian = fit.for_tests("Hotelling's test", known_too=True)
    chosen = pairs.all_pairs(len(fit.groups))
    if fit.leaves_columns_out:  # which inflates the distance by an amount of unknown distribution
        corrected, low, high = np.full((3, len(chosen[0])), np.nan)
    else:
        corrected = pairs.unbiased_d2(gaussian, chosen)
        low, high = pairs.distance_limits(gaussian, chosen, confidence)
    columns = {
        **pairs.hotelling(gaussian, chosen),
        "D2_corrected": corrected,
        "distance_low": low,
        "distance_high": high,
    }
    return table_of_tests(fit, columns, fit.pair_index(chosen))


def hotelling_with_own_covariances(fit: Fit) -> pd.DataFrame:
    what = "Hotelling's test for unequal covariances"
    gaussian = fit.for_tests(what)
    data = fit.model.own_data
    covariances = own_covariances(data, what).matrices
    chosen = pairs.all_pairs(len(fit.groups))
    columns = hotelling_unequal(gaussian.means, covariances, gaussian.counts, chosen)
    return table_of_tests(fit, columns, fit.pair_index(chosen))


def manova(fit: Fit) -> pd.DataFrame:
    gaussian = fit.for_tests("The multivariate test")
    between_df = len(fit.groups) - 1
    tests = multivariate_tests(
        fit.model.axes.eigenvalues, gaussian.width, between_df, gaussian.df[0]
    )
    return table_of_tests(fit, tests, pd.Index(["Wilks", "Pillai", "Hotelling-Lawley", "Roy"]))


def univariate(fit: Fit) -> pd.DataFrame:
    """Each variable's one-way analysis of variance, and its F to remove."""
    fit.need_ordinary_moments("univariate()")
    table = pd.DataFrame(one_way(fit.classifier.moments), fit.variable_index())
    if fit.leaves_columns_out:  # a column's own test does not depend on which others were kept
        table["pvalue"] = np.minimum(table["pvalue"] * fit.data.moments.width, 1)
    if not fit.classifier.covariance.shrinks:
        gaussian = fit.for_tests("univariate()")
        columns = f_to_remove(
            gaussian.covariances[0].precisions,
            fit.model.axes.coefficients,
            fit.model.axes.eigenvalues,
            len(fit.groups),
            gaussian.df[0],
        )
        table[list(columns)] = table_of_tests(fit, columns, table.index).to_numpy()
    return table


def read_pair(fit: Fit, pair: tuple[Hashable, Hashable]) -> pairs.Pairs:
    places = []
    if pd.api.types.is_list_like(pair):
        places = [position_of("pair", label, fit.groups) for label in pair]
    if len(places) != 2 or places[0] == places[1]:
        raise DiscriminantError(
            f"pair must be two different groups, such as {fit.groups.values[:2]!r}, not {pair!r}."
        )
    return np.array(places[:1]), np.array(places[1:])


# What a summary says

_MOST_PAIRS_IN_ORDER = 10  # of more, the closest come first
_PAIRS_SHOWN = 8
_MOST_UNEQUAL_WORK = 5e8  # pairs x columns^3, which takes a second or two
_ROYS_F = "Roy's F is only an upper bound. Its p-value is from the largest root's distribution."
_UNEQUAL_CALL = "fit.hotelling(equal_cov=False)"


class ClassicalTests:
    """The tests in the summary of a fit for which `may_print_tests` is true."""

    def __init__(self, fit: Fit, digits: int) -> None:
        self._fit = fit
        self._digits = digits
        self._diagnosis = Diagnosis(fit)

    def content(self) -> Content:
        covariance = self._fit.classifier.covariance
        if covariance.known is not None:
            return self._for_known_covariance()
        if covariance.separate:
            return self._for_separate_covariances()
        return self._for_pooled_covariance()

    def _for_known_covariance(self) -> Content:
        note = "With a known covariance, T2 is chi-square on df_num and replaces Fisher's ANOVA."
        if len(self._fit.groups) == 2:
            return [self._pooled_pair(), Note(note)]
        return [self._pooled_pairs(), self._axes(with_tests=False), Note(note)]

    def _for_separate_covariances(self) -> Content:
        """A rule that does not pool the covariances has no tests that do."""
        content = self._diagnosis.verdict(self._digits)
        content += self._unequal_tests(footer="", warning="Tests that pool do not suit this rule")
        if len(self._fit.groups) > 2:
            return [*content, self._axes(with_tests=False)]
        separation = separation_in_words(self._fit, self._digits)
        return [*content, Text("", [f"With the covariances pooled: {separation}"])]

    def _for_pooled_covariance(self) -> Content:
        # The tests that pool.
        content: Content
        if len(self._fit.groups) == 2:
            title = "Fisher's analysis of variance (ANOVA)"
            content = [Table(title, anova(self._fit), own_rows=True), self._pooled_pair()]
        else:
            title = "Multivariate tests of equal means"
            footer = _ROYS_F if len(self._fit.variables) > 1 else ""
            overall = Table(title, manova(self._fit), footer, own_rows=True)
            content = [self._pooled_pairs(), overall, self._axes(with_tests=True)]

        # Whether their assumptions hold, and what to use if not.
        content += self._diagnosis.verdict(self._digits)
        if self._diagnosis.covariances_differ:
            content += self._unequal_tests(
                footer="Prefer this test to those above, which assume equal covariances.",
                warning="The p-values for the means are rough, as they assume equal covariances",
            )
        elif self._diagnosis.pooled_tests_are_rough:
            note = (
                "The p-values for the means are rough: the groups are far from equal in size, and "
                "one is tiny or the tails are heavy. permutation_test() assumes no distribution."
            )
            content.append(Note(note))
        return content

    def _pooled_pair(self) -> Table:
        tests = hotelling(self._fit)
        d2, corrected, low, high = (
            tests[name].item() for name in ("D2", "D2_corrected", "distance_low", "distance_high")
        )
        digits = max(self._digits, 3)
        footer = f"{separation_in_words(self._fit, self._digits)} Distance {d2**0.5:.{digits}g}"
        if self._diagnosis.distance_interval_holds:
            footer += (
                f", with 95% CI {low:.{digits}g} to {high:.{digits}g} for normal groups. "
                f"Bias-corrected D2 {corrected:.{digits}g}."
            )
        else:
            footer += "; its normal-theory CI would be too narrow for these data."
        return Table("Hotelling's T2", tests.loc[:, :"pvalue"], footer)

    def _pooled_pairs(self) -> Table:
        tests = hotelling(self._fit)
        title = "Hotelling's T2, by pair"
        if len(tests) > _MOST_PAIRS_IN_ORDER:
            title = "Hotelling's T2, closest pairs first"
        df_num = tests["df_num"].iloc[0]
        df_denom = tests["df_denom"].iloc[0]
        title += f", with F on {df_num} and {df_denom} degrees of freedom"
        table = _least_first(tests[["D2", "T2", "F", "pvalue_holm"]], "D2")
        return shortened(title, table, "fit.hotelling()", _PAIRS_SHOWN)

    def _axes(self, with_tests: bool) -> Table:
        canonical = canonical_analysis(self._fit)
        table = axes_overview(canonical)
        if with_tests:
            table = table.join(canonical.tests[["wilks", "F", "pvalue"]])
        return shortened("Canonical axes", table, "fit.canonical()", rows=4)

    def _unequal_tests(self, footer: str, warning: str) -> Content:
        """The table with its `footer`, or else a note that begins with the `warning`."""
        groups = len(self._fit.groups)
        work = groups * (groups - 1) / 2 * len(self._fit.variables) ** 3
        if work > _MOST_UNEQUAL_WORK:
            return [Note(f"{warning}. {_UNEQUAL_CALL} takes a while at this size.")]
        tests = self._unequal_tests_if_of_use()
        if tests is None:
            note = (
                f"{warning}. {_UNEQUAL_CALL} does not hold either: some group is too small, has "
                "heavy tails or is constant in a variable. Judge by the error rates."
            )
            return [Note(note)]

        if self._diagnosis.unequal_test_is_rough:
            footer = (
                f"{footer} With a small group and heavy tails, its p-values are rough.".lstrip()
            )
        title = "Hotelling's T2 for unequal covariances (Krishnamoorthy and Yu)"
        if groups == 2:
            return [Table(title, tests.loc[:, :"pvalue"], footer)]
        table = _least_first(tests[["T2", "F", "df_denom", "pvalue_holm"]], "T2")
        return [shortened(title, table, _UNEQUAL_CALL, _PAIRS_SHOWN, footer=footer)]

    def _unequal_tests_if_of_use(self) -> pd.DataFrame | None:
        diagnosis = self._diagnosis
        if diagnosis.has_tiny_group:
            return None
        try:
            tests = hotelling_with_own_covariances(self._fit)
        except DiscriminantError:
            return None
        # Where the covariances differ, even a rough test is far better than a pooled one.
        is_of_use = diagnosis.covariances_differ or not diagnosis.unequal_test_is_rough
        return tests if is_of_use else None


def _least_first(tests: pd.DataFrame, by: str) -> pd.DataFrame:
    if len(tests) <= _MOST_PAIRS_IN_ORDER:
        return tests
    return tests.sort_values(by, kind="stable")
