"""The figures of error rates."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx

from dfdiscrim import DiscriminantError, discriminant


@pytest.mark.parametrize("positive", ["g00", "g01"])
def test_both_edges_of_the_doubtful_zone_are_marked(normal_frame, positive):
    fit = discriminant("g ~ .", normal_frame([60, 60], 2, 0.6), doubt=0.05)
    rates = fit.error_rates("loo", positive=positive)
    ax = rates.plot()
    curve, strict, lenient = (line.get_xydata() for line in ax.lines[1:])
    assert rates.withheld > 0.2
    assert strict[0, 1] == approx(rates.sensitivity)
    assert 1 - lenient[0, 0] == approx(rates.specificity)
    assert f"specificity {rates.specificity:.2f}" in ax.get_legend().texts[-1].get_text()
    for point in (strict, lenient):
        assert np.abs(curve - point).sum(axis=1).min() < 1e-12


@pytest.mark.parametrize(("sizes", "priors"), [([9000, 9000], [0.8, 0.2]), ([9000] * 3, "equal")])
def test_normal_groups_are_calibrated_at_any_priors(normal_frame, sizes, priors):
    fit = discriminant("g ~ .", normal_frame(sizes, 3, 0.9), priors=priors)
    stated, observed = fit.error_rates().plot(kind="calibration").lines[1].get_data()
    assert len(stated) > 5
    assert observed == approx(stated, abs=0.05)


def test_sparse_bins_of_a_rare_group_are_merged(normal_frame):
    data = normal_frame([30, 270], 3, 0.6)
    fit = discriminant("g ~ .", data, priors="proportional")
    posteriors = fit.predict_proba(loo=True)["g00"].sort_values()
    assert (posteriors * 10).astype(int).value_counts().min() < 3
    ax = fit.error_rates("loo", positive="g00").plot(kind="calibration")
    stated, observed = ax.lines[1].get_data()
    assert len(stated) > 2
    for mean, share in zip(stated, observed):  # each dot is the next run of the sorted rows
        size = np.abs(posteriors.expanding().mean() - mean).argmin() + 1
        assert size >= 15
        assert share == approx((data.g[posteriors.index[:size]] == "g00").mean())
        posteriors = posteriors.iloc[size:]
    assert posteriors.empty


def test_a_rare_condition_in_a_case_control_study_is_spread_out(normal_frame):
    fit = discriminant("g ~ .", normal_frame([2000, 2000], 3, 0.9), priors=[0.98, 0.02])
    ax = fit.error_rates().plot(kind="calibration")
    stated, observed = ax.lines[1].get_data()
    assert ax.get_xscale() == ax.get_yscale() == "logit"
    assert len(stated) > 7
    assert np.log(observed) == approx(np.log(stated), abs=0.6)


def test_an_overfitted_rule_lies_off_the_diagonal(normal_frame):
    fit = discriminant("g ~ .", normal_frame([40, 40], 60, 0))
    stated, observed = fit.error_rates().plot(kind="calibration").lines[1].get_data()
    assert stated[-1] - observed[-1] > 0.3


@pytest.mark.parametrize("kind", ["roc", "calibration"])
def test_the_legend_stays_inside_its_panel(flies, kind):
    figure, panels = plt.subplots(1, 2, figsize=(8, 4))
    ax = flies.error_rates("loo", doubt=0.1).plot(panels[0], kind=kind)
    figure.canvas.draw()
    corners = ax.get_legend().get_window_extent().corners()
    assert ax.get_window_extent().count_contains(corners) == 4


def test_theory_has_no_calibration(flies):
    with pytest.raises(DiscriminantError, match="'roc' or 'confusion'"):
        flies.error_rates("normal").plot(kind="calibration")


def test_a_short_axis_of_log_odds_has_ticks_on_both_sides(normal_frame):
    fit = discriminant("g ~ .", normal_frame([100, 100], 3, 0.4), priors=[0.92, 0.08])
    ax = fit.error_rates().plot(kind="calibration")
    stated = ax.lines[1].get_xdata()
    low, high = ax.get_xlim()
    ticks = [tick for tick in ax.get_xticks() if low <= tick <= high]
    assert len(ticks) >= 4
    assert ticks[0] <= min(stated) and max(stated) <= ticks[-1]
