"""The rule for known populations: its densities and its error rates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

from dfdiscrim import DiscriminantError, bayes_rule


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
def test_populations_that_take_variables_by_points(rows):
    random = np.random.default_rng(0)
    kernels = [stats.gaussian_kde(random.normal([[0], [shift]], 1, (2, 30))) for shift in (0, 2)]
    simplexes = [stats.dirichlet([2, 3, 4]), stats.dirichlet([5, 1.5, 2])]
    for (a, b), items in (
        (kernels, random.normal(size=(rows, 2))),
        (simplexes, random.dirichlet([2, 2, 2], rows)),
    ):
        expected = np.ravel([a.pdf(item) / (a.pdf(item) + b.pdf(item)) for item in items])
        rule = bayes_rule({"a": a, "b": b})
        assert_allclose(rule.predict_proba(items)["a"], expected)
        assert rule.predict_proba(items[0])["a"].item() == approx(expected[0])


def test_rates_of_counts_are_sums_of_probabilities():
    populations = {"a": stats.poisson(2), "b": stats.binom(12, 0.4), "c": stats.nbinom(3, 0.25)}
    rule = bayes_rule(populations, [0.5, 0.3, 0.2], costs=[1, 2, 3], doubt=0.2)
    counts = np.arange(400)
    outcomes = rule.predict(counts)
    matrix = rule.error_rates().matrix
    assert matrix["doubtful"].any()
    for group, population in populations.items():
        expected = [population.pmf(counts[outcomes == outcome]).sum() for outcome in matrix]
        assert matrix.loc[group].tolist() == approx(expected, abs=1e-11)


@pytest.mark.parametrize("spread", [0.5, 1e-5])
def test_a_narrow_population_inside_a_broad_one(spread):
    rates = bayes_rule({"broad": stats.norm(), "narrow": stats.norm(0, spread)}).error_rates()
    edge = spread * np.sqrt(-2 * np.log(spread) / (1 - spread**2))
    expected = [2 * stats.norm.cdf(edge) - 1, 2 * stats.norm.sf(edge / spread)]
    assert rates.by_group["error"].tolist() == approx(expected, rel=1e-6)


def test_populations_with_bounded_ranges():
    rule = bayes_rule({"a": stats.uniform(0, 2), "b": stats.uniform(1, 4)})
    rates = rule.error_rates(positive="a")
    assert [rates.sensitivity, rates.specificity] == approx([1, 0.75])
    assert rates.auc == approx(1 - 0.5 * 0.25 / 2, abs=3e-3)
    assert "exact" in repr(rates)


def test_rates_of_several_variables_come_from_draws():
    populations = {"a": stats.multivariate_normal([0, 0]), "b": stats.multivariate_normal([1, 1])}
    rates = bayes_rule(populations).error_rates()
    assert rates.total == approx(stats.norm.cdf(-np.sqrt(2) / 2), abs=2e-3)
    assert rates.auc == approx(stats.norm.cdf(1), abs=4e-3)


def test_a_population_without_draws_or_quantiles_has_no_rates():
    class DensityOnly:
        logpdf = stats.norm.logpdf

    with pytest.raises(DiscriminantError, match="no rvs"):
        bayes_rule({"a": DensityOnly(), "b": stats.norm(1)}).error_rates()
