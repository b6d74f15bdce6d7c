"""A fit as the objects of the schema, and back.

Each part of a fit has a writer, with its reader below it. The schema has already checked types and
ranges, so a reader checks only that the parts agree with each other. The densities are not saved:
the family fits them again from the moments and its own state.
"""

import math
from collections.abc import Collection
from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any, cast

import msgspec
import numpy as np

from dfdiscrim.arguments import covariance_matrix, numbers
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, Variables
from dfdiscrim.data.folds import Folds, by_label
from dfdiscrim.data.reader import Origin
from dfdiscrim.families.base import FAMILIES, Family
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import check_group_limit
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.model import Model
from dfdiscrim.model.resampling import Predictions
from dfdiscrim.model.rule import Bounds, Doubt, Rule
from dfdiscrim.model.selection import LARGEST_THRESHOLD, Screening, Stepwise, with_selection
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.steps import STEPS, ColumnMap, Move, Step
from dfdiscrim.model.training import resample
from dfdiscrim.model.tuning import Score, Tuning
from dfdiscrim.model.typicality import ScaledF
from dfdiscrim.moments.covariance import correlation_of, is_constant
from dfdiscrim.moments.missing import first_moments
from dfdiscrim.moments.moments import DenseScatter, FactoredScatter, Moments, Scatter
from dfdiscrim.moments.sample import Part, Sample, StoredRows, join
from dfdiscrim.storage import schema
from dfdiscrim.storage.disclosure import group_scatter_discloses
from dfdiscrim.storage.formulas import (
    Functions,
    read_design,
    read_factor,
    read_label,
    read_levels,
    read_value,
    write_design,
    write_factor,
    write_levels,
    write_value,
)
from dfdiscrim.storage.schema import (
    listed,
    read_array,
    read_packed,
    read_positions,
    require,
    write_packed,
)


def write_fit(fit: Fit, rows: bool) -> schema.SavedFit:
    """`rows` allows the file to disclose training rows."""
    needed_rows = fit.model.rows_for_patterns
    typicality = fit.model.typicality_if_any()
    distribution = None if typicality is None else typicality.fitted
    return schema.SavedFit(
        **msgspec.structs.asdict(write_origin(fit.origin)),
        has_subjects=fit.data.has_subjects,
        moments=_write_moments(_moments_to_save(fit, rows)),
        specification=_write_specification(fit.specification),
        classifier=_write_classifier(fit.classifier),
        rule=_write_rule(fit.rule),
        rows=None if needed_rows is None else _write_rows(needed_rows),
        typicality=None if distribution is None else _write_typicality(distribution),
    )


def read_fit(saved: schema.SavedFit, functions: Functions) -> Fit:
    # The data, as moments without rows.
    origin = read_origin(saved, functions)
    groups = len(origin.groups)
    require(groups >= 2, "the number of groups")
    data = Dataset(
        origin.groups.values,
        Variables.of_design(origin.design),
        _read_moments(saved.moments, groups, len(origin.design.names)),
        has_subjects=saved.has_subjects,
    )

    # The classifier, which must at least be able to score the groups' own means.
    specification = _read_specification(saved.specification, data)
    classifier = _read_classifier(saved.classifier, specification, data)
    require(classifier.score(classifier.moments.means.T).unusable() is None, "the densities")

    # The rule, and whatever else took the rows to work out.
    rule = _read_rule(saved.rule, groups)
    rows = None if saved.rows is None else _read_rows(saved.rows, classifier, data)
    typicality = None if saved.typicality is None else _read_typicality(saved.typicality, groups)
    model = Model(
        resample(classifier, data),
        rule,
        saved_rule=rule,
        saved_typicality=typicality,
        saved_rows=rows,
    )
    return Fit(origin, model.with_rule(rule, rule.doubt))


# How a frame is read.


def write_origin(origin: Origin) -> schema.SavedOrigin:
    return schema.SavedOrigin(
        design=write_design(origin.design),
        groups=write_levels(origin.groups),
        from_table=origin.from_table,
        response=None if origin.response is None else write_factor(origin.response),
        weights=write_value(origin.weights),
        dropped=origin.dropped,
        gaps=[(write_value(label), count) for label, count in origin.missing],
        subject=write_value(origin.subject),
        needs_group=origin.needs_group,
        needs_weights=origin.needs_weights,
    )


