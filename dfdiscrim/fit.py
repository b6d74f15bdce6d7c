"""The state behind a result, and the one place that refuses what a fit cannot answer.

The classical tests assume independent, complete rows from normal groups, with columns that were
not chosen on those rows. A refusal names the assumption that fails. Its `what` is the call that is
refused, and `instead` a sentence on what to use.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.reader import Origin
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.formula.design import Design
from dfdiscrim.frames.labels import Levels
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.model import Model, settled, train
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.rule import Doubt, Rule
from dfdiscrim.model.specification import Specification
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.stats.hotelling import Pairs
from dfdiscrim.stats.manova import among_subsets
from dfdiscrim.stats.pairs import all_pairs, midpoints


@dataclass(frozen=True, eq=False)
class Fit:
    """A model with the names of its groups and columns. `advice_given` keeps the log short."""

    origin: Origin
    model: Model
    advice_given: set[str] = field(default_factory=set)

    @property
    def design(self) -> Design:
        return self.origin.design

    @property
    def groups(self) -> Levels:
        return self.origin.groups

    @property
    def classifier(self) -> Classifier:
        return self.model.classifier

    @property
    def rule(self) -> Rule:
        return self.model.rule

    @property
    def held_out(self) -> Predictions:
        return self.model.held_out

    @property
    def data(self) -> Dataset:
        return self.model.data

    @property
    def specification(self) -> Specification:
        return self.classifier.specification

    @property
    def variables(self) -> Sequence[Hashable]:
        """The names of the classifier's variables."""
        return self.classifier.data.variables.names

    @property
    def rule_name(self) -> str:
        return self.classifier.family.title(self.classifier.covariance)

    @property
    def leaves_columns_out(self) -> bool:
        """Whether selection passed over any column that could have been used."""
        classifier = self.classifier
        return len(classifier.columns) + len(classifier.redundant) < self.data.moments.width

    # Labels for tables

    def group_index(self) -> pd.Index:
        return self.groups.index.copy()

    def variable_index(self) -> pd.Index:
        return pd.Index(self.variables, tupleize_cols=False)

    def pair_index(self, pairs: Pairs) -> pd.MultiIndex:
        groups = [self.group_index()] * 2
        return pd.MultiIndex(groups, pairs, names=["first", "second"], verify_integrity=False)

    # Other fits of the same data

    def with_model(self, model: Model) -> Fit:
        return Fit(self.origin, model, self.advice_given)

    def calibrated(self) -> Fit:
        """Temperature scaling reads the fit's own held-out scores, so nothing is trained again."""
        return Fit(self.origin, settled(self.held_out, self.rule, self.rule.doubt, calibrates=True))

    def retrained(self, specification: Specification) -> Fit:
        """The same data and the same demands on the rule, under another specification."""
        doubt = self.rule.doubt
        if isinstance(doubt, Doubt) and specification.adapts:  # which no exact theory covers
            doubt = replace(doubt, method="auto")
        return Fit(self.origin, train(specification, self.data, self.rule, doubt))

    # Linear functions

    def linear(self, what: str, instead: str) -> Gaussian:
        if self.classifier.linear is None:
            raise DiscriminantError(
                f"{what} needs a linear rule, and this one is {self.rule_name}. {instead}"
            )
        return self.classifier.linear

    def score_zones(self, scale: str, instead: str) -> Array:
        """The lower bound, cut-off and upper bound (3 x pairs) of each linear function's score."""
        linear = self.linear(f"The {scale} scale", instead)
        pairs = all_pairs(len(self.groups))
        log_ratios = np.array(self.rule.zone(*pairs))
        return (log_ratios + midpoints(linear, pairs)) / self.divisor(scale)

    def divisor(self, scale: str) -> float:
        """Fisher's functions use the inverse of the scatter, not of the covariance."""
        if scale != "fisher":
            return 1.0
        self.data.need_counts("Fisher's scale")
        return max(self.data.moments.df, 1)

    # The assumptions of normal theory

    def two_group_theory(self, what: str, instead: str) -> Gaussian:
        """The textbook linear rule for two samples, of which the exact distributions speak."""
        if len(self.groups) > 2:
            raise DiscriminantError(
                f"{what} is for two groups, and there are {len(self.groups)}. {instead}"
            )
        self.data.need_counts(what)
        self.need_independent_rows(what)
        self.need_complete_rows(what)
        linear = self.linear(what, instead)
        if not self.classifier.is_textbook:
            raise DiscriminantError(
                f"{what} holds for the textbook linear rule only, not after selection, shrinkage "
                f"or another change to it. {instead}"
            )
        return linear

    def need_independent_rows(self, what: str) -> None:
        if self.data.has_subjects:
            raise DiscriminantError(
                f"{what} assumes independent rows, and the rows of a subject are not. Use "
                "permutation_test() and error_rates(), which keep subjects whole."
            )

    def need_complete_rows(self, what: str) -> None:
        if self.data.has_missing:
            raise DiscriminantError(
                f"{what} would count the cells that were filled in as if they had been observed. "
                'For the complete rows alone, fit with missing="drop".'
            )

    def need_ordinary_moments(self, what: str) -> None:
        """The rows are independent, and the model is built on their ordinary means and scatter."""
        self.data.need_counts(what)
        self.need_independent_rows(what)
        self.need_complete_rows(what)
        if self.classifier.column_map.matrix is not None:
            raise DiscriminantError(
                f"{what} does not hold for variables that were combined on these same rows. Use "
                "permutation_test() and error_rates(), which repeat that step."
            )
        if not self.classifier.family.tests_means:
            raise DiscriminantError(
                f"{what} is for normal groups, and this is the {self.rule_name} rule. Fit with "
                'family="normal", or judge by error_rates().'
            )

    def for_tests(self, what: str, *, known_too: bool = False) -> Gaussian:
        """The pooled model, if the classical tests hold for it."""
        self.need_ordinary_moments(what)
        covariance = self.classifier.covariance
        if covariance.shrinks:
            raise DiscriminantError(
                f"{what} does not hold for a shrunk covariance. Fit without shrinkage, or judge "
                "by error_rates()."
            )
        if covariance.known is not None and not known_too:
            raise DiscriminantError(
                f"{what} is for an estimated covariance, and this one is known. Use hotelling()."
            )
        return self.model.pooled


