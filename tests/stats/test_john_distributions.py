"""John's distributions, against checked figures, his own series and raw simulation."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, special, stats

from dfdiscrim import DiscriminantError
from dfdiscrim.distributions import expected_error, sample_size
from dfdiscrim.stats.classification_statistics import anderson, rao, wald

MEANS = np.array([[0.5, -1, 0.3], [2.3, -1, 0.3]])


def distribution(name, group, df=None):
    if name == "wald":
        return wald(7, 19, *MEANS, np.eye(3), group, df)
    return {"anderson": anderson, "rao": rao}[name](7, 19, 3, 1.8, group, df)


@pytest.mark.parametrize(
    ("name", "group", "mean", "variance", "cdf", "constant"),
    [
        ("wald", 1, 0.9, 4.088421, {0: 0.3239989, 2: 0.7231928}, 4.294372),
        ("wald", 2, 4.14, 5.073684, {0: 0.0197752, 2: 0.1658823}, 0.758080),
        ("anderson", 1, -1.484662, 4.031760, {0: 0.7810947, 2: 0.9615866}, 1.730881),
        ("anderson", 2, 1.755338, 4.324091, {0: 0.1910683, 2: 0.5744489}, -1.424412),
        ("rao", 1, 25.4, 462.477037, {0: 0.1035534, 20: 0.4245957}, -7.001357),
        ("rao", 2, -7.16, 376.219259, {0: 0.6539923, 20: 0.9237970}, 24.581154),
    ],
)
def test_checked_figures(name, group, mean, variance, cdf, constant):
    found = distribution(name, group)
    assert [found.mean(), found.var()] == approx([mean, variance], abs=1e-6)
    assert found.cdf(list(cdf)) == approx(list(cdf.values()), abs=1e-7)
    assert (found.isf if (name == "rao") == (group == 2) else found.ppf)(0.05) == approx(
        constant, abs=1e-6
    )


def test_estimated_covariance_figures():
    assert distribution("anderson", 1, 24).cdf([-3, 0, 2]) == approx(
        [0.277, 0.771, 0.942], abs=5e-4
    )


@pytest.mark.parametrize("df", [None, 24, 4])
@pytest.mark.parametrize("group", [1, 2])
@pytest.mark.usefixtures("two_threads")
def test_distributions_against_raw_samples(group, df):
    random, size = np.random.default_rng(group), 100_000
    samples = [random.standard_normal((size, n, 3)) + mean for n, mean in zip((7, 19), MEANS)]
    first, second = (sample.mean(axis=1) for sample in samples)
    x, inverse = random.standard_normal((size, 3)) + MEANS[group - 1], np.eye(3)[None]
    if df:
        residuals = np.hstack([samples[0] - first[:, None], samples[1] - second[:, None]])
        residuals = residuals if df == 24 else random.standard_normal((size, df, 3))
        inverse = np.linalg.inv(residuals.transpose(0, 2, 1) @ residuals / df)

    def inner(a, b):
        return (a[:, None] @ inverse @ b[:, :, None]).ravel()

    u, b1, b2 = x - (7 * first + 19 * second) / 26, 1 / 7 + 1 / 19, 1 + 1 / 26
    raw = {
        "wald": inner(second - first, x),
        "anderson": inner(second - first, x - (first + second) / 2),
        "rao": 12 / (26 * b2**2) * inner(u, u) + 2 / (b1 * b2) * inner(u, first - second),
    }
    chances = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])
    for name, values in raw.items():
        found = distribution(name, group, df)
        assert found.cdf(np.quantile(values, chances)) == approx(chances, abs=5e-3)
        assert stats.ks_2samp(values, found.rvs(size)).statistic < 0.009
        if df != 4:
            assert found.mean() == approx(values.mean(), abs=4 * values.std() / size**0.5)
            assert found.var() == approx(values.var(), rel=0.04)


@pytest.mark.parametrize("value", [-1.5, 0.4, 3.0])
def test_density_against_johns_whittaker_series(value):
    """His (3.14) and (3.17), for T = 2 sqrt(h) times Wald's statistic."""
    h, p = 7 * 19 / 26, 3
    mean1, difference = np.array([0.5, -0.4, 0.3]), np.array([0.5, 0, 0])
    t, halves = (
        2 * h**0.5 * value,
        [np.square(mean1 + sign * h**0.5 * difference).sum() / 4 for sign in (1, -1)],
    )
    near, far = halves if t > 0 else halves[::-1]
    total = 0
    for r in range(16):
        for s in range(16):
            weight = (
                (near / 2) ** r
                * (far / 2) ** s
                / (special.factorial(r) * special.factorial(s) * special.gamma(p / 2 + r))
            )
            total += (
                weight
                * abs(t) ** ((r + s + p - 2) / 2)
                * mpmath.whitw((r - s) / 2, (r + s + p - 1) / 2, abs(t))
            )
    density = 2 * h**0.5 * 2**-p * np.exp(-sum(halves)) * float(total)
    assert wald(7, 19, mean1, mean1 + difference, np.eye(3)).pdf(value) == approx(density, rel=1e-9)