def read_origin(saved: schema.SavedOrigin, functions: Functions) -> Origin:
    design = read_design(saved.design, functions)
    groups = read_levels(saved.groups)
    check_group_limit(groups)
    return Origin(
        design,
        groups,
        response=None if saved.response is None else read_factor(saved.response, functions),
        weights=read_label(saved.weights),
        dropped=int(saved.dropped),
        missing=tuple((read_label(label), int(count)) for label, count in saved.gaps),
        subject=read_label(saved.subject),
        from_table=saved.from_table,
        needs_group=saved.needs_group,
        needs_weights=saved.needs_weights,
    )


# Moments.

_LARGEST_CORRELATION = 1.001  # 1, with ample room for rounding
_TINY_VARIANCE = 1e-290  # added, so that a constant column's correlations are 0 and not 0 / 0
_LARGEST_ROOT = 1e150  # its square is still finite


def _moments_to_save(fit: Fit, rows: bool) -> Moments:
    """The groups' own scatters are left out if the rule can do without, and they would be too
    large or would disclose a row.
    """
    moments = replace(fit.data.moments, iterated=fit.data.has_missing)
    if fit.classifier.covariance.separate or not moments.by_group:
        return moments
    is_wide = isinstance(moments.scatter, FactoredScatter)
    return moments.pooled() if is_wide or (not rows and group_scatter_discloses(fit)) else moments


def _write_moments(moments: Moments) -> schema.SavedMoments:
    scatter = moments.scatter
    if isinstance(scatter, FactoredScatter):
        written = schema.SavedRoots([write_packed(_eigen_root(root)) for root in scatter.roots])
    else:
        written = scatter.matrices.tolist()
    return schema.SavedMoments(
        counts=None if moments.known else moments.counts.tolist(),
        means=moments.means.tolist(),
        scatter=written,
        iterated=moments.iterated,
    )


def _eigen_root(root: Array) -> Array:
    """The scatter's eigenvectors times the roots of its eigenvalues, on the correlation scale.

    It gives the same scatter as `root`, which would disclose the training rows' residuals.
    """
    lengths = np.sqrt(np.einsum("rp,rp->p", root, root))
    scaled = root / np.where(lengths > 0, lengths, 1)
    return np.linalg.eigh(scaled @ scaled.T)[1].T @ root


def _read_moments(saved: schema.SavedMoments, groups: int, width: int) -> Moments:
    if saved.counts is None:
        counts = np.full(groups, np.inf)
    else:
        counts = read_array(saved.counts, (groups,), "the counts")
    means = read_array(saved.means, (groups, width), "the means")
    if isinstance(saved.scatter, schema.SavedRoots):
        scatter = _read_factored_scatter(saved.scatter, groups, width)
    else:
        scatter = _read_dense_scatter(saved.scatter, groups, width)
    return Moments(counts, means, scatter, saved.iterated)


def _read_dense_scatter(saved: list[Any], groups: int, width: int) -> Scatter:
    by_group = len(saved) == groups
    matrices = read_array(saved, (groups if by_group else 1, width, width), "the scatter")
    for matrix in matrices:
        correlation = correlation_of(matrix + _TINY_VARIANCE * np.eye(width))
        require(np.allclose(correlation, correlation.T), "the scatter")
        require((np.abs(correlation) < _LARGEST_CORRELATION).all(), "the scatter")
    return DenseScatter(matrices, by_group)


def _read_factored_scatter(saved: schema.SavedRoots, groups: int, width: int) -> Scatter:
    roots = list(map(read_packed, saved.factors))
    require(len(roots) in (1, groups), "the scatter")
    root = np.vstack(roots)
    require(root.shape[1:] == (width,) and np.abs(root).max() < _LARGEST_ROOT, "the scatter")
    owners = np.repeat(np.arange(groups), list(map(len, roots))) if len(roots) > 1 else None
    return FactoredScatter(root, owners, groups)


# What was asked for.


