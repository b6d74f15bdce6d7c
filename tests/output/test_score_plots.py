"""What the plots of scores and of doubt draw."""

import io
import pickle
import re
import sys
from xml.etree import ElementTree

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from drawn import caption
from matplotlib.path import Path
from pytest import approx

from dfdiscrim import DiscriminantError, datasets, discriminant, from_statistics, load

AWKWARD = ["<b>", "a_b & 5%", "x|y", "=1+1", "$x$", "[1]\\ `#~^{"]


def drawn(ax, gid):
    return ax.findobj(lambda artist: artist.get_gid() == gid)[0]


def outline(ax, group):
    return drawn(ax, f"outline{group}").get_xydata()


def share_inside(ax, group, points):
    return Path(outline(ax, group)).contains_points(points).mean()


def labels(ax):
    return {text.get_text(): text.xy for text in ax.texts if text.get_text()}


def test_plots_keep_labels_as_text(normal_frame):
    data = normal_frame([20] * 6, 3).rename(columns={"x0": "$\\frac$", "x1": "<i>"})
    data["g"] = data.g.map(dict(zip(sorted(set(data.g)), AWKWARD)))
    fit = discriminant("g ~ .", data, doubt=0.1)
    for draw in (
        fit.plot,
        fit.plot_regions,
        fit.plot_doubt,
        fit.canonical().plot,
        fit.error_rates().plot,
    ):
        ax = plt.subplots()[1]
        picture = io.StringIO()
        assert draw(ax=ax) is ax
        with plt.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(picture, format="svg")
        texts = {element.text for element in ElementTree.fromstring(picture.getvalue()).iter()}
        assert set(AWKWARD) <= texts


def test_the_histogram_marks_the_cutoff_and_zone(flies):
    fit = flies.with_rule(doubt=0.05)
    ax = fit.plot()
    assert ax.lines[0].get_xdata()[0] == approx(48.237566)
    zone = ax.patches[-1]
    coefficients = fit.pairwise().coefficients.to_numpy().ravel()
    edges = np.array([zone.get_x(), zone.get_x() + zone.get_width()])
    scores = np.add.outer(edges, [-2e-3, 2e-3]).ravel()
    predicted = fit.predict({"trait1": scores / coefficients[0], "trait2": 0})
    assert predicted.tolist() == ["two", "doubtful", "doubtful", "one"]


@pytest.mark.parametrize("axes", [(1, 2), (3, 1)])
def test_points_centroids_and_specimens_stand_at_their_scores(uneven, axes):
    fit = discriminant("g ~ u + v + w", uneven)
    canonical = fit.canonical()
    names = [f"LD{axis}" for axis in axes]
    new = pd.DataFrame({"u": [0, 9], "v": [1, 2], "w": [3, 1]}, index=["near", "far"])
    for draw in (fit.plot, canonical.plot):
        ax = draw(data=new, axes=axes)
        assert [ax.get_xlabel()[:3], ax.get_ylabel()[:3]] == names
        for group, name in enumerate(fit.groups):
            own = canonical.scores()[uneven.g == name][names].to_numpy()
            assert np.asarray(ax.collections[group].get_offsets()) == approx(own)
            assert drawn(ax, f"centroid{group}").get_xydata()[0] == approx(own.mean(axis=0))
        expected = canonical.scores(new)[names].to_numpy()
        assert np.asarray(drawn(ax, "specimens").get_offsets()) == approx(expected)
        assert labels(ax)["far"] == approx(expected[1])
        assert ax.viewLim.contains(*expected[1])


def test_specimens_of_two_groups_stand_at_their_discriminant_scores(flies):
    new = pd.DataFrame({"trait1": [6.12, 9, None], "trait2": 5.05}, index=["a", "b", "c"])
    ax = flies.plot(data=new)
    expected = new[:2].to_numpy() @ flies.pairwise().coefficients.to_numpy().ravel()
    assert [xy[0] for xy in labels(ax).values()] == approx(expected)
    assert list(labels(ax)) == ["a", "b"]
    assert ax.get_xlim()[1] > expected[1]
    assert "1 new specimen is left out" in caption(ax)


def test_many_specimens_are_marked_without_labels(iris):
    ax = iris.plot(data=datasets.load_iris())
    assert len(drawn(ax, "specimens").get_offsets()) == 150
    assert not labels(ax)


def test_each_ellipse_holds_its_share_of_a_group_that_is_not_normal():
    random = np.random.default_rng(0)
    shapes = [
        random.standard_t(2.5, (3000, 2)) * [4, 1],
        random.uniform(size=(3000, 2)) + 5,
        random.lognormal(size=(3000, 2)) * [0.2, 3],
    ]
    data = pd.DataFrame(np.vstack(shapes), columns=["x", "y"]).assign(g=np.repeat([*"abc"], 3000))
    fit = discriminant("g ~ .", data)
    ax = fit.plot()
    for group, (_, scores) in enumerate(fit.canonical().scores().groupby(data.g)):
        assert share_inside(ax, group, scores) == approx(0.95, abs=0.003)
        shape = np.cov(outline(ax, group)[:-1].T)
        assert shape / shape.trace() == approx(scores.cov().to_numpy() / scores.var().sum())


