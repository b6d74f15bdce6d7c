"""Tests of the means, labelled."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.options import position_of
from dfdiscrim.stats import pairs
from dfdiscrim.stats.box_m import own_covariances
from dfdiscrim.stats.manova import among_subsets, f_to_remove, multivariate_tests, one_way
from dfdiscrim.stats.pairs import hotelling_unequal


def anova(fit: Fit, pair: tuple[Hashable, Hashable] | None) -> pd.DataFrame:
    gaussian = fit.for_tests("Fisher's analysis of variance")
    chosen = pairs.all_pairs(len(fit.groups)) if pair is None else read_pair(fit, pair)
    index = pd.Index(["Between", "Within", "Total"])
    if len(chosen[0]) > 1:
        codes = [*np.repeat(chosen, 3, axis=1), np.tile(range(3), len(chosen[0]))]
        labels = [fit.group_index(), fit.group_index(), index]
        index = pd.MultiIndex(labels, codes, names=["first", "second", "source"])
    return table_of_tests(fit, pairs.fisher_anova(gaussian, chosen), index)


def hotelling(fit: Fit, confidence: float) -> pd.DataFrame:
    gaussian = fit.for_tests("Hotelling's test", known_too=True)
    chosen = pairs.all_pairs(len(fit.groups))
    if fit.leaves_columns_out:  # which inflates the distance by an amount that no law gives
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
    data = fit.data.of_columns(fit.classifier.columns)
    covariances = own_covariances(data, what).matrices
    chosen = pairs.all_pairs(len(fit.groups))
    columns = hotelling_unequal(gaussian.means, covariances, gaussian.counts, chosen)
    return table_of_tests(fit, columns, fit.pair_index(chosen))


def manova(fit: Fit) -> pd.DataFrame:
    gaussian = fit.for_tests("The multivariate test")
    between_df = len(fit.groups) - 1
    tests = multivariate_tests(fit.axes.eigenvalues, gaussian.width, between_df, gaussian.df[0])
    return table_of_tests(fit, tests, pd.Index(["Wilks", "Pillai", "Hotelling-Lawley", "Roy"]))


def univariate(fit: Fit) -> pd.DataFrame:
    fit.need_ordinary_moments("univariate()")
    table = pd.DataFrame(one_way(fit.classifier.moments), fit.variable_index())
    if fit.leaves_columns_out:  # a column's own test does not depend on which others were kept
        table["pvalue"] = np.minimum(table["pvalue"] * fit.data.moments.width, 1)
    if not fit.classifier.covariance.shrinks:
        gaussian = fit.for_tests("univariate()")
        columns = f_to_remove(
            gaussian.covariances[0].precisions,
            fit.axes.coefficients,
            fit.axes.eigenvalues,
            len(fit.groups),
            gaussian.df[0],
        )
        table[list(columns)] = table_of_tests(fit, columns, table.index).to_numpy()
    return table


def table_of_tests(fit: Fit, columns: dict[str, Array], index: pd.Index) -> pd.DataFrame:
    """The columns as a frame, with p-values that allow for any selection."""
    if fit.leaves_columns_out:
        kept = len(np.unique(fit.classifier.layout.terms))
        terms = len(fit.design.term_names)
        columns = columns | {
            name: among_subsets(values, kept, terms)
            for name, values in columns.items()
            if name.startswith(("pvalue", "PR("))
        }
    return pd.DataFrame(columns, index)


def read_pair(fit: Fit, pair: tuple[Hashable, Hashable]) -> pairs.Pairs:
    places = []
    if pd.api.types.is_list_like(pair):
        places = [position_of("pair", label, fit.groups) for label in pair]
    if len(places) != 2 or places[0] == places[1]:
        raise DiscriminantError(
            f"pair must be two different groups, such as {fit.groups.values[:2]!r}, not {pair!r}."
        )
    return np.array(places[:1]), np.array(places[1:])
