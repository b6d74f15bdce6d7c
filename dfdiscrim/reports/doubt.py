"""The doubtful region in words and as a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from dfdiscrim.decision.bounds import Bounds
from dfdiscrim.decision.rule import Rule
from dfdiscrim.errors import listing
from dfdiscrim.output.document import Section, Text
from dfdiscrim.output.summary import shortened

if TYPE_CHECKING:
    from dfdiscrim.results.doubt import DoubtfulBounds

_METHODS = {
    "loo": "held-out margins",
    "loo+exact": "held-out margins and exact theory",
    "exact": "exact small-sample theory",
    "rao": "Rao's t bounds",
}


def describe_bounds(bounds: Bounds) -> str:
    if bounds.request is None:
        return "your own"
    request = bounds.request
    text = f"{_METHODS[bounds.method]}, for {_range(request.alphas)} errors"
    if request.confidence is None:
        return f"{text} per group"
    return f"{text} per group, with {_range([request.confidence])} confidence"


def _range(shares: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{100 * end:.3g}%" for end in (min(shares), max(shares))))


def rule_facts(rule: Rule) -> list[tuple[str, str]]:
    costs = "full matrix"
    if rule.group_costs is not None:
        costs = "equal" if len(set(rule.group_costs)) == 1 else "by group"
    facts = [("Priors", rule.source), ("Costs", costs)]
    if rule.bounds:
        facts.append(("Doubt", describe_bounds(rule.bounds)))
    return facts


def doubt_sections(
    record: DoubtfulBounds,
    bounds: Bounds,
    rows: float,
    scale: Literal["log_ratio", "standard"],
    digits: int | None = None,
) -> list[Section]:
    """`rows` is the number of training rows."""
    on = "the log density ratio, first over second" if scale == "log_ratio" else "each pair's score"
    call = "fit.doubtful_bounds().table()"
    table = shortened(f"Doubtful region, on {on}", record.table(scale), call, digits=digits)
    return [table, Text("", doubt_notes(record, bounds, rows))]


def doubt_notes(record: DoubtfulBounds, bounds: Bounds, rows: float) -> list[str]:
    note = f"Items between the bounds are withheld. Bounds: {describe_bounds(bounds)}."
    if record.withheld is not None:
        share = record.withheld / rows
        note += (
            f" They withhold {record.withheld:,} of the {rows:,.0f} training rows ({share:.1%})."
        )
    notes = [note]
    if bounds.method == "loo+exact":
        notes.append(_small_groups_note(record))
    if bounds.method == "rao":
        notes.append(
            "On small samples these bounds let through more errors than their level; "
            'method="exact" does not.'
        )
    return notes


def _small_groups_note(record: DoubtfulBounds) -> str:
    guaranteed = record.guaranteed
    small = guaranteed[~guaranteed.round(12).le(record.alpha)]
    note = f"With so few rows, the level holds for {listing(small.index)} if the data are normal."
    if small.isna().all():
        return note
    return f"{note} For any distribution, it is {_range(small.dropna().tolist())}."
