"""A scikit-learn estimator over the same fit and the same decision rule.

This file keeps scikit-learn's conventions for X, y and fitted attributes. `api/adapter.py` does the
fitting and the scoring.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dfdiscrim.api.adapter import Unlabelled, fit_with_any_weights, read_weights
from dfdiscrim.api.fitting import ModelOptions
from dfdiscrim.arguments import whole
from dfdiscrim.arrays import Array, for_each, pick_rows, spans
from dfdiscrim.data.reader import Request
from dfdiscrim.errors import DiscriminantError, import_extra
from dfdiscrim.families.base import Family
from dfdiscrim.frames.columns import MOST_CELLS_COPIED
from dfdiscrim.frames.tables import as_frame
from dfdiscrim.results.options import Costs, Data, Priors
from dfdiscrim.results.result import DiscriminantResult

import_extra("sklearn", "sklearn")

from sklearn.base import (  # noqa: E402
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data  # noqa: E402


class DiscriminantClassifier(
    ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Discriminant analysis as a scikit-learn classifier and transformer.

    Parameters
    ----------
    formula : str, optional
        The right side of a formula on the columns of X, which are x0, x1, ... if they have no
        names. By default every column is used.
    priors : {"proportional", "equal", "minimax"}, mapping or sequence, default "proportional"
        Each class's prior probability, by label or in sorted order. None is "proportional".
    costs : mapping, sequence or matrix, optional
        The cost of misclassifying a member of each class, or a matrix with true classes as rows.
    family : str or Family, default "normal"
        The model of each class's density, as in `dfdiscrim.discriminant`.
    covariance : {"pooled", "separate"} or matrix, optional
        One covariance (the default), one for each class, or a known one.
    shrinkage : float or "auto", optional
        From 0 to 1: how far to shrink correlations toward zero. By default there is none, unless
        the pooled covariance has no inverse; it is then "auto", with a warning.
    pooling : float or "auto", optional
        From 0 to 1: how far to blend separate covariances with the pooled one.
    missing : {"raise", "drop", "use"}, default "raise"
        Refuse incomplete rows, leave them out of the fit, or use the values that they have. Only
        with "use" can they be classified.
    n_components : int, optional
        How many canonical axes `transform` gives. By default it gives all.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, in sorted order.
    result_ : DiscriminantResult
        The whole analysis, with its `summary`, `error_rates` and `plot`.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if all are text.

    See Also
    --------
    dfdiscrim.discriminant : The same fit from a formula and a frame.

    Examples
    --------
    >>> from dfdiscrim import datasets
    >>> iris = datasets.load_iris()
    >>> model = DiscriminantClassifier("log(petal_length) + petal_width").fit(iris, iris.species)
    >>> model.predict(iris.head(1)).tolist()
    ['setosa']
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        priors: Priors | None = "proportional",
        costs: Costs = None,
        family: str | Family = "normal",
        covariance: Literal["pooled", "separate"] | ArrayLike | None = None,
        shrinkage: float | Literal["auto"] | None = None,
        pooling: float | Literal["auto"] | None = None,
        missing: Literal["raise", "drop", "use"] = "raise",
        n_components: int | None = None,
    ) -> None:
        self.formula = formula
        self.priors = priors
        self.costs = costs
        self.family = family
        self.covariance = covariance
        self.shrinkage = shrinkage
        self.pooling = pooling
        self.missing = missing
        self.n_components = n_components

    def fit(
        self, X: ArrayLike | Data, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> DiscriminantClassifier:
        """Fit to the rows of X, whose labels are y.

        Parameters
        ----------
        X : array_like or DataFrame of shape (n_samples, n_features)
            The predictors. A frame may hold text and categories.
        y : array_like of shape (n_samples,)
            Each row's class.
        sample_weight : array_like of shape (n_samples,), optional
            Whole numbers say how often each row occurs. Other weights, as boosting passes them,
            are scaled to average 1, and `result_` then holds no rows.

        Returns
        -------
        DiscriminantClassifier
            This estimator, fitted.

        Examples
        --------
        >>> DiscriminantClassifier().fit([[1], [2], [4], [6]], [0, 0, 1, 1]).classes_
        array([0, 1])
        """
        if y is None:
            raise DiscriminantError(
                "DiscriminantClassifier requires y to be passed, but the target y is None."
            )
        if "~" in str(self.formula).strip()[1:]:
            raise DiscriminantError(
                "The groups come from y. Give only the right side of the formula, as 'x + z'."
            )

        # Read X, the weights and y.
        frame = self._training_frame(X)
        weights = None
        are_whole = True
        if sample_weight is not None:
            weights, are_whole = read_weights(sample_weight, len(frame))
        labels, groups = _classes_of(y, len(frame), weights)
        if self.formula is not None:  # a named Series keeps its column out of the dot
            groups = pd.Series(groups, frame.index, name=getattr(y, "name", None))

        # Fit.
        options = ModelOptions.checked(self.family, self.covariance, self.shrinkage, self.pooling)
        formula = "." if self.formula is None else self.formula
        request = Request(
            formula,
            groups,
            weights,
            self.missing,
            options.admit,
            whole_weights=are_whole,
            pooled_suffices=options.pooled_suffices,
        )
        priors = "proportional" if self.priors is None else self.priors
        may_shrink = self.shrinkage is None
        fit = fit_with_any_weights(request, frame, options, priors, self.costs, may_shrink)

        # Set the fitted attributes.
        axes = min(len(fit.variables), len(fit.groups) - 1)
        if self.n_components is not None:
            axes = whole("n_components", self.n_components, 1, axes)
        self._n_features_out = axes
        self._answers = Unlabelled(fit)
        in_fit = fit.groups.category_codes
        self.classes_ = labels if in_fit is None else labels[in_fit]
        self.result_ = DiscriminantResult(fit)
        return self

    def predict(self, X: ArrayLike | Data) -> Array:
        """Give each row the class of least expected cost.

        Parameters
        ----------
        X : array_like or DataFrame of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.

        Examples
        --------
        >>> model = DiscriminantClassifier().fit([[1], [2], [4], [6]], ["a", "a", "b", "b"])
        >>> model.predict([[3], [4]]).tolist()
        ['a', 'b']
        """
        frame = self._frame(X)
        return self.classes_.take(self._answers.decisions(frame))

    def predict_proba(self, X: ArrayLike | Data) -> Array:
        """Give each row's posterior probabilities.

        Parameters
        ----------
        X : array_like or DataFrame of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.

        Examples
        --------
        >>> model = DiscriminantClassifier().fit([[1], [2], [4], [6]], [0, 0, 1, 1])
        >>> model.predict_proba([[3.25]]).round(2)
        array([[0.5, 0.5]])
        """
        frame = self._frame(X)
        return self._answers.posteriors(frame)

    def predict_log_proba(self, X: ArrayLike | Data) -> Array:
        """Give the logs of the posterior probabilities, accurate however small those are.

        Parameters
        ----------
        X : array_like or DataFrame of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The logs, in the order of `classes_`.

        Examples
        --------
        >>> model = DiscriminantClassifier().fit([[1], [2], [4], [6]], [0, 0, 1, 1])
        >>> model.predict_log_proba([[3.25]]).round(2)
        array([[-0.69, -0.69]])
        """
        frame = self._frame(X)
        return self._answers.log_posteriors(frame)

    def decision_function(self, X: ArrayLike | Data) -> Array:
        """Give the scores whose largest is the predicted class, with priors and costs included.

        For a linear rule and complete rows they are ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : array_like or DataFrame of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            With two classes there is one score, which is positive for the second. Without costs
            it is the log odds.

        Examples
        --------
        >>> model = DiscriminantClassifier().fit([[1], [2], [4], [6]], [0, 0, 1, 1])
        >>> model.decision_function([[3], [4]]).round(2)
        array([-0.7,  2.1])
        """
        frame = self._frame(X)
        return self._answers.preferences(frame)

    def transform(self, X: ArrayLike | Data) -> Array:
        """Give each row's canonical scores, which have unit variance within classes.

        Parameters
        ----------
        X : array_like or DataFrame of shape (n_samples, n_features)
            The rows to project.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The scores, as ``result_.canonical().scores(X)`` gives them. With ``missing="use"``,
            those of an incomplete row are NaN.

        Examples
        --------
        >>> model = DiscriminantClassifier().fit([[1], [2], [4], [6]], [0, 0, 1, 1])
        >>> model.transform([[1], [6]]).round(2)
        array([[-2.01],
               [ 2.46]])
        """
        frame = self._frame(X)
        return self._answers.canonical_scores(frame, self._n_features_out)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns that `transform` gives.

        Parameters
        ----------
        input_features : array_like of str, optional
            The names of the columns of X. They are only checked against those at the fit.

        Returns
        -------
        ndarray of str objects
            "LD1", "LD2" and so on.

        Examples
        --------
        >>> model = DiscriminantClassifier().fit([[1], [2], [4], [6]], [0, 0, 1, 1])
        >>> model.get_feature_names_out().tolist()
        ['LD1']
        """
        count = len(super().get_feature_names_out(input_features))
        return np.array([f"LD{axis + 1}" for axis in range(count)], dtype=object)

    @property
    def coef_(self) -> Array:
        """The slopes of `decision_function`: a row for each class, or one row for two classes.

        There is a column for each of X, which is 0 if the fit left that column out. Only a linear
        rule on numeric columns as they stand has them.
        """
        check_is_fitted(self)
        return self._answers.on_columns(self._columns)[0]

    @property
    def intercept_(self) -> Array:
        """The constants of `decision_function`, one for each row of `coef_`."""
        check_is_fitted(self)
        return self._answers.on_columns(self._columns)[1]

    @property
    def priors_(self) -> Array:
        """Each class's prior probability."""
        check_is_fitted(self)
        return self.result_.priors.to_numpy()

    @property
    def means_(self) -> Array:
        """Classes x variables, which are the columns of ``result_.means``."""
        check_is_fitted(self)
        return self.result_.means.to_numpy()

    @property
    def xbar_(self) -> Array:
        """The variables' means over all rows, on which `transform` is centred."""
        check_is_fitted(self)
        return self._answers.fit.model.axes.origin.copy()

    @property
    def scalings_(self) -> Array:
        """Variables x axes: `transform` multiplies the centred variables by these."""
        check_is_fitted(self)
        return self._answers.fit.model.axes.coefficients.copy()

    @property
    def explained_variance_ratio_(self) -> Array:
        """The share of the variance between classes on each axis of `transform`."""
        check_is_fitted(self)
        return self._answers.fit.model.axes.proportion[: self._n_features_out].copy()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "use"
        return tags

    def _training_frame(self, X: Any) -> pd.DataFrame:
        """A frame keeps its own types, so that formulas can use text and categories."""
        if _is_table(X):
            X = as_frame(X)
            validate_data(self, X, skip_check_array=True)
        elif _is_matrix(X) and len(X) > 1 and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
        else:
            X = validate_data(self, X, ensure_all_finite=False, ensure_min_samples=2)
        names = getattr(self, "feature_names_in_", None)
        if names is None:
            names = [f"x{column}" for column in range(self.n_features_in_)]
        self._columns = pd.Index(names, dtype=object)

        # The fit keeps its rows, so a large array is copied here, in the order that it is read.
        is_wide = self.formula is None and X.shape[1] > len(X)  # the fit copies a wide frame too
        if isinstance(X, np.ndarray) and X.size > MOST_CELLS_COPIED and not is_wide:
            X = _copy_by_column(X)
        frame = self._named(X)
        if self.formula is None and not _is_matrix(X):  # dummies are numbers, with coefficients
            dummies = [name for name, dtype in frame.dtypes.items() if dtype.kind == "b"]
            frame = frame.astype(dict.fromkeys(dummies, float)) if dummies else frame
        return frame

    def _frame(self, X: Any) -> pd.DataFrame:
        """New rows, checked against those of the fit and under the same names."""
        if not self._is_as_at_the_fit(X):
            check_is_fitted(self)
            if _is_table(X):
                X = as_frame(X)
                validate_data(self, X, reset=False, skip_check_array=True)
            else:
                X = validate_data(self, X, reset=False, ensure_all_finite=False)
        return self._named(X)

    def _named(self, X: Array | pd.DataFrame) -> pd.DataFrame:
        if isinstance(X, np.ndarray):
            return pd.DataFrame(X, columns=self._columns, copy=False)
        return X if _same(X.columns, self._columns) else X.set_axis(self._columns, axis=1)

    def _is_as_at_the_fit(self, X: Any) -> bool:
        """Whether X is sure to pass scikit-learn's checks."""
        if not hasattr(self, "result_"):
            return False
        if hasattr(self, "feature_names_in_"):
            return isinstance(X, pd.DataFrame) and _same(X.columns, self._columns)
        return _is_matrix(X) and X.shape[1] == self.n_features_in_


