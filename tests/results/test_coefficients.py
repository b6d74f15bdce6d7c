"""The pairs' coefficients: standard errors, confidence intervals and their parts in one case."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

from dfdiscrim import DiscriminantError, datasets, discriminant, from_statistics, load


def test_standard_errors_and_intervals_of_the_small_example(small):
    pairwise = discriminant("g ~ x + y", small).pairwise()
    errors = [1.25082, 0.95434]
    assert pairwise.standard_errors.iloc[0].tolist() == approx(errors, abs=1e-5)
    low, high = stats.t.interval(0.9, 9, pairwise.coefficients.iloc[0], errors)
    intervals = pairwise.conf_int(0.1).loc[("a", "b")]
    assert intervals.index.tolist() == ["x", "y"]
    assert intervals["ci_low"].tolist() == approx(low, abs=1e-4)
    assert intervals["ci_high"].tolist() == approx(high, abs=1e-4)


def test_fishers_scale_divides_the_confidence_intervals_too(iris):
    expected = iris.pairwise().conf_int() / 147
    pd.testing.assert_frame_equal(iris.pairwise("fisher").conf_int(), expected)


def test_confidence_intervals_need_no_rows(iris, tmp_path):
    iris.save(tmp_path / "iris.json")
    for other in (
        load(tmp_path / "iris.json"),
        from_statistics(iris.means, iris.cov(), iris.counts),
    ):
        assert other.pairwise().conf_int().to_numpy() == approx(iris.pairwise().conf_int())


def test_a_known_covariance_gives_normal_confidence_intervals(small):
    intervals = discriminant("g ~ x", small, covariance=[[4.0]]).pairwise().conf_int().iloc[0]
    error = np.sqrt(4 / 7 + 4 / 5) / 4
    assert intervals["ci_high"] - intervals["estimate"] == approx(stats.norm.isf(0.025) * error)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({}, "selection"), ({"shrinkage": 0.1}, "shrunk"), ({"subject": np.arange(150) // 5}, "subj")],
)
def test_errors_are_refused_where_the_theory_fails(options, reason):
    fit = discriminant("species ~ .", datasets.load_iris(), **options)
    pairwise = (fit if options else fit.stepwise()).pairwise()
    for ask in (lambda: pairwise.standard_errors, pairwise.conf_int):
        with pytest.raises(DiscriminantError, match=reason):
            ask()


@pytest.mark.parametrize("scale", ["standard", "fisher"])
def test_contributions_add_up_to_the_log_density_ratio(scale):
    data = datasets.load_penguins()
    fit = discriminant("species ~ bill_length_mm + sex", data, priors=[0.6, 0.3, 0.1])
    parts = fit.pairwise(scale).contributions(data)
    logs = fit.predict_log_proba(data, priors="equal")
    one_pair = parts.xs(("Adelie", "Gentoo"), axis=1, level=["first", "second"])
    expected = logs["Adelie"] - logs["Gentoo"]
    pd.testing.assert_series_equal(one_pair.sum(axis=1, skipna=False), expected)
    assert one_pair[expected.isna()].isna().all(axis=None)
    reversed_pair = fit.pairwise().contributions(data, pair=("Gentoo", "Adelie"))
    assert reversed_pair.to_numpy() == approx(-one_pair.to_numpy(), nan_ok=True)


def test_a_variable_at_the_midpoint_contributes_nothing(small):
    fit = discriminant("g ~ x + y", small)
    parts = fit.pairwise().contributions({"x": 8, "y": fit.means["y"].mean()})
    assert parts["y"].item() == approx(0)
    assert parts["x"].item() < 0


def test_too_many_pairs_are_refused(normal_frame):
    pairwise = discriminant("g ~ .", normal_frame([3] * 90, 3)).pairwise()
    with pytest.raises(DiscriminantError, match="pair="):
        pairwise.contributions()


def test_contributions_of_an_incomplete_row(small):
    small["y"] = small.y.mask(small.index.isin([0, 8]))
    fit = discriminant("g ~ x + y", small, missing="use")
    rows = pd.DataFrame({"x": [4.5, 4.5, np.nan, np.nan], "y": [3, np.nan, 3, np.nan]})
    parts = fit.pairwise().contributions(rows)
    posteriors = special.expit(parts.sum(axis=1, skipna=False))
    assert posteriors.tolist() == approx([0.4784420, 0.4731179, 0.5020701, np.nan], nan_ok=True)
    assert [parts["y"][1], parts["x"][2]] == [0, 0]


def test_contributions_follow_calibration(small):
    fit = discriminant("g ~ x + y", small)
    ratios = fit.calibrated().pairwise().contributions() / fit.pairwise().contributions()
    assert ratios.to_numpy() == approx(0.66492, abs=1e-5)