def test_ellipses_count_weights_as_repeated_rows(uneven):
    weights = np.arange(len(uneven)) % 4 + 1
    weighted = discriminant("g ~ u + v + w", uneven, weights=weights).plot()
    repeated = discriminant("g ~ u + v + w", uneven.loc[uneven.index.repeat(weights)]).plot()
    for group in range(4):
        extents = [Path(outline(ax, group)).get_extents().extents for ax in (weighted, repeated)]
        assert extents[0] == approx(extents[1], abs=1e-3)


def test_a_hull_runs_through_its_group_and_holds_all_of_it(iris):
    ax = iris.plot(spread="hull")
    for group in range(3):
        points = np.asarray(ax.collections[group].get_offsets())
        assert set(map(tuple, outline(ax, group))) <= set(map(tuple, points))
        assert share_inside(ax, group, 0.999 * points + 0.001 * points.mean(axis=0)) == 1
    assert len(iris.plot(spread=None).lines) == 3  # the centroids


@pytest.mark.filterwarnings("ignore::dfdiscrim.DiscriminantWarning")
@pytest.mark.parametrize("spread", ["ellipse", "hull"])
def test_groups_without_area_get_a_point_or_a_segment(normal_frame, spread):
    odd = pd.DataFrame(
        {"x0": [5, 1, 2, 3, 3, 3, 0, 1, 3], "x1": [5, 1, 4, 0, 0, 0, 0, 2, 6], "g": [*"abbcccddd"]}
    )
    ax = discriminant("g ~ .", pd.concat([odd, normal_frame([30], 2)])).plot(spread=spread)
    ranks = [np.linalg.matrix_rank(np.diff(outline(ax, g), axis=0), tol=1e-6) for g in range(5)]
    assert ranks == [0, 1, 0, 1, 2]


@pytest.mark.parametrize("groups", [11, 26])
def test_many_groups_differ_in_look_and_are_named_at_their_centroids(normal_frame, groups):
    fit = discriminant("g ~ .", normal_frame([10] * groups, 4))
    ax = fit.plot()
    centroids = [drawn(ax, f"centroid{group}") for group in range(groups)]
    assert len({(line.get_mfc(), line.get_marker()) for line in centroids}) == groups
    assert len({line.get_mfc() for line in centroids}) >= 11
    expected = fit.canonical().centroids.iloc[:, :2]
    assert np.array([labels(ax)[name] for name in fit.groups]) == approx(expected.to_numpy())


@pytest.mark.usefixtures("two_threads")
def test_large_groups_are_thinned_and_small_ones_are_whole(normal_frame):
    ax = discriminant("g ~ .", normal_frame([20_000, 6_000, 50], 2)).plot()
    sizes = [len(points.get_offsets()) for points in ax.collections]
    assert sizes[:2] == approx([1975, 1975], rel=0.1)
    assert sizes[2] == 50
    assert "a sample of the rows" in caption(ax)


@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_dask_draws_what_pandas_does(normal_frame, shrinkage):
    data = normal_frame([40] * 3, 4)
    lazy = dd.from_pandas(data, npartitions=2)
    plots = [
        discriminant("g ~ .", frame, shrinkage=shrinkage).plot(data=frame, spread="hull")
        for frame in (data, lazy)
    ]
    for ours, theirs in zip(plots[0].collections, plots[1].collections, strict=True):
        assert np.asarray(ours.get_offsets()) == approx(np.asarray(theirs.get_offsets()))


def test_an_incomplete_specimen_of_two_groups_stands_at_its_evidence():
    fit = discriminant("race ~ .", datasets.load_flies(), missing="use")
    new = pd.DataFrame({"trait1": [6.12], "trait2": [np.nan]}, index=["broken"])
    ax = fit.plot(data=new)
    first, second = fit.predict_proba(new).iloc[0]
    assert labels(ax)["broken"][0] - ax.lines[0].get_xdata()[0] == approx(np.log(first / second))


def test_the_doubt_curve_ends_at_the_error_without_doubt(iris):
    assert iris.plot_doubt().lines[3].get_xydata()[-1] == approx([0, 0.02])


def test_the_doubt_curve_marks_what_the_fits_own_bounds_withhold_and_says_so(normal_frame):
    fit = discriminant("g ~ .", normal_frame([80, 80], 3, 0.6), doubt=0.05)
    ax = fit.plot_doubt()
    assert labels(ax)["doubt=0.05"][0] == approx((fit.predict(loo=True) == "doubtful").mean())
    assert "set once, on all the rows" in caption(ax)


