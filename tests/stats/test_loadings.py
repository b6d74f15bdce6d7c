"""Confidence intervals for the canonical loadings, and the varimax rotation."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dfdiscrim import DiscriminantError, datasets, discriminant, from_statistics


def widths(intervals):
    return intervals["ci_high"] - intervals["ci_low"]


def test_confidence_intervals_are_labelled_and_seeded(iris):
    canonical = iris.canonical()
    intervals = canonical.conf_int(50)
    for loading in ("standardized", "structure"):
        estimates = intervals.loc[loading, "estimate"].unstack("axis")
        assert estimates.loc[canonical.structure.index].equals(getattr(canonical, loading))
    assert intervals["estimate"].between(intervals["ci_low"], intervals["ci_high"]).all()
    assert intervals.loc["structure"].abs().max(axis=None) <= 1
    assert intervals.equals(canonical.conf_int(50))
    assert not intervals.equals(canonical.conf_int(50, seed=1))


def test_confidence_intervals_match_the_spread_over_new_samples(normal_frame):
    """The two coefficients are equal and opposite, so half of all draws flip their signs."""

    def fitted(seed):
        data = normal_frame([150, 150], 2, spread=0, seed=seed)
        data.loc[data.g == "g00", ["x0", "x1"]] += [1.5, -1.5]
        return discriminant("g ~ .", data).canonical()

    spread = np.std([abs(fitted(seed).structure.loc["x0", "LD1"]) for seed in range(100)])
    found = [widths(fitted(seed).conf_int(50))["structure", "LD1", "x0"] for seed in range(10)]
    assert np.mean(found) == approx(2 * 1.96 * spread, rel=0.25)


@pytest.mark.parametrize(
    ("means", "size"),
    [([[0] * 12, [1.2] + [0] * 11], 20), ([[0, 0, 0], [3, 0, 0], [1.5, 2.5, 0]], 20)],
    ids=["a faint axis", "two axes with close roots"],
)
def test_confidence_intervals_cover_where_an_axis_is_ill_defined(means, size):
    """In both, the first axis is the first variable, so their correlation is 1 or -1."""
    random = np.random.default_rng(0)
    codes = np.repeat(range(len(means)), size)
    centres = np.array(means)[codes]
    covered = []
    for _ in range(30):
        data = pd.DataFrame(random.normal(centres)).add_prefix("x").assign(g=codes)
        intervals = (
            discriminant("g ~ .", data).canonical().conf_int(40).loc["structure", "LD1", "x0"]
        )
        covered.append(intervals[["ci_low", "ci_high"]].abs().max() > 0.999)
    assert np.mean(covered) >= 0.88


def test_copies_of_a_subject_do_not_narrow_the_intervals(normal_frame):
    data = normal_frame([30, 30], 3)
    once = discriminant("g ~ .", data).canonical().conf_int()
    copies = data.loc[data.index.repeat(6)].reset_index(names="animal")
    by_subject = discriminant("g ~ .", copies, subject="animal").canonical().conf_int()
    assert widths(by_subject).mean() == approx(widths(once).mean(), rel=0.2)


def test_a_quadratic_rule_has_the_intervals_of_the_pooled_axes(small):
    linear, quadratic = (
        discriminant("g ~ x + y", small, covariance=shape).canonical().conf_int(30)
        for shape in ("pooled", "separate")
    )
    pd.testing.assert_frame_equal(linear, quadratic)


def test_intervals_are_refused_where_they_would_not_hold(iris, normal_frame):
    data = datasets.load_iris()
    refused = {
        "selection": iris.stepwise(),
        "shrunk": discriminant("species ~ .", data, shrinkage=0.1),
        "training rows": from_statistics(iris.means, iris.cov(), iris.counts),
        "3 subjects": discriminant("species ~ .", data, subject=np.arange(150) // 25),
        "too few rows": discriminant("g ~ .", normal_frame([6, 6], 8)),
    }
    for reason, fit in refused.items():
        with pytest.raises(DiscriminantError, match=reason):
            fit.canonical().conf_int()


def test_varimax_finds_the_best_angle(iris):
    canonical = iris.canonical()

    def criterion(structure):
        return np.square(structure).var(axis=0).sum()

    turns = [[[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]] for a in np.arange(0, 2, 0.001)]
    best = max(criterion(canonical.structure.to_numpy() @ turn) for turn in turns)
    assert criterion(canonical.rotated().structure.to_numpy()) == approx(best, rel=1e-5)


@pytest.mark.parametrize("axes", [None, 1, 2])
def test_the_rotated_tables_describe_the_rotated_scores(normal_frame, axes):
    data = normal_frame([20, 30, 25, 15], 5)
    canonical = discriminant("g ~ .", data).canonical()
    rotated = canonical.rotated(axes)
    scores = rotated.scores()
    count = axes or 3
    assert rotated.centroids.to_numpy() == approx(scores.groupby(data.g).mean().to_numpy())
    both = pd.concat([data.iloc[:, :5], scores], axis=1)
    correlations = (both - both.groupby(data.g).transform("mean")).corr().to_numpy()
    assert correlations[:5, 5:] == approx(rotated.structure.to_numpy())
    assert correlations[5:, 5:] == approx(np.eye(count))
    assert rotated.proportion.sum() == approx(canonical.proportion.iloc[:count].sum())
    assert rotated.proportion.is_monotonic_decreasing
    assert "RD1" in str(rotated)
