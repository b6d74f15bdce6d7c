"""The properties of the public records, on York's flies and Fisher's irises."""

import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

from dfdiscrim import datasets, discriminant
from dfdiscrim.sklearn import DiscriminantClassifier


def assert_rounds_to(found, expected, decimals):
    assert_allclose(found, expected, rtol=0, atol=0.5 * 10**-decimals)


@pytest.fixture(scope="module")
def races():
    return discriminant("race ~ .", datasets.load_flies())


def test_the_means_and_classification_functions(races):
    assert_rounds_to(races.means, [[6.47, 5.32], [5.53, 4.72]], 2)
    assert_rounds_to(races.params, [[-201.9, -153.7], [30.4, 24.6], [38.7, 36.0]], 1)
    assert races.with_rule(costs=[3, 1]).costs.to_numpy().tolist() == [[0, 3], [1, 0]]


@pytest.mark.parametrize(
    ("name", "options", "expected", "decimals"),
    [
        ("matrix", {}, [[0.82, 0.18], [0.09, 0.91]], 2),
        ("by_group", {}, [[0.18, 0, 0.05, 0.48], [0.09, 0, 0.02, 0.38]], 2),
        ("total", {}, 0.136, 3),
        ("log_loss", {}, 0.199, 3),
        ("brier", {}, 0.065, 3),
        ("auc", {}, 0.98, 2),
        ("withheld", {"min_posterior": 0.9}, 0.36, 2),
        ("decided_accuracy", {"min_posterior": 0.9}, 1, 2),
        ("atypical", {"min_typicality": 0.1}, 0.14, 2),
        ("expected_cost", {"costs": [3, 1]}, 0.09, 2),
        ("sensitivity", {"positive": "one"}, 0.818, 3),
        ("specificity", {"positive": "one"}, 0.909, 3),
        ("ppv", {"positive": "one"}, 0.9, 3),
        ("npv", {"positive": "one"}, 0.833, 3),
    ],
)
def test_the_error_rates(races, name, options, expected, decimals):
    assert_rounds_to(getattr(races.error_rates(**options), name), expected, decimals)


def test_the_held_out_posteriors(races):
    assert_rounds_to(races.error_rates().posteriors.head(2), [[0.93, 0.07], [0.36, 0.64]], 2)


def test_the_doubtful_bounds(races):
    careful = races.with_rule(doubt=0.05)
    bounds = careful.doubtful_bounds()
    assert bounds.method == "loo+exact"
    assert bounds.alpha.tolist() == [0.05, 0.05]
    assert_allclose(bounds.guaranteed, 1 / 12)
    assert bounds.withheld == sum(careful.predict() == "doubtful")
    assert races.error_rates(doubt=0.2).doubt_method == "loo"


def test_the_pairwise_functions():
    pairwise = discriminant("species ~ petal_width + sepal_width", datasets.load_iris()).pairwise()
    assert_rounds_to(pairwise.coefficients, [[-38.8, 16.7], [-58.5, 20.5], [-19.7, 3.8]], 1)
    assert_rounds_to(pairwise.standard_errors, [[4.8, 2.5], [7.0, 3.5], [2.6, 1.2]], 1)
    means = [[47.7, -5.2, -29.0], [56.0, -20.8, -57.5], [8.2, -15.5, -28.6]]
    assert_rounds_to(pairwise.means, means, 1)
    assert_rounds_to(pairwise.cutoffs, [21.3, -0.8, -22.0], 1)
    assert_rounds_to(pairwise.corr.iloc[0], [1, 0.99, 0.91], 2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("eigenvalues", [32.19, 0.29]),
        ("constants", [-2.11, -6.66]),
        ("coefficients", [[-0.83, 0.02], [-1.53, 2.16], [2.20, -0.93], [2.81, 2.84]]),
        ("standardized", [[-0.43, 0.01], [-0.52, 0.74], [0.95, -0.40], [0.58, 0.58]]),
        ("structure", [[0.22, 0.31], [-0.12, 0.86], [0.71, 0.17], [0.63, 0.74]]),
        ("total_structure", [[0.79, 0.22], [-0.53, 0.76], [0.98, 0.05], [0.97, 0.22]]),
        ("centroids", [[-7.61, 0.22], [1.83, -0.73], [5.78, 0.51]]),
    ],
)
def test_the_canonical_axes(name, expected):
    axes = discriminant("species ~ .", datasets.load_iris()).canonical()
    assert_rounds_to(getattr(axes, name), expected, 2)


def test_the_attributes_of_the_estimator():
    model = DiscriminantClassifier().fit([[1], [2], [4], [6]], [0, 0, 1, 1])
    assert_allclose(model.coef_, [[2.8]])
    assert_allclose(model.intercept_, [-9.1])
    assert_allclose(model.priors_, [0.5, 0.5])
    assert_allclose(model.means_, [[1.5], [5]])
    assert_allclose(model.xbar_, [3.25])
    assert_allclose(model.scalings_, [[1.25**-0.5]])
    assert_allclose(model.explained_variance_ratio_, [1])


def test_every_signature_can_be_read_without_matplotlib():
    script = """
import inspect, sys
sys.modules["matplotlib"] = None
import dfdiscrim
for _, public in inspect.getmembers(dfdiscrim, inspect.isclass):
    for _, method in inspect.getmembers(public, inspect.isfunction):
        inspect.signature(method)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