@pytest.mark.parametrize(
    ("n1", "n2", "distance"),
    [(2, 2, 0), (2, 10**6, 1), (30, 5, 15), (10**6, 10**6, 15), (10**6, 10**6, 0.01)],
)
def test_far_tails_in_one_dimension(n1, n2, distance):
    """Given the difference of the means, the statistic is normal."""
    found, b, c = anderson(n1, n2, 1, distance), 1 / n1 + 1 / n2, (1 / n1 - 1 / n2) / 2

    def tail(x, side):
        def given(z):
            d = distance + b**0.5 * z
            mean, spread = (
                d * (c * z / b**0.5 - distance / 2),
                abs(d) * (1 + b / 4 - c**2 / b) ** 0.5,
            )
            return stats.norm.pdf(z) * special.ndtr(side * (mean - x) / spread)

        return integrate.quad(
            given,
            -14,
            14,
            points=[np.clip(-distance / b**0.5, -13, 13)],
            epsabs=0,
            epsrel=1e-10,
            limit=200,
        )[0]

    for chance in (1e-10, 1e-4, 0.3):
        assert [tail(found.isf(chance), 1), tail(found.ppf(chance), -1)] == approx(
            [chance] * 2, rel=1e-7, abs=0
        )


@pytest.mark.parametrize("df", [None, 200, 5000])
@pytest.mark.parametrize("arguments", [(2, 10**6, 200, 15), (3, 2, 200, 0), (50, 70, 2, 3)])
@pytest.mark.usefixtures("two_threads")
def test_monotone_and_invertible(arguments, df):
    found, chances = rao(*arguments, df=df), np.array([[1e-6, 0.02], [0.5, 0.999]])
    points = found.ppf(chances)
    assert_allclose(found.cdf(points), chances, rtol=1e-8)
    assert (np.diff(found.cdf(np.linspace(points.min(), points.max(), 100))) > 0).all()
    assert found.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert found.ppf([0, 1]).tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: anderson(0, 5, 2, 1),
        lambda: anderson(5, 5, 2.5, 1),
        lambda: rao(5, 5, 2, -1),
        lambda: rao(5, 5, 2, np.nan),
        lambda: rao(5, 5, 2, 1, group=0),
        lambda: rao(5, 5, 9, 1, df=8),
        lambda: rao(5, 5, 2, 1).ppf(1.5),
        lambda: wald(5, 5, [0, 0], [1], np.eye(2)),
        lambda: expected_error(3, 3, 9, 1),
    ],
)
def test_out_of_range(attempt):
    with pytest.raises(DiscriminantError):
        attempt()


def test_planning():
    n = sample_size(5, 2, 0.18)
    assert expected_error(n, n, 5, 2) <= 0.18 < expected_error(n - 1, n - 1, 5, 2)
    assert expected_error(10**6, 10**6, 5, 2) == approx(stats.norm.cdf(-1), abs=1e-5)
    with pytest.raises(DiscriminantError, match="No sample size"):
        sample_size(5, 2, 0.15)
