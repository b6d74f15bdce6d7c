import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from dfdiscrim import DiscriminantError, DiscriminantWarning, datasets, discriminant
from dfdiscrim.sklearn import DiscriminantClassifier


@pytest.fixture
def flowers():
    """Iris with classes of 50, 50 and 30 rows, so that the priors matter."""
    iris = datasets.load_iris().head(130)
    return iris.drop(columns="species"), iris.species.astype(str)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"missing": "use"}])
def test_estimator_checks(options):
    results = estimator_checks.check_estimator(DiscriminantClassifier(**options), on_fail=None)
    names = {result["check_name"] for result in results}
    assert {"check_transformer_general", "check_sample_weights_shape"} <= names
    failed = [result for result in results if result["status"] == "failed"]
    assert [(result["check_name"], result["exception"]) for result in failed] == []


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_checks_of_names(check):
    getattr(estimator_checks, check)("DiscriminantClassifier", DiscriminantClassifier())


def test_it_is_the_same_fit(uneven):
    expected = discriminant(
        "g ~ u + v + f", uneven, priors="proportional", costs={"a": 5, "b": 1, "c": 1, "d": 2}
    )
    model = DiscriminantClassifier(". - w", costs={"a": 5, "b": 1, "c": 1, "d": 2}).fit(
        uneven, uneven.g
    )
    assert_allclose(model.predict_proba(uneven), expected.predict_proba())
    assert model.predict(uneven).tolist() == expected.predict().tolist()
    with pytest.raises(DiscriminantError, match="missing"):
        model.predict(uneven.assign(u=np.nan))


def test_in_pipelines_and_searches():
    iris = datasets.load_iris()
    values, labels = iris.drop(columns="species"), iris.species
    pipeline = make_pipeline(
        StandardScaler(), DiscriminantClassifier("x0 + x1 + x2 + x3", priors="equal")
    )
    assert cross_val_score(pipeline, values, labels, cv=LeaveOneOut()).sum() == 147
    search = GridSearchCV(
        DiscriminantClassifier(), {"formula": [None, "sepal_width"], "shrinkage": [0, "auto"]}
    )
    assert search.fit(values, labels).best_params_["formula"] is None


@pytest.mark.parametrize("first_row", [0, 50], ids=["three classes", "two classes"])
def test_coefficients_are_scikit_learns(flowers, first_row):
    values, labels = (each.iloc[first_row:] for each in flowers)
    model = DiscriminantClassifier(priors=None).fit(values, labels)
    peer = LinearDiscriminantAnalysis().fit(values, labels)
    # Releases of scikit-learn divide the covariance by n or by n - k.
    factor = model.coef_[0, 0] / peer.coef_[0, 0]
    assert np.isclose(factor, [1, 1 - len(peer.classes_) / len(values)]).any()
    assert_allclose(model.coef_, factor * peer.coef_)
    log_priors = np.log(peer.priors_)
    offsets = np.diff(log_priors) if first_row else log_priors
    assert_allclose(model.intercept_ - offsets, factor * (peer.intercept_ - offsets))

    scores = model.decision_function(values)
    assert scores.shape == peer.decision_function(values).shape
    assert_allclose(scores, (values.to_numpy() @ model.coef_.T + model.intercept_).squeeze())
    ratios = model.transform(values) / peer.transform(values)
    assert_allclose(np.abs(ratios), np.sqrt(factor))


@pytest.mark.parametrize(
    "options",
    [
        {"costs": [1, 1, 30]},
        {"costs": [[0, 1, 9], [1, 0, 40], [3, 2, 0]]},
        {"covariance": "separate", "costs": [1, 30, 1]},
        {"family": "kernel"},
        {"family": "auto"},
        {"missing": "use", "priors": "equal"},
    ],
)
def test_the_largest_score_is_the_prediction(flowers, options):
    values, labels = flowers
    values = values.iloc[:, :2]
    model = DiscriminantClassifier(**options).fit(values, labels)
    best = model.decision_function(values).argmax(axis=1)
    assert_array_equal(model.classes_[best], model.predict(values))
    assert model.predict(values).tolist() == model.result_.predict().tolist()
    assert_allclose(model.transform(values), model.result_.canonical().scores())


