"""Error rates from theory, against draws and quadrature."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, optimize, stats

from dfdiscrim import (
    DoubtfulBounds,
    discriminant,
    from_statistics,
)
from dfdiscrim.distributions import expected_error


@pytest.mark.parametrize(
    ("groups", "p", "options"),
    [
        (2, 3, {"doubt": 0.1, "priors": [0.3, 0.7]}),
        (3, 3, {"doubt": 0.1, "costs": [1, 4, 2]}),
        (3, 1, {"doubt": 0.2}),
        (3, 3, {"costs": [[0, 1, 6], [2, 0, 1], [1, 3, 0]]}),
        (3, 3, {"covariance": "separate", "doubt": 0.1}),
        (6, 4, {"priors": "proportional", "doubt": 0.2}),
    ],
)
@pytest.mark.usefixtures("two_threads")
def test_normal_theory_against_predicting_draws(normal_frame, groups, p, options):
    fit = discriminant("g ~ .", normal_frame(range(20, 20 + 9 * groups, 9), p, 0.7), **options)
    matrix, random = fit.error_rates("normal").matrix, np.random.default_rng(0)
    for group, mean in fit.means.iterrows():
        draws = random.multivariate_normal(
            mean, fit.cov(group if "covariance" in options else None), 1_000_000
        )
        shares = fit.predict(pd.DataFrame(draws, columns=mean.index)).value_counts(
            normalize=True, sort=False
        )
        assert_allclose(matrix.loc[group], shares, atol=2.5e-3)
    assert matrix.equals(fit.error_rates("normal").matrix)


def test_three_groups_against_quadrature():
    fit = from_statistics([[0, 0], [2, 0], [0.5, 1.5]], np.eye(2), priors=[0.5, 0.3, 0.2])
    right, top = 1 + np.log(5 / 3) / 2, lambda x: (1.25 + np.log(5 / 2) - 0.5 * x) / 1.5
    for group, (mx, my) in fit.means.iterrows():
        expected = integrate.quad(
            lambda x, mx=mx, my=my: stats.norm.pdf(x - mx) * stats.norm.cdf(top(x) - my), -12, right
        )
        assert fit.error_rates().matrix.loc[group, 0] == approx(expected[0], abs=1e-8)


def test_min_posterior_in_theory():
    rates = from_statistics([[0], [2]], [[1]], priors=[0.6, 0.4]).error_rates(min_posterior=0.8)
    edges = 1 + (np.log(1.5) + np.log([0.25, 4])) / 2
    assert rates.matrix.loc[0].tolist() == approx(
        [stats.norm.cdf(edges[0]), stats.norm.sf(edges[1]), np.diff(stats.norm.cdf(edges))[0]]
    )


def test_expected_rates(flies):
    distance = np.sqrt(7.041832 * 17 / 20 - 2 / 5.5)
    assert flies.hotelling()["D2_corrected"].item() == approx(distance**2)
    assert flies.error_rates("expected").total == approx(
        expected_error(11, 11, 2, distance), abs=1e-4
    )
    random, shares = np.random.default_rng(0), []
    for _ in range(1500):
        values = random.standard_normal((22, 2)) + np.repeat([[0, 0], [distance, 0]], 11, axis=0)
        fit = discriminant(".", pd.DataFrame(values), [0] * 11 + [1] * 11, priors=[0.3, 0.7])
        slopes = fit.pairwise().coefficients.to_numpy()[0]
        zones = [
            fit.with_rule(doubt=d).doubtful_bounds().table("standard")
            for d in (fit.doubtful_bounds(0.05, "rao"), DoubtfulBounds(-2, 2))
        ]
        shares.append(
            [stats.norm.cdf(zone["lower"].item() / np.linalg.norm(slopes)) for zone in zones]
        )
    for doubt, share in zip(
        (flies.doubtful_bounds(0.05, "rao"), DoubtfulBounds(-2, 2)), np.mean(shares, axis=0)
    ):
        assert flies.error_rates("expected", priors=[0.3, 0.7], doubt=doubt).matrix.iloc[
            0, 1
        ] == approx(share, abs=6e-3)


def test_distance_confidence_intervals(flies):
    row = flies.hotelling(0.9).iloc[0]
    for limit, chance in (("distance_low", 0.95), ("distance_high", 0.05)):
        root = optimize.brentq(
            lambda d, chance=chance: stats.ncf.cdf(18.39679, 2, 19, 5.5 * d**2) - chance, 0.5, 6
        )
        assert row[limit] == approx(root, abs=1e-5)
    huge = from_statistics([[0], [3]], [[1]], [10**8, 10**8]).hotelling().iloc[0]
    assert huge["distance_high"] - 3 == approx(1.96 * np.sqrt(2e-8 + 9 / 4e8), rel=1e-2)
