"""The p-values of the multivariate tests and of Box's, against quadrature and raw samples."""

import mpmath
import numpy as np
import pytest
from pytest import approx
from scipy import stats

from dfdiscrim.stats.box_m import box_verdict_pvalue
from dfdiscrim.stats.manova import multivariate_tests, roy_pvalue


def scatters(random, draws, df, p):
    rows = random.standard_normal((draws, df, p))
    return rows.transpose(0, 2, 1) @ rows


def null_roots(p, q, df, draws):
    """Draws x roots, largest first."""
    random = np.random.default_rng(0)
    factors = np.linalg.cholesky(scatters(random, draws, df, p))
    whitened = np.linalg.solve(factors, random.standard_normal((draws, p, q)))
    return np.linalg.svd(whitened, compute_uv=False) ** 2


@pytest.mark.parametrize(
    ("p", "q", "df"), [(5, 4, 45), (2, 2, 3), (5, 4, 5), (10, 9, 10), (10, 9, 20), (3, 30, 31)]
)
def test_all_four_tests_hold_their_level(p, q, df):
    roots = null_roots(p, q, df, 20_000)
    statistics = [np.log1p(roots).sum(1), (roots / (1 + roots)).sum(1), roots.sum(1), roots[:, 0]]
    for row, values in enumerate(statistics):
        at_6_and_4_percent = roots[values.argsort()[[18_750, 19_250]]]  # 0.25% for the draws' error
        above, below = (
            multivariate_tests(sample, p, q, df)["pvalue"][row] for sample in at_6_and_4_percent
        )
        assert above > 0.05 > below


@pytest.mark.parametrize("root", [0.02, 0.1, 1, 32])
def test_roy_with_two_roots_against_quadrature(root):
    """The density of x = root / (1 + root) is prod(x^0.5 (1 - x)^71) |x1 - x2|."""

    def with_larger_at(x):
        smaller = x * mpmath.betainc(1.5, 72, 0, x) - mpmath.betainc(2.5, 72, 0, x)
        return x**0.5 * (1 - x) ** 71 * smaller

    def above(x):
        scale = with_larger_at(mpmath.mpf(max(x, 0.02)))
        cuts = x + (1 - x) * np.array([0, 0.03, 0.1, 0.3, 1])
        return scale * mpmath.quad(lambda y: with_larger_at(y) / scale, cuts)

    expected = float(above(root / (1 + root)) / above(0))
    assert roy_pvalue(root, 4, 2, 147) == approx(expected, rel=1e-6, abs=0)


def test_roy_with_one_root_is_the_f_test():
    assert multivariate_tests(np.array([0.4]), 3, 1, 20)["pvalue"] == approx(
        [stats.f(3, 18).sf(2.4)] * 4
    )


@pytest.mark.parametrize("df", [70, 150])
def test_roy_with_many_roots(df):
    largest = null_roots(70, 80, df, 600)[:, 0]
    found = [roy_pvalue(root, 70, 80, df) for root in np.quantile(largest, [0.1, 0.5, 0.9])]
    assert found == approx([0.9, 0.5, 0.1], abs=0.05)


@pytest.mark.parametrize("design", [(3, 3, 3), (11, 12, 40), (3000, 1999, 10**5), (4, 3, 10**10)])
def test_roy_falls_from_one_to_zero(design):
    found = np.array([roy_pvalue(root, *design) for root in [0, *np.logspace(-14, 40, 28)]])
    assert found[:2] == approx(1)
    assert (np.diff(found) < 1e-12).all()
    assert 0 <= found[-1] < 1e-15


@pytest.mark.parametrize(
    ("dfs", "p"), [([11, 11, 11], 10), ([2, 2], 2), ([1, 1], 1), ([5, 60], 5), ([3] * 20, 3)]
)
def test_box_verdict_holds_its_level(dfs, p):
    random = np.random.default_rng(0)
    dfs = np.array(dfs)
    own = [scatters(random, 20_000, df, p) for df in dfs]
    logs = np.array([np.linalg.slogdet(scatter / df)[1] for scatter, df in zip(own, dfs)])
    pooled = np.linalg.slogdet(sum(own) / dfs.sum())[1]
    order = (dfs @ (pooled - logs)).argsort()
    found = [box_verdict_pvalue(logs[:, i], pooled[i], dfs, p) for i in order[[10_000, 19_000]]]
    assert found[0] == approx(0.5, abs=0.025)
    assert found[1] == approx(0.05, abs=0.006)


@pytest.mark.parametrize("m", [0, 5, 20, 31.4, 100, 1e9])
def test_box_verdict_in_huge_samples_is_chi_square(m):
    dfs = np.full(3, 1e11)
    found = box_verdict_pvalue(np.zeros(3), m / dfs.sum(), dfs, 4)
    assert found == approx(stats.chi2(20).sf(m), rel=0.02, abs=0)


def test_box_verdict_needs_more_rows_than_columns():
    assert box_verdict_pvalue(np.zeros(2), 1.0, np.array([3, 30]), 4) is None


def test_kurtosis_scales_bartletts_statistic_as_box_found():
    """For one column, M / (1 + excess kurtosis / 2) is chi-square (Box 1953)."""
    dfs = np.full(4, 1e6)
    found = box_verdict_pvalue(np.zeros(4), 20 / dfs.sum(), dfs, 1, 6 / 3)
    assert found == approx(stats.chi2(3).sf(20 / 2.5), rel=0.02)
