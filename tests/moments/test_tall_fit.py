"""A tall linear fit skips the sort by group, and gathers the groups' own scatters on demand."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dfdiscrim import DiscriminantError, discriminant, load
from dfdiscrim.moments import sample

ROWS = 60_000
COLUMNS = ["x", "y", "z"]
GRID = 2**20  # values are multiples of its inverse, so that integers can sum them exactly


def tall_frame(origin=0.0, separation=0.5, in_order=False):
    random = np.random.default_rng(0)
    groups = random.integers(3, size=ROWS)
    if in_order:
        groups.sort()
    values = random.standard_normal((ROWS, 3)) + origin + separation * groups[:, None]
    return pd.DataFrame(np.round(values * GRID) / GRID, columns=COLUMNS).assign(g=groups)


def exact_moments(frame, weights):
    """The means and the pooled covariance, rounded only at the end."""
    means = []
    scatter = 0
    for _, rows in frame.dropna().groupby("g"):
        values = (rows[COLUMNS].to_numpy() * GRID).astype(np.int64).astype(object)
        own_weights = weights[rows.index].astype(object)
        sums = own_weights @ values
        mean = sums * Fraction(1, own_weights.sum())
        scatter += (values.T * own_weights) @ values - np.outer(sums, mean)
        means.append(mean / GRID)
    df = int(weights[frame.dropna().index].sum()) - len(means)
    return np.array(means, dtype=float), (scatter / (df * GRID**2)).astype(float)


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize(
    ("origin", "separation"), [(0, 0.5), (1e9, 0.5), (0, 3), (0, 30), (1e9, 1e7)]
)
def test_moments_agree_with_exact_arithmetic(origin, separation, in_order):
    frame = tall_frame(origin, separation, in_order)
    fit = discriminant("g ~ .", frame)
    means, covariance = exact_moments(frame, np.ones(ROWS, dtype=int))
    assert_allclose(fit.means, means, rtol=1e-15, atol=1e-14)
    # Where blocks are sorted and merged, the rounding of their means enters the scatter.
    is_merged_far_out = origin > 0 and separation > 3
    assert_allclose(fit.cov(), covariance, rtol=0, atol=1e-8 if is_merged_far_out else 2e-14)


def test_weights_and_missing_values():
    frame = tall_frame(origin=100)
    frame.loc[::37, "y"] = np.nan
    frame.loc[5::101, "g"] = np.nan
    weights = np.random.default_rng(1).integers(20, size=ROWS)
    fit = discriminant("g ~ .", frame, weights=weights)
    means, covariance = exact_moments(frame, weights)
    assert_allclose(fit.means, means, rtol=1e-15)
    assert_allclose(fit.cov(), covariance, rtol=0, atol=2e-14)
    counts = pd.Series(weights).groupby(frame.dropna()["g"]).sum()
    assert_array_equal(fit.describe()["count"].iloc[::3], counts)


def test_an_infinite_value_is_refused():
    frame = tall_frame()
    frame.loc[ROWS - 5, "x"] = np.inf
    with pytest.raises(DiscriminantError, match=r"59,?995"):
        discriminant("g ~ .", frame)


def test_a_constant_column_is_dropped():
    with pytest.warns(UserWarning, match="Dropped 'c'"):
        fit = discriminant("g ~ .", tall_frame().assign(c=0.1))
    assert_allclose(fit.cov(1), tall_frame().query("g == 1")[COLUMNS].cov(), atol=1e-13)


def test_own_scatters_answer_as_if_gathered_at_the_fit(tmp_path, monkeypatch):
    frame = tall_frame()
    with monkeypatch.context() as patch:
        patch.setattr(sample, "_FEWEST_ROWS_UNSORTED", np.inf)
        expected = discriminant("g ~ .", frame)
    discriminant("g ~ .", frame).save(tmp_path / "model.json")
    fits = [
        discriminant("g ~ .", frame),
        load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(discriminant("g ~ .", frame))),
        discriminant("g ~ .", (frame[start : start + 55_000] for start in (0, 55_000))),
    ]
    for fit in fits:
        assert fit.box_m().statistic == pytest.approx(expected.box_m().statistic, abs=1e-8)
        assert_allclose(fit.describe(), expected.describe(), atol=1e-13)
        assert_allclose(fit.cov(2), expected.cov(2), atol=1e-13)
    assert str(discriminant("g ~ .", frame).summary()) == str(expected.summary())


def test_own_scatters_are_gathered_once_and_only_on_demand(monkeypatch):
    passes = []
    gather = sample.Part.moments

    def counted(part, groups, by_group):
        passes.append(by_group)
        return gather(part, groups, by_group)

    monkeypatch.setattr(sample.Part, "moments", counted)
    fit = discriminant("g ~ .", tall_frame())
    fit.predict()
    assert passes == [False]
    fit.describe()
    fit.cov(0)
    assert passes == [False, True]


@pytest.mark.parametrize("labels", [[1, 2, 3], [-1, 0, 1], [0, 2, 3], [-(2**63), 0, 2**63 - 1]])
def test_integer_labels_keep_their_rows(labels):
    frame = tall_frame().head(90)
    frame["g"] = np.array(labels)[frame["g"]]
    means = discriminant("g ~ .", frame).means
    assert means.index.tolist() == labels
    assert_allclose(means, frame.groupby("g").mean())