def may_print_tests(fit: Fit) -> bool:
    """After selection their p-values are only upper bounds, so a report names a sharper test."""
    try:
        fit.for_tests("A test", known_too=True)
    except DiscriminantError:
        return False
    return not fit.specification.adapts


def without_tests_note(fit: Fit) -> str:
    """One explanation for everything that is left out when `may_print_tests` is false."""
    if fit.data.moments.known:
        return "Tests need the group sizes. Give counts= to from_statistics()."
    where = "" if fit.data.sample else "On a fit that holds its rows, "
    note = (
        f"Normal theory does not hold {_departure(fit)}, so its tests and intervals are left out. "
        f"{where}permutation_test() tests whether the groups differ."
    )
    if fit.leaves_columns_out:
        note += " Like the held-out error rates, it repeats the selection."
    return note


def _departure(fit: Fit) -> str:
    """The first assumption that fails, as the end of "Normal theory does not hold ..."."""
    classifier = fit.classifier
    if fit.data.has_subjects:
        return "for several rows to a subject"
    if not classifier.family.tests_means:
        return f"for the {fit.rule_name} rule"
    if classifier.column_map.matrix is not None:
        return "for combinations of the columns"
    if fit.specification.adapts:
        return "after tuning" if fit.specification.is_tuned else "after selection"
    if classifier.covariance.shrinks:
        return "for a shrunk covariance"
    return "for incomplete rows"


def table_of_tests(fit: Fit, columns: dict[str, Array], index: pd.Index) -> pd.DataFrame:
    """The columns as a frame, with Bonferroni's bound over subsets on p-values after selection."""
    if fit.leaves_columns_out:
        kept = len(np.unique(fit.classifier.data.variables.terms))
        terms = len(fit.design.term_names)
        columns = columns | {
            name: among_subsets(values, kept, terms)
            for name, values in columns.items()
            if name.startswith(("pvalue", "PR("))
        }
    return pd.DataFrame(columns, index)
