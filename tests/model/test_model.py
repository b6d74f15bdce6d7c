"""A model never changes, whatever is asked of it."""

from dataclasses import replace

import pytest
from pandas.testing import assert_frame_equal

from dfdiscrim import DiscriminantError, DiscriminantResult, datasets, discriminant, load
from dfdiscrim.model.training import resample


def test_a_call_on_a_loaded_model_does_not_depend_on_earlier_ones(iris, tmp_path):
    data = datasets.load_iris()
    iris.save(tmp_path / "iris.json")
    loaded = load(tmp_path / "iris.json")
    assert loaded.predict(data, doubt=iris.doubtful_bounds(0.05)).notna().all()
    with pytest.raises(DiscriminantError, match="holds no rows"):
        loaded.predict(data, doubt=0.05)


@pytest.mark.parametrize("is_loaded", [False, True])
def test_clearing_the_cache_changes_no_answer(normal_frame, tmp_path, is_loaded):
    data = normal_frame([30, 30, 30], 3)
    fit = discriminant("g ~ .", data, shrinkage=0.1, priors="minimax", doubt=0.1)
    if is_loaded:
        fit.save(tmp_path / "model.json")
        fit = load(tmp_path / "model.json")
    options = [{}, {"min_typicality": 0.1}, {"priors": "equal"}, {"doubt": 0.1}]
    answers = [fit.classify(data, **each) for each in options]

    model = fit._fit.model
    for each, answer in zip(options, answers):
        fresh = replace(model, held_out=resample(model.classifier, model.data))
        cleared = DiscriminantResult(fit._fit.with_model(fresh))
        assert_frame_equal(cleared.classify(data, **each), answer)