def _write_specification(specification: Specification) -> schema.SavedSpecification:
    covariance = specification.covariance
    stepwise = specification.step(Stepwise)
    screening = specification.step(Screening)
    others = [step for step in specification.steps if not isinstance(step, Stepwise | Screening)]
    return schema.SavedSpecification(
        family=_write_choice(specification.family),
        covariance=schema.SavedAskedCovariance(
            covariance.separate, covariance.shrinkage, covariance.pooling, listed(covariance.known)
        ),
        uses_gaps=specification.uses_missing,
        calibration="auto" if specification.is_calibrated else 1.0,
        stepwise=None if stepwise is None else schema.SavedStepwise(**asdict(stepwise)),
        screening=None if screening is None else screening.top,
        tunes_pooling=specification.tunes_pooling,
        steps=list(map(_write_choice, others)),
    )


def _read_specification(saved: schema.SavedSpecification, data: Dataset) -> Specification:
    specification = Specification(
        _read_choice(saved.family, FAMILIES, "family"),
        _read_covariance(saved.covariance, _read_known_covariance(saved.covariance, data)),
        tuple(_read_choice(step, STEPS, "step") for step in saved.steps),
        uses_missing=saved.uses_gaps,
        is_calibrated=saved.calibration == "auto",
        tunes_pooling=saved.tunes_pooling,
    )
    if saved.screening is not None:
        specification = with_selection(specification, Screening(saved.screening))
    if saved.stepwise is not None:
        specification = with_selection(specification, _read_stepwise(saved.stepwise, data))
    return specification


def _read_covariance(saved: schema.SavedCovariance, known: Array | None) -> CovarianceOptions:
    return CovarianceOptions(saved.separate, known, saved.shrinkage, saved.pooling)


def _read_known_covariance(saved: schema.SavedAskedCovariance, data: Dataset) -> Array | None:
    if saved.known is None:
        return None
    groups, width = data.moments.means.shape
    require(len(saved.known) == (groups if saved.separate else 1), "the known covariance")
    return np.array([covariance_matrix("the covariance", matrix, width) for matrix in saved.known])


def _read_stepwise(saved: schema.SavedStepwise, data: Dataset) -> Stepwise:
    require(max(saved.enter, saved.stay) <= LARGEST_THRESHOLD[saved.by], "the stepwise thresholds")
    keep = tuple(read_positions(saved.keep, _count_terms(data), "the terms to keep").tolist())
    return Stepwise(saved.direction, saved.enter, saved.stay, keep, saved.max_terms, saved.by)


def _count_terms(data: Dataset) -> int:
    return int(data.variables.terms.max()) + 1


def _write_choice(chosen: Family | Step) -> schema.SavedChoice:
    options = {field.name: getattr(chosen, field.name) for field in fields(chosen)}
    return schema.SavedChoice(chosen.name, options)


def _read_choice[Kind: (Family, Step)](
    saved: schema.SavedChoice, known: dict[str, type[Kind]], what: str
) -> Kind:
    if saved.name not in known:
        raise schema.CannotOpen(
            f"This model has the {what} {saved.name!r}, which is not known here. Upgrade "
            f"dfdiscrim, or import the module that defines the {what}."
        )
    kind = known[saved.name]
    _require_keys(saved.options, [field.name for field in fields(kind)], f"the {what}'s options")
    return kind(**saved.options)


def _require_keys(found: Collection[str], expected: Collection[str], what: str) -> None:
    """For an object whose keys a family or a step decides, so that the schema cannot list them."""
    if odd := sorted(set(found) ^ set(expected)):
        raise ValueError(f"the key {odd[0]!r} is missing or unknown in {what}")


# What training gave.


def _write_classifier(classifier: Classifier) -> schema.SavedClassifier:
    covariance = classifier.covariance
    state = classifier.densities.state
    column_map = classifier.column_map
    matrix = column_map.matrix
    tuning = classifier.tuning
    return schema.SavedClassifier(
        family=_write_choice(classifier.family),
        covariance=schema.SavedCovariance(
            covariance.separate, covariance.shrinkage, covariance.pooling
        ),
        state={name: write_packed(np.asarray(array)) for name, array in state.items()},
        columns=column_map.columns.tolist(),
        redundant=classifier.redundant.tolist(),
        completed=_write_moments(classifier.moments) if classifier.moments.iterated else None,
        factor=classifier.factor,
        steps=list(map(_write_move, column_map.moves)),
        tuning=None if tuning is None else schema.SavedTuning(*tuning),
        matrix=None if matrix is None else write_packed(matrix),
        names=None if matrix is None else write_value(list(column_map.names)),
    )


