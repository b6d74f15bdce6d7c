"""A fit as a JSON document, and back, with every key, shape and range checked."""

import math
from collections.abc import Hashable
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from dfdiscrim.arguments import covariance_matrix, number, numbers, one_of, whole
from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import Dataset, Variables
from dfdiscrim.data.reader import Origin
from dfdiscrim.families.base import FAMILIES, Family
from dfdiscrim.families.estimation import CovarianceOptions
from dfdiscrim.fit import Fit
from dfdiscrim.frames.labels import check_group_limit
from dfdiscrim.model.calibration import LEAST_FACTOR
from dfdiscrim.model.classifier import Classifier
from dfdiscrim.model.model import Model
from dfdiscrim.model.rule import Bounds, Doubt, Rule
from dfdiscrim.model.selection import (
    CRITERIA,
    DIRECTIONS,
    LARGEST_THRESHOLD,
    Screening,
    Stepwise,
    with_selection,
)
from dfdiscrim.model.specification import Specification
from dfdiscrim.model.steps import STEPS, ColumnMap, Move, Step
from dfdiscrim.model.training import hold_out
from dfdiscrim.model.tuning import Score, Tuning
from dfdiscrim.model.typicality import ScaledF
from dfdiscrim.moments.covariance import correlation_of, is_constant
from dfdiscrim.moments.missing import first_moments
from dfdiscrim.moments.moments import DenseScatter, FactoredScatter, Moments, Scatter
from dfdiscrim.moments.sample import Part, Sample, StoredRows
from dfdiscrim.storage.disclosure import group_scatter_discloses
from dfdiscrim.storage.formulas import (
    Functions,
    read_design,
    read_factor,
    read_levels,
    write_design,
    write_factor,
    write_levels,
)
from dfdiscrim.storage.values import (
    CannotOpen,
    listed,
    read_array,
    read_flag,
    read_object,
    read_packed,
    read_positions,
    read_value,
    require,
    write_packed,
    write_value,
)

_KEYS = ("has_subjects", "moments", "specification", "classifier", "rule", "rows", "typicality")

ORIGIN_KEYS = (
    *("design", "groups", "from_table", "response", "weights", "subject"),
    *("needs_group", "needs_weights", "dropped", "gaps"),
)


_SHAPE_KEYS = ("separate", "shrinkage", "pooling")

_TYPICALITY_KEYS = [field.name for field in fields(ScaledF)]


def write_fit(fit: Fit, rows: bool) -> dict[str, Any]:
    needed = fit.model.rows_for_patterns
    typicality = fit.model.typicality_if_any()
    return {
        **write_origin(fit.origin),
        "has_subjects": fit.data.has_subjects,
        "moments": write_moments(_moments_to_save(fit, rows)),
        "specification": write_specification(fit.specification),
        "classifier": write_classifier(fit.classifier),
        "rule": write_rule(fit.rule),
        "rows": None if needed is None else write_rows(needed),
        "typicality": write_typicality(None if typicality is None else typicality.fitted),
    }


def read_fit(content: Any, functions: Functions) -> Fit:
    content = read_object(content, (*_KEYS, *ORIGIN_KEYS))
    origin = read_origin(content, functions)
    count = whole("the number of groups", len(origin.groups), 2)
    data = Dataset(
        origin.groups.values,
        Variables.of_design(origin.design),
        read_moments(content["moments"], count, len(origin.design.names)),
        has_subjects=read_flag(content["has_subjects"]),
    )
    specification = read_specification(content["specification"], data)
    classifier = read_classifier(content["classifier"], specification, data)
    require(classifier.score(classifier.moments.means.T).unusable() is None, "the densities")
    rule = read_rule(content["rule"], count)
    rows = content["rows"]
    model = Model(
        hold_out(classifier, data),
        rule,
        saved_rule=rule,
        saved_typicality=read_typicality(content["typicality"], count),
        saved_rows=None if rows is None else hold_out(classifier, read_rows(rows, data)),
    )
    return Fit(origin, model.with_rule(rule, rule.doubt))


def _moments_to_save(fit: Fit, rows: bool) -> Moments:
    """The groups' own scatters are left out if the rule can do without, and they would be too
    large or would disclose a row.
    """
    moments = replace(fit.data.moments, iterated=fit.data.has_missing)
    if fit.classifier.covariance.separate or not moments.by_group:
        return moments
    is_wide = isinstance(moments.scatter, FactoredScatter)
    return moments.pooled() if is_wide or (not rows and group_scatter_discloses(fit)) else moments


