"""missing="use": training by EM, and answers from the measurements that a row has."""

import logging
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import optimize, special, stats

from dfdiscrim import DiscriminantError, datasets, discriminant, from_statistics, load

PROBES = pd.DataFrame({"x": [4.5, 4.5, np.nan, np.nan], "y": [3, np.nan, 3, np.nan]})
COLUMNS = list("uvw")


def with_missing(data, columns, share, seed=0):
    missing = np.random.default_rng(seed).random((len(data), len(columns))) < share
    missing[missing.all(axis=1), 0] = False
    return data.assign(**data[columns].mask(missing))


@pytest.fixture
def patchy(uneven):
    return with_missing(uneven, COLUMNS, 0.15)


def fit_to(data, **options):
    return discriminant("g ~ u + v + w", data, missing="use", **options)


def test_the_small_example(small):
    data = small.assign(y=small.y.mask(small.index.isin([0, 8])))
    fit = discriminant("g ~ x + y", data, missing="use")
    assert (fit.nobs, fit.dropped) == (12, 0)
    assert fit.means["y"].tolist() == approx([3.118812, 2.75], abs=1e-6)
    assert fit.cov().loc["y", "y"] == approx(2.921566, abs=1e-6)
    expected = [0.4784420, 0.4731179, 0.5020701, np.nan]
    assert_allclose(fit.predict_proba(PROBES)["a"], expected, atol=1e-7)
    assert fit.predict(PROBES).isna().tolist() == [False, False, False, True]


def maximum_likelihood(rows, distribution):
    """The location and scatter of three columns, by direct search."""
    lower = np.tril_indices(3)

    def model(parameters):
        root = np.zeros((3, 3))
        root[lower] = parameters[3:]
        return parameters[:3], root @ root.T

    def minus_log_likelihood(parameters):
        mean, cov = model(parameters)
        total = 0
        for has in np.unique(~np.isnan(rows), axis=0):
            alike = rows[(~np.isnan(rows) == has).all(axis=1)][:, has]
            total -= np.sum(distribution(mean[has], cov[np.ix_(has, has)]).logpdf(alike))
        return total

    start = np.append(np.nanmedian(rows, axis=0), np.eye(3)[lower])
    return model(optimize.minimize(minus_log_likelihood, start).x)


def test_em_finds_the_maximum_of_the_likelihood(patchy):
    rows = patchy.loc[patchy.g == "b", COLUMNS].to_numpy()
    mean, cov = maximum_likelihood(rows, stats.multivariate_normal)
    fit = fit_to(patchy[patchy.g < "d"], covariance="separate")
    assert_allclose(fit.means.loc["b"], mean, atol=1e-4)
    assert_allclose(fit.cov("b"), cov * 37 / 36, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"covariance": "separate", "pooling": 0.3}])
def test_a_row_is_scored_by_the_marginal_of_its_columns(patchy, options):
    fit = fit_to(patchy, **options)
    log_densities = np.empty((len(patchy), 4))
    distances = np.empty((len(patchy), 4))
    for place, (_, row) in enumerate(patchy[COLUMNS].iterrows()):
        has = row.dropna().index
        for column, group in enumerate("abcd"):
            cov = fit.cov(group if options else None).loc[has, has]
            difference = row[has] - fit.means.loc[group, has]
            log_densities[place, column] = stats.multivariate_normal(cov=cov).logpdf(difference)
            distances[place, column] = difference @ np.linalg.solve(cov, difference)
    assert_allclose(fit.predict_proba(), special.softmax(log_densities, axis=1))
    assert_allclose(fit.distances(), distances)
    widths = patchy[COLUMNS].count(axis=1).to_numpy()[:, None]
    assert_allclose(fit.centours(), stats.chi2(widths).sf(distances))


def test_the_robust_fit_is_the_t_likelihoods_maximum_on_the_observed_values(patchy):
    patchy.loc[20, "u"] = 500
    rows = patchy.loc[patchy.g == "b", COLUMNS].to_numpy()
    fit = fit_to(patchy[patchy.g < "d"], covariance="separate", family="robust")
    mean, scatter = maximum_likelihood(rows, lambda mean, cov: stats.multivariate_t(mean, cov, 5))
    assert_allclose(fit.means.loc["b"], mean, atol=1e-4)
    ratios = fit.cov("b").to_numpy() / scatter
    assert_allclose(ratios, ratios[0, 0], rtol=1e-3)
    medians = stats.chi2((~np.isnan(rows)).sum(axis=1)).median()
    assert np.median(fit.distances(patchy[patchy.g == "b"])["b"] / medians) == approx(1)


