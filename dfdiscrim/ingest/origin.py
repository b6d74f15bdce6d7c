"""Where a fit's groups, weights and subjects came from, and which rows it left out."""

from collections.abc import Hashable
from dataclasses import dataclass

from dfdiscrim.formula.factors import Factor


@dataclass(frozen=True, eq=False)
class Origin:
    """What a test set needs in order to be read as the training frame was.

    `response` computes the groups, and `weights` and `subject` name columns. Where the fit had
    groups or weights that no other frame can supply, it `needs_group` or `needs_weights` from the
    caller. `has_subjects` is true also for subjects that were no column.

    `dropped` counts the rows left out for missing values, and `gaps` pairs each column to blame
    with its count, the largest first.
    """

    response: Factor | None = None
    weights: Hashable | None = None
    dropped: int = 0
    gaps: tuple[tuple[Hashable, int], ...] = ()
    subject: Hashable | None = None
    has_subjects: bool = False
    needs_group: bool = False
    needs_weights: bool = False