def write_origin(origin: Origin) -> dict[str, Any]:
    return {
        "design": write_design(origin.design),
        "groups": write_levels(origin.groups),
        "from_table": origin.from_table,
        "response": None if origin.response is None else write_factor(origin.response),
        "weights": write_value(origin.weights),
        "dropped": origin.dropped,
        "gaps": [[write_value(label), count] for label, count in origin.missing],
        "subject": write_value(origin.subject),
        "needs_group": origin.needs_group,
        "needs_weights": origin.needs_weights,
    }


def read_origin(data: dict[str, Any], functions: Functions) -> Origin:
    design = read_design(data["design"], functions)
    groups = read_levels(data["groups"])
    check_group_limit(groups)
    response = None if data["response"] is None else read_factor(data["response"], functions)
    gaps = [(_label(label), whole("a gap", count, 1)) for label, count in data["gaps"]]
    return Origin(
        design,
        groups,
        response,
        weights=_label(data["weights"]),
        dropped=whole("dropped", data["dropped"], 0),
        missing=tuple(gaps),
        subject=_label(data["subject"]),
        from_table=read_flag(data["from_table"]),
        needs_group=read_flag(data["needs_group"]),
        needs_weights=read_flag(data["needs_weights"]),
    )


def _label(data: Any) -> Hashable:
    label = read_value(data)
    hash(label)  # a list is no column's label, and raises TypeError
    return label


def write_moments(moments: Moments) -> dict[str, Any]:
    scatter = moments.scatter
    if isinstance(scatter, FactoredScatter):
        written: Any = {"factors": [write_packed(_eigen_factor(root)) for root in scatter.roots]}
    else:
        written = scatter.matrices.tolist()
    return {
        "counts": None if moments.known else moments.counts.tolist(),
        "means": moments.means.tolist(),
        "scatter": written,
        "iterated": moments.iterated,
    }


def read_moments(data: Any, groups: int, width: int) -> Moments:
    data = read_object(data, ("counts", "means", "scatter", "iterated"))
    counts = np.full(groups, np.inf)
    if data["counts"] is not None:
        counts = read_array(data["counts"], (groups,), 1, 1e18)
    require((counts == np.floor(counts)).all(), "the counts")
    read_scatter = _read_factored if isinstance(data["scatter"], dict) else _read_dense
    return Moments(
        counts,
        read_array(data["means"], (groups, width), -1e140, 1e140),
        read_scatter(data["scatter"], groups, width),
        read_flag(data["iterated"]),
    )


def _eigen_factor(root: Array) -> Array:
    """The scatter's eigenvectors times the roots of its eigenvalues, on the correlation scale.

    It has the same product with itself as the root, whose lines are the residuals of the rows.
    """
    lengths = np.sqrt(np.einsum("rp,rp->p", root, root))
    scaled = root / np.where(lengths > 0, lengths, 1)
    return np.linalg.eigh(scaled @ scaled.T)[1].T @ root


def _read_dense(data: Any, groups: int, width: int) -> Scatter:
    by_group = len(data) == groups
    matrices = read_array(data, (groups if by_group else 1, width, width))
    for matrix in matrices:
        correlation = correlation_of(matrix + 1e-290 * np.eye(width))
        require(np.allclose(correlation, correlation.T), "the scatter")
        require((np.abs(correlation) < 1.001).all(), "the scatter")
    return DenseScatter(matrices, by_group)


def _read_factored(data: Any, groups: int, width: int) -> Scatter:
    roots = list(map(read_packed, read_object(data, ("factors",))["factors"]))
    require(len(roots) in (1, groups), "the scatter")
    root = np.vstack(roots)
    require(root.shape[1:] == (width,) and np.abs(root).max() < 1e150, "the scatter")
    owners = np.repeat(np.arange(groups), list(map(len, roots))) if len(roots) > 1 else None
    return FactoredScatter(root, owners, groups)


def write_specification(specification: Specification) -> dict[str, Any]:
    covariance = specification.covariance
    written = {
        "family": _write_named(specification.family),
        "covariance": {**_write_shape(covariance), "known": listed(covariance.known)},
        "uses_gaps": specification.uses_missing,
        "calibration": specification.calibration,
        "stepwise": write_stepwise(specification.step(Stepwise)),
        "screening": write_screening(specification.step(Screening)),
        "tunes_pooling": specification.tunes_pooling,
    }
    others = [step for step in specification.steps if not isinstance(step, Stepwise | Screening)]
    return written | {"steps": list(map(_write_named, others))} if others else written


