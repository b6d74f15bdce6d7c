"""The remedy that an error names can be followed."""

import pytest

from dfdiscrim import DiscriminantError, discriminant, from_statistics, load


def test_small_groups_are_told_which_call_takes_each_option(normal_frame):
    fit = discriminant("g ~ .", normal_frame([9, 12], 2), family="robust")
    advice = r"is 0\.1: .*doubt=.*alpha= to candidates\(\).*predict\(min_posterior=0\.9\)"
    for refused in (fit.candidates, fit.doubtful_bounds, lambda: fit.with_rule(doubt=0.05)):
        with pytest.raises(DiscriminantError, match=advice):
            refused()
    assert len(fit.candidates(alpha=0.1)) == 21
    assert len(fit.predict(doubt=0.1)) == len(fit.predict(min_posterior=0.9)) == 21


def test_a_loaded_kernel_is_sent_to_a_test_set(normal_frame, tmp_path):
    data = normal_frame([25, 25], 2)
    discriminant("g ~ .", data, family="kernel").save(tmp_path / "model.json", rows=True)
    model = load(tmp_path / "model.json")
    for method in (None, "loo", "normal"):
        with pytest.raises(DiscriminantError, match=r"error_rates\(data=frame\)"):
            model.error_rates(method)
    assert model.error_rates(data=data).nobs == 50
    assert "error_rates(data=frame)" in str(model.summary())
    assert "No rows are held" not in str(model.summary())
    with pytest.raises(DiscriminantError, match="cannot go back to them. Refit"):
        model.candidates(data)


@pytest.mark.parametrize(
    "options",
    [{"family": "kernel"}, {"family": "robust"}, {"pooling": "auto"}, {"shrinkage": "auto"}],
)
def test_a_loaded_model_that_cannot_be_trained_again_says_to_refit(normal_frame, tmp_path, options):
    fit = discriminant("g ~ .", normal_frame([25, 25], 2), **options)
    fit.save(tmp_path / "model.json", rows=True)
    model = load(tmp_path / "model.json")
    calls = {"Calibration": model.calibrated, "stepwise": model.stepwise}
    calls["screen"] = lambda: model.screen(1)
    for name, call in calls.items():
        with pytest.raises(DiscriminantError, match=f"{name}.*Refit on the data"):
            call()


def test_describing_a_table_needs_a_covariance_per_group():
    means = {"a": {"x": 0}, "b": {"x": 1}}
    with pytest.raises(DiscriminantError, match="own standard deviations.*covariance per group"):
        from_statistics(means, [[4]], [10, 10]).describe()
    separate = from_statistics(means, {"a": [[4]], "b": [[9]]}, [10, 10])
    assert separate.describe()["std"].tolist() == pytest.approx([2, 3])
