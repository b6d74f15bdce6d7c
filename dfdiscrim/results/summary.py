"""The summary of a fit: the facts at its head, its parts in order, and the notes at its foot.

A new fact goes in `_facts`, a new note in `_notes`, and a new table in `whole_summary`.
"""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np

from dfdiscrim.data.dataset import Subjects
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit, may_print_tests, without_tests_note
from dfdiscrim.model.calibration import calibrate
from dfdiscrim.model.scores import Scored, join_scored
from dfdiscrim.output.document import Content, Facts, Note, Text, with_notes_last
from dfdiscrim.output.summary import Summary, checked_digits, shortened
from dfdiscrim.results.canonical import (
    axes_overview,
    canonical_analysis,
    loading_tables,
    separation_in_words,
)
from dfdiscrim.results.casewise import outlier_sections
from dfdiscrim.results.doubt import rule_facts
from dfdiscrim.results.groups import (
    dropped_notes,
    group_sections,
    group_sizes,
    missing_value_notes,
    spread_sections,
    subjects_of,
)
from dfdiscrim.results.pairwise import function_sections, zone_sections
from dfdiscrim.results.plotted_rows import thinning
from dfdiscrim.results.rate_methods import RateOptions, estimate_rates
from dfdiscrim.results.rates import rates_sections
from dfdiscrim.results.selection import selection_sections, tuning_notes
from dfdiscrim.results.significance import ClassicalTests, univariate


def whole_summary(fit: Fit, digits: int, full: bool) -> Summary:
    """Each part is a function of the fit, and most lie beside the record that they report."""
    digits = checked_digits(digits)
    parts: list[Callable[[], Content]] = [
        lambda: group_sections(fit),
        lambda: outlier_sections(fit),
        lambda: spread_sections(fit) if full else [],
        lambda: _one_way_tests(fit) if full else [],
        lambda: selection_sections(fit),
        lambda: [*function_sections(fit)],
        lambda: _separation(fit, digits),
        lambda: _loadings(fit) if full else [],
        lambda: _error_rates(fit, digits),
        lambda: [*zone_sections(fit)],
    ]
    facts = _facts(fit, subjects_of(fit))
    content: Content = [facts, *map(Note, _notes(fit))]
    for part in parts:
        try:
            content += part()
        except DiscriminantError as error:  # undefined for this fit: the reason takes its place
            content.append(Note(str(error)))
    return Summary(_title(fit), with_notes_last(content), digits)


def brief_summary(fit: Fit) -> Summary:
    """What was fitted, without another look at the data."""
    sizes = shortened("", group_sizes(fit), ".counts and .priors", rows=6)
    return Summary(_title(fit), [_facts(fit, subjects=None), sizes])


# The facts at the head


def _title(fit: Fit) -> str:
    return f"{fit.rule_name.title()} Discriminant Analysis"


def _facts(fit: Fit, subjects: Subjects | None) -> Facts:
    """These are shown by repr(fit) too, so none may need a pass over the rows."""
    covariance = fit.classifier.covariance
    moments = fit.data.moments
    shape = "separate" if covariance.separate else "pooled"
    variables = f"{len(fit.variables):,}"
    if len(fit.variables) < moments.width:
        variables += f" of {moments.width:,}"
    facts = [
        ("Formula", _formula(fit)),
        ("Rule", fit.rule_name),
        ("Covariance", shape if covariance.known is None else "known"),
        ("Groups", f"{len(fit.groups):,}"),
        ("Variables", variables),
    ]

    # The data.
    if not moments.known:
        facts.append(("Rows used", f"{moments.counts.sum():,.0f}"))
        if fit.origin.from_table:
            facts.append(("Source", "statistics"))
        else:
            facts.append(("Rows dropped", f"{fit.origin.dropped:,}"))
    if fit.data.has_subjects:
        facts.append(("Subjects", _subjects_in_words(fit, subjects)))

    # The options that are in use.
    if settings := _family_settings(fit):
        facts.append(("Settings", settings))
    if covariance.shrinks:
        facts.append(("Shrinkage", _shrinkage(fit)))
    if covariance.pooling:
        facts.append(("Pooling", f"{covariance.pooling:g}"))
    if fit.origin.weights is not None:
        facts.append(("Weights", str(fit.origin.weights)))
    return Facts(facts + rule_facts(fit.rule))


