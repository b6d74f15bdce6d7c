"""A trained model: its classifier, its rule, and what follows from them on demand."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.estimation import estimate_gaussian
from dfdiscrim.model.bounds import bounds_for, with_pattern_bounds
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.fitted_typicality import typicality_of
from dfdiscrim.model.minimax import minimax_priors
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.rule import Bounds, Doubt, Rule
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.training import fit_classifier, resample
from dfdiscrim.model.typicality import ScaledF, Typicality
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.stats.canonical import CanonicalAxes, canonical_axes


def train(
    specification: Specification, data: Dataset, rule: Rule, doubt: Doubt | Bounds | None
) -> Model:
    """Fit a classifier, and settle its calibration, minimax priors and bounds."""
    held_out = resample(fit_classifier(specification, data), data)
    return settled(held_out, rule, doubt, calibrates=specification.is_calibrated)


def settled(
    held_out: Predictions, rule: Rule, doubt: Doubt | Bounds | None, *, calibrates: bool
) -> Model:
    """The model once it has learned all that it takes from its held-out scores."""
    if calibrates:
        held_out.data.rows("Calibration")
        held_out = held_out.calibrated()
    return Model(held_out, rule).with_rule(rule, doubt)


def train_again(specification: Specification, rule: Rule, data: Dataset) -> Model:
    """Train on other rows, or in another way, for what was asked of a settled rule."""
    return train(specification, data, rule, rule.doubt)


@dataclass(frozen=True, eq=False)
class Model:
    """What training gave. It never changes: another rule makes another Model.

    Bounds, minimax priors and the distribution of typicality are functions of `held_out`. A model
    from a file has no rows to work them out from, and takes them from the `saved_` fields.
    `stated_bounds` were set for this classifier elsewhere, and passed in as `doubt=`.
    """

    held_out: Predictions
    rule: Rule
    saved_rule: Rule | None = None
    saved_typicality: ScaledF | None = None
    saved_rows: Predictions | None = None
    stated_bounds: tuple[Bounds, ...] = ()

    @classmethod
    def of(cls, classifier: Classifier, data: Dataset, rule: Rule) -> Model:
        return cls(resample(classifier, data), rule)

    @property
    def classifier(self) -> Classifier:
        return self.held_out.classifier

    @property
    def data(self) -> Dataset:
        """The training set, which covers the whole design."""
        return self.held_out.data

    @cached_property
    def own_data(self) -> Dataset:
        """The training set in the classifier's variables."""
        return self.classifier.column_map.of_dataset(self.data)

    @cached_property
    def estimates(self) -> Gaussian:
        """The means and covariances to report."""
        classifier = self.classifier
        estimates = classifier.densities.estimates
        return estimates or estimate_gaussian(self.own_data, classifier.covariance)

    @cached_property
    def pooled(self) -> Gaussian:
        """The estimates with one covariance for all groups."""
        if self.estimates.is_pooled:
            return self.estimates
        self.data.need_counts("Pooling the covariances")
        classifier = self.classifier
        moments = classifier.densities.moments or classifier.moments
        options = replace(classifier.covariance, separate=False, pooling=0.0)
        shrinkage = np.array([self.estimates.shrinkage @ moments.shares])
        return estimate_gaussian(classifier.data.of_moments(moments), options, shrinkage)

    @cached_property
    def axes(self) -> CanonicalAxes:
        return canonical_axes(self.pooled)

    def typicality(self) -> Typicality:
        """Refuses if the model has none."""
        if self.saved_typicality is not None:
            return Typicality(self.saved_typicality)
        return typicality_of(self.held_out)

    def typicality_if_any(self) -> Typicality | None:
        try:
            return self.typicality()
        except DiscriminantError:
            return None

    def with_rule(self, rule: Rule, doubt: Doubt | Bounds | None) -> Model:
        """The same classifier under this rule, once that has all that it learns from the rows."""
        has_variables = len(self.classifier.columns) or not self.data.resampled
        if rule.source == "minimax" and has_variables:  # selection may leave a fold without any
            rule = replace(rule, priors=self._minimax_priors(rule.costs))
        bounds = self._bounds(doubt, rule) if isinstance(doubt, Doubt) else doubt
        typicality = None if rule.min_typicality is None else self.typicality()
        return replace(self, rule=replace(rule, bounds=bounds, typicality=typicality))

    def given_bounds(self, doubt: Doubt) -> Bounds | None:
        """Saved or stated bounds that meet this request."""
        saved = self.saved_rule and self.saved_rule.bounds
        given = [bounds for bounds in (saved, *self.stated_bounds) if bounds]
        return next((bounds for bounds in given if self._meets(bounds, doubt)), None)

    @property
    def rows_for_patterns(self) -> Predictions | None:
        """The training rows, if the rule will need them for patterns of missing values."""
        bounds = self.rule.bounds
        if bounds is None or bounds.for_pattern is None or not bounds.from_margins:
            return None
        held_out = self.saved_rows or self.held_out
        return None if held_out.data.sample is None else held_out

    def _minimax_priors(self, costs: Array) -> Array:
        saved = self.saved_rule
        if saved and saved.source == "minimax" and np.array_equal(saved.costs, costs):
            return saved.priors
        key = ("minimax", costs.tobytes())
        return self.held_out.remember(key, lambda: minimax_priors(self.held_out, costs))

    def _bounds(self, doubt: Doubt, rule: Rule) -> Bounds:
        given = self.given_bounds(doubt)
        saved = self.saved_rule
        if given and saved and given is saved.bounds and saved.choice == rule.choice:
            bounds = given
        else:  # tight limits hold only for the rule that they were set for
            bounds = bounds_for(self.held_out, doubt, rule, given and given.for_any_rule())
        if self.classifier.specification.uses_missing:
            return with_pattern_bounds(bounds, self.saved_rows or self.held_out, doubt, rule)
        return bounds

    def _meets(self, bounds: Bounds, doubt: Doubt) -> bool:
        """Without rows there is no method to choose, so "auto" takes the one that was used."""
        request = bounds.request
        if request is None or replace(doubt, method=request.method) != request:
            return False
        if self.data.sample is None and doubt.method in ("auto", bounds.method):
            return True
        return doubt.method == request.method