def read_specification(data: Any, training: Dataset) -> Specification:
    data = read_object(
        {"steps": [], **data},
        (
            "steps",
            "family",
            "covariance",
            "screening",
            "stepwise",
            "calibration",
            "uses_gaps",
            "tunes_pooling",
        ),
    )
    covariance = read_object(data["covariance"], (*_SHAPE_KEYS, "known"))
    known = covariance.pop("known")
    options = _read_shape(covariance)
    if known is not None:
        groups, width = training.moments.means.shape
        require(len(known) == (groups if options.separate else 1), "the known covariance")
        matrices = [covariance_matrix("the covariance", matrix, width) for matrix in known]
        options = replace(options, known=np.array(matrices))
    specification = Specification(
        _read_named(data["family"], FAMILIES, "family"),
        options,
        tuple(_read_named(step, STEPS, "step") for step in data["steps"]),
        uses_missing=read_flag(data["uses_gaps"]),
        calibration=one_of("calibration", data["calibration"], ("auto", 1.0)),
        tunes_pooling=read_flag(data["tunes_pooling"]),
    )
    stepwise = read_stepwise(data["stepwise"], _count_terms(training))
    for step in (read_screening(data["screening"]), stepwise):
        if step is not None:
            specification = with_selection(specification, step)
    return specification


def write_classifier(classifier: Classifier) -> dict[str, Any]:
    state = classifier.densities.state
    column_map = classifier.column_map
    written = {
        "family": _write_named(classifier.family),
        "covariance": _write_shape(classifier.covariance),
        "state": {name: write_packed(np.asarray(array)) for name, array in state.items()},
        "columns": column_map.columns.tolist(),
        "redundant": classifier.redundant.tolist(),
        "completed": write_moments(classifier.moments) if classifier.moments.iterated else None,
        "factor": classifier.factor,
        "steps": write_steps(column_map.moves),
        "tuning": _write_tuning(classifier.tuning),
    }
    if column_map.matrix is not None:
        written["matrix"] = write_packed(column_map.matrix)
        written["names"] = write_value(list(column_map.names))
    return written


def _read_column_map(data: dict[str, Any], training: Dataset) -> ColumnMap:
    columns = read_positions(data["columns"], training.moments.width)
    require(len(columns) and (np.diff(columns) > 0).all(), "the columns in use")
    moves = read_steps(data["steps"], _count_terms(training))
    if data["matrix"] is None:
        return ColumnMap(columns, moves=moves)
    names = tuple(map(_label, data["names"]))
    matrix = read_array(read_packed(data["matrix"]), (len(columns), len(names)))
    return ColumnMap(columns, matrix, names, moves)


def read_classifier(data: Any, specification: Specification, training: Dataset) -> Classifier:
    data = read_object(
        {"matrix": None, "names": [], **data},
        (
            "matrix",
            "names",
            "family",
            "covariance",
            "state",
            "columns",
            "redundant",
            "steps",
            "tuning",
            "factor",
            "completed",
        ),
    )
    width = training.moments.width
    column_map = _read_column_map(data, training)
    own = column_map.of_dataset(training)
    if data["completed"] is not None:
        own = replace(own, moments=read_moments(data["completed"], *own.moments.means.shape))
    family = _read_named(data["family"], FAMILIES, "family")
    require(not family.is_tuned, "the family in use")
    covariance = replace(_read_shape(data["covariance"]), known=specification.covariance.known)
    if covariance.known is not None:
        require(own.moments.width == width and not covariance.regularised, "the known covariance")
    elif family.uses_covariance:
        _check_estimable(own.moments, covariance)
    state = {name: read_packed(array) for name, array in data["state"].items()}
    densities = family.fit(own, covariance, state)
    read_object(state, densities.state)
    if densities.estimates is not None:
        shape = (len(densities.estimates.df),)
        read_array(densities.estimates.shrinkage, shape, 0, 1 if covariance.shrinks else 0)
    return Classifier(
        specification,
        family,
        covariance,
        densities,
        own.of_moments(own.moments),
        column_map,
        read_positions(data["redundant"], width),
        _read_tuning(data["tuning"]),
        factor=number("the calibration", data["factor"], LEAST_FACTOR, 1),
    )