_LONGEST_FORMULA = 200


def _formula(fit: Fit) -> str:
    formula = " ".join(fit.design.formula.split())
    has_left_side = "~" in formula[1:]
    if not has_left_side and fit.groups.name is not None:
        formula = f"{fit.groups.name} ~ {formula.removeprefix('~').lstrip()}"
    if len(formula) > _LONGEST_FORMULA:
        return f"{formula[: _LONGEST_FORMULA - 10].rpartition(' ')[0]} ..."
    return formula


def _subjects_in_words(fit: Fit, subjects: Subjects | None) -> str:
    column = fit.origin.subject
    source = "as given" if column is None else f"by {column}"
    return source if subjects is None else f"{len(subjects.ids):,}, {source}"


def _family_settings(fit: Fit) -> str:
    options = asdict(fit.classifier.family)
    return ", ".join(f"{name}={value}" for name, value in options.items() if value is not None)


def _shrinkage(fit: Fit) -> str:
    amounts = fit.model.estimates.shrinkage
    ends = dict.fromkeys(f"{end:.3g}" for end in (amounts.min(), amounts.max()))
    amount = " to ".join(ends)
    return f"{amount} (auto)" if fit.classifier.covariance.shrinkage == "auto" else amount


# How the groups differ


def _one_way_tests(fit: Fit) -> Content:
    if not may_print_tests(fit) or fit.classifier.covariance.known is not None:
        return []
    tests = univariate(fit)[["wilks", "F", "df_num", "df_denom", "pvalue"]]
    return [shortened("One-way tests of equal means", tests, "fit.univariate()")]


def _separation(fit: Fit, digits: int) -> Content:
    """How far apart the groups are: with tests where they hold, and otherwise without."""
    if may_print_tests(fit):
        return ClassicalTests(fit, digits).content()
    if not _has_axes(fit):
        return []

    # Shrunk axes of wide data part the training rows even if those are noise.
    shrinks = fit.classifier.covariance.shrinks
    caution = "Selection inflates these figures." if fit.leaves_columns_out else ""
    if len(fit.groups) == 2:
        sentence = f"{separation_in_words(fit, digits)} {caution}".rstrip()
        if fit.classifier.covariance.separate:
            sentence = f"With the covariances pooled: {sentence}"
        return [] if shrinks else [Text("", [sentence])]
    axes = axes_overview(canonical_analysis(fit))
    if shrinks:
        axes = axes.drop(columns="correlation")
    return [shortened("Canonical axes", axes, "fit.canonical()", rows=4, footer=caution)]


def _loadings(fit: Fit) -> Content:
    if not _has_axes(fit):
        return []
    content: Content = [*loading_tables(canonical_analysis(fit), "fit.canonical()")]
    centroids = fit.model.axes.centroids[:, 0]
    has_one_equation = len(fit.groups) == 2 and fit.classifier.linear is not None
    if has_one_equation and centroids[0] < centroids[1]:
        first, second = fit.groups.values
        sentence = (
            f"LD1 rises toward {second} and the discriminant function toward {first}, so their "
            "coefficients have opposite signs."
        )
        content.append(Text("", [sentence]))
    return content


def _has_axes(fit: Fit) -> bool:
    """Whether the canonical axes describe the rule's own means and covariance."""
    if fit.classifier.densities.gaussian is None:
        return False
    return fit.model.estimates.is_pooled or not fit.data.moments.known


# Error rates


