"""Posteriors rescaled to match the held-out errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import optimize, special

from dfdiscrim import DiscriminantError, discriminant, load


def factor_of(calibrated, fit):
    ratios = [np.diff(f.predict_log_proba(priors="equal").iloc[0, :2]) for f in (calibrated, fit)]
    return (ratios[0] / ratios[1]).item()


@pytest.fixture
def overfitted(normal_frame):
    return normal_frame([25, 30], 25, spread=0.25, seed=2)


def test_the_small_example(small):
    fit = discriminant("g ~ x + y", small)
    assert factor_of(fit.calibrated(), fit) == approx(0.66492, abs=1e-5)
    assert factor_of(fit.calibrated().calibrated(), fit) == approx(0.66492, abs=1e-5)


def test_the_factor_minimises_rs_leave_one_out_log_loss(r, uneven):
    logs = np.log(np.divide(r["separate"]["loo"], r["priors"]))
    codes = uneven.g.factorize()[0]

    def loss(factor):
        own = special.log_softmax(factor * logs, axis=1)[np.arange(len(codes)), codes]
        return -np.mean([own[codes == group].mean() for group in range(4)])

    expected = optimize.minimize_scalar(loss, bounds=(0.01, 1), options={"xatol": 1e-9}).x
    fit = discriminant("g ~ u + v + w", uneven, covariance="separate", priors=r["priors"])
    assert factor_of(fit.calibrated(), fit) == approx(expected, abs=1e-6)


def test_unequal_priors_move_the_decisions_and_the_functions(overfitted):
    fit = discriminant("g ~ .", overfitted, priors=[0.1, 0.9])
    calibrated = fit.calibrated()
    values = overfitted.drop(columns="g")
    scores = values @ calibrated.params[1:] + calibrated.params.iloc[0]
    assert_allclose(special.softmax(scores, axis=1), calibrated.predict_proba())
    functions = calibrated.pairwise()
    first = functions.scores().iloc[:, 0] >= functions.cutoffs.item()
    assert first.equals(calibrated.predict() == "g00")
    assert not calibrated.predict().equals(fit.predict())
    assert_frame_equal(calibrated.distances(), fit.distances())


@pytest.mark.parametrize("alpha", [0.01, 0.2])
def test_bounds_are_set_again(uneven, alpha):
    fit = discriminant("g ~ u + v + w + f", uneven, doubt=alpha)
    calibrated = fit.calibrated()
    expected = fit.doubtful_bounds().table() * factor_of(calibrated, fit)
    assert_frame_equal(calibrated.doubtful_bounds().table(), expected)


def test_folds_calibrate_again(overfitted):
    folds = np.arange(len(overfitted)) % 4
    held_out = discriminant("g ~ .", overfitted).calibrated().error_rates(folds=folds).posteriors
    refit = discriminant("g ~ .", overfitted[folds > 0]).calibrated()
    assert_allclose(held_out[folds == 0], refit.predict_proba(overfitted[folds == 0]))


def test_normal_theory_follows_the_calibrated_rule(small):
    fit = discriminant("g ~ x + y", small)
    odds = 4 ** (1 / factor_of(fit.calibrated(), fit))
    expected = fit.error_rates("normal", priors=np.array([1, odds]) / (1 + odds)).matrix
    found = fit.calibrated().error_rates("normal", priors=[0.2, 0.8]).matrix
    assert_allclose(found, expected, atol=2e-3)


def test_a_saved_model_stays_calibrated_but_cannot_calibrate(overfitted, tmp_path):
    fit = discriminant("g ~ .", overfitted, doubt=0.1)
    fit.calibrated().save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert_frame_equal(loaded.classify(overfitted), fit.calibrated().classify())
    with pytest.raises(DiscriminantError, match="needs the training rows"):
        loaded.stepwise()


def test_the_summary_says_when_posteriors_are_overconfident(overfitted, normal_frame):
    fit = discriminant("g ~ .", overfitted)
    assert "fit.calibrated()" in str(fit.summary())
    assert "Calibrated:" in str(fit.calibrated().summary())
    assert "calibrated" not in str(discriminant("g ~ .", normal_frame([200, 200], 3)).summary())


def test_an_outlier_does_not_flatten_a_robust_rule(normal_frame):
    data = normal_frame([80, 80], 3)
    column = data.columns.drop("g")[0]
    differences = data.groupby("g")[column].mean()
    outlier = data.index[data.g == differences.idxmin()][0]
    clean = discriminant("g ~ .", data.drop(index=outlier), family="robust")
    data.loc[outlier, column] = 1e5
    fit = discriminant("g ~ .", data, family="robust")
    expected = factor_of(clean.calibrated(), clean)
    assert factor_of(fit.calibrated(), fit) == approx(expected, abs=0.1)
    assert "overconfident" not in str(fit.summary())


def test_an_outlier_does_not_set_the_factor(normal_frame):
    data = normal_frame([60, 60], 2, spread=0)
    data.loc[data.g == "g01", ["x0", "x1"]] += 2
    outlier = data.index[data.g == "g00"][0]
    data.loc[outlier, "x0"] = 300
    fit = discriminant("g ~ .", data)
    logs = fit.predict_log_proba(loo=True).drop(index=outlier).to_numpy()
    codes = (data.g.drop(index=outlier) == "g01").to_numpy(int)

    def loss_of_the_rest(factor):
        return -special.log_softmax(factor * logs, axis=1)[np.arange(len(codes)), codes].sum()

    expected = optimize.minimize_scalar(loss_of_the_rest, bounds=(0.01, 1)).x
    assert factor_of(fit.calibrated(), fit) == approx(expected, abs=1e-4)
    assert "overconfident" not in str(fit.summary())
