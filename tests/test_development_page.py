"""The family and the step of the development page work as it says."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from dfdiscrim import DiscriminantError, DiscriminantResult, discriminant, load
from dfdiscrim.families.base import FAMILIES
from dfdiscrim.model.steps import STEPS

PAGE = Path(__file__).parent.parent / "docs" / "development.md"


@pytest.fixture
def page():
    """The names that the page's files define."""
    names = {"__name__": __name__}
    for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        exec(code, names)
    yield names
    del FAMILIES["laplace"], STEPS["smoothest"]


def with_step(fit, step):
    return DiscriminantResult(fit._fit.retrained(fit._fit.specification.with_step(step)))


def by_hand(training, new):
    """The linear rule on the two directions of least variance within groups."""
    columns = training.columns.drop("g")
    residuals = (training[columns] - training.groupby("g")[columns].transform("mean")).to_numpy()
    directions = np.linalg.svd(residuals, full_matrices=False).Vh[-2:].T
    scores = (training[columns] @ directions).set_axis(["u", "v"], axis=1)
    fit = discriminant("u + v", scores, group=training.g)
    return fit.predict_proba((new[columns] @ directions).set_axis(["u", "v"], axis=1))


def test_a_family_without_a_covariance_takes_wide_and_redundant_columns(
    page, normal_frame, tmp_path
):
    data = normal_frame([20, 20], 60).assign(twin=lambda frame: frame.x0)
    fit = discriminant("g ~ .", data, family="laplace", doubt=0.1)
    values = data.drop(columns="g")
    means = values.groupby(data.g).mean()
    scales = np.sqrt(((values - means.loc[data.g].to_numpy()) ** 2).sum() / 38 / 2)
    first, second = ((values - mean).abs().div(scales).sum(axis=1) for _, mean in means.iterrows())
    log_posteriors = fit.predict_log_proba()
    assert_allclose(log_posteriors.g00 - log_posteriors.g01, second - first)
    assert_allclose(fit.means, means)
    assert "Error rates" in fit.summary(full=True).as_text()

    fit.save(tmp_path / "model.json", rows=True)
    assert_frame_equal(load(tmp_path / "model.json").classify(data), fit.classify(data))


def test_a_family_without_a_covariance_is_never_handed_a_missing_value(page, normal_frame):
    log_densities = page["_log_densities"]

    def strict(means, scales, values):
        assert np.isfinite(values).all()
        return log_densities(means, scales, values)

    page["_log_densities"] = strict
    data = normal_frame([20, 20], 3)
    fit = discriminant("g ~ .", data, family="laplace")
    predicted = fit.predict(data.assign(x1=data.x1.mask(data.index < 2)))
    assert predicted.isna().tolist() == [True] * 2 + [False] * 38


def test_a_step_maps_new_rows_and_is_saved(page, normal_frame, tmp_path):
    data = normal_frame([25, 25, 25], 4)
    new = normal_frame([3, 3, 3], 4, seed=1)
    fit = with_step(discriminant("g ~ .", data), page["Smoothest"](2))
    assert_allclose(fit.predict_proba(new), by_hand(data, new))

    fit.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert_frame_equal(loaded.classify(new), fit.classify(new))
    assert loaded._fit.specification.steps == (page["Smoothest"](2),)


def test_every_fold_learns_the_step_again(page, normal_frame):
    data = normal_frame([25, 25], 4)
    folds = np.arange(50) % 5
    fit = with_step(discriminant("g ~ .", data), page["Smoothest"](2))
    held_out = fit.error_rates(folds=folds).posteriors
    for fold in range(5):
        expected = by_hand(data[folds != fold], data[folds == fold])
        assert_allclose(held_out[folds == fold], expected)


def test_the_functions_are_mapped_back_to_the_columns(page, normal_frame):
    data = normal_frame([25, 25, 25], 4)
    fit = with_step(discriminant("g ~ .", data), page["Smoothest"](2))
    scores = data.drop(columns="g") @ fit.params.iloc[1:] + fit.params.loc["Intercept"]
    log_posteriors = fit.predict_log_proba()
    assert_allclose(scores.g00 - scores.g02, log_posteriors.g00 - log_posteriors.g02)


@pytest.mark.parametrize("sizes", [[25, 25], [25, 25, 25]])
def test_the_rest_of_a_result_follows_a_step(page, normal_frame, sizes):
    data = normal_frame(sizes, 4)
    fit = with_step(discriminant("g ~ .", data, doubt=0.1).screen(3), page["Smoothest"](2))
    assert fit.means.columns.tolist() == ["S1", "S2"]
    assert "for combinations of the columns" in " ".join(fit.summary(full=True).as_text().split())
    assert fit.error_rates(data=data).total == fit.error_rates("apparent").total
    assert len(fit.casewise()) == len(fit.canonical().scores()) == sum(sizes)
    assert fit.normality().variables.tolist() == ["S1", "S2"]
    assert fit.plot(data=data.head(2)).has_data()
    assert fit.plot_regions().has_data()
    with pytest.raises(DiscriminantError, match="combined on these same rows"):
        fit.manova()