def test_auto_tries_only_what_has_marginals_and_kernels_refuse(patchy):
    fit = fit_to(patchy, family="auto")
    assert fit.family.name == "normal"
    assert fit.predict().notna().all()
    for family in ("kernel", "neighbors"):
        with pytest.raises(DiscriminantError, match="marginal densities.*'robust'"):
            fit_to(patchy, family=family)


def test_the_predictive_marginal_keeps_its_degrees_of_freedom(small):
    fit = discriminant("g ~ x + y", small, family="predictive", missing="use")
    scales = np.sqrt(fit.cov().loc["x", "x"] * (1 + 1 / fit.counts) * 10 / 9)
    densities = stats.t(9, fit.means["x"], scales).pdf(4.5)
    assert fit.predict_proba(PROBES).iloc[1].tolist() == approx(densities / densities.sum())


@pytest.mark.parametrize("options", [{}, {"covariance": "separate"}, {"shrinkage": "auto"}])
def test_on_complete_data_it_is_the_usual_fit(uneven, options):
    usual = discriminant("g ~ u + v + w", uneven, doubt=0.2, **options)
    fit = fit_to(uneven, doubt=0.2, **options)
    assert_frame_equal(fit.classify(), usual.classify(), check_exact=True)
    assert_frame_equal(fit.error_rates().confusion, usual.error_rates().confusion)


@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_a_row_without_a_column_is_treated_as_the_fit_without_it_would(uneven, alpha):
    fit = fit_to(uneven, doubt=alpha, costs=[2, 1, 1, 3])
    without = discriminant("g ~ u + w", uneven, doubt=alpha, costs=[2, 1, 1, 3])
    both = pd.concat([uneven.assign(v=np.nan), uneven], ignore_index=True)
    assert_frame_equal(fit.classify(both)[: len(uneven)], without.classify())
    assert_frame_equal(fit.candidates(both)[: len(uneven)], without.candidates())
    assert fit.predict(both)[len(uneven) :].tolist() == fit.predict().tolist()


def test_a_published_table_answers_for_incomplete_rows(flies):
    table = from_statistics(flies.means, flies.cov(), flies.counts, missing="use", doubt=0.05)
    one = from_statistics(
        flies.means[["trait2"]], flies.cov().iloc[1:, 1:], flies.counts, doubt=0.05
    )
    rows = pd.DataFrame({"trait1": np.nan, "trait2": np.linspace(4, 6, 30)})
    assert_frame_equal(table.classify(rows), one.classify(rows))


def test_wide_data_are_scored_by_their_marginals(normal_frame):
    data = normal_frame([6, 7], 40)
    fit = discriminant("g ~ .", data, shrinkage=0.3, missing="use")
    without = discriminant("g ~ . - x3 - x7", data, shrinkage=0.3)
    assert_allclose(fit.distances(data.assign(x3=np.nan, x7=np.nan)), without.distances())


def test_doubt_keeps_its_level_for_rows_that_lack_the_best_column():
    random = np.random.default_rng(0)

    def draw(size):
        codes = np.repeat([0, 1], size)
        values = random.normal(size=(2 * size, 2)) + np.outer(codes, [5, 1.5])
        return pd.DataFrame(values, columns=["best", "other"]).assign(g=codes)

    fresh = draw(2000).assign(best=np.nan)
    rates = []
    for seed in range(25):
        training = with_missing(draw(80), ["best", "other"], 0.1, seed)
        fit = discriminant("g ~ .", training, missing="use", doubt=0.05)
        rates.append(fit.error_rates(data=fresh).total)
    assert 0.03 < np.mean(rates) < 0.06


def test_weights_units_and_dask_change_nothing(patchy):
    weights = np.arange(len(patchy)) % 3 + 1
    expected = fit_to(patchy.loc[patchy.index.repeat(weights)], shrinkage="auto")
    expected = expected.predict_proba(patchy)
    moved = patchy.assign(u=1e7 * patchy.u, v=1e-6 * (patchy.v + 1e4), n=weights)
    assert_allclose(
        fit_to(moved, weights="n", shrinkage="auto").predict_proba(), expected, atol=1e-7
    )
    lazy = fit_to(dd.from_pandas(moved, npartitions=2), weights="n", shrinkage="auto")
    assert_allclose(lazy.predict_proba().compute(), expected, atol=1e-7)


