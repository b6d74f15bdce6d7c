"""What a summary prints, and what it holds back because it would mislead."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from dfdiscrim import DiscriminantError, datasets, discriminant, families, from_statistics, load


def words(report):
    """The text without its line breaks."""
    return " ".join(str(report).split())


def table(summary, title):
    (found,) = [frame for frame in summary.tables if frame.attrs["title"].startswith(title)]
    return found


def titles(summary):
    return " | ".join(frame.attrs["title"] for frame in summary.tables)


@pytest.fixture
def unequal_spreads(normal_frame):
    data = normal_frame([15, 100], 4, spread=0)
    data.loc[data.g == "g00", data.columns[:4]] *= 3
    return data


@pytest.mark.parametrize("sizes", [[20, 20], [15, 15, 15]])
def test_nothing_that_selection_spoils_is_printed(normal_frame, sizes):
    fit = discriminant("g ~ .", normal_frame(sizes, 6, spread=0.3)).stepwise()
    for summary in (fit.summary(full=True), fit.canonical().summary()):
        columns = [name for frame in summary.tables for name in frame]
        assert not [name for name in columns if re.match(r"pvalue|PR\(", name)]
        assert not re.search("Distance|corrected|Box", summary.as_markdown())
        assert words(summary).count("permutation_test()") == 1
    assert fit.manova()["pvalue"].between(0, 1).all()
    assert "pvalue" in fit.steps
    assert "pvalue" in fit.canonical().tests


def test_the_unequal_test_on_one_variable_is_welchs(small):
    test = discriminant("g ~ x", small).hotelling(equal_cov=False).iloc[0]
    welch = stats.ttest_ind(small.x[:7], small.x[7:], equal_var=False)
    assert test[["F", "df_denom", "pvalue"]].tolist() == approx(
        [welch.statistic**2, welch.df, welch.pvalue]
    )


def test_the_unequal_test_refuses_a_singular_covariance(small):
    fit = discriminant("g ~ x + y", small.assign(y=small.y.mask(small.g == "b", 3)))
    with pytest.raises(DiscriminantError, match="'y' is constant in group 'b'"):
        fit.hotelling(equal_cov=False)


def test_unequal_covariances_add_their_own_test(unequal_spreads, flies):
    fit = discriminant("g ~ .", unequal_spreads)
    summary = fit.summary()
    printed = table(summary, "Hotelling's T2 for unequal")
    assert printed["pvalue"].equals(fit.hotelling(equal_cov=False)["pvalue"])
    assert "Covariances look unequal" in words(summary)
    assert "ANOVA" in titles(summary)
    assert "Bias-corrected" not in words(summary)
    assert "unequal" not in words(flies.summary())


def test_a_quadratic_rule_prints_no_test_that_pools(unequal_spreads):
    summary = discriminant("g ~ .", unequal_spreads, covariance="separate").summary()
    assert re.findall("ANOVA|Hotelling[^|(]*", titles(summary)) == [
        "Hotelling's T2 for unequal covariances "
    ]


@pytest.mark.parametrize("extra", ["f", "dummy", "f + x0:f"])
def test_indicators_stay_out_of_the_verdict(normal_frame, extra):
    data = normal_frame([40, 40], 3)
    data["f"] = np.where(np.arange(80) % 7 == 0, "u", "v")
    data["dummy"] = (data.f == "u").astype(int)
    verdict = re.compile(r"Box's M (\S+), p (\S+),")
    without = discriminant("g ~ x0 + x1 + x2", data)
    printed = verdict.search(words(discriminant(f"g ~ x0 + x1 + x2 + {extra}", data).summary()))
    assert printed.groups() == verdict.search(words(without.summary())).groups()
    assert float(printed[1]) == approx(without.box_m().statistic, abs=0.005)


def test_the_verdict_holds_its_level_in_small_groups(normal_frame):
    fits = [discriminant("g ~ .", normal_frame([12] * 3, 10, seed=seed)) for seed in range(30)]
    assert sum(fit.box_m().pvalue < 0.05 for fit in fits) >= 8
    assert sum("look equal" in words(fit.summary()) for fit in fits) >= 26


@pytest.mark.parametrize(
    ("missing", "named", "can_be_kept"),
    [
        ({"x": [0, 1], "y": [1]}, "2 rows lack 'x', 1 lacks 'y'", True),
        ({"x": [0], "y": [1]}, "1 row lacks 'x', 1 lacks 'y'", True),
        ({"x": [0], "y": [0]}, "1 row lacks 'x', 1 lacks 'y'", False),
        ({"g": [0]}, "1 row lacks 'g'", False),
        ({"g": [0, 1], "x": [0]}, "2 rows lack 'g', 1 lacks 'x'", False),
    ],
)
def test_the_columns_that_cost_rows_are_named(small, missing, named, can_be_kept):
    for column, rows in missing.items():
        small[column] = small[column].mask(small.index.isin(rows))
    text = words(discriminant("g ~ x + y", small).summary())
    assert named in text
    assert ('missing="use"' in text) == can_be_kept


def test_exports_and_tables_are_whole(normal_frame):
    """The shape of the forensic glass: six groups and nine predictors."""
    fit = discriminant("g ~ .", normal_frame([70, 76, 17, 13, 9, 29], 9))
    summary = fit.summary(full=True)
    assert "Showing" in str(summary)
    assert table(summary, "Classification functions").equals(fit.params.T)
    assert len(table(summary, "Hotelling's T2, closest")) == 15
    assert table(summary, "Standardized").equals(fit.canonical().standardized)
    for export in (summary.as_latex, summary.as_csv, summary.as_html, summary.as_markdown):
        assert "Showing" not in export()
    assert all(repr(value) in summary.as_csv() for value in fit.params.loc["x8"].tolist())


def test_boxs_csv_holds_full_numbers(iris):
    test = iris.box_m()
    cells = {cell for row in csv.reader(io.StringIO(test.summary().as_csv())) for cell in row}
    figures = [test.statistic, test.pvalue, test.pooled_log_determinant, *test.log_determinants]
    assert {repr(figure) for figure in figures} <= cells


@pytest.mark.parametrize("groups", [2, 6])
def test_names_like_our_own_are_left_alone(normal_frame, groups):
    data = normal_frame([20] * groups, 2)
    data["x1"] *= 1e-7

    def exports(first, second):
        named = data.rename(columns={"x0": first, "x1": second})
        named["g"] = data.g.replace({"g00": first, "g01": second})
        costs = 1 + np.tri(groups) - 2 * np.eye(groups)
        fit = discriminant("g ~ .", named, costs=costs)
        reports = [fit.summary(full=True), fit.pairwise().summary(), fit.canonical().summary()]
        return [report.as_markdown() for report in reports]

    # These names sort as "error" and "pvalue" do, and mean nothing to us.
    for ours, neutral in zip(exports("error", "pvalue"), exports("erxxr", "pvxxue")):
        assert ours == neutral.replace("erxxr", "error").replace("pvxxue", "pvalue")


def test_two_groups_get_wilks_lambda_and_the_canonical_correlation(flies):
    wilks = 1 / (1 + 38.7301 / 20)  # from York's T2
    expected = f"Wilks' lambda {wilks:.4f}, canonical correlation {(1 - wilks) ** 0.5:.4f}"
    assert expected in words(flies.summary())
    assert len(str(flies.summary()).splitlines()) <= 75


def test_digits(flies):
    text = words(flies.summary(digits=2))
    assert "6.47 5.32" in text
    assert "Wilks' lambda 0.34," in text
    assert "5.82326*trait1" in text
    for digits in (0, -1, 2.5, "4"):
        with pytest.raises(DiscriminantError, match="digits"):
            flies.summary(digits=digits)


def test_the_full_summary(iris):
    summary = iris.summary(full=True)
    spreads = datasets.load_iris().groupby("species", observed=True).std()
    assert table(summary, "Standard deviations").to_numpy() == approx(spreads.to_numpy())
    assert table(summary, "One-way")["F"].equals(iris.univariate()["F"])
    assert table(summary, "Structure").equals(iris.canonical().structure)
    assert table(summary, "Centroids").equals(iris.canonical().centroids)
    assert "Centroids" not in titles(iris.summary())


def test_equations_have_their_own_names(iris, small):
    assert re.findall(r"(\S+) = ", str(iris.summary())) == ["score1", "score2", "score3"]
    assert "versicolor if score3 >=" in str(iris.summary())
    clashing = discriminant("g ~ score + y", small.rename(columns={"x": "score"}))
    assert "a if discriminant_score >=" in str(clashing.summary())


def test_a_zone_in_an_equation_is_not_repeated(flies):
    careful = flies.with_rule(doubt=0.05)
    lower = careful.doubtful_bounds().table("standard")["lower"].item()
    assert str(careful.summary()).count(f"{lower:.6g}") == 1
    assert "Doubtful region" not in titles(careful.summary())


def test_the_zone_is_on_the_scale_of_the_classification_functions(normal_frame):
    data = normal_frame([40] * 5, 3)
    fit = discriminant("g ~ .", data, priors=[0.4, 0.3, 0.1, 0.1, 0.1], doubt=0.1)
    zones = table(fit.summary(), "Doubtful region")
    scores = data.iloc[:, :3] @ fit.params.iloc[1:] + fit.params.iloc[0]
    winner = scores.idxmax(axis=1)
    doubtful = pd.Series(False, data.index)
    for (first, second), zone in zones.iterrows():
        inside = (scores[first] - scores[second]).between(zone["lower"], zone["upper"])
        doubtful |= inside & winner.isin([first, second])
    assert doubtful.any()
    assert doubtful.equals(fit.predict() == "doubtful")


@pytest.mark.parametrize(
    "options",
    [
        {"family": "kernel"},
        {"family": "robust"},
        {"shrinkage": 0.2},
        {"subject": np.arange(150) // 5},
    ],
)
def test_one_note_explains_all_that_is_left_out(options):
    text = words(discriminant("species ~ .", datasets.load_iris(), **options).summary(full=True))
    assert text.count("left out") == 1
    assert "pvalue" not in text


def test_describe_is_what_pandas_gives(small):
    weights = np.arange(12) % 3 + 1
    described = discriminant("g ~ x + y", small, weights=weights).describe()
    repeated = small.loc[small.index.repeat(weights)].melt("g", ["x", "y"])
    expected = repeated.groupby(["g", "variable"])["value"].agg(["count", "mean", "std"])
    pd.testing.assert_frame_equal(described, expected, check_index_type=False)


def test_describe_reads_the_rows_if_the_fit_kept_only_the_pooled_scatter(normal_frame):
    data = normal_frame([3] * 150, 130)
    described = discriminant("g ~ .", data).describe()
    assert described["std"].to_numpy() == approx(data.groupby("g").std().to_numpy().ravel())


def test_describe_refuses_what_a_table_did_not_give(flies):
    with pytest.raises(DiscriminantError, match="own standard deviations"):
        from_statistics(flies.means, flies.cov(), flies.counts).describe()


def test_describe_counts_only_what_was_observed(small):
    small["y"] = small.y.mask(small.index.isin([0, 8]))
    described = discriminant("g ~ x + y", small, missing="use").describe()
    expected = small.groupby("g")["y"].agg(["count", "mean", "std"])
    assert described.xs("y", level="variable").to_numpy() == approx(expected.to_numpy())


def test_a_rule_without_an_equation_says_what_it_is(small):
    text = words(discriminant("g ~ x + y", small, family=families.Kernel(0.5)).summary())
    assert "bandwidth=0.5" in text
    assert "no short equation" in text


def test_the_distance_has_an_interval_unless_the_tails_are_heavy(flies, normal_frame):
    low, high = flies.hotelling().iloc[0][["distance_low", "distance_high"]]
    assert f"95% CI {low:.4g} to {high:.4g}" in words(flies.summary())
    data = normal_frame([60, 60], 3)
    data.iloc[:, :3] = np.random.default_rng(0).lognormal(size=(120, 3))
    assert "Bias-corrected" not in words(discriminant("g ~ .", data).summary())


def test_the_unequal_test_is_withheld_from_a_group_that_is_too_small(normal_frame):
    data = normal_frame([7, 100], 4, spread=0)
    data.loc[data.g == "g00", data.columns[:4]] *= 5
    summary = discriminant("g ~ .", data).summary()
    assert "for unequal" not in titles(summary)
    assert "p-values for the means are rough" in words(summary)


def test_classification_functions_keep_their_digits_far_from_the_origin(normal_frame):
    data = normal_frame([20] * 5, 2)
    data["x0"] += 1000
    fit = discriminant("g ~ .", data)
    lines = str(fit.summary()).partition("Classification functions")[2].splitlines()[4:9]
    printed = np.array([line.split()[1:] for line in lines], dtype=float)
    rows = np.column_stack([np.ones(len(data)), data[["x0", "x1"]]])
    assert rows @ printed.T == approx(rows @ fit.params.to_numpy(), abs=0.01)


def test_a_tiny_group_beside_a_large_one_makes_the_pooled_tests_rough(normal_frame):
    assert "are rough" in words(discriminant("g ~ .", normal_frame([8, 100], 6)).summary())
    assert "are rough" not in words(discriminant("g ~ .", normal_frame([8, 8], 6)).summary())


def test_subjects_are_named_and_counted(normal_frame, tmp_path):
    data = normal_frame([20, 30], 2)
    data["bird"] = data.g + (np.arange(50) % 4).astype(str)
    data.loc[data.bird == "g003", "bird"] = "g002"
    fit = discriminant("g ~ x0 + x1", data, subject="bird")
    summary = fit.summary()
    assert "Subjects: 7, by bird" in words(summary)
    assert table(summary, "Group sizes")["subjects"].tolist() == [3, 4]
    unnamed = discriminant("g ~ x0 + x1", data, subject=data.bird.to_numpy())
    assert "Subjects: 7, as given" in words(unnamed.summary())
    fit.save(tmp_path / "model.json")
    assert "Subjects: by bird" in words(load(tmp_path / "model.json").summary())


def test_sensitivity_and_specificity_are_also_given_among_the_decided(normal_frame):
    data = normal_frame([40, 60], 2, spread=0)
    data["x0"] += data.g == "g01"
    fit = discriminant("g ~ .", data)
    assert "Withheld" not in words(fit.summary())
    assert "Withheld rows count against" in words(fit.with_rule(doubt=0.1).summary())
    decisions = fit.predict(data, min_posterior=0.7).astype(str)
    right = (decisions == data.g)[decisions != "doubtful"].groupby(data.g).mean()
    rates = fit.error_rates(data=data, min_posterior=0.7, positive="g00")
    expected = f"decided, sensitivity is {right['g00']:.4f} and specificity is {right['g01']:.4f}."
    assert expected in words(rates)
    assert "were decided" not in words(fit.error_rates(min_posterior=1))


def test_a_tuning_note_names_only_what_was_chosen(normal_frame):
    data = normal_frame([20, 20], 2)
    kernel = discriminant("g ~ .", data, family="kernel")
    assert f"chose bandwidth={kernel.family.bandwidth:g} from 6" in words(kernel.summary())
    assert "auto" not in words(kernel.summary())
    blend = discriminant("g ~ .", data, pooling="auto")
    assert f"chose pooling={blend.pooling:g} from" in words(blend.summary())


def test_bounds_from_folds_are_not_called_leave_one_out(normal_frame):
    fit = discriminant("g ~ .", normal_frame([30, 30], 2), shrinkage=0.2, doubt=0.1)
    text = words(fit.summary())
    assert "Doubt: held-out margins, for 10% errors per group" in text
    assert "leave-one-out" not in text and '"loo"' not in text


def test_a_summary_with_costs_gives_the_expected_cost(normal_frame):
    fit = discriminant("g ~ .", normal_frame([30, 30], 2, spread=0))
    assert "expected cost" not in words(fit.summary())
    dear = fit.with_rule(costs=[1, 3])
    first, second = dear.error_rates().by_group["error"]
    assert f"expected cost of an item is {(first + 3 * second) / 2:.4g}." in words(dear.summary())


def test_a_quadratic_rule_without_tests_says_that_wilks_lambda_pools(normal_frame):
    fit = discriminant("g ~ .", normal_frame([30, 30], 2), covariance="separate", family="robust")
    assert "With the covariances pooled: Wilks' lambda" in words(fit.summary())


def test_the_steps_come_with_their_thresholds(normal_frame):
    fit = discriminant("g ~ .", normal_frame([30, 30], 3))
    both = fit.stepwise(enter=0.05, stay=0.1)
    assert "at p = 0.05 to enter and p = 0.1 to stay." in words(both.summary())
    assert "at F = 3.84 to enter." in words(fit.stepwise("forward", by="F").summary())


def test_roys_row_says_where_its_p_value_comes_from(iris):
    summary = iris.summary()
    roy = table(summary, "Multivariate").loc["Roy"]
    assert roy["pvalue"] > stats.f.sf(roy["F"], roy["df_num"], roy["df_denom"])
    assert "only an upper bound" in words(summary)
    assert "only an upper bound" in summary.as_latex()


@pytest.mark.parametrize("sign", [1, -1])
def test_an_axis_that_opposes_the_equation_is_pointed_out(small, sign):
    fit = discriminant("g ~ x + y", small.assign(x=sign * small.x, y=sign * small.y))
    opposed = fit.pairwise().coefficients["x"].item() * fit.canonical().coefficients.iloc[0, 0] < 0
    assert opposed == (sign == 1)
    assert ("opposite signs" in words(fit.summary(full=True))) == opposed
