"""Whatever "auto" chooses: the family, the pooling, the bandwidth and the number of neighbours."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import (
    DiscriminantError,
    DiscriminantWarning,
    datasets,
    discriminant,
    from_statistics,
    load,
)
from dfdiscrim.families import Kernel, Normal

TUNED = pytest.mark.parametrize(
    "options",
    [{"family": "auto"}, {"pooling": "auto"}, {"family": "kernel"}, {"family": "neighbors"}],
    ids=str,
)


@pytest.fixture
def chessboard():
    values = np.random.default_rng(0).uniform(0, 3, (400, 2))
    return pd.DataFrame(values).add_prefix("x").assign(g=values.astype(int).sum(axis=1) % 2)


@pytest.fixture
def one_inside_the_other(normal_frame):
    data = normal_frame([100, 100], 6, spread=0)
    data.loc[data.g == "g01", data.columns[:-1]] *= 2.5
    return data


def test_linear_groups_keep_the_plain_rule(normal_frame):
    data = normal_frame([80, 80, 80], 4)
    fit = discriminant("g ~ .", data, family="auto")
    assert (fit.family, fit.pooling, fit.shrinkage) == (Normal(), 1, 0)
    assert_frame_equal(fit.params, discriminant("g ~ .", data).params)


def test_unequal_spreads_get_their_own_covariances(one_inside_the_other):
    fit = discriminant("g ~ .", one_inside_the_other, family="auto")
    assert fit.family == Normal()
    assert fit.pooling <= 0.3
    assert discriminant("g ~ .", one_inside_the_other, pooling="auto").pooling <= 0.3


def test_a_chessboard_gets_a_narrow_kernel(chessboard):
    assert discriminant("g ~ .", chessboard, family="auto").family == Kernel(0.25)
    assert discriminant("g ~ .", chessboard, family="kernel").family == Kernel(0.25)
    assert discriminant("g ~ .", chessboard, family="neighbors").family.k <= 11


@TUNED
def test_what_was_chosen_can_be_asked_for(one_inside_the_other, options):
    fit = discriminant("g ~ .", one_inside_the_other, **options)
    again = discriminant(
        "g ~ .",
        one_inside_the_other,
        family=fit.family,
        covariance="separate",
        pooling=fit.pooling,
        shrinkage=np.max(fit.shrinkage),
    )
    assert_allclose(again.predict_proba(), fit.predict_proba(), atol=1e-9)


@TUNED
def test_on_noise_the_reported_error_is_at_chance(normal_frame, options):
    samples = (normal_frame([20, 20], 6, spread=0, seed=seed) for seed in range(12))
    fits = (discriminant("g ~ .", data, **options) for data in samples)
    errors = [fit.error_rates(folds=np.arange(40) % 4).total for fit in fits]
    assert np.mean(errors) > 0.45


def test_subjects_stay_whole():
    """Each subject's rows lie together, and its group is arbitrary."""
    random = np.random.default_rng(0)
    subjects = np.repeat(np.arange(40), 6)
    values = random.standard_normal((40, 3))[subjects] + random.normal(0, 0.02, (240, 3))
    data = pd.DataFrame(values).add_prefix("x").assign(g=subjects % 2)
    assert discriminant("g ~ .", data, family="neighbors").family.k <= 3
    assert discriminant("g ~ .", data, family="neighbors", subject=subjects).family.k > 6


def test_settings_that_cannot_be_fitted_are_skipped(normal_frame):
    wide = discriminant("g ~ .", normal_frame([12, 12], 300, spread=0.5), family="auto")
    assert np.min(wide.shrinkage) > 0
    assert "linear rule cannot be fitted" in " ".join(str(wide.summary()).split())
    assert discriminant("g ~ .", normal_frame([40, 40, 4], 5), pooling="auto").pooling > 0


@TUNED
def test_a_group_of_one_row_is_kept(normal_frame, options):
    data = normal_frame([30, 30, 1], 2, spread=3)
    with pytest.warns(DiscriminantWarning, match="only one row"):
        fit = discriminant("g ~ .", data, **options)
    assert fit.predict(data[data.g == "g02"]).item() == "g02"


def test_if_nothing_can_be_fitted_the_reason_is_given(normal_frame):
    with pytest.raises(DiscriminantError, match="degrees of freedom"):
        discriminant("g ~ .", normal_frame([10, 10], 17), family="kernel")


def test_many_rows_give_one_choice_in_memory_in_dask_and_by_weights(one_inside_the_other):
    many = one_inside_the_other.loc[one_inside_the_other.index.repeat(80)].reset_index(drop=True)
    expected = discriminant("g ~ .", many, pooling="auto")
    lazy = discriminant("g ~ .", dd.from_pandas(many, npartitions=3), pooling="auto")
    weighted = discriminant("g ~ .", one_inside_the_other, pooling="auto", weights=[80] * 200)
    assert lazy.pooling == weighted.pooling == expected.pooling == approx(0, abs=0.1)


def test_the_summary_and_the_file_keep_both_scores(chessboard, tmp_path):
    fit = discriminant("g ~ .", chessboard, family="auto")
    fit.save(tmp_path / "model.json", rows=True)
    for model in (fit, load(tmp_path / "model.json")):
        text = " ".join(str(model.summary()).split())
        assert "Kernel(bandwidth=0.25)" in text
        assert "The ordinary linear rule scored 0.5" in text  # that of posteriors of one half


@pytest.mark.parametrize(
    "option",
    [{"covariance": "pooled"}, {"covariance": "separate"}, {"shrinkage": 0}, {"pooling": "auto"}],
    ids=str,
)
def test_auto_takes_no_shape(small, option):
    with pytest.raises(DiscriminantError, match=f"chooses {next(iter(option))}= itself"):
        discriminant("g ~ x", small, family="auto", **option)


def test_pooling_needs_separate_covariances(small):
    with pytest.raises(DiscriminantError, match="separate"):
        discriminant("g ~ x", small, covariance="pooled", pooling="auto")


@TUNED
def test_streams_and_tables_have_no_rows_to_choose_by(small, options):
    with pytest.raises(DiscriminantError, match="stream"):
        discriminant("g ~ x", iter([small]), **options)
    with pytest.raises(DiscriminantError, match="a table has none"):
        from_statistics([[0], [1]], {0: [[1]], 1: [[2]]}, [9, 9], **options)


def test_stopping_early_in_trials_leaves_the_scores(monkeypatch):
    flowers = datasets.load_iris()[::2]
    missing = np.random.default_rng(0).random(flowers.shape) < 0.15
    flowers = flowers.mask(missing & (flowers.columns != "species"))

    def fit():
        return discriminant("species ~ .", flowers, missing="use", pooling="auto")

    quick = fit()
    monkeypatch.setattr("dfdiscrim.families.em._TOLERANCE_IN_TRIALS", 1e-9)
    exact = fit()
    assert quick.pooling == exact.pooling
    assert quick.means.equals(exact.means)