def test_held_out_scores_run_em_again(patchy):
    rows = patchy.groupby("g").head(9)
    left_out = fit_to(rows).predict_proba(loo=True)
    for row in rows.index[rows[COLUMNS].isna().any(axis=1)][:3]:
        refit = fit_to(rows.drop(index=row))
        assert_allclose(left_out.loc[[row]], refit.predict_proba(rows.loc[[row]]), atol=1e-7)
    assert fit_to(patchy).error_rates().confusion.to_numpy().sum() == len(patchy)


def test_a_term_with_a_missing_input_is_missing_whole(uneven):
    fit = discriminant("g ~ poly(u, 2) + f + v", uneven, missing="use")
    expected = discriminant("g ~ v", uneven).predict_proba()
    assert_allclose(fit.predict_proba(uneven.assign(u=np.nan, f=None)), expected)
    with pytest.raises(DiscriminantError, match="not seen: 'new'"):
        fit.predict(uneven.assign(u=np.nan, f="new"))
    with pytest.raises(DiscriminantError, match="infinite"):
        fit.predict(uneven.assign(u=np.nan, v=np.inf))


def test_saving_needs_the_rows_only_for_bounds(patchy, tmp_path):
    path = tmp_path / "model.json"
    fit_to(patchy).save(path)
    assert_frame_equal(load(path).classify(patchy), fit_to(patchy).classify())
    careful = fit_to(patchy, doubt=0.2)
    with pytest.raises(DiscriminantError, match="rows=True"):
        careful.save(path)
    careful.save(path, rows=True)
    load(path).save(path, rows=True)
    for other in (load(path), pickle.loads(pickle.dumps(careful))):
        assert_frame_equal(other.classify(patchy), careful.classify())
        assert_frame_equal(other.candidates(patchy), careful.candidates())


def test_tests_do_not_count_filled_cells_as_observed(patchy):
    fit = fit_to(patchy)
    for call in (fit.hotelling, fit.manova, fit.univariate, fit.box_m):
        with pytest.raises(DiscriminantError, match='missing="drop"'):
            call()
    assert "estimated by EM" in " ".join(str(fit.summary()).split())


def test_a_fit_that_does_not_settle_names_shrinkage(normal_frame):
    data = normal_frame([8, 8], 12)
    data = with_missing(data, list(data.columns[:-1]), 0.2)
    with pytest.raises(DiscriminantError, match="did not settle.*shrinkage"):
        discriminant("g ~ .", data, missing="use")
    assert discriminant("g ~ .", data, missing="use", shrinkage="auto").predict().notna().all()


def test_a_group_must_have_each_column_somewhere(uneven):
    with pytest.raises(DiscriminantError, match="'v' has no value in group 'd'"):
        fit_to(uneven.assign(v=uneven.v.mask(uneven.g == "d")))


def test_a_fold_leaves_out_a_column_that_a_group_has_lost(uneven):
    data = uneven.assign(v=uneven.v.mask((uneven.g == "d") & (uneven.index < 81)))
    without = discriminant("g ~ u + w", data[:81]).predict_proba(data[81:])
    assert_allclose(fit_to(data).predict_proba(loo=True)[81:], without)


def test_a_row_without_an_answer_leads_to_the_option_once(small, caplog):
    fit = discriminant("g ~ x + y", small)
    with caplog.at_level(logging.WARNING, "dfdiscrim"):
        fit.predict(PROBES.iloc[[0, 3]])
        assert not caplog.messages
        fit.predict(PROBES)
        fit.predict_proba(PROBES)
    (message,) = caplog.messages
    assert "2 of 4 rows" in message and 'missing="use"' in message


def test_only_what_lost_a_row_is_blamed():
    birds = datasets.load_penguins()
    fit = discriminant("sex ~ bill_length_mm + body_mass_g", birds, missing="use")
    assert birds[birds.sex.isna()].body_mass_g.isna().any()
    assert f"missing values: {birds.sex.isna().sum()} rows lack 'sex'." in str(fit.summary())


@pytest.mark.parametrize("options", [{}, {"family": "robust"}, {"doubt": 0.2}])
def test_a_fold_may_select_no_term(options):
    random = np.random.default_rng(3)
    data = pd.DataFrame(random.normal(size=(60, 2))).mask(random.random((60, 2)) < 0.1)
    fit = discriminant("g ~ .", data.assign(g=[0, 1] * 30), missing="use", **options)
    selected = fit.stepwise(enter=0.6, stay=0.6)
    assert selected.permutation_test(draws=9).null.mean() == approx(0.5, abs=0.1)
    assert "Error rates" in str(selected.summary())
