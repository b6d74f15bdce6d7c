"""Mardia's tests on residuals, against their definitions and against simulation."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from dfdiscrim import DiscriminantError
from dfdiscrim.stats.mardia import cube_sum_test, fourth_power_sum_test, mardia, relative_kurtosis


def whitened(groups, pooled=True):
    """Residuals as (draws x) columns x rows, from groups of that shape."""
    residuals = [group - group.mean(axis=-1, keepdims=True) for group in groups]
    found = []
    for pool in [residuals] if pooled else [[one] for one in residuals]:
        rows = np.concatenate(pool, axis=-1)
        covariance = rows @ rows.swapaxes(-1, -2) / (rows.shape[-1] - len(pool))
        found.append(np.linalg.solve(np.linalg.cholesky(covariance), rows))
    return np.concatenate(found, axis=-1)


def in_blocks(residuals, weights=None, size=700):
    spans = [slice(at, at + size) for at in range(0, residuals.shape[1], size)]
    return lambda work: [
        work(residuals[:, span], None if weights is None else weights[span]) for span in spans
    ]


@pytest.mark.parametrize(("rows", "p"), [(1500, 5), (1100, 60)])  # one for each way of summing
def test_statistics_follow_their_definitions_with_weights(rows, p):
    random = np.random.default_rng(0)
    weights = random.integers(1, 3, rows)
    repeated = whitened([random.exponential(size=(p, rows)).repeat(weights, axis=1)])
    n = weights.sum()
    products = repeated.T @ repeated * n / (n - 1)
    scan = in_blocks(repeated[:, weights.cumsum() - 1], weights)
    found = mardia(scan, p, np.array([n]))
    assert found["statistic"] == approx([(products**3).mean(), (products.diagonal() ** 2).mean()])
    assert found["pvalue"].max() < 1e-6
    # Mardia (1974) gives the means for one sample.
    skewness = p * (p + 2) * ((n + 1) * (p + 1) - 6) / ((n + 1) * (n + 3))
    kurtosis = p * (p + 2) * (n - 1) / (n + 1)
    assert found["expected"] == approx([skewness, kurtosis])
    assert relative_kurtosis(scan, p, np.array([n])) == approx(found["statistic"][1] / kurtosis)


@pytest.mark.parametrize("seed", range(5))
def test_one_column_agrees_with_scipy_outside_the_far_tails(seed):
    values = np.random.default_rng(seed).standard_normal((1, 400))
    found = mardia(in_blocks(whitened([values])), 1, np.array([400]))
    expected = [stats.skewtest(values[0]).pvalue, stats.kurtosistest(values[0]).pvalue]
    assert found["pvalue"] == approx(expected, rel=0.1)


@pytest.mark.parametrize(
    ("counts", "p", "pooled"),
    [
        ([7, 5], 2, True),
        ([12, 12, 12], 10, True),
        ([1, 2, 3, 4, 30], 3, True),
        ([20, 20], 30, True),
        ([8, 25], 4, False),
    ],
)
def test_level(counts, p, pooled):
    random = np.random.default_rng(0)
    residuals = whitened([random.standard_normal((3000, p, n)) for n in counts], pooled)
    products = residuals.swapaxes(1, 2) @ residuals
    pools = [np.array(counts)] if pooled else [np.array([n]) for n in counts]
    cubes = (products * products * products).sum(axis=(1, 2))
    mean, pvalue = cube_sum_test(np.quantile(cubes, 0.95), pools, p)
    assert mean == approx(cubes.mean(), abs=4 * cubes.std() / len(cubes) ** 0.5)
    assert pvalue == approx(0.05, abs=0.015)
    fourth_powers = np.einsum("dii,dii->d", products, products)
    pvalues = np.array([fourth_power_sum_test(total, pools, p)[1] for total in fourth_powers])
    assert (pvalues < 0.05).mean() == approx(0.05, abs=0.015)


def test_groups_of_two_have_no_skewness():
    residuals = whitened(np.random.default_rng(0).standard_normal((20, 3, 2)))
    found = mardia(in_blocks(residuals), 3, np.full(20, 2))
    assert np.isnan(found["pvalue"]).tolist() == [True, False]


def test_refusals():
    with pytest.raises(DiscriminantError, match="too few rows"):
        mardia(in_blocks(np.ones((4, 6))), 4, np.array([3, 3]))
    huge = np.broadcast_to(1.0, (500, 100_000))
    with pytest.raises(DiscriminantError, match="sample of the rows"):
        mardia(in_blocks(huge), 500, np.array([50_000, 50_000]))