def _write_shape(covariance: CovarianceOptions) -> dict[str, Any]:
    return {key: getattr(covariance, key) for key in _SHAPE_KEYS}


def _read_shape(data: Any) -> CovarianceOptions:
    data = read_object(data, _SHAPE_KEYS)
    shrinkage = data["shrinkage"]
    return CovarianceOptions(
        separate=read_flag(data["separate"]),
        shrinkage="auto" if shrinkage == "auto" else number("shrinkage", shrinkage, 0, 1),
        pooling=number("pooling", data["pooling"], 0, 1),
    )


def _write_named(chosen: Family | Step) -> dict[str, Any]:
    options = {field.name: getattr(chosen, field.name) for field in fields(chosen)}
    return {"name": chosen.name, "options": options}


def _read_named[Kind: (Family, Step)](data: Any, known: dict[str, type[Kind]], what: str) -> Kind:
    data = read_object(data, ("name", "options"))
    name = data["name"]
    if name not in known:
        raise CannotOpen(
            f"This model has the {what} {name!r}, which is not known here. Upgrade dfdiscrim, or "
            f"import the module that defines the {what}."
        )
    kind = known[name]
    return kind(**read_object(data["options"], [field.name for field in fields(kind)]))


def _write_tuning(tuning: Tuning | None) -> dict[str, Any] | None:
    if tuning is None:
        return None
    linear = tuning.linear and list(tuning.linear)
    return {"tried": tuning.tried, "chosen": list(tuning.chosen), "linear": linear}


def _read_tuning(data: Any) -> Tuning | None:
    if data is None:
        return None
    data = read_object(data, Tuning._fields)
    linear = None if data["linear"] is None else _read_score(data["linear"])
    return Tuning(
        whole("the settings tried", data["tried"], 1), _read_score(data["chosen"]), linear
    )


def _read_score(data: Any) -> Score:
    return Score(*read_array(data, (2,), 0).tolist())


def _count_terms(training: Dataset) -> int:
    return int(training.variables.terms.max()) + 1


def _check_estimable(moments: Moments, covariance: CovarianceOptions) -> None:
    require(not moments.known and moments.df > 0, "the counts")
    require(covariance.shrinks or moments.width <= moments.df, "the counts")
    require(moments.by_group or not covariance.separate, "the scatter")
    constant = is_constant(moments.within_diagonal / moments.df, moments.means)
    require(not constant.any(), "the scatter")


def write_screening(screening: Screening | None) -> int | str | None:
    return None if screening is None else screening.top


def read_screening(data: Any) -> Screening | None:
    if data is None:
        return None
    return Screening("auto" if data == "auto" else whole("top", data, 1))


def write_stepwise(stepwise: Stepwise | None) -> dict[str, Any] | None:
    return None if stepwise is None else {**asdict(stepwise), "keep": list(stepwise.keep)}


def read_stepwise(data: Any, terms: int) -> Stepwise | None:
    if data is None:
        return None
    data = read_object(data, [field.name for field in fields(Stepwise)])
    by = one_of("by", data["by"], CRITERIA)
    return Stepwise(
        one_of("direction", data["direction"], DIRECTIONS),
        number("enter", data["enter"], 0, LARGEST_THRESHOLD[by]),
        number("stay", data["stay"], 0, LARGEST_THRESHOLD[by]),
        tuple(read_positions(data["keep"], terms).tolist()),
        None if data["max_terms"] is None else whole("max_terms", data["max_terms"], 1),
        by,
    )


def write_steps(steps: tuple[Move, ...]) -> list[list[Any]]:
    """A tolerance that is not known is left off, as it is throughout format 1."""
    return [list(step[:-1] if math.isnan(step.tolerance) else step) for step in steps]


def read_steps(data: Any, terms: int) -> tuple[Move, ...]:
    return tuple(
        Move(
            whole("a term", term, 0, terms - 1),
            one_of("an action", action, ("enter", "remove", "screen")),
            *read_array(figures, (len(figures),), 0).tolist(),
        )
        for term, action, *figures in data
    )


def write_rule(rule: Rule) -> dict[str, Any]:
    return {
        "priors": rule.priors.tolist(),
        "source": rule.source,
        "costs": rule.costs.tolist(),
        "bounds": rule.bounds and _write_bounds(rule.bounds),
    }


