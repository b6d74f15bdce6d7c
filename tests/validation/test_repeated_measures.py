"""Repeated measures: whatever holds rows out keeps a subject whole."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import DiscriminantError, datasets, discriminant, load


def calls(subjects, rows=5, distance=0.0, spread=2.0, p=4, seed=0):
    """So many animals in each of two groups, whose calls lie close to the animal's own mean."""
    random = np.random.default_rng(seed)
    animals = np.repeat(np.arange(2 * subjects), rows)
    values = random.normal(size=(len(animals), p))
    values += random.normal(0, spread, (2 * subjects, p))[animals]
    values[:, 0] += distance * (animals % 2)
    frame = pd.DataFrame(values).add_prefix("x")
    return frame.assign(g=np.array(["a", "b"])[animals % 2], animal=animals)


def test_the_dot_leaves_the_subject_out():
    fit = discriminant("g ~ .", calls(4), subject="animal")
    assert fit.means.columns.tolist() == ["x0", "x1", "x2", "x3"]


def test_leave_one_out_leaves_the_whole_subject_out():
    data = calls(4).sample(frac=1, random_state=0)
    refits = [
        discriminant("g ~ . - animal", data[data.animal != animal]).predict_proba(rows)
        for animal, rows in data.groupby("animal")
    ]
    fit = discriminant("g ~ .", data, subject="animal")
    assert_allclose(fit.predict_proba(loo=True), pd.concat(refits).loc[data.index])


@pytest.mark.parametrize("options", [{}, {"folds": 4}, {"method": "loo"}, {"method": "bootstrap"}])
def test_groups_that_do_not_differ_are_not_told_apart_by_their_subjects(options):
    samples = [calls(6, p=12, spread=3, seed=seed) for seed in range(8)]
    options = {**options, "draws": 10}
    honest = [discriminant("g ~ .", d, subject="animal").error_rates(**options) for d in samples]
    by_rows = [discriminant("g ~ . - animal", d).error_rates(**options) for d in samples]
    assert np.mean([rates.total for rates in honest]) > 0.35
    assert np.mean([rates.total for rates in by_rows]) < 0.1


def test_dask_keeps_subjects_that_span_partitions_whole():
    data = calls(6, distance=3).sample(frac=1, random_state=0, ignore_index=True)
    lazy = discriminant("g ~ .", dd.from_pandas(data, npartitions=3), subject="animal")
    whole = discriminant("g ~ .", data, subject="animal")
    assert_frame_equal(lazy.error_rates().confusion, whole.error_rates().confusion)


def test_what_assumes_independent_rows_is_refused(tmp_path):
    fit = discriminant("g ~ .", calls(5), subject="animal")
    fit.save(tmp_path / "model.json")
    for model in (fit, load(tmp_path / "model.json")):
        for test in (model.anova, model.hotelling, model.manova, model.univariate, model.box_m):
            with pytest.raises(DiscriminantError, match="permutation_test"):
                test()
    with pytest.raises(DiscriminantError, match="permutation_test"):
        fit.exact_rule(distance=2)


def test_a_group_with_one_subject_cannot_be_scored():
    data = calls(3).query("animal not in (1, 3)")
    with pytest.raises(DiscriminantError, match="one subject in 'b'"):
        discriminant("g ~ .", data, subject="animal").error_rates()


def test_selection_gives_no_pvalues_that_count_rows_as_independent():
    flowers = datasets.load_iris().assign(plant=np.arange(150) // 5)
    steps = discriminant("species ~ .", flowers, subject="plant").stepwise().steps
    assert steps["pvalue"].isna().all()
    assert steps["F"].iloc[0] == approx(1180.16, abs=0.01)


def test_a_pattern_of_missing_values_that_one_subject_alone_covers():
    flowers = datasets.load_iris()[:100].copy()
    flowers["plant"] = np.digitize(np.arange(100), [30, 40, 50, 65, 80])
    flowers.loc[30:49, "sepal_width"] = np.nan
    fit = discriminant("species ~ .", flowers, subject="plant", missing="use", doubt=0.05)
    assert fit.predict().isin(["setosa", "versicolor", "doubtful"]).all()
    assert fit.doubtful_bounds().table().notna().all(axis=None)