@pytest.mark.usefixtures("two_threads")
def test_the_doubt_curve_of_a_large_sample_follows_normal_theory():
    random = np.random.default_rng(0)
    groups = np.arange(300_000) % 2
    data = pd.DataFrame({"g": groups, "x": random.normal(groups)})
    withheld, error = labels(discriminant("g ~ x", data).plot_doubt())["doubt=0.05"]
    assert error == approx(0.05, abs=0.003)
    assert withheld == approx(0.6905, abs=0.006)  # Phi(1.645 - 1) - 0.05


@pytest.mark.usefixtures("two_threads")
def test_the_doubt_curve_of_thinned_groups_is_that_of_all_the_rows(normal_frame):
    fit = discriminant("g ~ .", normal_frame([100_000] * 3, 2, spread=2), doubt=0.01)
    before = fit.error_rates("loo")
    ax = fit.plot_doubt()
    assert "a large sample of the rows" in caption(ax)
    level = np.abs(ax.lines[3].get_ydata() - before.total).argmin()
    withheld, error = ax.lines[3].get_xydata()[level]
    assert before.withheld > 0.1
    assert error == approx(before.total, rel=0.05)
    assert withheld == approx(before.withheld, abs=0.01)
    assert fit.with_rule(doubt=0.01).error_rates("loo").withheld == before.withheld


def test_plots_without_rows(flies, iris):
    for fit in (flies, iris):
        bare = from_statistics(fit.means, fit.cov(), fit.counts)
        for ax in (bare.plot(), bare.canonical().plot(), bare.plot_regions(), bare.plot_doubt()):
            names = [text.get_text() for text in ax.get_legend().texts]
            assert names[:2] == fit.groups[:2].tolist()
    assert "pooled covariance" in caption(bare.plot())
    with pytest.raises(DiscriminantError, match='spread="ellipse"'):
        bare.plot(spread="hull")


def test_a_loaded_model_draws_each_group_as_normal(normal_frame, tmp_path):
    data = normal_frame([4000] * 3, 2)
    data.loc[data.g == "g00", "x0"] *= 4
    fit = discriminant("g ~ .", data)
    fit.save(tmp_path / "model.json")
    ax = load(tmp_path / "model.json").plot()
    for group, (_, scores) in enumerate(fit.canonical().scores().groupby(data.g)):
        assert share_inside(ax, group, scores) == approx(0.95, abs=0.01)


def test_a_figure_survives_pickling(iris):
    ax = iris.canonical().plot()
    copy = pickle.loads(pickle.dumps(ax.figure))
    copy.draw_without_rendering()
    assert labels(copy.axes[0]) == labels(ax)


def test_a_frame_in_place_of_the_axes_points_to_data(iris):
    for draw in (iris.plot, iris.canonical().plot, iris.plot_regions, iris.plot_doubt):
        for new in (datasets.load_iris(), {"sepal_length": 5}):
            with pytest.raises(DiscriminantError, match="use data="):
                draw(new)
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axes": (0, 1)}, "from 1 to 2"),
        ({"axes": (1, 3)}, "from 1 to 2"),
        ({"axes": (1, 1)}, "two different"),
        ({"axes": 2}, "two different"),
        ({"axes": ("LD1", "LD2")}, "whole numbers"),
        ({"spread": "box"}, "'hull'"),
        ({"ax": np.array([1, 2])}, "one panel"),
    ],
)
def test_bad_options_are_refused(iris, options, message):
    with pytest.raises(DiscriminantError, match=message):
        iris.plot(**options)


def test_two_groups_have_no_second_axis(flies):
    with pytest.raises(DiscriminantError, match="only one canonical axis"):
        flies.plot(axes=(1, 3))


def test_a_missing_extra_gives_the_install_command(flies, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=re.escape('pip install "dfdiscrim[plot]"')):
        flies.plot()


@pytest.mark.parametrize("positive", ["one", "two"])
def test_the_rule_lies_on_its_roc_curve(flies, positive):
    ax = flies.error_rates(positive=positive).plot()
    assert np.abs(ax.lines[1].get_xydata() - ax.lines[2].get_xydata()).sum(axis=1).min() < 1e-12


def test_a_specimen_without_any_value_is_not_drawn_and_the_zone_is_named():
    fit = discriminant("race ~ .", datasets.load_flies(), missing="use", doubt=0.05)
    new = pd.DataFrame({"trait1": [6.12, np.nan], "trait2": np.nan}, index=["broken", "lost"])
    ax = fit.plot(data=new)
    assert "broken" in labels(ax)
    assert "lost" not in labels(ax)
    assert "1 new specimen is left out" in caption(ax)
    assert "that of complete rows" in caption(ax)
