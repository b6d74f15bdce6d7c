"""The rows that missing values remove, and the columns to blame."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from dfdiscrim.errors import warn

_MOST_COLUMNS_NAMED = 6
_SHARE_LOST_IN_SILENCE = 0.25


@dataclass(frozen=True)
class Losses:
    """Rows left out, each counted as often as its weight.

    `unlabelled` rows lack their group or weight, and `incomplete` ones lack predictors. `gaps`
    counts for each column the rows left out that lack it.
    """

    unlabelled: int = 0
    incomplete: int = 0
    gaps: Counter[Hashable] = field(default_factory=Counter)

    def __add__(self, other: Losses) -> Losses:
        return Losses(
            self.unlabelled + other.unlabelled,
            self.incomplete + other.incomplete,
            self.gaps + other.gaps,
        )

    @property
    def dropped(self) -> int:
        return self.unlabelled + self.incomplete

    @property
    def worst_first(self) -> tuple[tuple[Hashable, int], ...]:
        """Ties go by name, so that the order does not depend on how the rows were split."""
        return tuple(sorted(self.gaps.items(), key=lambda gap: (-gap[1], str(gap[0]))))

    def in_words(self) -> str:
        """Such as "40 rows lack 'x', 1 lacks 'y'"."""
        named = self.worst_first[:_MOST_COLUMNS_NAMED]
        phrases: list[str] = []
        for label, count in named:
            noun, verb = ("row", "lacks") if count == 1 else ("rows", "lack")
            subject = f"{count:,}" if phrases else f"{count:,} {noun}"
            phrases.append(f"{subject} {verb} {label!r}")
        text = ", ".join(phrases)
        if others := len(self.gaps) - len(named):
            text += f", and {others:,} more columns have gaps"
        return text

    def warn_if_heavy(self, rows_used: int, keeps_gaps: bool) -> None:
        """Rows without a group do not count: they are often there to be predicted."""
        labelled = rows_used + self.incomplete
        if self.incomplete <= _SHARE_LOST_IN_SILENCE * labelled:
            return
        remedy = "Fill in the gaps."
        if not keeps_gaps:
            remedy = 'Leave the emptiest columns out, or keep those rows with missing="use".'
        warn(
            f"Missing values remove {self.incomplete:,} of the {labelled:,} rows that have a "
            f"group. In all, {self.in_words()}. {remedy}"
        )
