"""Screening terms by their one-way tests."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats

from dfdiscrim import DiscriminantError, discriminant, load
from dfdiscrim.families.base import FAMILIES


@pytest.fixture
def wide(normal_frame):
    """Only the first five of 200 columns differ between the groups."""
    data = normal_frame([30, 30], 200, 0, seed=1)
    data.loc[data.g == "g01", "x0":"x4"] += 1.5
    return data


def test_it_keeps_the_largest_one_way_f(wide):
    tests = stats.f_oneway(*(rows.drop(columns="g") for _, rows in wide.groupby("g")))
    best = np.argsort(-tests.statistic)[:8]
    screened = discriminant("g ~ .", wide, shrinkage=0.3).screen(8)
    assert screened.steps["term"].tolist() == wide.columns[best].tolist()
    assert_allclose(screened.steps[["F", "pvalue"]], np.transpose(tests)[best])
    by_hand = discriminant("g ~ .", wide[[*wide.columns[best], "g"]], shrinkage=0.3)
    assert_allclose(screened.predict_proba(), by_hand.predict_proba())
    assert "Screening kept 8 of 200 terms" in str(screened.summary())


def test_a_term_of_several_columns_is_ranked_by_its_p_value(uneven):
    fit = discriminant("g ~ poly(u, 2) + v", uneven)
    pvalues = fit.screen(5).steps.set_index("term")["pvalue"]
    alone = discriminant("g ~ poly(u, 2)", uneven).manova().loc["Wilks", "pvalue"]
    assert pvalues["poly(u, 2)"] == approx(alone)
    assert pvalues.is_monotonic_increasing


def test_auto_finds_the_few_that_matter_and_is_saved(wide, tmp_path):
    screened = discriminant("g ~ .", wide, shrinkage="auto").screen()
    assert screened.means.columns.tolist() == ["x0", "x1", "x2", "x3", "x4"]
    screened.save(tmp_path / "model.json", rows=True)
    loaded = load(tmp_path / "model.json")
    assert_frame_equal(loaded.steps, screened.steps)
    assert_frame_equal(loaded.classify(wide.loc[:, "x0":"x4"]), screened.classify())


def test_folds_repeat_it(wide):
    def train(rows):
        return discriminant("g ~ .", rows, shrinkage=0.5).screen(20)

    folds = np.arange(60) % 3
    tests = [train(wide[folds != fold]).error_rates(data=wide[folds == fold]) for fold in range(3)]
    assert_frame_equal(
        train(wide).error_rates(folds=folds).confusion, sum(t.confusion for t in tests)
    )


def test_on_noise_the_reported_error_is_at_chance(normal_frame):
    fits = (
        discriminant("g ~ .", normal_frame([15, 15], 60, 0, n), shrinkage=0.5) for n in range(8)
    )
    errors = [fit.screen().error_rates(folds=3, repeats=1).total for fit in fits]
    assert np.mean(errors) == approx(0.5, abs=0.08)


def test_stepwise_follows_it_and_keeps_its_own_terms(wide):
    fit = discriminant("g ~ .", wide, shrinkage=0.3)
    selected = fit.screen(3).stepwise(keep="x100")
    assert set(selected.means.columns) == {*fit.screen(3).steps["term"], "x100"}
    assert_frame_equal(fit.stepwise(keep="x100").screen(3).steps, selected.steps)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_can_be_screened(wide, family):
    rows = wide[["g", "x0", *wide.columns[10:16]]]
    assert discriminant("g ~ .", rows, family=family).screen().steps["term"].iloc[0] == "x0"


def test_without_rows_in_memory(wide):
    rows = wide[["g", *wide.columns[3:9]]]
    fit = discriminant("g ~ .", rows)
    lazy = discriminant("g ~ .", dd.from_pandas(rows, npartitions=2))
    assert_frame_equal(lazy.screen().steps, fit.screen().steps)
    streamed = discriminant("g ~ .", iter([rows]))
    assert_frame_equal(streamed.screen(2).steps, fit.screen(2).steps)
    with pytest.raises(DiscriminantError, match="top=50"):
        streamed.screen()


@pytest.mark.parametrize("top", [0, 2.5, "best", None])
def test_a_bad_top_is_refused(iris, top):
    with pytest.raises(DiscriminantError, match="top"):
        iris.screen(top)