def test_a_dropped_column_has_a_coefficient_of_zero(flowers):
    values, labels = flowers
    padded = values.assign(twice=2 * values.petal_width)
    padded.insert(1, "constant", 1.0)
    with pytest.warns(DiscriminantWarning, match="Dropped"):
        model = DiscriminantClassifier().fit(padded, labels)
    expected = DiscriminantClassifier().fit(values, labels).coef_
    assert_allclose(model.coef_, np.insert(expected, [1, 4], 0, axis=1))
    named = DiscriminantClassifier("petal_width + sepal_length").fit(values, labels)
    alone = DiscriminantClassifier().fit(values.iloc[:, [0, 3]], labels)
    assert_allclose(named.coef_, np.insert(alone.coef_, [1, 1], 0, axis=1))


@pytest.mark.parametrize("options", [{"covariance": "separate"}, {"formula": "log(petal_width)"}])
def test_other_models_have_no_coefficients(flowers, options):
    assert not hasattr(DiscriminantClassifier(**options).fit(*flowers), "coef_")


@pytest.mark.parametrize("selector", [RFE, SelectFromModel])
def test_selectors_choose_as_with_scikit_learn(flowers, selector):
    ours = selector(DiscriminantClassifier()).fit(*flowers)
    theirs = selector(LinearDiscriminantAnalysis()).fit(*flowers)
    assert_array_equal(ours.get_support(), theirs.get_support())


def test_as_a_transformer(flowers):
    values, labels = flowers
    pipeline = make_pipeline(DiscriminantClassifier(n_components=1), LogisticRegression())
    pipeline.set_output(transform="pandas").fit(values, labels)
    scores = pipeline[0].transform(values.tail())
    assert scores.columns.tolist() == ["LD1"]
    assert scores.index.equals(values.tail().index)
    assert pipeline.score(values, labels) > 0.9
    with pytest.raises(DiscriminantError, match="n_components"):
        DiscriminantClassifier(n_components=3).fit(values, labels)


def test_a_column_named_like_y_is_used(flowers):
    values, labels = flowers
    model = DiscriminantClassifier().fit(values, labels.rename("petal_width"))
    assert model.coef_.all()


def test_whole_weights_are_repeated_rows(flowers):
    values, labels = flowers
    weights = np.arange(len(values)) % 3
    weighted = DiscriminantClassifier().fit(values, labels, sample_weight=weights)
    rows = values.index.repeat(weights)
    repeated = DiscriminantClassifier().fit(values.loc[rows], labels.loc[rows])
    assert_allclose(weighted.predict_proba(values), repeated.predict_proba(values))


def test_a_class_without_weight_is_left_out(flowers):
    values, labels = flowers
    model = DiscriminantClassifier().fit(values, labels, sample_weight=labels != "setosa")
    assert model.classes_.tolist() == ["versicolor", "virginica"]
    without = DiscriminantClassifier().fit(values.iloc[50:], labels.iloc[50:])
    assert_array_equal(model.predict(values), without.predict(values))


@pytest.mark.parametrize("scale", [1e-9, 1 / 130, 1e4])
def test_other_weights_are_relative(flowers, scale):
    values, labels = (each.iloc[50:] for each in flowers)
    weights = np.random.default_rng(0).exponential(size=len(values))
    model = DiscriminantClassifier().fit(values, labels, sample_weight=scale * weights)

    weights /= weights.mean()
    members = [(labels == label).to_numpy() for label in model.classes_]
    means = [np.average(values[rows], axis=0, weights=weights[rows]) for rows in members]
    residuals = values.to_numpy() - np.where(members[0][:, None], *means)
    covariance = residuals.T @ (weights[:, None] * residuals) / (len(values) - 2)
    slopes = np.linalg.solve(covariance, means[1] - means[0])
    log_odds = np.log(weights[members[1]].sum() / weights[members[0]].sum())
    assert model.result_.nobs == len(values)
    assert_allclose(model.coef_, [slopes])
    assert_allclose(model.intercept_, [log_odds - slopes @ (means[0] + means[1]) / 2])
    with pytest.raises(DiscriminantError, match="training rows"):
        model.result_.error_rates("kfold")
    with pytest.raises(DiscriminantError, match="whole numbers"):
        DiscriminantClassifier(family="kernel").fit(values, labels, sample_weight=weights)


