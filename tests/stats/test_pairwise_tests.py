"""Tests and confidence intervals for pairs of groups, one pair at a time and many at once."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

from dfdiscrim import discriminant
from dfdiscrim.stats import pairs
from dfdiscrim.stats.exact_bounds import exact_limits, rao_limits
from dfdiscrim.stats.hotelling import hotelling_unequal


def linear_rule(means, covariance, counts, df):
    slopes = means @ np.linalg.inv(covariance)
    separations = ((means[:, None] - means) * (slopes[:, None] - slopes)).sum(axis=2)
    return SimpleNamespace(
        means=means,
        counts=np.array(counts, float),
        df=np.array([df], float),
        width=len(covariance),
        slopes=slopes,
        separations=separations,
    )


def many_groups(p, df, spread=1.0):
    means = spread * np.random.default_rng(0).standard_normal((60, p))
    return linear_rule(means, np.eye(p), 3 + 2 * np.arange(60), df)


def unequal_test(*samples):
    means = np.array([rows.mean(axis=0) for rows in samples])
    covariances = np.array([np.atleast_2d(np.cov(rows.T)) for rows in samples])
    counts = np.array([len(rows) for rows in samples])
    return hotelling_unequal(means, covariances, counts, pairs.all_pairs(len(samples)))


def test_unequal_covariances_in_one_column_give_welchs_test():
    random = np.random.default_rng(0)
    samples = [random.normal(0, 3, (7, 1)), random.normal(1, 1, (20, 1))]
    found = unequal_test(*samples)
    welch = stats.ttest_ind(*samples, equal_var=False)
    assert_allclose(found["T2"], welch.statistic**2)
    assert_allclose(found["df_denom"], welch.df)
    assert_allclose(found["pvalue"], welch.pvalue)


def test_unequal_covariances_keep_the_level():
    random = np.random.default_rng(0)
    draws = 4000
    samples = [random.normal(0, 2, (draws, 15, 4)), random.normal(0, 1, (draws, 100, 4))]
    means = np.concatenate([sample.mean(axis=1) for sample in samples])
    covariances = np.array([np.cov(rows.T) for sample in samples for rows in sample])
    chosen = (np.arange(draws), draws + np.arange(draws))
    found = hotelling_unequal(means, covariances, np.repeat([15, 100], draws), chosen)
    assert (found["pvalue"] < 0.05).mean() == approx(0.05, abs=0.01)


def test_unequal_covariances_ignore_units_and_batches():
    random = np.random.default_rng(0)
    samples = [random.standard_normal((n, 200)) for n in (250, 300, 350, 400, 450)]
    found = unequal_test(*samples)
    last = unequal_test(*(rows * np.logspace(-60, 60, 200) for rows in samples[-2:]))
    for name in ("D2", "T2", "F", "df_denom", "pvalue"):
        assert found[name][-1] == approx(last[name][0])
    difference = samples[0].mean(axis=0) - samples[1].mean(axis=0)
    averaged = (np.cov(samples[0].T) + np.cov(samples[1].T)) / 2
    assert found["D2"][0] == approx(difference @ np.linalg.solve(averaged, difference))


def test_standard_errors_of_coefficients(small):
    groups = small.groupby("g")[["x", "y"]]
    covariance = (6 * groups.cov().loc["a"] + 4 * groups.cov().loc["b"]).to_numpy() / 10
    precisions = np.linalg.inv(covariance).diagonal()

    def variances(counts, df):
        rule = linear_rule(groups.mean().to_numpy(), covariance, counts, df)
        return pairs.coefficient_variances(rule, precisions, pairs.all_pairs(2))[0]

    assert np.sqrt(variances([7, 5], 10)) == approx([1.25082, 0.95434], abs=1e-5)
    assert variances([7, 5], np.inf) == approx(precisions * (1 / 7 + 1 / 5))
    assert variances([np.inf, np.inf], np.inf).tolist() == [0, 0]


@pytest.mark.parametrize(("p", "df"), [(1, 3000), (8, 10), (8, np.inf)])
def test_distance_intervals_of_many_pairs_invert_the_noncentral_distribution(p, df):
    rule = many_groups(p, df)
    chosen = pairs.all_pairs(60)
    test = pairs.hotelling(rule, chosen)
    for limits, chance in zip(pairs.distance_limits(rule, chosen, 0.9), (0.95, 0.05)):
        noncentralities = test["T2"] / test["D2"] * limits**2
        positive = limits > 0
        if np.isinf(df):
            distribution = stats.ncx2(p, noncentralities[positive], scale=1 / p)
        else:
            distribution = stats.ncf(p, df - p + 1, noncentralities[positive])
        assert_allclose(distribution.cdf(test["F"][positive]), chance, atol=1e-8)
        assert (positive == (test["pvalue"] < 1 - chance)).all()


def test_distance_intervals_of_many_far_pairs_equal_those_of_one():
    rule = many_groups(3, 4000, spread=100)
    first, second = pairs.all_pairs(60)
    together = pairs.distance_limits(rule, (first, second), 0.95)
    apart = pairs.distance_limits(rule, (first[::40], second[::40]), 0.95)
    assert_allclose(together[:, ::40], apart, rtol=1e-9)


@pytest.mark.parametrize("alphas", [np.full(60, 0.05), np.linspace(0.01, 0.2, 60)])
def test_exact_bounds_of_many_groups_equal_those_of_each_pair(alphas):
    rule = many_groups(6, 500)
    found = exact_limits(rule.separations, rule.counts, 6, 500, alphas)
    for pair in ([0, 1], [0, 59], [7, 30], [58, 59]):
        both = np.ix_(pair, pair)
        alone = exact_limits(rule.separations[both], rule.counts[pair], 6, 500, alphas[pair] / 59)
        assert_allclose(found[both], alone, atol=1e-3)


@pytest.mark.parametrize("wanted", [0, 1, 5])
def test_exact_bounds_for_some_rows(wanted):
    rule = many_groups(6, 500)
    arguments = (rule.separations, rule.counts, 6, 500, np.full(60, 0.05))
    rows = np.arange(60) < wanted
    found = exact_limits(*arguments, rows=rows)
    assert_allclose(found[rows], exact_limits(*arguments)[rows], atol=1e-3)
    assert (found[~rows] == np.inf).all()


def test_bounds_for_known_populations_are_normal_quantiles():
    separations = np.array([[0, 9.0], [9, 0]])
    alphas = np.array([0.05, 0.1])
    expected = stats.norm(4.5, 3).ppf(alphas)
    known = exact_limits(separations, np.full(2, np.inf), 3, np.inf, alphas)
    large = exact_limits(separations, np.full(2, 1e9), 3, 2e9, alphas)
    for limits in (known, large, rao_limits(separations, 3, np.inf, alphas)):
        assert limits[[0, 1], [1, 0]] == approx(expected, abs=1e-3)


def test_exact_bounds_keep_the_level_where_the_textbook_ones_do_not():
    random, errors = np.random.default_rng(0), []
    for _ in range(600):
        values = random.standard_normal((105, 10)) + np.outer(
            np.arange(105) >= 5, np.eye(10)[0] * 0.5
        )
        fit = discriminant(".", pd.DataFrame(values), np.arange(105) >= 5)
        spread = np.linalg.norm(fit.pairwise().coefficients)
        lows = [
            fit.doubtful_bounds(0.05, method).table("standard")["lower"].item()
            for method in ("exact", "rao")
        ]
        errors.append(stats.norm.cdf(np.array(lows) / spread))
    assert np.mean(errors, axis=0) == approx([0.048, 0.363], rel=0.2)
