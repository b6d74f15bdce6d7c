"""Cross-validation and the bootstrap, against brute force."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn import model_selection

from dfdiscrim import (
    DiscriminantError,
    discriminant,
    families,
)


def test_a_fold_for_each_row_is_leave_one_out(uneven):
    fit = discriminant("g ~ u + v + w", uneven, covariance="separate")
    assert fit.error_rates("kfold", folds=len(uneven)).confusion.equals(
        fit.error_rates("loo").confusion
    )


def test_folds_are_stratified_and_seeded(normal_frame):
    fit, state = (
        discriminant("g ~ .", normal_frame([2, 2, 2, 40, 45], 3, 0.3)),
        np.random.get_state(),  # noqa: NPY002
    )
    tables = [
        fit.error_rates("kfold", folds=2, seed=seed).confusion for seed in (0, 0, *range(1, 20))
    ]
    assert tables[0].equals(tables[1])
    assert len({table.to_numpy().tobytes() for table in tables}) > 10
    assert all(table.sum(axis=1).equals(fit.counts) for table in tables)
    assert_allclose(np.random.get_state()[1], state[1])  # noqa: NPY002


@pytest.mark.parametrize("options", [{"doubt": 0.2}, {"shrinkage": "auto"}, {"priors": "minimax"}])
def test_folds_by_subject_repeat_the_whole_training(normal_frame, options):
    data = normal_frame([30, 45], 8, 0.3).assign(subject=np.arange(75) % 5)

    def train(rows):
        fit = discriminant("g ~ . - subject", rows, **options)
        return fit if "doubt" in options else fit.stepwise(enter=0.4, stay=0.5)

    expected = sum(
        train(data[data.subject != s]).error_rates(data=rows).confusion
        for s, rows in data.groupby("subject")
    )
    assert train(data).error_rates("kfold", folds="subject").confusion.equals(expected)


def test_bootstrap_against_efron_and_tibshirani(normal_frame):
    data = normal_frame([14, 22], 6, 0.4).sort_values("g", ignore_index=True)
    fit, random = discriminant("g ~ .", data, priors="proportional"), np.random.default_rng(5)
    wrong = []
    for _ in range(400):
        rows = np.concatenate([random.integers(0, 14, 14), random.integers(14, 36, 22)])
        guesses = discriminant("g ~ .", data.iloc[rows], priors="proportional").predict(data)
        wrong.append((guesses != data.g).mask(data.index.isin(rows)).astype(float))
    inside, outside, q = (
        (fit.predict() != data.g).mean(),
        pd.DataFrame(wrong).mean().mean(),
        (fit.predict() == "g00").mean(),
    )
    overfit = (outside - inside) / (14 / 36 * (1 - q) + 22 / 36 * q - inside)
    weight = 0.632 / (1 - 0.368 * overfit)
    assert fit.error_rates("bootstrap", draws=1000).total == approx(
        (1 - weight) * inside + weight * outside, abs=0.01
    )


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_in_a_terminal_only(flies, monkeypatch, terminal):
    screen, clock = io.StringIO(), iter(range(10**6))
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))
    flies.error_rates("bootstrap", draws=20)
    assert ("bootstrap" in screen.getvalue()) == terminal


@pytest.fixture
def selected(normal_frame):
    return discriminant("g ~ .", normal_frame([15, 15], 10, 0.3, seed=1)).stepwise()


@pytest.mark.all_repeats
def test_default_repeats_steady_the_total(selected):
    once = [selected.error_rates(repeats=1, seed=seed).total for seed in range(8)]
    repeated = [selected.error_rates(seed=seed) for seed in range(4)]
    assert np.ptp(once) > 0.05
    assert np.ptp([rates.total for rates in repeated]) < 0.02
    rates = repeated[0]
    assert rates.confusion.sum(axis=1).tolist() == [15, 15]
    assert 1 - np.trace(rates.confusion) / 30 == approx(rates.total, abs=1 / 60)
    assert "Decisions, one typical run (rows: true group; columns: assigned)\n" in repr(rates)
    assert "nearest the mean" in repr(rates)


def test_slow_training_is_not_repeated_and_the_report_says_so(selected, monkeypatch):
    monkeypatch.setattr("dfdiscrim.validation.cross_validation.TIME_FOR_FOLDS", 1)
    assert selected.error_rates().repeats == 1
    assert "repeats=" in repr(selected.error_rates())
    assert selected.error_rates(repeats=2).repeats == 2


def test_a_large_sample_is_not_repeated_and_its_folds_are_trained_once(normal_frame, monkeypatch):
    fit = discriminant("g ~ .", normal_frame([3000, 3000], 3), shrinkage=0.1)
    first = fit.error_rates()
    monkeypatch.delattr(type(fit.family), "fit")
    assert first.repeats == 1
    assert fit.error_rates().total == first.total
    assert fit.error_rates(priors=[0.9, 0.1]).sensitivity < first.sensitivity


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.StratifiedKFold(4, shuffle=True, random_state=0),
        model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        model_selection.ShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0),
        model_selection.TimeSeriesSplit(2),
        model_selection.GroupKFold(3),
    ],
)
def test_a_splitters_folds_are_followed(normal_frame, splitter):
    data = normal_frame([30, 40], 3, 0.5).assign(animal=[f"a{row % 9}" for row in range(70)])
    data.loc[3, "x0"] = np.nan
    used = data.dropna()
    subject = "animal" if isinstance(splitter, model_selection.GroupKFold) else None
    expected = sum(
        discriminant("g ~ . - animal", used.iloc[train]).error_rates(data=used.iloc[test]).confusion
        for train, test in splitter.split(used, used.g, subject and used.animal)
    )
    rates = discriminant("g ~ x0 + x1 + x2", data, subject=subject).error_rates(folds=splitter)
    assert_allclose(rates.matrix, expected.div(expected.sum(axis=1), axis=0))
    assert rates.nobs <= 69


def test_folds_that_cannot_be_honoured_are_refused(normal_frame):
    data = normal_frame([20, 20], 2).assign(animal=np.arange(40) % 8)
    by_subject = discriminant("g ~ .", data, subject="animal")
    for folds in (model_selection.KFold(4), np.arange(40) // 10):
        with pytest.raises(DiscriminantError, match="one subject on both sides"):
            by_subject.error_rates(folds=folds)
    by_row = discriminant("g ~ . - animal", data)
    for message, options in [
        ("subject=", {"folds": model_selection.GroupKFold(3)}),
        ("laid down", {"folds": "animal", "repeats": 2}),
        ("repeats= belongs", {"method": "loo", "repeats": 2}),
        ("repeats must be", {"repeats": 0}),
        ("rows of a test set", {"weights": "animal"}),
    ]:
        with pytest.raises(DiscriminantError, match=message):
            by_row.error_rates(**options)


def test_bounds_are_checked_afresh_wherever_folds_can_be_trained(flies, normal_frame):
    assert flies.error_rates(doubt=0.05).method == "kfold"
    tiny = discriminant("g ~ .", normal_frame([2, 30], 2), doubt=0.05)
    assert tiny.error_rates().nobs == 32
    assert "Correct:" in str(tiny.summary())


@pytest.mark.parametrize("method", ["bootstrap", "expected", "kfold", "loo"])
@pytest.mark.usefixtures("two_threads")
def test_huge_weights_cost_no_more_than_their_rows(normal_frame, method, traced_memory):
    fit = discriminant("g ~ .", normal_frame([50, 50], 2, 0.5), weights=[10**6] * 100, doubt=0.1)
    with traced_memory() as memory:
        rates = fit.error_rates(method, draws=10)
        estimates = rates.intervals["estimate"]
    assert memory.peak < 50e6
    # Theory takes the weights for rows, and so reaches the level. The bounds count 50 rows a group.
    expected = 0.1 if method == "expected" else fit.error_rates("apparent").total
    assert estimates["total"] == approx(expected, abs=0.03)


def test_the_default_folds_are_trained_once(normal_frame):
    fitted = []

    class Counted(families.Normal):
        def fit(self, *args, **options):
            fitted.append(1)
            return super().fit(*args, **options)

    data = normal_frame([40, 40], 3, spread=0.5)
    fit = discriminant("g ~ .", data, family=Counted(), doubt=0.1)
    matrix = fit.error_rates().matrix
    expected = matrix.copy()
    matrix.iloc[:] = 0
    count = len(fitted)
    assert count > 10
    assert fit.error_rates(positive="g01").matrix.equals(expected)
    assert len(fitted) == count
    assert not fit.error_rates(seed=1).matrix.equals(expected)
    assert not fit.error_rates(priors=[0.02, 0.98]).matrix.equals(expected)
