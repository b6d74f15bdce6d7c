"""Why some rows got no answer: a gap, which is allowed, or a value that cannot be used."""

import logging

from dfdiscrim.arrays import Array
from dfdiscrim.fit import Fit
from dfdiscrim.formula.matrix import Matrix, check_incomplete_rows, rows_without_predictors

_LOG = logging.getLogger("dfdiscrim")


def hints_for(fit: Fit) -> list[str]:
    """The advice that this fit has yet to give. Each piece is given once, and then taken out."""
    could_use_gaps = fit.classifier.densities.from_distances is not None
    if fit.specification.uses_gaps or not could_use_gaps:
        return []
    hint = 'A fit with missing="use" answers for them from the predictors that they have.'
    return fit.held_out.remember("hints", lambda: [hint])


def explain_unanswered(
    matrix: Matrix, unanswered: Array, uses_gaps: bool, hints: list[str]
) -> None:
    """Refuse the rows whose gaps do not explain them, and tell of a way to answer the others."""
    suspects = unanswered & ~matrix.missing
    if suspects.any():
        raise matrix.refusal(suspects)
    if not (uses_gaps or hints):
        return
    partial = unanswered & ~rows_without_predictors(matrix)
    if not partial.any():
        return
    if uses_gaps:
        check_incomplete_rows(matrix, partial)
        raise matrix.refusal(partial)
    # A missing answer for an incomplete row is the documented result, so this is no warning.
    counts = f"{partial.sum():,} of {matrix.rows:,} rows"
    _LOG.warning("%s lack some predictor, and got no answer. %s", counts, " ".join(hints))
    hints.clear()
