"""With selection, regularisation or subjects, plots show how far new rows would be told apart."""

import numpy as np
import pandas as pd
import pytest
import scipy
from drawn import caption
from pytest import approx

from dfdiscrim import discriminant, load
from dfdiscrim.families import Kernel, Neighbors


def groups_drawn(ax, count):
    return [np.asarray(points.get_offsets()) for points in ax.collections[:count]]


def share_between(groups):
    """The share of the plotted scatter that lies between the groups."""
    within = sum(np.square(own - own.mean(axis=0)).sum() for own in groups)
    points = np.vstack(groups)
    return 1 - within / np.square(points - points.mean(axis=0)).sum()


def test_noise_overlaps_in_every_plot_of_scores(normal_frame):
    data = normal_frame([20] * 3, 500, spread=0)
    fit = discriminant("g ~ .", data, shrinkage=0.5)
    fitted = [own.to_numpy() for _, own in fit.canonical().scores().groupby(data.g)]
    assert share_between(fitted) > 0.9
    for ax in (fit.plot(), fit.canonical().plot(), fit.plot_regions("LD1", "LD2")):
        groups = groups_drawn(ax, 3)
        assert list(map(len, groups)) == [20] * 3
        assert share_between(groups) < 0.2
        assert "held out" in caption(ax)
        centroids = [line.get_xydata()[0] for line in ax.lines if "centroid" in line.get_gid()]
        assert np.array(centroids) == approx(np.array([own.mean(axis=0) for own in groups]))


def test_the_choice_of_plane_among_many_axes_does_not_leak(normal_frame):
    """Labels at random leave 9 / 99 between the groups. Cross-validation up to doubles that."""
    shares = []
    for seed in range(5):
        fit = discriminant("g ~ .", normal_frame([10] * 10, 300, 0, seed), shrinkage=0.9)
        shares.append(share_between(groups_drawn(fit.plot(), 10)))
    assert np.mean(shares) < 2 * 9 / 99


@pytest.mark.parametrize(("groups", "spread"), [(3, 0.15), (3, 0.25), (6, 0.6)])
def test_real_groups_lie_as_far_apart_as_new_rows_do(normal_frame, groups, spread):
    data = normal_frame([220] * groups, 500, spread)
    training = data.groupby("g").head(20)
    fit = discriminant("g ~ .", training, shrinkage=0.8)
    new = fit.canonical().scores(data.drop(training.index)).iloc[:, :2].groupby(data.g)
    expected = share_between([own.to_numpy() for _, own in new])
    assert share_between(groups_drawn(fit.plot(), groups)) == approx(expected, abs=0.15)


def test_with_little_to_overfit_the_held_out_plot_is_the_fitted_one(normal_frame):
    data = normal_frame([300] * 4, 5)
    fit = discriminant("g ~ .", data, shrinkage=0.01)
    for axes in [(1, 2), (3, 1)]:
        expected = fit.canonical().centroids[[f"LD{axis}" for axis in axes]].to_numpy()
        means = [own.mean(axis=0) for own in groups_drawn(fit.plot(axes=axes), 4)]
        assert np.array(means) == approx(expected, abs=0.03)


def test_selection_is_repeated_in_the_folds(normal_frame):
    data = normal_frame([20] * 3, 200, spread=0)
    fit = discriminant("g ~ .", data, shrinkage=0.1).stepwise(enter=0.02, stay=0.03)
    fitted = [own.to_numpy() for _, own in fit.canonical().scores().groupby(data.g)]
    assert share_between(fitted) > 0.4
    assert share_between(groups_drawn(fit.plot(), 3)) < 0.2
    assert "selected on these rows" in caption(fit.plot_regions())


def test_subjects_are_held_out_whole(normal_frame):
    subjects = normal_frame([8] * 3, 200, spread=0)
    data = subjects.loc[subjects.index.repeat(4)].reset_index(names="subject")
    data.iloc[:, 1:-1] += 0.3 * np.random.default_rng(0).standard_normal((96, 200))
    whole = discriminant("g ~ .", data, shrinkage=0.9, subject="subject")
    split = discriminant("g ~ . - subject", data, shrinkage=0.9)
    assert share_between(groups_drawn(split.plot(), 3)) > 0.8
    assert share_between(groups_drawn(whole.plot(), 3)) < 0.3


def calls_of_birds(sites):
    """Twelve birds that differ from each other, at sites that do not."""
    random = np.random.default_rng(0)
    bird = np.repeat(np.arange(12), 10)
    values = random.normal(0, 2, (12, 8))[bird] + random.normal(size=(120, 8))
    return pd.DataFrame(values).add_prefix("x").assign(bird=bird, g=np.array(sites)[bird])


