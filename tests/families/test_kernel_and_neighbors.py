"""The two rules that are made of their rows, against brute force."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import special, stats
from scipy.spatial.distance import cdist

from dfdiscrim import DiscriminantError, discriminant
from dfdiscrim.families import Kernel, Neighbors

BOTH = pytest.mark.parametrize("family", [Kernel(0.7), Neighbors(7)], ids=repr)


@pytest.mark.parametrize(
    ("family", "expected"),
    [(Kernel(1), 0.4558248), (Kernel(0.5), 0.4172986), (Neighbors(3), 5 / 12)],
)
def test_the_small_example(small, family, expected):
    fit = discriminant("g ~ x + y", small, family=family)
    assert fit.predict_proba({"x": 4.5, "y": 3})["a"].item() == approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("width", "options"),
    [
        (3, {}),
        (3, {"covariance": "separate"}),
        (70, {"shrinkage": 0.4}),
        (70, {"covariance": "separate", "shrinkage": 0.4, "pooling": 0.5}),
    ],
)
def test_kernel_densities_are_means_of_normal_ones(normal_frame, width, options):
    data = normal_frame([12, 15, 20], width, spread=0.3)
    probes = (
        normal_frame([5, 5], width, seed=1).drop(columns="g") * np.geomspace(1, 50, 10)[:, None]
    )
    normal = discriminant("g ~ .", data, **options)
    log_densities = []
    for group, rows in data.groupby("g"):
        bump = stats.multivariate_normal(
            cov=0.36 * normal.cov(group if "covariance" in options else None)
        )
        terms = [bump.logpdf(probes - row) for row in rows.drop(columns="g").to_numpy()]
        log_densities.append(special.logsumexp(terms, axis=0) - np.log(len(rows)))
    fit = discriminant("g ~ .", data, family=Kernel(0.6), **options)
    expected = special.log_softmax(log_densities, axis=0).T
    assert_allclose(fit.predict_log_proba(probes), expected, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("k", [1, 4, 50, 900])
def test_neighbours_include_ties_at_the_edge(normal_frame, k):
    data = normal_frame([200, 300, 400], 3).round()
    values = data.drop(columns="g")
    fit = discriminant("g ~ .", data, family=Neighbors(k), priors="proportional")
    distances = cdist(values, values, "mahalanobis", VI=np.linalg.inv(fit.cov()))
    inside = distances <= np.sort(distances, axis=1)[:, [k - 1]] + 1e-9
    counts = inside @ pd.get_dummies(data.g).to_numpy(float)
    assert_allclose(fit.predict_proba(), counts / counts.sum(axis=1, keepdims=True), atol=2e-3)


def test_neighbours_under_separate_covariances(normal_frame):
    """The groups' sizes leave places empty in the batches that the search passes over."""
    data = normal_frame([11, 403, 1001], 3, spread=0.3)
    probes = normal_frame([150, 150], 3, seed=1).drop(columns="g")
    fit = discriminant("g ~ .", data, family=Neighbors(9), covariance="separate")
    distances = []
    divisors = []
    for _, rows in data.set_index("g").groupby("g"):
        distances.append(cdist(probes, rows, "mahalanobis", VI=np.linalg.inv(rows.cov())))
        divisors.append(len(rows) * np.sqrt(np.linalg.det(rows.cov())))
    edges = np.sort(np.hstack(distances), axis=1)[:, [8]]
    densities = np.transpose([(own <= edges).sum(axis=1) for own in distances]) / divisors
    expected = densities / densities.sum(axis=1, keepdims=True)
    assert_allclose(fit.predict_proba(probes), expected, atol=1e-3)


def test_a_tied_vote_goes_to_the_nearer_group():
    data = pd.DataFrame({"g": list("aaabbb"), "x": [0, 1, 4, 6, 9, 10]})
    fit = discriminant("g ~ x", data, family=Neighbors(2))
    probes = {"x": [4.8, 5.2]}
    assert_allclose(fit.predict_proba(probes), 0.5, atol=1e-9)
    assert fit.predict(probes).tolist() == ["a", "b"]


def test_an_absent_group_fades_with_distance():
    data = pd.DataFrame({"g": list("aaabbb"), "x": [0, 1, 2, 8, 9, 10]})
    fit = discriminant("g ~ x", data, family=Neighbors(2))
    log_posteriors = fit.predict_log_proba({"x": [3, 1, -5, -1e6]})["b"]
    assert np.isfinite(log_posteriors).all()
    assert (log_posteriors.diff().dropna() < 0).all()
    assert log_posteriors.max() < np.log(1e-3)


@BOTH
def test_far_from_the_origin_nothing_changes(normal_frame, family):
    data = (normal_frame([40, 40], 2).set_index("g") * 4).round().reset_index()
    moved = data.assign(x0=data.x0 + 1e9, x1=data.x1 - 1e10)
    near = discriminant("g ~ .", data, family=family).predict_proba()
    assert_allclose(discriminant("g ~ .", moved, family=family).predict_proba(), near, atol=1e-5)


@BOTH
def test_a_far_row_goes_to_the_group_on_its_side(family):
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 10), "x": np.arange(20)})
    fit = discriminant("g ~ x", data, family=family)
    assert fit.predict({"x": [-1e18, -1e3, 1e3, 1e18]}).tolist() == list("aabb")


@BOTH
def test_all_pairs_are_never_in_memory(normal_frame, family, traced_memory):
    fit = discriminant("g ~ .", normal_frame([2000, 2000], 2), family=family)
    with traced_memory() as memory:
        fit.predict_proba()
    assert memory.peak < 8 * 4000**2 / 4


@pytest.mark.parametrize("family", ["kernel", "neighbors"])
@pytest.mark.usefixtures("two_threads")
def test_doubt_decides_about_as_many_as_the_linear_rule(normal_frame, family):
    data = normal_frame([2000, 2000], 3, spread=0, seed=5)
    data["x0"] += np.where(data.g == "g00", 2.5, 0)

    def decided(name):
        fit = discriminant("g ~ .", data[:600], family=name, doubt=0.05)
        return (fit.predict(data[600:]) != "doubtful").mean()

    assert decided(family) > decided("normal") - 0.08


@pytest.mark.parametrize("family", ["kernel", "neighbors", "auto"])
def test_dask_is_refused_before_it_is_read(small, family):
    def unreadable(partition):
        raise AssertionError("read")

    lazy = dd.from_pandas(small, npartitions=2)
    with pytest.raises(DiscriminantError, match="in memory, not in Dask"):
        discriminant("g ~ x", lazy.map_partitions(unreadable, meta=lazy.head(0)), family=family)


@pytest.mark.parametrize("value", [0, -1, np.inf, np.nan, "best", None, True, [1]])
def test_options_are_checked(value):
    with pytest.raises(DiscriminantError, match="^bandwidth"):
        Kernel(value)
    with pytest.raises(DiscriminantError, match="^k"):
        Neighbors(value)


def test_k_cannot_exceed_the_rows(small):
    with pytest.raises(DiscriminantError, match="more than the 12 rows"):
        discriminant("g ~ x", small, family=Neighbors(13))
