"""Geisser's predictive rule, against SciPy's multivariate t."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats

from dfdiscrim import DiscriminantError, discriminant, from_statistics


@pytest.mark.parametrize(
    ("covariance", "expected"), [("pooled", 0.4493587), ("separate", 0.4255562)]
)
def test_the_small_example(small, covariance, expected):
    fit = discriminant("g ~ x + y", small, family="predictive", covariance=covariance)
    assert fit.predict_proba({"x": 4.5, "y": 3})["a"].item() == approx(expected, abs=1e-7)


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
def test_the_densities_are_multivariate_t(uneven, covariance):
    values = uneven[list("uvw")]
    residuals = values - values.groupby(uneven.g).transform("mean")
    log_densities = []
    for _, rows in values.groupby(uneven.g):
        df = len(uneven) - 4 if covariance == "pooled" else len(rows) - 1
        matrix = residuals.T @ residuals / df if covariance == "pooled" else rows.cov()
        scale = matrix * (1 + 1 / len(rows)) * df / (df - 2)
        log_densities.append(stats.multivariate_t(rows.mean(), scale, df - 2).logpdf(values))
    fit = discriminant("g ~ u + v + w", uneven, family="predictive", covariance=covariance)
    assert_allclose(fit.predict_proba(), special.softmax(log_densities, axis=0).T)


def test_full_pooling_is_the_pooled_rule(uneven):
    pooled = discriminant("g ~ u + v", uneven, family="predictive")
    blended = discriminant(
        "g ~ u + v", uneven, family="predictive", covariance="separate", pooling=1
    )
    assert_allclose(blended.predict_proba(), pooled.predict_proba())


def test_a_known_covariance_leaves_wider_normal_densities():
    fit = from_statistics([[0], [2]], [[1]], [3, 30], family="predictive", covariance=[[1]])
    densities = stats.norm([0, 2], np.sqrt([4 / 3, 31 / 30])).pdf(0.7)
    assert fit.predict_proba({0: 0.7}).iloc[0].tolist() == approx(densities / densities.sum())


def test_it_needs_more_rows_than_columns(normal_frame):
    with pytest.raises(DiscriminantError, match="more rows than columns"):
        discriminant("g ~ .", normal_frame([5, 5], 20), family="predictive", shrinkage=0.5)
