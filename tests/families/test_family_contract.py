"""What every family has to do. A family is tested here as soon as it is named in `families`."""

import copy
import pickle

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx

from dfdiscrim import DiscriminantError, discriminant, load
from dfdiscrim.families import Kernel, Neighbors, Normal
from dfdiscrim.families.base import FAMILIES

SHAPES = {
    "pooled": {},
    "separate": {"covariance": "separate"},
    "regularised": {"covariance": "separate", "pooling": 0.4, "shrinkage": 0.2},
}


# Tuning is slow beside a fit, so a tuned family takes one shape, and its settings take them all.
SETTLED = {"kernel": Kernel(0.8), "neighbors": Neighbors(9)}
MODELS = {
    f"{name}-{shape}": {"family": SETTLED.get(name, name), **options}
    for name, family in FAMILIES.items()
    for shape, options in SHAPES.items()
    if not family.chooses_covariance
}
MODELS |= {f"{name}-tuned": {"family": name} for name in FAMILIES if FAMILIES[name]().is_tuned}
MODELS["one-axis"] = {"family": Normal(axes=1)}
MODELS["tuned-pooling"] = {"covariance": "separate", "pooling": "auto"}


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture(params=MODELS.values(), ids=MODELS)
def fit_to(request):
    def fit(data, **options):
        return discriminant("g ~ x0 + x1 + x2", data, **request.param, **options)

    return fit


@pytest.fixture
def data(normal_frame):
    return normal_frame([21, 26, 33], 3, seed=4)


def test_posteriors_follow_the_priors_and_decisions_the_costs(fit_to, data):
    priors = np.array([0.2, 0.5, 0.3])
    costs = np.array([[0, 1, 5], [3, 0, 1], [1, 9, 0]])
    weighted = fit_to(data).predict_proba() * priors
    posteriors = weighted.div(weighted.sum(axis=1), axis=0)
    fit = fit_to(data, priors=priors, costs=costs)
    assert_allclose(fit.predict_proba(), posteriors, atol=1e-12)
    assert (
        fit.predict().cat.codes.tolist() == (posteriors.to_numpy() @ costs).argmin(axis=1).tolist()
    )


def test_it_learns_the_groups(fit_to, normal_frame):
    rows = normal_frame([200, 200, 200], 3, spread=2.5, seed=1)
    assert fit_to(rows[:150]).error_rates(data=rows[150:]).total < 0.1


def test_weights_equal_repeated_rows(fit_to, data):
    weights = np.random.default_rng(0).integers(0, 4, len(data))
    weighted = fit_to(data, weights=weights, doubt=0.2)
    repeated = fit_to(data.loc[data.index.repeat(weights)], doubt=0.2)
    assert_frame_equal(weighted.classify(data), repeated.classify(data))
    assert_frame_equal(weighted.doubtful_bounds().table(), repeated.doubtful_bounds().table())


def test_units_and_origins_change_nothing(fit_to, data):
    moved = data.assign(x0=1e6 * data.x0, x1=1e-7 * (data.x1 + 1e3), x2=5 - data.x2)
    assert_allclose(fit_to(moved).predict_proba(), fit_to(data).predict_proba(), atol=1e-7)


def test_row_order_changes_nothing(fit_to, data):
    shuffled = fit_to(data.sample(frac=1, random_state=0))
    assert_allclose(shuffled.predict_proba(data), fit_to(data).predict_proba(), atol=1e-7)


def test_held_out_scores_equal_refitting(fit_to, data):
    data = data.groupby("g").head(12)
    left_out = fit_to(data).predict_log_proba(loo=True)
    for row in data.index[:3]:
        refit = fit_to(data.drop(index=row))
        assert_allclose(left_out.loc[[row]], refit.predict_log_proba(data.loc[[row]]), atol=1e-7)


def test_folds_repeat_selection_and_bounds(fit_to, data):
    folds = np.arange(len(data)) % 3

    def train(rows):
        return fit_to(rows, doubt=0.25).stepwise(enter=0.5, stay=0.6)

    tests = [train(data[folds != fold]).error_rates(data=data[folds == fold]) for fold in range(3)]
    expected = sum(test.confusion for test in tests)
    assert_frame_equal(train(data).error_rates(folds=folds).confusion, expected)


def test_subjects_are_left_out_whole(fit_to, data):
    data = data.assign(animal=np.arange(len(data)) % 4)
    left_out = fit_to(data, subject="animal").predict_log_proba(loo=True)
    first = data.animal == 0
    refit = fit_to(data[~first], subject="animal")
    assert_allclose(left_out[first], refit.predict_log_proba(data[first]), atol=1e-7)


def test_rows_far_from_every_group_get_an_answer(fit_to, data):
    far = pd.DataFrame({"x0": [1e4, -1e9], "x1": [0, 1e9], "x2": 0})
    assert fit_to(data).predict_proba(far).sum(axis=1).tolist() == approx([1, 1])