def _error_rates(fit: Fit, digits: int) -> Content:
    """Held-out rates, with normal theory's beside them, or in their place if there are none."""
    has_theory = fit.classifier.densities.gaussian is not None
    if fit.data.sample is None and has_theory:
        note = "No rows are held, so error rates are from normal theory, which is optimistic."
        return [*_theory_alone(fit, digits), Note(note)]
    try:
        counted = estimate_rates(fit, RateOptions())
    except DiscriminantError as error:
        instead = _theory_alone(fit, digits) if has_theory else []
        return [*instead, Note(str(error))]
    # Normal theory knows nothing of selection, regularisation or subjects.
    applies = fit.classifier.normal is not None and not fit.held_out.by_folds
    theory = None
    if applies and _theory_is_quick(fit):
        theory = estimate_rates(fit, RateOptions("normal"))
    return [*rates_sections(counted, theory, fit.rule, "fit.error_rates()", digits)]


def _theory_alone(fit: Fit, digits: int) -> Content:
    call = 'fit.error_rates("normal")'
    if not _theory_is_quick(fit):
        return [Note(f"Normal-theory error rates take a while at this size; see {call}.")]
    try:
        theory = estimate_rates(fit, RateOptions("normal"))
        return [*rates_sections(theory, None, fit.rule, call, digits)]
    except DiscriminantError as error:
        return [Note(str(error))]


# Beyond these, normal theory's simulation would hold up the summary.
_MOST_GROUPS_SIMULATED = 40
_MOST_MEANS_SIMULATED = 450  # groups x columns, for a rule that is not linear


def _theory_is_quick(fit: Fit) -> bool:
    if len(fit.groups) > _MOST_GROUPS_SIMULATED:
        return False
    is_linear = fit.classifier.linear is not None
    return is_linear or fit.classifier.moments.means.size <= _MOST_MEANS_SIMULATED


# The notes at the foot


def _notes(fit: Fit) -> list[str]:
    """The notes on the fit as a whole. Those that the parts leave follow them."""
    notes = dropped_notes(fit)
    if len(fit.classifier.redundant):
        names = fit.data.name_columns(fit.classifier.redundant)
        notes.append(f"Left out as constant or redundant: {names}.")
    if fit.rule.group_costs is None and fit.classifier.linear:
        notes.append(
            "With a full cost matrix, the intercepts in params hold the priors alone. Decide "
            "with predict()."
        )
    if not may_print_tests(fit):
        notes.append(without_tests_note(fit))
    return notes + tuning_notes(fit) + missing_value_notes(fit) + calibration_notes(fit)


_OVERCONFIDENT_BELOW = 0.7  # a factor that takes a posterior of 0.99, of two groups, to 0.96
_LEAST_GAIN = 3.3  # in log likelihood, which a calibrated rule reaches one time in 200
_MOST_SCORES = 200_000  # rows x groups, which are enough to estimate one factor


def calibration_notes(fit: Fit) -> list[str]:
    if fit.specification.is_calibrated:
        return [
            f"Calibrated: temperature scaling, by a factor of {fit.classifier.factor:.4g}, makes "
            "the posteriors match the held-out errors."
        ]
    if fit.data.sample is None or fit.data.sample.lazy:
        return []
    try:
        scored = _some_held_out(fit)
    except DiscriminantError:  # the error rates give the reason
        return []
    factor, before, after = calibrate(scored)
    rows = scored.rows
    counts = np.bincount(rows.codes, rows.frequencies)
    counts = counts / fit.data.copies_per_row
    if rows.subjects is not None:
        counts = fit.data.subjects.per_group
    # With each group weighing the same, the rows are worth this many of equal weight.
    effective = len(counts) ** 2 / (1 / counts).sum()
    if factor > _OVERCONFIDENT_BELOW or effective * (before - after) < _LEAST_GAIN:
        return []
    return [
        "The posteriors are overconfident: held out, they are wrong more often than they claim. "
        f"fit.calibrated() applies temperature scaling, by a factor of about {factor:.2g}."
    ]


def _some_held_out(fit: Fit) -> Scored:
    """A subsample, so that a large fit costs little more than one pass."""
    sample = fit.data.rows("Calibration")
    keep = thinning(fit, sample, _MOST_SCORES // sample.groups)

    def thin(scored: Scored) -> Scored:
        kept = keep(scored.rows)
        return Scored(scored.rows.without_values().where(kept), scored.scores.where(kept))

    return join_scored(fit.held_out.scan(thin))
