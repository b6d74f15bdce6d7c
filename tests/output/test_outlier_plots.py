"""Outliers are drawn at the edge of a view that the other rows set."""

import numpy as np
import pandas as pd
import pytest
from drawn import caption
from pytest import approx

from dfdiscrim import datasets, discriminant


def points_named(ax, gid):
    ax.figure.draw_without_rendering()
    return np.vstack([own.get_offsets() for own in ax.collections if own.get_gid() == gid])


def is_on_edge(ax, point):
    return np.isclose(point, ax.viewLim.get_points()).any() and ax.viewLim.contains(*point)


def with_recording_errors(data):
    data = data.copy()
    data.loc[5, "x0"] = 300
    data.loc[70, "x1"] = -5000
    return data


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
def test_a_histogram_spans_the_other_rows(normal_frame, covariance):
    clean = normal_frame([50, 50], 3)
    options = {"family": "robust", "covariance": covariance}
    ax = discriminant("g ~ .", with_recording_errors(clean), **options).plot()
    expected = discriminant("g ~ .", clean, **options).plot()
    assert np.ptp(ax.get_xlim()) == approx(np.ptp(expected.get_xlim()), rel=0.3)
    assert "2 scores lie beyond the view" in caption(ax)


@pytest.mark.parametrize("shrinkage", [0, 0.1])
def test_planes_span_the_other_rows(normal_frame, shrinkage):
    fit = discriminant(
        "g ~ .",
        with_recording_errors(normal_frame([40] * 3, 3)),
        family="robust",
        shrinkage=shrinkage,
    )
    maps = [fit.plot_regions("x0", "x1"), fit.plot_regions("LD1", "LD2")]
    for ax in (fit.plot(), fit.canonical().plot(spread="hull"), *maps):
        assert [is_on_edge(ax, point) for point in points_named(ax, "beyond")] == [True, True]
        others = np.vstack([own.get_offsets() for own in ax.collections[:3]])
        assert len(others) == 118
        assert (np.ptp(others, axis=0) > ax.viewLim.size / 2).all()
        assert "2 points lie beyond the view" in caption(ax)


@pytest.mark.parametrize("formula", ["g ~ .", "g ~ x0 + I(2 * x1) + x2"])
def test_an_outlier_does_not_move_the_slice_of_a_robust_map(normal_frame, formula):
    clean = normal_frame([50, 50], 3)
    ax = discriminant(formula, with_recording_errors(clean), family="robust").plot_regions(
        "x0", "x2"
    )
    held = caption(ax).split("x1 = ")[1].split(". ")[0]
    assert float(held) == approx(clean.x1.mean(), abs=0.2)


def test_an_outlying_specimen_is_marked_at_the_edge(iris, flies):
    outliers = [
        (iris, datasets.load_iris().iloc[[70], :4] * [1, 1, 100, 1]),
        (flies, pd.DataFrame({"trait1": [612], "trait2": 5.05})),
    ]
    for fit, new in outliers:
        ax = fit.plot(data=new)
        assert is_on_edge(ax, points_named(ax, "specimens")[0])
        assert ax.get_xlim() == approx(fit.plot().get_xlim())
        assert "1 new specimen lies beyond the view" in caption(ax)


@pytest.mark.parametrize("sizes", [[500, 3], [500, 500, 2]])
def test_a_small_group_far_away_is_in_view(normal_frame, sizes):
    data = normal_frame(sizes, 2)
    data.loc[data.g == data.g.max(), "x0"] += 1000
    fit = discriminant("g ~ .", data)
    assert "beyond" not in caption(fit.plot())
    assert fit.plot_regions().get_xlim()[1] > data.x0.max()


def test_skewed_and_mostly_zero_columns_are_shown_whole(normal_frame):
    data = normal_frame([150, 150], 2, spread=0.2)
    data["x0"] = np.exp(data.x0)
    data["x1"] = np.maximum(data.x1 - 1.2, 0)
    ax = discriminant("g ~ .", data).plot_regions()
    assert ax.viewLim.contains(data.x0.max(), data.x1.max())


def test_a_recording_error_is_an_outlier_for_its_group_however_far_apart_the_groups_lie():
    iris = datasets.load_iris()
    iris.loc[3, "sepal_length"] *= 10
    ax = discriminant("species ~ .", iris, family="robust").plot()
    assert "1 point lies beyond the view" in caption(ax)
