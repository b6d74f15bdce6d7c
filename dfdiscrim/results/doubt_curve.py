"""What the plot of doubt shows: the error rates and the share withheld, as the level varies."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
lazy from matplotlib.axes import Axes

from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.model.normal_theory import theoretical_matrix
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.rule import Doubt, Rule
from dfdiscrim.model.scores import Detail, Scored, join_scored
from dfdiscrim.output.plot_style import check_axes
from dfdiscrim.output.rate_plots import trade_off
from dfdiscrim.results.plotted_rows import thinning
from dfdiscrim.validation import counting

_ALPHAS = (
    *(0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.04),
    *(0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.3, 0.4, 0.5),
)
_MARKED_ALPHAS = (0.05, 0.01, 0.1, 0.02, 0.2)  # in order of preference
_THINNED_BELOW = 0.9  # of the rows; with more kept, setting bounds on all costs little more
_FROM_A_SAMPLE = "Bounds are set once, on a large sample of the rows."
_WHOSE_BOUNDS = (
    "Bounds are set once, on all the rows. Error tables by cross-validation set them again in "
    "each fold, from fewer rows, so their share withheld can differ."
)


def doubt_curve(fit: Fit, ax: Axes | None) -> Axes:
    check_axes(ax)
    scored = None if fit.data.sample is None else _thinned_scores(fit, fit.held_out.aligned)
    source = _source_of_bounds(fit, scored)
    by_alpha = _rules_by_alpha(fit, source)
    rules = [*by_alpha.values(), fit.model.with_rule(fit.rule, None).rule]
    if scored is None:
        method = "normal theory"
        caption = []
        matrices = [theoretical_matrix(fit.classifier, rule) for rule in rules]
    else:
        method = fit.held_out.name
        caption = [_FROM_A_SAMPLE if isinstance(source, _KeptScores) else _WHOSE_BOUNDS]
        matrices = [counting.total([counting.tally(scored, rule)], rule).matrix for rule in rules]
    groups = len(fit.groups)
    priors = fit.rule.priors
    withheld = np.array([matrix[:, groups:].sum(axis=1) for matrix in matrices]) @ priors
    errors = np.array([counting.errors_of(matrix) for matrix in matrices])
    errors = np.column_stack([errors, errors @ priors])
    rows = {alpha: row for row, alpha in enumerate(by_alpha) if withheld[row] > 0}
    marks = {rows[alpha]: f"doubt={alpha:g}" for alpha in _MARKED_ALPHAS if alpha in rows}
    return trade_off(ax, fit.groups.values, withheld, errors, marks, method, caption)


def _rules_by_alpha(fit: Fit, held_out: Predictions) -> dict[float, Rule]:
    """A rule for each alpha that the data can support, by the fit's own method if it has one."""
    bounds = fit.rule.bounds
    request = Doubt(())
    if bounds and bounds.request and fit.data.sample:
        request = bounds.request
    model = replace(fit.model, held_out=held_out)
    rules = {}
    for alpha in _ALPHAS:
        doubt = replace(request, alphas=(alpha,) * len(fit.groups))
        try:
            rules[alpha] = model.with_rule(fit.rule, doubt).rule
        except DiscriminantError:
            if alpha == _ALPHAS[-1]:
                fit.data.rows("plot_doubt() for this rule")
                raise
    return rules


def _source_of_bounds(fit: Fit, scored: Scored | None) -> Predictions:
    """Bounds for three or more groups take many passes for each alpha, so thinned rows set them.

    Bounds that depend on more than independent rows' scores are left to the fit's own source.
    """
    data = fit.data
    source = fit.held_out
    if scored is None or len(fit.groups) == 2:
        return source
    is_thinned = scored.rows.frequencies.sum() < _THINNED_BELOW * data.moments.counts.sum()
    needs_the_rows = fit.specification.uses_missing or data.has_subjects
    learns_from_the_rows = fit.rule.source == "minimax" or fit.rule.min_typicality is not None
    if not is_thinned or needs_the_rows or learns_from_the_rows:
        return source
    return _KeptScores(source.classifier, data, source.refits, kept=scored)


@dataclass(frozen=True, eq=False, kw_only=True)
class _KeptScores(Predictions):
    """Serves some of the scores in place of all."""

    kept: Scored

    def scan[Answer](
        self,
        use: Callable[[Scored], Answer],
        detail: Detail = Detail.DENSITIES,
        most_missing: Array | None = None,
    ) -> list[Answer]:
        return [use(self.kept)]


def _thinned_scores(fit: Fit, held_out: Predictions) -> Scored:
    """One pass thins the rows, and all rules share them."""
    assert fit.data.sample is not None
    keep = thinning(fit, fit.data.sample)

    def thin(scored: Scored) -> Scored:
        kept = keep(scored.rows)
        return Scored(scored.rows.without_values().where(kept), scored.scores.where(kept))

    return join_scored(held_out.scan(thin, fit.rule.detail))
