"""Incomplete rows and specimens stand at their expected canonical scores."""

import numpy as np
import pandas as pd
import pytest
from drawn import caption
from pytest import approx

from dfdiscrim import discriminant


def points_named(ax, gid):
    return np.vstack([own.get_offsets().data for own in ax.collections if own.get_gid() == gid])


def expected_scores(fit, rows, separate=False):
    """By regression on the observed columns, one row and one group at a time."""
    filled = rows.copy()
    for label, posteriors in fit.predict_proba(rows).iterrows():
        row = rows.loc[label]
        seen = row.notna()
        total = 0
        for group, mean in fit.means.iterrows():
            cov = fit.cov(group) if separate else fit.cov()
            solved = np.linalg.solve(cov.loc[seen, seen], (row - mean)[seen])
            total += posteriors[group] * (mean + cov.loc[:, seen] @ solved)
        filled.loc[label] = total
    return fit.canonical().scores(filled).to_numpy()[:, :2]


@pytest.fixture
def damaged(normal_frame):
    data = normal_frame([40] * 3, 4)
    data["x1"] += data.x0
    data.loc[:16, "x1"] = np.nan
    data.loc[10:24, "x3"] = np.nan
    return data


@pytest.mark.parametrize("covariance", ["pooled", "separate"])
def test_rows_and_specimens_stand_at_their_expected_scores(damaged, covariance):
    fit = discriminant(
        "g ~ .", damaged, missing="use", covariance=covariance, priors=[0.6, 0.3, 0.1]
    )
    rows = damaged.drop(columns="g")[:25]
    expected = expected_scores(fit, rows, covariance == "separate")
    ax = fit.plot(data=damaged[22:28])
    for group, name in enumerate(fit.groups):
        assert points_named(ax, f"imputed{group}") == approx(expected[damaged.g[:25] == name])
    assert points_named(ax, "imputed") == approx(expected[22:])
    assert len(points_named(ax, "specimens")) == 3
    assert "25 incomplete rows are drawn at expected scores" in caption(ax)
    assert "3 incomplete new specimens" in caption(ax)
    assert "Hollow" in caption(ax)


def test_a_specimen_of_a_wide_fit(normal_frame):
    data = normal_frame([8] * 3, 60, spread=0.3)
    fit = discriminant("g ~ .", data, missing="use", shrinkage=0.5)
    new = normal_frame([3], 60, seed=1).drop(columns="g").mask(np.tri(3, 60, 20, dtype=bool))
    assert points_named(fit.plot(data=new), "imputed") == approx(expected_scores(fit, new))


def test_held_out_plots_draw_every_row_and_leave_noise_overlapping(normal_frame):
    data = normal_frame([20] * 3, 30, spread=0)
    values = data.drop(columns="g")
    data[values.columns] = values.mask(np.random.default_rng(1).random(values.shape) < 0.2)
    fit = discriminant("g ~ .", data, missing="use", shrinkage=0.5)
    for ax in (fit.plot(), fit.plot_regions("LD1", "LD2")):
        groups = [points_named(ax, f"imputed{group}") for group in range(3)]
        assert sum(map(len, groups)) == data.isna().any(axis=1).sum()
        within = np.mean([own.var(axis=0).sum() for own in groups])
        assert within > 0.8 * np.vstack(groups).var(axis=0).sum()


def test_no_row_need_be_complete(normal_frame):
    data = normal_frame([60] * 3, 3)
    for column in range(3):
        data.iloc[column::3, column] = np.nan
    fit = discriminant("g ~ .", data, missing="use")
    assert "180 incomplete rows" in caption(fit.plot())
    assert "120 points are left out" in caption(fit.plot_regions())


def test_specimens_without_an_answer_are_left_out(damaged):
    new = pd.DataFrame({"x0": [1, np.nan], "x1": np.nan, "x2": np.nan, "x3": np.nan})
    uses = discriminant("g ~ .", damaged, missing="use")
    assert "1 new specimen is left out" in caption(uses.plot(data=new))
    drops = discriminant("g ~ .", damaged.dropna())
    assert "2 new specimens are left out" in caption(drops.plot(data=new))
