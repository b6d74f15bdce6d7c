"""Fitting as searches and ensembles need it: with any weights, and on rows that nobody chose."""

from dataclasses import replace
from typing import Any

import numpy as np

from dfdiscrim.api.entry import fit_data, fit_ingested
from dfdiscrim.api.model_options import ModelOptions
from dfdiscrim.arguments import numbers
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError, warn
from dfdiscrim.fit import Fit
from dfdiscrim.ingest.request import Request
from dfdiscrim.ingest.sources import ingest
from dfdiscrim.moments.covariance import is_constant
from dfdiscrim.moments.moments import Moments, pooled_plus_diagonal
from dfdiscrim.training.columns import SingularCovariance
from dfdiscrim.training.held_out import HeldOut

_LEAST_SHARE_WITHIN = 1e-6  # of a column's sum of squares between the groups


def read_weights(sample_weight: Any, rows: int) -> tuple[Array, bool]:
    """The weights, and whether they are whole numbers, which count rows.

    Any others have no natural size, and are scaled to average 1 over the rows that have any.
    """
    weights = numbers("sample_weight", sample_weight)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise DiscriminantError(
            f"sample_weight has the shape {weights.shape}, and X has {rows:,} rows. "
            "Give one weight for each."
        )
    if (weights < 0).any() or not weights.any():
        raise DiscriminantError(
            "No sample weight may be negative, and not all may be zero. Mend sample_weight."
        )
    if (weights == np.floor(weights)).all():
        return weights, True
    weights = weights / weights.max()
    return weights * (np.count_nonzero(weights) / weights.sum()), False


def fit_with_any_weights(
    request: Request, frame: Any, options: ModelOptions, priors: Any, costs: Any, may_shrink: bool
) -> Fit:
    """If it `may_shrink`, a pooled covariance without an inverse is shrunk, and not refused."""
    if not request.whole_weights:
        _check_no_rows_are_counted(options, priors)
    try:
        fit = fit_data(request, frame, {}, options, priors, costs, None)
    except SingularCovariance:
        if not may_shrink or options.specification.needs_group_scatter:
            raise
        fit = _fit_shrunk(request, frame, options, priors, costs)
        warn(
            "The covariance within classes has no inverse: there are too few rows, or the columns "
            'separate the classes perfectly. So the fit uses shrinkage="auto".'
        )
    return fit if request.whole_weights else _without_rows(fit)


def _check_no_rows_are_counted(options: ModelOptions, priors: Any) -> None:
    specification = options.specification
    is_minimax = isinstance(priors, str) and priors == "minimax"
    if specification.family.needs_rows or specification.adapts or is_minimax:
        raise DiscriminantError(
            "This family, tuning or choice of priors counts rows, so it needs sample weights that "
            'are whole numbers. Round them, or use family="normal" with fixed options.'
        )


def _fit_shrunk(
    request: Request, frame: Any, options: ModelOptions, priors: Any, costs: Any
) -> Fit:
    specification = options.for_missing(request.missing).specification
    covariance = replace(specification.covariance, shrinkage="auto")
    options = replace(options, specification=replace(specification, covariance=covariance))
    found = ingest(replace(request, admit=options.admit), frame, {})
    if not (found.sample and found.sample.has_gaps):
        found = replace(found, moments=_with_some_spread(found.moments))
    return fit_ingested(found, options, priors, costs, None)


def _with_some_spread(moments: Moments) -> Moments:
    """Give a little spread to each column that varies only between the groups.

    It then decides alone, as it would in the limit of no spread.
    """
    between = moments.between_diagonal
    varies_between = ~is_constant(between / moments.counts.sum(), moments.means)
    separates = varies_between & is_constant(moments.within_diagonal / moments.df, moments.means)
    if not separates.any():
        return moments
    added = np.where(separates, _LEAST_SHARE_WITHIN * between, 0)
    return replace(moments, scatter=pooled_plus_diagonal(moments.scatter, added))


def _without_rows(fit: Fit) -> Fit:
    """Folds and draws would take the weights for counts, so they must find no rows."""
    held_out = HeldOut(fit.classifier, replace(fit.data, sample=None), fit.held_out.memo)
    return replace(fit, held_out=held_out, source=None)