def _read_classifier(
    saved: schema.SavedClassifier, specification: Specification, data: Dataset
) -> Classifier:
    # The variables that the family sees, and their moments.
    width = data.moments.width
    column_map = _read_column_map(saved, data)
    seen = column_map.of_dataset(data)
    if saved.completed is not None:
        seen = replace(seen, moments=_read_moments(saved.completed, *seen.moments.means.shape))

    # The family and covariance in use, which those moments must be able to support.
    family = _read_choice(saved.family, FAMILIES, "family")
    require(not family.is_tuned, "the family in use")
    covariance = _read_covariance(saved.covariance, specification.covariance.known)
    if covariance.known is not None:
        require(seen.moments.width == width and not covariance.regularised, "the known covariance")
    elif family.uses_covariance:
        _check_estimable(seen.moments, covariance)

    # The densities. The state holds whatever the family took from the rows.
    state = {name: read_packed(array) for name, array in saved.state.items()}
    densities = family.fit(seen, covariance, state)
    _require_keys(state, densities.state, "the family's state")
    if (estimates := densities.estimates) is not None:
        shrinkage = read_array(estimates.shrinkage, (len(estimates.df),), "the shrinkage")
        most = 1 if covariance.shrinks else 0
        require(shrinkage.min() >= 0 and shrinkage.max() <= most, "the shrinkage")

    return Classifier(
        specification,
        family,
        covariance,
        densities,
        seen.of_moments(seen.moments),
        column_map,
        read_positions(saved.redundant, width, "the redundant columns"),
        None if saved.tuning is None else _read_tuning(saved.tuning),
        factor=saved.factor,
    )


def _check_estimable(moments: Moments, covariance: CovarianceOptions) -> None:
    require(not moments.known and moments.df > 0, "the counts")
    require(covariance.shrinks or moments.width <= moments.df, "the counts")
    require(moments.by_group or not covariance.separate, "the scatter")
    constant = is_constant(moments.within_diagonal / moments.df, moments.means)
    require(not constant.any(), "the scatter")


def _read_column_map(saved: schema.SavedClassifier, data: Dataset) -> ColumnMap:
    columns = read_positions(saved.columns, data.moments.width, "the columns in use")
    require(len(columns) and (np.diff(columns) > 0).all(), "the columns in use")
    moves = _read_moves(saved.steps, _count_terms(data))
    if saved.matrix is None:
        return ColumnMap(columns, moves=moves)
    names = tuple(map(read_label, saved.names or ()))
    matrix = read_array(read_packed(saved.matrix), (len(columns), len(names)), "the step's matrix")
    return ColumnMap(columns, matrix, names, moves)


def _write_move(move: Move) -> list[Any]:
    """A tolerance that is not known is left off, as it is throughout format 1."""
    return list(move[:-1] if math.isnan(move.tolerance) else move)


def _read_moves(saved: list[list[Any]], terms: int) -> tuple[Move, ...]:
    moves = msgspec.convert(saved, list[schema.SavedMove])
    require(all(move.term < terms for move in moves), "the selected terms")
    return tuple(Move(*msgspec.structs.astuple(move)) for move in moves)


def _read_tuning(saved: schema.SavedTuning) -> Tuning:
    linear = None if saved.linear is None else Score(*saved.linear)
    return Tuning(saved.tried, Score(*saved.chosen), linear)


# The rule.

_ROUNDING_OF_PRIORS = 1e-9  # they were divided by their sum


def _write_rule(rule: Rule) -> schema.SavedRule:
    return schema.SavedRule(
        priors=rule.priors.tolist(),
        source=cast(schema.PriorSource, rule.source),
        costs=rule.costs.tolist(),
        bounds=None if rule.bounds is None else _write_bounds(rule.bounds),
    )


def _read_rule(saved: schema.SavedRule, groups: int) -> Rule:
    priors = read_array(saved.priors, (groups,), "the priors")
    costs = read_array(saved.costs, (groups, groups), "the costs")
    require(abs(priors.sum() - 1) < _ROUNDING_OF_PRIORS, "the priors")
    require(priors @ costs.sum(axis=1) > 0 and not costs.trace(), "the costs")
    bounds = None if saved.bounds is None else _read_bounds(saved.bounds, groups)
    return Rule(priors, costs, saved.source, bounds)