@pytest.mark.parametrize("ensemble", [AdaBoostClassifier, BaggingClassifier])
@pytest.mark.parametrize("options", [{}, {"shrinkage": "auto"}])
def test_in_ensembles(flowers, ensemble, options):
    model = ensemble(DiscriminantClassifier(**options), n_estimators=10, random_state=0)
    assert model.fit(*flowers).score(*flowers) > 0.95


def test_missing_values(flowers):
    values, labels = flowers
    incomplete = values.mask(np.random.default_rng(0).random(values.shape) < 0.05)
    incomplete.iloc[0] = np.nan
    with pytest.raises(DiscriminantError, match="missing"):
        DiscriminantClassifier().fit(incomplete, labels)
    dropping = DiscriminantClassifier(missing="drop").fit(incomplete, labels)
    for method in (dropping.predict, dropping.transform, dropping.decision_function):
        with pytest.raises(DiscriminantError, match='first in row 0.*missing="use"'):
            method(incomplete)

    model = DiscriminantClassifier(missing="use", priors=[0.2, 0.5, 0.3]).fit(incomplete, labels)
    fit = discriminant(".", incomplete, labels, missing="use", priors=[0.2, 0.5, 0.3])
    assert_allclose(model.predict_proba(incomplete)[1:], fit.predict_proba()[1:])
    assert_allclose(model.predict_proba(incomplete)[0], [0.2, 0.5, 0.3])
    assert model.predict(incomplete)[0] == "versicolor"


@pytest.mark.parametrize("columns", [3, 60])
def test_a_singular_covariance_is_shrunk_unless_shrinkage_is_set(columns):
    labels = np.arange(40) % 2
    values = np.random.default_rng(0).standard_normal((40, columns))
    values[:, 1] = 1e-3 * labels
    with pytest.warns(DiscriminantWarning, match="no inverse"):
        model = DiscriminantClassifier().fit(values[:20], labels[:20])
    assert model.score(values[20:], labels[20:]) == 1
    with pytest.raises(DiscriminantError, match="perfectly|cannot be inverted"):
        DiscriminantClassifier(shrinkage=0).fit(values[:20], labels[:20])


@pytest.mark.parametrize("shape", [(40, 3), (30_000, 10), (20, 20_000)])
@pytest.mark.usefixtures("two_threads")
def test_the_callers_array_is_not_kept_and_answers_are_the_callers(shape):
    values = np.random.default_rng(0).standard_normal(shape)
    model = DiscriminantClassifier(shrinkage=0.5).fit(values, np.arange(len(values)) % 2)
    before = model.predict_proba(values)
    values[:] = 0
    assert_allclose(pickle.loads(pickle.dumps(model)).result_.predict_proba(), before)
    assert before.flags.writeable


def test_polars_categories_are_sorted(uneven):
    polars = pytest.importorskip("polars")
    frame = uneven[["u", "f"]].iloc[::-1]
    table = polars.from_pandas(frame).with_columns(polars.col("f").cast(polars.Categorical))
    labels = uneven.g.iloc[::-1]
    found = DiscriminantClassifier().fit(table, labels).result_.means
    expected = DiscriminantClassifier().fit(frame, labels).result_.means
    pd.testing.assert_frame_equal(found, expected)


def test_dummies_have_coefficients(uneven):
    values = pd.get_dummies(uneven[["u", "f"]], drop_first=True)
    model = DiscriminantClassifier().fit(values, uneven.g)
    expected = DiscriminantClassifier().fit(values.to_numpy(dtype=float), uneven.g)
    assert_allclose(model.coef_, expected.coef_)
    assert_allclose(model.predict_proba(values), expected.result_.predict_proba())


def test_a_missing_label_is_refused(flowers):
    values, labels = flowers
    with pytest.raises(DiscriminantError, match="missing labels"):
        DiscriminantClassifier().fit(values, labels.mask(labels.index == 3))


def test_the_attributes_of_scikit_learns_transformer():
    flowers = datasets.load_iris()[20:]
    X = flowers.drop(columns="species").to_numpy()
    ours = DiscriminantClassifier().fit(X, flowers.species)
    theirs = LinearDiscriminantAnalysis().fit(X, flowers.species)
    for name in ("priors_", "means_", "xbar_", "explained_variance_ratio_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name))
    assert_allclose((X - ours.xbar_) @ ours.scalings_, ours.transform(X), atol=1e-12)
