"""The limits of the canonical axes' loadings, from refits on bootstrap draws."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from dfdiscrim.data.splits import Bootstrap
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.fit import Fit
from dfdiscrim.progress import progress
from dfdiscrim.stats.canonical import CanonicalAxes, loading_limits, loadings_of
from dfdiscrim.training.held_out import HeldOut

_WHAT = "canonical().conf_int()"
_MOST_SHARE_FAILED = 0.25
_FEWEST_SUBJECTS = 3  # in a group; draws from fewer hardly vary


def loading_intervals(fit: Fit, axes: pd.Index, draws: int, seed: int) -> pd.DataFrame:
    _check_can_draw(fit)
    data = fit.data
    units = len(data.subjects.ids) if fit.origin.has_subjects else data.moments.counts.sum()
    strata = len(fit.groups) if not fit.origin.has_subjects or data.subjects.are_nested else 1
    drawn = _drawn_axes(fit, draws, seed)
    low, high = loading_limits(fit.axes, fit.pooled.covariances[0], drawn, units - strata, units)
    columns = {"estimate": loadings_of(fit.axes), "ci_low": low, "ci_high": high}
    labels = [["standardized", "structure"], axes, fit.variable_index()]
    index = pd.MultiIndex.from_product(labels, names=["loading", "axis", "variable"])
    by_axis = {name: values.transpose(0, 2, 1).ravel() for name, values in columns.items()}
    return pd.DataFrame(by_axis, index)


def _check_can_draw(fit: Fit) -> None:
    fit.data.rows_in_memory(_WHAT, "Fit a pandas frame.")
    if fit.specification.adapts:
        raise DiscriminantError(
            f"{_WHAT} does not hold after selection or tuning, which favour loadings that are "
            "large by chance. Call it on a fit without them."
        )
    if fit.classifier.covariance.shrinks:
        raise DiscriminantError(
            f"{_WHAT} does not hold for a shrunk covariance, which biases the loadings. Fit "
            "without shrinkage."
        )
    if fit.origin.has_subjects:
        subjects = (fit.data.subjects.counts > 0).sum(axis=0)
        if few := fit.data.layout.name_groups(subjects < _FEWEST_SUBJECTS):
            raise DiscriminantError(
                f"{_WHAT} needs {_FEWEST_SUBJECTS} subjects in each group, and there are fewer in "
                f"{few}. Leave those groups out."
            )


def _drawn_axes(fit: Fit, draws: int, seed: int) -> Iterator[CanonicalAxes]:
    """The axes of each draw that can be fitted on all the columns."""
    covariance = fit.classifier.covariance
    if covariance.known is None and not fit.classifier.family.needs_rows:
        # The axes pool the covariances in any case, and a small group's draw is often singular.
        covariance = CovarianceOptions()
    specification = replace(fit.specification, covariance=covariance, calibration=1.0)
    data = fit.data.of_columns(fit.classifier.columns).for_refits(specification.needs_group_scatter)
    resampler = Bootstrap(data.rows(_WHAT, "Refit on the data."))
    failed = 0
    for draw in progress(resampler.draws(draws, seed), draws, "bootstrap"):
        try:
            drawn = data.subset(draw.sample)
            classifier = specification.fit(drawn)
        except DiscriminantError:
            classifier = None
        if classifier is not None and not len(classifier.redundant):
            yield replace(fit, classifier=classifier, held_out=HeldOut(classifier, drawn)).axes
            continue
        failed += 1
        if failed > _MOST_SHARE_FAILED * draws:
            raise DiscriminantError(
                f"{_WHAT} has too few rows to draw from: in over {_MOST_SHARE_FAILED:.0%} of the "
                "draws some variable is constant or redundant. Use fewer variables, or merge "
                "rare levels."
            )
