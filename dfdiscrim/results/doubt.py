"""The doubtful region, a reject option: a row whose log density ratio lies in it gets no group.

This file has the record of the bounds, and what a summary says of them. `options.py` turns `doubt=`
into a `Doubt`, a request for each group's error level. `model/bounds.py` sets `Bounds` to meet it,
from held-out margins or from normal theory, and `model/rule.py` withholds the rows between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from dfdiscrim.arguments import one_of
from dfdiscrim.errors import DiscriminantError, listing
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import Levels
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.rule import DOUBTFUL, Bounds, Rule
from dfdiscrim.output.document import Section, Text
from dfdiscrim.output.summary import Record, Summary, shortened
from dfdiscrim.stats.pairs import all_pairs
from dfdiscrim.validation.cross_validation import apparent


@dataclass(frozen=True, eq=False, repr=False)
class DoubtfulBounds(Record):
    """The zone around each cut-off in which items are withheld as "doubtful".

    `DiscriminantResult.doubtful_bounds` sets the bounds from an error level, and this constructor
    states your own for two groups. Pass either as `doubt=`.

    Parameters
    ----------
    lower, upper : float
        The ends of the zone, on the log of the first group's density over the second's. They are
        None for more than two groups, whose zones are in `table`.

    Examples
    --------
    >>> from dfdiscrim import DoubtfulBounds, datasets, discriminant
    >>> fit = discriminant("race ~ .", datasets.load_flies())
    >>> fit.predict({"trait1": 6.12, "trait2": 5.05}, doubt=DoubtfulBounds(-2, 2)).tolist()
    ['doubtful']
    """

    lower: float | None = None
    upper: float | None = None
    _fit: Fit | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self._fit is not None:  # a fit's own bounds need no check
            return
        lower = self.lower
        upper = self.upper
        if not (isinstance(lower, Real) and isinstance(upper, Real) and lower <= upper):
            raise DiscriminantError(
                f"DoubtfulBounds needs two numbers with lower <= upper, not lower={lower!r} and "
                f"upper={upper!r}."
            )

    @property
    def method(self) -> str:
        """What set the bounds: "loo", "loo+exact", "exact", "rao" or "user"."""
        return self._bounds.method

    @property
    def alpha(self) -> pd.Series | None:
        """Each group's error level as it was asked for, or None for your own bounds."""
        request = self._bounds.request
        if self._fit is None or request is None:
            return None
        return pd.Series(request.alphas, self._fit.group_index(), name="alpha")

    @property
    def confidence(self) -> float | None:
        """The share of training samples in which the levels hold; None if only on average."""
        request = self._bounds.request
        return None if request is None else request.confidence

    @property
    def guaranteed(self) -> pd.Series:
        """Each group's error level without assuming normality.

        It is NaN where nothing can be said: for bounds from theory alone, your own bounds, and
        rows of subjects.
        """
        levels = self._bounds.guaranteed
        index = pd.Index(["first", "second"]) if self._fit is None else self._fit.group_index()
        return pd.Series(np.nan if levels is None else levels, index, name="guaranteed", copy=True)

    @cached_property
    def withheld(self) -> int | None:
        """How many of the training rows the bounds withhold, or None if no rows are held."""
        fit = self._fit
        if fit is None or fit.data.sample is None:
            return None
        confusion = apparent(fit.classifier, fit.data.sample, fit.rule).confusion
        return int(confusion[:, len(fit.groups) + fit.rule.outcomes.index(DOUBTFUL)].sum())

    def table(
        self, scale: Literal["log_ratio", "standard", "fisher"] = "log_ratio"
    ) -> pd.DataFrame:
        """Each pair's lower bound, cut-off and upper bound.

        Parameters
        ----------
        scale : {"log_ratio", "standard", "fisher"}, default "log_ratio"
            The log density ratio, first over second, or the score of a linear rule's `pairwise`
            functions on either of their scales.

        Returns
        -------
        DataFrame
            A row for each pair (`first`, `second`), with `lower`, `cutoff` and `upper`.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> fit = discriminant("race ~ .", datasets.load_flies())
        >>> fit.doubtful_bounds(0.025, "rao").table("fisher").round(4).to_numpy()
        array([[2.303 , 2.4119, 2.5208]])
        """
        one_of("scale", scale, ("log_ratio", "standard", "fisher"))
        columns = ["lower", "cutoff", "upper"]
        pairs = all_pairs(len(self._bounds.limits))
        fit = self._fit
        if fit is None:  # the user's own bounds, shown at equal priors and costs
            if scale != "log_ratio":
                raise DiscriminantError(
                    "This scale needs a fit. Use fit.with_rule(doubt=bounds).doubtful_bounds()."
                )
            zones = Rule(np.full(2, 0.5), 1 - np.eye(2), bounds=self._bounds).zone(*pairs)
            return pd.DataFrame(np.transpose(zones), [["first"], ["second"]], columns)
        if scale == "log_ratio":
            return pd.DataFrame(np.transpose(fit.rule.zone(*pairs)), fit.pair_index(pairs), columns)
        zone = fit.score_zones(scale, 'Use scale="log_ratio".')
        return pd.DataFrame(zone.T, fit.pair_index(pairs), columns)

    def summary(self) -> Summary:
        """The bounds, how they were set and how much they withhold.

        Returns
        -------
        Summary
            It prints as text, and exports to other formats.

        Examples
        --------
        >>> from dfdiscrim import DoubtfulBounds
        >>> DoubtfulBounds(-2, 2).summary().title
        'Doubtful Region'
        """
        return Summary("Doubtful Region", doubt_sections(self))

    @property
    def _bounds(self) -> Bounds:
        if self._fit is not None and self._fit.rule.bounds is not None:
            return self._fit.rule.bounds
        # Entry [i, j] is a lower limit on log f_i - log f_j, so the upper bound changes sign.
        limits = np.array([[0, self.lower], [self.upper, 0]], dtype=float)
        limits[1, 0] *= -1
        return Bounds(limits, "user")