def _is_matrix(X: Any) -> bool:
    """Whether scikit-learn's checks of an array, which outlast a small job, would let it pass."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiu" and X.size > 0


def _is_table(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or hasattr(X, "to_pandas")


def _same(first: pd.Index, second: pd.Index) -> bool:
    return bool(first.tolist() == second.tolist())


def _classes_of(y: Any, rows: int, weights: Array | None) -> tuple[Array, Any]:
    """The distinct labels in order, and each row's as a Categorical."""
    labels = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
    if len(labels) != rows:
        raise DiscriminantError(
            f"X has {rows:,} rows and y has {len(labels):,} labels. Give one label for each row."
        )
    codes, found = pd.factorize(labels, sort=True)
    if labels.dtype.kind not in "iub":
        if (codes < 0).any():
            raise DiscriminantError("y has missing labels (NaN). Drop those rows from X and y.")
        check_classification_targets(np.tile(found, 3))  # repeated, or it warns of unique labels
    in_use = codes if weights is None else codes[weights > 0]
    if in_use.min() == in_use.max():
        raise DiscriminantError("y holds one class only. Discriminant analysis needs at least two.")
    groups = pd.Categorical.from_codes(codes, found, validate=False)
    return np.asarray(found, dtype=labels.dtype), groups


def _copy_by_column(values: Array) -> Array:
    """The result keeps its rows, which the caller may overwrite, and reads them by column."""
    copy = np.empty(values.shape[::-1], values.dtype)
    for_each(lambda rows: pick_rows(values[rows].T, None, out=copy[:, rows]), spans(*values.shape))
    return copy.T
