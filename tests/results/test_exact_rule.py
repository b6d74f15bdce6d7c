"""John's procedure, against checked figures and at every distance that it covers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from dfdiscrim import from_statistics
from dfdiscrim.stats.classification_statistics import anderson

MEANS = np.array([[0.5, -1, 0.3], [2.3, -1, 0.3]])


def known_fit(n1=7, n2=19, means=MEANS):
    identity = np.eye(means.shape[1])
    return from_statistics(pd.DataFrame(means, [1, 2]), identity, [n1, n2], covariance=identity)


def test_procedure():
    rule = known_fit().exact_rule(distance=1.8)
    assert [rule.c1, rule.c2] == approx([1.730881, -1.424412], abs=1e-6)
    assert rule.error_rates(1.8).by_group["error"].tolist() == approx([0.05, 0.05])
    assert rule.error_rates(1.8, regions=2).by_group["error"].tolist() == approx(
        [1 - 0.7810947, 0.1910683], abs=1e-7
    )
    items = pd.DataFrame({0: [0, 1.4, 3, None], 1: -1, 2: 0.3})
    assert rule.statistic(items)[:3].tolist() == approx([-2.52, 0, 2.88])
    assert rule.predict(items)[:3].tolist() == [1, "both", 2]
    apart = known_fit().exact_rule(distance=4)
    assert [apart.c1, apart.c2] == approx([-1.088321, 1.226270], abs=1e-6)
    assert apart.predict(items).cat.codes.tolist() == [0, 3, 1, -1]
    assert apart.error_rates().matrix["both"].tolist() == [0, 0]


def test_wald_and_rao_procedures():
    rule, items = (
        known_fit().exact_rule("wald", distance=1.8),
        pd.DataFrame({0: [-2, 1.4, 4], 1: -1, 2: 0.3}),
    )
    assert [rule.c1, rule.c2] == approx([4.294372, 0.758080], abs=1e-6)
    assert "stated means only" in " ".join(repr(rule).split())
    assert rule.error_rates(regions=2).matrix.iloc[0, 0] == approx(0.7810947)
    rule = known_fit().exact_rule("rao", alpha={1: 0.05, 2: 0.1}, distance=1.8)
    u, b2 = items[0] - (7 * 0.5 + 19 * 2.3) / 26, 27 / 26
    assert_allclose(rule.statistic(items), 12 / 26 / b2**2 * u**2 - 2 * 133 / 26 / b2 * u * 1.8)
    assert rule.predict(items).tolist() == [1, "both", 2]
    assert rule.c1 == approx(-7.001357, abs=1e-6)


@pytest.mark.parametrize("statistic", ["anderson", "rao"])
@pytest.mark.parametrize("sizes", [(50, 50), (6, 40)])
def test_constants_hold_at_every_larger_distance(statistic, sizes):
    rule = known_fit(*sizes, MEANS[:, :2]).exact_rule(statistic, distance=0.5)
    errors = np.array([rule.error_rates(d).by_group["error"] for d in np.linspace(0.5, 10, 191)])
    assert errors.max(axis=0) == approx([0.05, 0.05], abs=1e-4)
    assert errors.max() < 0.05 + 1e-7
    assert "both in between" in repr(rule)


def test_johns_own_constant_does_not():
    assert anderson(50, 50, 2, 1.2).sf(anderson(50, 50, 2, 0.5).isf(0.05)) == approx(
        0.105, abs=1e-3
    )


def test_an_estimated_covariance_uses_its_own_distribution(flies):
    assert flies.exact_rule(distance=2.5).c1 == approx(anderson(11, 11, 2, 2.5, df=20).isf(0.05))


@pytest.mark.parametrize("statistic", ["anderson", "wald", "rao"])
def test_two_regions_decide_every_item(statistic):
    rule = known_fit().exact_rule(statistic, distance=1.8)
    items = pd.DataFrame({0: np.linspace(-3, 6, 40), 1: -1, 2: 0.3})
    # Rao's statistic changes sign at the mean of all rows, and the others midway between the means.
    cutoff = (7 * 0.5 + 19 * 2.3) / 26 if statistic == "rao" else 1.4
    predicted = rule.predict(items, regions=2)
    assert predicted.cat.categories.tolist() == [1, 2]
    assert predicted.tolist() == np.where(items[0] < cutoff, 1, 2).tolist()


def test_with_two_regions_a_tie_goes_to_the_first_group():
    rule = known_fit(means=np.array([[0.0], [2.0]])).exact_rule(distance=2)
    assert rule.predict(pd.DataFrame({0: [1, None]}), regions=2).cat.codes.tolist() == [0, -1]