def bounds_record(fit: Fit) -> DoubtfulBounds:
    """The record of the bounds that the fit's rule has."""
    if len(fit.groups) > 2:
        return DoubtfulBounds(_fit=fit)
    lower, _, upper = fit.rule.zone(*all_pairs(2))
    return DoubtfulBounds(float(lower[0]), float(upper[0]), _fit=fit)


def stated_bounds(record: DoubtfulBounds, groups: Levels, classifier: Classifier) -> Bounds:
    """Bounds that were set for another model promise no level here, so they count as the user's."""
    origin = record._fit
    if origin is None and len(groups) > 2:
        raise DiscriminantError(
            f"Your own DoubtfulBounds are for two groups, and there are {len(groups)}. Give doubt= "
            "an error level."
        )
    if origin is not None and origin.groups.values != groups.values:
        raise DiscriminantError(
            f"These bounds were set for other groups: {listing(origin.groups.values)}. Use this "
            "fit's own doubtful_bounds()."
        )
    if origin is None or _alike(classifier, origin.classifier):
        return record._bounds
    return Bounds(record._bounds.limits, "user")


def _alike(one: Classifier, other: Classifier) -> bool:
    """Whether they were trained on the same rows, and give the same densities at the means."""
    if one is other:
        return True

    def equal(first: np.ndarray, second: np.ndarray) -> bool:
        return first.shape == second.shape and np.allclose(first, second, rtol=1e-8)

    means = one.moments.means
    return (
        equal(one.moments.counts, other.moments.counts)
        and equal(means, other.moments.means)
        and equal(one.score(means.T).log_densities, other.score(means.T).log_densities)
    )


# What a summary says


def doubt_sections(record: DoubtfulBounds) -> list[Section]:
    title = "Doubtful region, on the log density ratio, first over second"
    table = shortened(title, record.table(), "fit.doubtful_bounds().table()")
    return [table, Text("", doubt_notes(record))]


def doubt_notes(record: DoubtfulBounds) -> list[str]:
    """How the bounds were set, how much they withhold, and where their level may not hold."""
    bounds = record._bounds
    note = f"Items between the bounds are withheld. Bounds: {describe_bounds(bounds)}."
    if record._fit is not None and record.withheld is not None:
        rows = record._fit.data.moments.counts.sum()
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
    """Ranks alone cannot give a group of n rows a level under 1 / (n + 1)."""
    guaranteed = record.guaranteed
    meets_level = guaranteed.round(12).le(record.alpha)  # false for NaN too
    small = guaranteed[~meets_level]
    note = f"With so few rows, the level holds for {listing(small.index)} if the data are normal."
    if small.isna().all():
        return note
    return f"{note} For any distribution, it is {_range(small.dropna().tolist())}."


def rule_facts(rule: Rule) -> list[tuple[str, str]]:
    """The priors, costs and doubt, for the head of a summary."""
    costs = "full matrix"
    if rule.group_costs is not None:
        costs = "equal" if len(set(rule.group_costs)) == 1 else "by group"
    facts = [("Priors", rule.source), ("Costs", costs)]
    if rule.bounds:
        facts.append(("Doubt", describe_bounds(rule.bounds)))
    return facts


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
    """Such as "1% to 5%", or "5%" if the ends agree."""
    return " to ".join(dict.fromkeys(f"{100 * end:.3g}%" for end in (min(shares), max(shares))))