def _write_bounds(bounds: Bounds) -> schema.SavedBounds:
    return schema.SavedBounds(
        method=cast(schema.BoundsMethod, bounds.method),
        wide=write_value(bounds.wide.tolist()),
        tight=write_value(listed(bounds.tight)),
        guaranteed=None if bounds.guaranteed is None else write_packed(bounds.guaranteed),
        request=None if bounds.request is None else schema.SavedDoubt(**asdict(bounds.request)),
    )


def _read_bounds(saved: schema.SavedBounds, groups: int) -> Bounds:
    require((saved.request is None) == (saved.method == "user"), "the bounds")
    guaranteed = None if saved.guaranteed is None else read_packed(saved.guaranteed)
    require(guaranteed is None or guaranteed.shape == (groups,), "the bounds")
    return Bounds(
        _read_limits(saved.wide, groups),
        saved.method,
        None if saved.request is None else _read_doubt(saved.request, groups),
        guaranteed,
        None if saved.tight is None else _read_limits(saved.tight, groups),
    )


def _read_limits(saved: list[Any], groups: int) -> Array:
    limits = numbers("the bounds", read_value(saved), finite=False)
    require(limits.shape == (groups, groups), "the bounds")
    return limits


def _read_doubt(saved: schema.SavedDoubt, groups: int) -> Doubt:
    require(len(saved.alphas) == groups, "the error levels")
    return Doubt(tuple(saved.alphas), saved.method, saved.confidence)


# The training rows, and typicality.


def _write_rows(held_out: Predictions) -> schema.SavedRows:
    """With their folds, so that the file gives the same bounds however folds come to be dealt."""
    by_fold = [split.test.gathered() for split in held_out.refits.folds]
    rows = join(by_fold)
    # Only which rows share a subject matters.
    subjects = None if rows.subjects is None else np.unique(rows.subjects, return_inverse=True)[1]
    return schema.SavedRows(
        values=write_packed(rows.values),
        groups=rows.codes.tolist(),
        weights=listed(rows.weights),
        subjects=listed(subjects),
        folds=[fold for fold, block in enumerate(by_fold) for _ in block.codes],
    )


def _read_rows(saved: schema.SavedRows, classifier: Classifier, data: Dataset) -> Predictions:
    """The rows, in the folds that they had."""
    groups, width = data.moments.means.shape
    codes = read_positions(saved.groups, groups, "the rows' groups").astype(np.int16)
    values = read_packed(saved.values)
    require(values.shape == (width, len(codes)), "the rows")
    require(not (np.abs(values) > schema.LARGEST_VALUE).any(), "the rows")
    weights = subjects = None
    if saved.weights is not None:
        weights = read_array(saved.weights, codes.shape, "the weights")
    if data.has_subjects:
        subjects = read_positions(saved.subjects or [], len(codes), "the subjects")
        require(subjects.shape == codes.shape, "the subjects")
    part = Part(StoredRows(values), codes, weights, subjects=subjects)
    require((part.counts(groups) == data.moments.counts).all(), "the rows")

    has_missing = bool(np.isnan(values).any())
    sample = Sample([part], groups, has_subjects=data.has_subjects, has_missing=has_missing)
    moments = first_moments(sample, data.moments.by_group) if has_missing else data.moments
    folds = read_positions(saved.folds, len(codes), "the rows' folds")
    require(folds.shape == codes.shape, "the rows' folds")
    data = replace(data, moments=moments, sample=sample)
    held_out = resample(classifier, data, partial(_saved_folds, labels=folds))
    return replace(held_out, is_saved=True)


def _saved_folds(data: Dataset, labels: Array) -> Folds:
    return by_label(data.rows("Cross-validation"), labels)


def _write_typicality(distribution: ScaledF) -> schema.SavedTypicality:
    arrays = asdict(distribution)
    return schema.SavedTypicality(**{name: array.tolist() for name, array in arrays.items()})


def _read_typicality(saved: schema.SavedTypicality, groups: int) -> ScaledF:
    arrays = {
        name: read_array(values, (groups,), "typicality's distribution")
        for name, values in msgspec.structs.asdict(saved).items()
    }
    return ScaledF(**arrays)