def test_copies_and_files_change_nothing(fit_to, data, tmp_path):
    fit = fit_to(data, doubt=0.2, costs=[1, 2, 1])
    if fit.family.needs_memory:
        with pytest.raises(DiscriminantError, match="rows=True"):
            fit.save(tmp_path / "model.json")
    fit.save(tmp_path / "model.json", rows=fit.family.needs_memory)
    for other in (
        load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(fit)),
        copy.deepcopy(fit),
    ):
        assert_frame_equal(other.predict_proba(data), fit.predict_proba(), check_exact=True)
        assert_frame_equal(other.classify(data), fit.classify())
        assert_frame_equal(other.candidates(data), fit.candidates())
        assert other.family == fit.family
        assert repr(other) == repr(fit)


@pytest.mark.usefixtures("two_threads")
def test_minimax_priors_lower_the_worst_risk(family, normal_frame):
    rows = normal_frame([3000, 3000], 1, seed=3)
    fit = discriminant("g ~ .", rows[:500], family=family, costs=[6, 1])
    equal, minimax = (
        (fit.error_rates(data=rows[500:], priors=priors).by_group["error"] * [6, 1]).max()
        for priors in ("equal", "minimax")
    )
    assert minimax < equal


def test_dask_gives_the_same_fit_or_says_that_it_cannot(family, data):
    whole = discriminant("g ~ .", data, family=family, doubt=0.2)
    try:
        lazy = discriminant("g ~ .", dd.from_pandas(data, npartitions=2), family=family, doubt=0.2)
    except DiscriminantError as error:
        assert "not in Dask" in str(error)
    else:
        assert_frame_equal(lazy.classify().compute(), whole.classify())


def test_a_stream_gives_the_same_fit_or_says_that_it_cannot(family, data):
    chunks = iter([data[:30], data[30:]])
    if FAMILIES[family].needs_rows:
        with pytest.raises(DiscriminantError, match="stream"):
            discriminant("g ~ .", chunks, family=family)
    else:
        streamed = discriminant("g ~ .", chunks, family=family).predict_proba(data)
        assert_allclose(streamed, discriminant("g ~ .", data, family=family).predict_proba())


def test_an_incomplete_row_gets_no_answer(family, data):
    fit = discriminant("g ~ .", data, family=family)
    rows = pd.DataFrame({"x0": [0, np.nan], "x1": 0.5, "x2": 1})
    assert fit.predict(rows).isna().tolist() == [False, True]
    assert fit.predict_proba(rows).sum(axis=1).tolist() == approx([1, 0])


@pytest.mark.parametrize("groups", [2, 3])
def test_it_prints_and_draws(family, data, groups):
    fit = discriminant("g ~ .", data[data.g < f"g{groups:02}"], family=family, doubt=0.2)
    assert "Error rates" in str(fit.summary())
    for draw in (fit.plot, fit.plot_regions, fit.plot_doubt):
        entries = [text.get_text() for text in draw().get_legend().texts]
        assert entries[:groups] == fit.groups.tolist()
    plt.close("all")


TUNED = {name: options for name, options in MODELS.items() if "tuned" in name}


@pytest.mark.parametrize("options", TUNED.values(), ids=TUNED)
def test_order_names_and_units_do_not_change_a_tuned_rule(options, data):
    def answers(frame, names):
        frame = frame.assign(g=frame.g.map(names))
        fit = discriminant("g ~ .", frame, **options, doubt=0.1)
        held_out = fit.error_rates(repeats=1).posteriors.sort_index()[list(names.values())]
        decided = fit.predict().sort_index().astype(str)
        return held_out.to_numpy(), decided.replace({new: old for old, new in names.items()})

    posteriors, decided = answers(data, {name: name for name in ("g00", "g01", "g02")})
    other = data.sample(frac=1, random_state=0).assign(x1=lambda frame: 50 + 1000 * frame.x1)
    other_posteriors, other_decided = answers(other, {"g00": "z", "g01": "y", "g02": "x"})
    assert_allclose(other_posteriors, posteriors, atol=1e-7)
    assert other_decided.tolist() == decided.tolist()


@pytest.mark.parametrize("options", TUNED.values(), ids=TUNED)
def test_doubling_every_row_leaves_a_tuned_rule_honest(options, normal_frame):
    noise = normal_frame([50, 50], 3, spread=0, seed=1)
    repeated = discriminant("g ~ .", pd.concat([noise, noise]), **options)
    weighted = discriminant("g ~ .", noise.assign(n=2), weights="n", **options)
    assert_allclose(repeated.predict_proba(noise), weighted.predict_proba(noise), atol=1e-7)
    assert repeated.error_rates(repeats=1).total == approx(0.5, abs=0.13)

    # Each group's error has a standard deviation of 0.04 over samples, about its level of 0.1.
    fresh = normal_frame([1000, 1000], 3, spread=0, seed=2)
    assert repeated.error_rates(data=fresh, doubt=0.1).by_group.error.max() < 0.2