def read_rule(data: Any, groups: int) -> Rule:
    data = read_object(data, ("priors", "source", "costs", "bounds"))
    priors = read_array(data["priors"], (groups,), 0, 1)
    costs = read_array(data["costs"], (groups, groups), 0)
    require(abs(priors.sum() - 1) < 1e-9, "the priors")
    require(priors @ costs.sum(axis=1) > 0 and not costs.trace(), "the costs")
    source = one_of("priors", data["source"], ("equal", "proportional", "minimax", "given"))
    bounds = None if data["bounds"] is None else _read_bounds(data["bounds"], groups)
    return Rule(priors, costs, source, bounds)


def _write_bounds(bounds: Bounds) -> dict[str, Any]:
    request = bounds.request
    return {
        "method": bounds.method,
        "wide": write_value(bounds.wide.tolist()),
        "tight": write_value(listed(bounds.tight)),
        "guaranteed": None if bounds.guaranteed is None else write_packed(bounds.guaranteed),
        "request": request and {**asdict(request), "alphas": list(request.alphas)},
    }


def _read_bounds(data: Any, groups: int) -> Bounds:
    data = read_object(data, ("method", "wide", "tight", "guaranteed", "request"))
    method = one_of("method", data["method"], ("loo", "loo+exact", "exact", "rao", "user"))
    require((data["request"] is None) == (method == "user"), "the bounds")
    guaranteed = None if data["guaranteed"] is None else read_packed(data["guaranteed"])
    require(guaranteed is None or guaranteed.shape == (groups,), "the bounds")
    return Bounds(
        _read_limits(data["wide"], groups),
        method,
        None if data["request"] is None else _read_request(data["request"], groups),
        guaranteed,
        None if data["tight"] is None else _read_limits(data["tight"], groups),
    )


def _read_limits(data: Any, groups: int) -> Array:
    limits = numbers("the bounds", read_value(data), finite=False)
    require(limits.shape == (groups, groups), "the bounds")
    return limits


def _read_request(data: Any, groups: int) -> Doubt:
    data = read_object(data, ("alphas", "method", "confidence"))
    confidence = data["confidence"]
    return Doubt(
        tuple(read_array(data["alphas"], (groups,), 1e-300, 1).tolist()),
        one_of("method", data["method"], ("auto", "loo", "exact", "rao")),
        None if confidence is None else number("confidence", confidence, 0, 1, ends=False),
    )


def write_rows(sample: Sample) -> dict[str, Any]:
    rows = sample.gathered()
    # Only which rows share a subject matters, and the order of the subjects.
    subjects = None if rows.subjects is None else np.unique(rows.subjects, return_inverse=True)[1]
    return {
        "values": write_packed(rows.values),
        "groups": rows.codes.tolist(),
        "weights": listed(rows.weights),
        "subjects": listed(subjects),
    }


def read_rows(data: Any, training: Dataset) -> Dataset:
    """The training set with its rows."""
    data = read_object(data, ("values", "groups", "weights", "subjects"))
    groups, width = training.moments.means.shape
    codes = read_positions(data["groups"], groups).astype(np.int16)
    values = read_packed(data["values"])
    require(values.shape == (width, len(codes)) and not (np.abs(values) > 1e140).any(), "the rows")
    weights = None if data["weights"] is None else read_array(data["weights"], codes.shape, 1, 1e12)
    subjects = None
    if training.has_subjects:
        subjects = read_array(data["subjects"], codes.shape, 0, len(codes)).astype(np.int64)
    part = Part(StoredRows(values), codes, weights, subjects=subjects)
    require((part.counts(groups) == training.moments.counts).all(), "the rows")
    has_missing = bool(np.isnan(values).any())
    sample = Sample([part], groups, has_subjects=subjects is not None, has_missing=has_missing)
    moments = first_moments(sample, training.moments.by_group) if has_missing else training.moments
    return replace(training, moments=moments, sample=sample)


def write_typicality(fitted: ScaledF | None) -> dict[str, Any] | None:
    """None if the distribution is exact, or cannot be had."""
    if fitted is None:
        return None
    return {key: getattr(fitted, key).tolist() for key in _TYPICALITY_KEYS}


def read_typicality(data: Any, groups: int) -> ScaledF | None:
    if data is None:
        return None
    data = read_object(data, _TYPICALITY_KEYS)
    fitted = ScaledF(**{key: read_array(item, (groups,), 0) for key, item in data.items()})
    is_positive = fitted.scale.all() and fitted.scale_df.all() and fitted.spread_df.all()
    require(is_positive, "the distribution of typicality")
    return fitted