def test_the_histograms_of_the_textbook_rule_hold_subjects_out():
    fit = discriminant("g ~ .", calls_of_birds([0] * 6 + [1] * 6), subject="bird")
    ax = fit.plot()
    heights, edges, _ = ax.patches[0].get_data()
    below = scipy.stats.rv_histogram((heights, edges), density=True).cdf(ax.lines[0].get_xdata()[0])
    assert below == approx(fit.error_rates().by_group["error"].iloc[0], abs=0.05)
    assert "held out by subject (12 subjects)" in caption(ax)
    assert below > 0.5
    assert "on the wrong sides" in caption(ax)


def test_groups_that_differ_are_not_said_to_change_sides():
    calls = calls_of_birds([0] * 6 + [1] * 6)
    calls["x0"] += 20 * calls.g
    assert "wrong sides" not in caption(discriminant("g ~ .", calls, subject="bird").plot())


def test_the_canonical_plots_of_the_textbook_rule_hold_subjects_out():
    calls = calls_of_birds([0] * 4 + [1] * 4 + [2] * 4)
    fit = discriminant("g ~ .", calls, subject="bird")
    fitted = [own.to_numpy() for _, own in fit.canonical().scores().groupby(calls.g)]
    for ax in (fit.plot(), fit.canonical().plot(), fit.plot_regions("LD1", "LD2")):
        assert share_between(groups_drawn(ax, 3)) < share_between(fitted) / 2
        assert "held out by subject" in caption(ax)
    assert "Subjects are not held out" in caption(fit.plot_regions())


@pytest.mark.parametrize("sites", [[0] * 11 + [1], [0] * 6 + [1] * 5 + [2]])
def test_a_group_of_one_subject_is_drawn_as_fitted_with_a_warning(sites):
    ax = discriminant("g ~ .", calls_of_birds(sites), subject="bird").plot()
    assert "only subject cannot be held out" in caption(ax)


def test_two_groups_overlap_on_noise(normal_frame):
    fit = discriminant("g ~ .", normal_frame([30, 30], 500, spread=0), shrinkage=0.5)
    for ax in (fit.plot(), fit.canonical().plot()):
        first, second = (patch.get_data() for patch in ax.patches[:2])
        assert np.minimum(first.values, second.values) @ np.diff(first.edges) > 0.5
        assert "held out" in caption(ax)


@pytest.mark.parametrize("family", [Kernel(bandwidth=0.2), Neighbors(k=1)])
def test_families_built_on_the_rows_are_drawn_held_out(normal_frame, family):
    data = normal_frame([40, 40], 6, spread=0)
    fit = discriminant("g ~ .", data, family=family)
    assert (fit.predict() == data.g).all()
    first, second = (patch.get_data() for patch in fit.plot().patches[:2])
    assert np.minimum(first.values, second.values) @ np.diff(first.edges) > 0.5


def test_the_histograms_cross_the_cutoff_as_often_as_the_rule_errs(normal_frame):
    fit = discriminant("g ~ .", normal_frame([400, 400], 200, spread=0.08), shrinkage=0.5)
    ax = fit.plot()
    heights, edges, _ = ax.patches[0].get_data()
    below = scipy.stats.rv_histogram((heights, edges), density=True).cdf(ax.lines[0].get_xdata()[0])
    wrong = fit.error_rates().by_group["error"].iloc[0]
    assert below == approx(wrong, abs=0.03)


@pytest.mark.filterwarnings("ignore::dfdiscrim.DiscriminantWarning")
def test_a_group_of_one_row_costs_only_its_fold(normal_frame):
    ax = discriminant("g ~ .", normal_frame([20, 20, 19, 1], 100), shrinkage=0.5).plot()
    assert sum(map(len, groups_drawn(ax, 4))) == 54
    assert "6 rows are left out" in caption(ax)


def test_plots_that_cannot_hold_rows_out_say_what_they_overstate(normal_frame, tmp_path):
    data = normal_frame([20] * 3, 40, spread=0)
    assert "40 columns for 60 rows" in caption(discriminant("g ~ .", data).plot())
    discriminant("g ~ .", data, shrinkage=0.5).save(tmp_path / "model.json")
    assert "may overstate" in caption(load(tmp_path / "model.json").plot())


def test_wide_plots_take_memory_in_proportion_to_the_data(traced_memory):
    values = np.random.default_rng(0).standard_normal((45, 8000))
    data = pd.DataFrame(values).add_prefix("x").assign(g=np.arange(45) % 3)
    fit = discriminant("g ~ .", data, shrinkage=0.5)
    with traced_memory() as memory:
        fit.canonical().plot()
        fit.plot_regions("LD1", "LD2")
        fit.plot_regions()
    assert memory.peak < 8 * 8000**2 / 8  # an eighth of one covariance matrix
