"""The permutation test, against brute force and for its level."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dfdiscrim import DiscriminantError, discriminant


def test_the_pvalue_counts_the_true_labels_among_the_permuted(flies):
    test = flies.permutation_test(draws=199)
    assert test.statistic == approx(3 / 22)
    assert test.pvalue == (1 + (test.null <= 3 / 22 + 1e-9).sum()) / 200
    assert test.null.equals(flies.permutation_test(draws=199).null)
    assert not test.null.equals(flies.permutation_test(draws=199, seed=1).null)
    assert test.plot().lines[0].get_xdata()[0] == approx(3 / 22)


def test_the_null_is_that_of_refitting_on_shuffled_labels(small):
    options = {"priors": [0.3, 0.7], "costs": [2, 1]}
    random = np.random.default_rng(1)
    refits = [
        discriminant("x + y", small, random.permutation(small.g), **options).error_rates().total
        for _ in range(400)
    ]
    null = discriminant("g ~ x + y", small, doubt=0.2, **options).permutation_test().null
    assert [null.mean(), null.std()] == approx([np.mean(refits), np.std(refits)], abs=0.025)


def test_selection_is_repeated_for_every_permutation(normal_frame):
    pvalues = []
    for seed in range(6):
        data = normal_frame([15, 15], 25, spread=0, seed=seed)
        selected = discriminant("g ~ .", data).stepwise("forward")
        chosen_once = discriminant(" + ".join(selected.means.columns), data, "g")
        pvalues.append([fit.permutation_test(79).pvalue for fit in (chosen_once, selected)])
    optimistic, honest = np.mean(pvalues, axis=0)
    assert optimistic < 0.1 < 0.25 < honest


def test_weights_equal_repeated_rows(small):
    weights = np.arange(12) % 3
    weighted = discriminant("g ~ x + y", small, weights=weights).permutation_test(50)
    repeated = discriminant("g ~ x + y", small.loc[small.index.repeat(weights)])
    assert weighted.null.tolist() == approx(repeated.permutation_test(50).null.tolist())


def test_whole_subjects_move_when_each_belongs_to_one_group():
    """Six subjects split into two groups of three in ten ways, however many rows they have."""
    random = np.random.default_rng(0)
    animals = np.repeat(np.arange(6), 10)
    x = np.array([0, 1, 2, 10, 11, 12])[animals] + random.normal(0, 0.1, 60)
    fit = discriminant("x", pd.DataFrame({"x": x}), animals > 2, subject=animals)
    test = fit.permutation_test(299)
    assert test.statistic == 0
    assert test.pvalue == approx(1 / 10, abs=0.04)
    assert "whole subjects" in repr(test)


def test_labels_move_within_subjects_that_span_the_groups():
    """The groups differ only because some patients visit more often in one state."""
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(8), 10)
    ill = np.tile(np.arange(10), 8) < np.where(patients < 4, 1, 9)
    data = pd.DataFrame({"x": 10.0 * (patients >= 4) + random.normal(size=80)})
    assert discriminant("x", data, ill).permutation_test(49).pvalue == 0.02
    assert discriminant("x", data, ill, subject=patients).permutation_test(49).pvalue == 1


def test_it_says_what_it_cannot_do(small):
    with pytest.raises(DiscriminantError, match="not in Dask"):
        discriminant("g ~ x", dd.from_pandas(small, npartitions=2)).permutation_test()
    with pytest.raises(DiscriminantError, match="copies"):
        discriminant("g ~ f", small, weights=[10**7] * 12).permutation_test()


@pytest.mark.parametrize(
    ("groups", "subjects", "least"),
    [
        ("aaabbb", range(6), 0.1),  # 2 of the 20 ways to choose three of six
        ("aabbbb", range(6), 1 / 15),
        ("aabbaabb", [0, 0, 0, 0, 1, 1, 1, 1], None),  # far more, once each has four rows
    ],
)
def test_few_arrangements_are_pointed_out(groups, subjects, least):
    data = pd.DataFrame({"g": list(groups), "animal": subjects})
    data = data.loc[data.index.repeat(4)].reset_index(drop=True)
    data["x"] = np.random.default_rng(0).normal(size=len(data)) + 20 * (data.g == "a")
    test = discriminant("g ~ x", data, subject="animal").permutation_test(draws=299)
    text = " ".join(str(test).split())
    if least is None:
        assert "so few ways" not in text
    else:
        assert f"about {least:.2g} or more" in text
        assert test.pvalue == approx(least, abs=0.04)


@pytest.mark.parametrize("options", [{"missing": "use"}, {"family": "robust"}])
def test_iterated_fits_keep_their_held_out_error(normal_frame, options):
    data = normal_frame([40, 40], 3, spread=0.6)
    data.loc[::7, "x0"] = np.nan
    fit = discriminant("g ~ .", data, **options)
    assert fit.permutation_test(draws=9).statistic == approx(fit.error_rates(repeats=1).total)
