"""The doubtful region and the sets of candidates, against brute force."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats

from dfdiscrim import DiscriminantError, DiscriminantWarning, bayes_rule, discriminant, load

ALPHAS = {"a": 0.2, "b": 0.1, "c": 0.05, "d": 0.3}
RANKS = [3, 3, 1, 3]  # for the 14, 37, 22 and 9 rows of these groups


@pytest.fixture
def left_out(r, uneven):
    """R's leave-one-out log densities, and each row's group."""
    return np.log(np.divide(r["pooled"]["loo"], r["priors"])), pd.factorize(uneven.g)[0]


def wide_bounds(log_densities, codes, ranks):
    bounds = []
    for group, rank in enumerate(ranks):
        rows = log_densities[codes == group]
        margins = rows[:, group] - np.delete(rows, group, axis=1).max(axis=1)
        bounds.append(sorted(margins)[rank - 1])
    return np.array(bounds)


def tight_bounds(log_densities, codes, ranks, offsets):
    wide = wide_bounds(log_densities, codes, ranks)
    groups = range(len(ranks))

    def propose(bounds, i):
        standing = []
        for row in log_densities[codes == i]:
            j = np.argmax(row + offsets)
            if j != i and all(row[g] - row[j] < bounds[g] for g in groups if g not in (i, j)):
                standing.append(row[i] - row[j])
        if len(standing) >= ranks[i]:
            return sorted(standing)[ranks[i] - 1]
        return max(wide[i], *(offsets[j] - offsets[i] for j in groups if j != i))

    bounds = wide
    for _ in range(20):
        bounds = (bounds + [propose(bounds, i) for i in groups]) / 2
    return np.minimum(bounds, [propose(bounds, i) for i in groups])


def decisions(fit, bounds, offsets):
    found = []
    for row in fit.predict_log_proba(priors="equal").to_numpy():
        j = np.argmax(row + offsets)
        stands = all(row[i] - row[j] < bounds[i] for i in range(len(row)) if i != j)
        found.append(fit.groups[j] if stands else "doubtful")
    return found


@pytest.mark.parametrize("when", ["at the fit", "with_rule", "in the call", "as a record"])
@pytest.mark.parametrize("costs", [[1, 1, 1, 1], [5, 1, 2, 1]])
def test_tight_bounds_are_set_for_the_rule_in_force(r, uneven, left_out, when, costs):
    rule = {"priors": r["priors"], "costs": costs}
    fit = discriminant("g ~ u + v + w", uneven, doubt=ALPHAS)
    predicted = {
        "at the fit": lambda: discriminant(fit.formula, uneven, doubt=ALPHAS, **rule).predict(),
        "with_rule": lambda: fit.with_rule(**rule).predict(),
        "in the call": lambda: fit.predict(**rule),
        "as a record": lambda: fit.predict(doubt=fit.doubtful_bounds(), **rule),
    }[when]()
    offsets = np.log(np.multiply(r["priors"], costs))
    assert predicted.tolist() == decisions(fit, tight_bounds(*left_out, RANKS, offsets), offsets)


def test_tight_bounds_decide_more_than_wide_ones(uneven, left_out):
    fit = discriminant("g ~ u + v + w", uneven, doubt=ALPHAS)
    by_wide = decisions(fit, wide_bounds(*left_out, RANKS), np.zeros(4))
    withheld = (fit.predict() == "doubtful").sum()
    assert fit.doubtful_bounds().withheld == withheld < by_wide.count("doubtful")


def test_a_saved_model_keeps_tight_bounds_for_its_rule_and_wide_ones_for_others(
    r, uneven, left_out, tmp_path
):
    fit = discriminant("g ~ u + v + w", uneven, doubt=ALPHAS)
    fit.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.predict(uneven).equals(fit.predict())
    assert loaded.predict(uneven, priors="equal", doubt=ALPHAS).equals(fit.predict())
    by_wide = decisions(fit, wide_bounds(*left_out, RANKS), np.log(r["priors"]))
    assert loaded.predict(uneven, priors=r["priors"]).tolist() == by_wide
    assert_frame_equal(loaded.candidates(uneven), fit.candidates())


def test_the_centour_rule_gets_bounds_of_its_own(r, uneven):
    fit = discriminant("g ~ u + v + w", uneven, doubt=ALPHAS)
    assert fit.predict(priors=r["priors"], rule="centour").equals(fit.predict())


def test_a_small_group_takes_the_stricter_of_its_margin_and_exact_theory(normal_frame):
    stricter = set()
    for seed in range(8):
        data = normal_frame([9, 40], 2, spread=0.5, seed=seed)
        fit = discriminant("g ~ .", data)
        logs = fit.predict_log_proba(loo=True).to_numpy()
        own, other = wide_bounds(logs, (data.g == "g01").to_numpy(), [1, 2])
        exact = fit.doubtful_bounds(0.05, "exact").lower
        bounds = fit.doubtful_bounds(0.05)
        assert [bounds.lower, bounds.upper] == approx([min(own, exact, 0), max(-other, 0)])
        stricter.add(own < exact)
    assert stricter == {True, False}
    assert bounds.method == "loo+exact"
    assert bounds.guaranteed.tolist() == approx([1 / 10, 2 / 41])
    assert "For any distribution, it is 10%" in " ".join(repr(bounds).split())


def test_a_group_of_one_row_does_not_send_the_others_to_theory(normal_frame):
    with pytest.warns(DiscriminantWarning, match="one row"):
        fit = discriminant("g ~ .", normal_frame([1, 39, 39], 2), doubt=0.05)
    assert_allclose(fit.doubtful_bounds().guaranteed, [np.nan, 0.05, 0.05])


def test_one_small_group_of_skewed_data_keeps_its_guarantee():
    """Exact theory alone gives this group, which is the more spread out, over 15% errors."""
    random = np.random.default_rng(0)

    def draw(small, large):
        x = np.append(3 * random.lognormal(0, 0.8, small), random.normal(1.5, 0.3, large))
        return pd.DataFrame({"x": x, "g": np.repeat(["small", "large"], [small, large])})

    fresh = draw(2000, 10)
    errors = []
    for _ in range(150):
        fit = discriminant("g ~ x", draw(12, 100))
        methods = [fit.doubtful_bounds(0.05, method) for method in ("auto", "exact")]
        errors.append([(fit.predict(fresh[:2000], doubt=b) == "large").mean() for b in methods])
    by_default, by_theory = np.mean(errors, axis=0)
    assert by_default < 1 / 13 + 0.015 < 0.15 < by_theory


def test_confidence_takes_a_lower_rank(normal_frame):
    data = normal_frame([60, 200], 2, spread=0.4)
    fit = discriminant("g ~ .", data)
    ranks = [sum(stats.beta(r, n + 1 - r).cdf(0.1) >= 0.9 for r in range(1, n)) for n in (60, 200)]
    logs = fit.predict_log_proba(loo=True).to_numpy()
    own, other = wide_bounds(logs, (data.g == "g01").to_numpy(), ranks)
    bounds = fit.doubtful_bounds(0.1, confidence=0.9)
    assert [bounds.lower, bounds.upper] == approx([own, -other])
    assert bounds.guaranteed.iloc[0] == approx(stats.beta(ranks[0], 61 - ranks[0]).ppf(0.9))
    assert fit.with_rule(doubt=bounds).stepwise(enter=1, stay=1).doubtful_bounds().confidence == 0.9


def test_confidence_says_how_many_rows_or_subjects_it_needs(normal_frame):
    data = normal_frame([58, 200], 2)
    with pytest.raises(DiscriminantError, match="need 59 rows.*'g00'"):
        discriminant("g ~ .", data).doubtful_bounds(0.05, confidence=0.95)
    by_subject = discriminant("g ~ .", data, subject=np.arange(len(data)) % 10)
    with pytest.raises(DiscriminantError, match="need 11 subjects"):
        by_subject.doubtful_bounds(0.2, confidence=0.9)
    with pytest.raises(DiscriminantError, match='method="loo"'):
        discriminant("g ~ .", data).doubtful_bounds(0.2, "exact", confidence=0.9)


def test_few_subjects_keep_the_level_for_new_ones():
    random = np.random.default_rng(0)
    animals = np.repeat(np.arange(8), 8)
    errors = []
    for _ in range(120):
        x = random.normal(0, 0.95, 8)[animals] + random.normal(0, 0.31, 64) + 1.5 * (animals % 2)
        fit = discriminant("x", pd.DataFrame({"x": x}), animals % 2, subject=animals, doubt=0.05)
        slope = fit.pairwise().coefficients.iloc[0, 0]
        lower, _, upper = fit.doubtful_bounds().table("standard").iloc[0]
        scores = stats.norm([0, 1.5 * slope], abs(slope))
        errors.append([scores.cdf(lower)[0], scores.sf(upper)[1]])
    assert np.mean(errors) < 0.06
    assert fit.doubtful_bounds().guaranteed.isna().all()
    with pytest.raises(DiscriminantError, match="independent rows"):
        fit.doubtful_bounds(0.05, "exact")


def test_candidates_are_the_groups_that_the_wide_bounds_leave(r, uneven, left_out):
    fit = discriminant("g ~ u + v + w", uneven, priors=r["priors"])
    logs = fit.predict_log_proba(priors="equal").to_numpy()
    margins = np.transpose([logs[:, g] - np.delete(logs, g, axis=1).max(axis=1) for g in range(4)])
    expected = margins >= wide_bounds(*left_out, RANKS)
    expected[np.arange(len(logs)), fit.predict().cat.codes] = True
    found = fit.candidates(alpha=ALPHAS)
    assert found.columns.equals(fit.groups)
    assert found.to_numpy(dtype=bool).tolist() == expected.tolist()
    assert_frame_equal(fit.with_rule(doubt=ALPHAS).candidates(), found)


def test_candidates_under_exact_bounds_face_every_other_group(uneven):
    fit = discriminant("g ~ u + v + w", uneven)
    exact = fit.with_rule(doubt=fit.doubtful_bounds(0.05, "exact"))
    logs = fit.predict_log_proba()
    expected = pd.DataFrame(True, logs.index, logs.columns)
    for (first, second), zone in exact.doubtful_bounds().table().iterrows():
        expected[first] &= logs[first] - logs[second] >= zone["lower"]
        expected[second] &= logs[first] - logs[second] <= zone["upper"]
    assert_frame_equal(exact.candidates().astype(bool), expected)


def test_candidates_are_never_empty_and_missing_where_predict_is(iris):
    rows = {"sepal_length": [50, None], "sepal_width": 3, "petal_length": 3, "petal_width": 0.9}
    found = iris.candidates(pd.DataFrame(rows))
    assert found.iloc[0].sum() == 1
    assert found.iloc[1].isna().all()


def test_bounds_and_candidates_on_dask(uneven):
    lazy = discriminant("g ~ u + v + w", dd.from_pandas(uneven, npartitions=3), doubt=0.05)
    whole = discriminant("g ~ u + v + w", uneven, doubt=0.05)
    assert_frame_equal(lazy.doubtful_bounds().table(), whole.doubtful_bounds().table())
    assert_frame_equal(lazy.candidates().compute(), whole.candidates())


def test_known_populations_attain_their_level_with_many_groups():
    populations = {mean: stats.multivariate_normal(1.4 * np.eye(4)[mean]) for mean in range(4)}
    rule = bayes_rule(populations, doubt=0.05)
    decided = rule.predict(populations[0].rvs(100_000, random_state=1))
    assert decided.isin([1, 2, 3]).mean() == approx(0.05, abs=0.003)
