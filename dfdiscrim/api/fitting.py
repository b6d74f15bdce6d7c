"""A result from data or from a model file, and the checks of the options that shape a model."""

import os
import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd
from numpy.typing import ArrayLike

from dfdiscrim.arguments import number, one_of
from dfdiscrim.data.dataset import Dataset
from dfdiscrim.data.reader import Origin, Request, Size
from dfdiscrim.data.sources import needs_second_pass, read_dataset, warn_of_identifiers
from dfdiscrim.errors import DiscriminantError, listing, warn
from dfdiscrim.families.base import FAMILIES, Family
from dfdiscrim.families.estimation import CovarianceOptions, check_rows_suffice
from dfdiscrim.fit import Fit
from dfdiscrim.formula.design import Design
from dfdiscrim.frames.tables import is_dask, is_stream
from dfdiscrim.model.specification import Specification
from dfdiscrim.moments.moments import check_matrices_fit, check_roots_fit, is_cheap_by_group
from dfdiscrim.results.doubt import DoubtfulBounds
from dfdiscrim.results.options import (
    Costs,
    Data,
    PerGroup,
    PerRow,
    Priors,
    read_covariance,
    train_as_asked,
)
from dfdiscrim.results.result import DiscriminantResult
from dfdiscrim.storage.files import load_fit


def discriminant(
    formula: str,
    data: Data | Iterable[pd.DataFrame],
    group: PerRow = None,
    *,
    priors: Priors = "equal",
    costs: Costs = None,
    doubt: float | PerGroup | DoubtfulBounds | None = None,
    family: str | Family = "normal",
    covariance: Literal["pooled", "separate"] | ArrayLike | None = None,
    shrinkage: float | Literal["auto"] | None = None,
    pooling: float | Literal["auto"] | None = None,
    weights: PerRow = None,
    subject: PerRow = None,
    missing: Literal["drop", "raise", "use"] = "drop",
) -> DiscriminantResult:
    """Fit a discriminant analysis.

    Parameters
    ----------
    formula : str
        Such as "species ~ length + log(mass)", or "species ~ ." for every other column.
    data : DataFrame
        Or a dict of columns, a polars or Arrow table, an iterable of frames, or a Dask DataFrame.
    group : column name or array_like, optional
        The groups, if the formula has no left side.
    priors : {"equal", "proportional", "minimax"}, mapping or sequence, default "equal"
        Each group's prior probability, by label or in the order of the groups.
    costs : mapping, sequence or matrix, optional
        The cost of misclassifying a member of each group, or a matrix with true groups as rows.
    doubt : float, mapping or DoubtfulBounds, optional
        The highest acceptable error for a group. Close calls are then withheld as "doubtful".
    family : str or Family, default "normal"
        The model of each group's density: "normal", "predictive", "robust", "kernel",
        "neighbors", or an object from `dfdiscrim.families`. "auto" chooses by held-out score, and
        chooses `covariance`, `shrinkage` and `pooling` too, which must then be left out.
    covariance : {"pooled", "separate"} or matrix, default "pooled"
        One covariance for the linear rule, one per group for the quadratic rule, or a known one.
    shrinkage : float or "auto", default 0
        From 0 to 1: how far to shrink correlations toward zero. It allows more columns than rows.
    pooling : float or "auto", default 0
        From 0 to 1: how far to blend separate covariances with the pooled one. "auto" chooses by
        held-out score.
    weights : column name or array_like, optional
        How often each row occurs, in whole numbers.
    subject : column name or array_like, optional
        Rows that are not independent, such as the calls of one animal or the visits of one
        patient. Everything that holds rows out then keeps a subject whole.
    missing : {"drop", "raise", "use"}, default "drop"
        Leave incomplete rows out and count them, or refuse them. "use" trains on them too, by
        EM, and answers for a row from the predictors that it has.

    Returns
    -------
    DiscriminantResult
        Start with its `summary`, `predict` and `error_rates`.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> fit = discriminant("race ~ trait1 + trait2", datasets.load_flies())
    >>> fit.predict({"trait1": 6.12, "trait2": 5.05}).tolist()
    ['one']
    """
    # As in R, a formula may use the caller's own names.
    caller = sys._getframe(1)
    scope = ChainMap(caller.f_locals, caller.f_globals)
    options = ModelOptions.checked(family, covariance, shrinkage, pooling)
    request = Request(
        formula,
        group,
        weights,
        missing,
        options.admit,
        subject,
        pooled_suffices=options.pooled_suffices,
    )
    fit = fit_data(request, data, scope, options, priors, costs, doubt)
    warn_of_identifiers(fit.design, fit.data.moments)
    return DiscriminantResult(fit)


def load(
    path: str | os.PathLike[str], functions: Mapping[str, Callable[..., Any]] | None = None
) -> DiscriminantResult:
    """Open a model written by `DiscriminantResult.save`. No code in the file is run.

    Parameters
    ----------
    path : str or path
        The model file.
    functions : mapping, optional
        Each function of your own that the formula calls, under its name.

    Returns
    -------
    DiscriminantResult
        The fit without its training frame, so that answers need `data`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from dfdiscrim import datasets, discriminant, load
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "flies.json")
    ...     discriminant("race ~ .", datasets.load_flies()).save(path)
    ...     load(path).predict({"trait1": 6.12, "trait2": 5.05}).tolist()
    ['one']
    """
    functions = {} if functions is None else functions
    if not (isinstance(functions, Mapping) and all(map(callable, functions.values()))):
        raise DiscriminantError(
            'functions must map names to functions, as in functions={"logit": logit}.'
        )
    return DiscriminantResult(load_fit(path, functions))


def fit_data(
    request: Request,
    data: Any,
    scope: Mapping[str, Any],
    options: ModelOptions,
    priors: Any,
    costs: Any,
    doubt: Any,
) -> Fit:
    """Read the data and train. What a stream cannot give is refused before it is used up."""
    if is_stream(data) or is_dask(data):
        _check_needs_no_memory(options.specification.family)
    options = options.for_missing(request.missing)
    if is_stream(data):
        _check_one_pass_suffices(options, doubt)
    try:
        origin, dataset = read_dataset(request, data, scope)
    except DiscriminantError as error:
        raise error.with_traceback(None)  # noqa: B904 - a typo needs none of the reader's frames
    return fit_dataset(origin, dataset, options, priors, costs, doubt)


def fit_dataset(
    origin: Origin, data: Dataset, options: ModelOptions, priors: Any, costs: Any, doubt: Any
) -> Fit:
    specification = options.for_design(origin.design)
    model = train_as_asked(specification, data, origin.groups, priors, costs, doubt)
    if len(model.classifier.redundant):
        dropped = data.name_columns(model.classifier.redundant)
        warn(f"Dropped {dropped}: constant, or a linear combination of earlier columns.")
    return Fit(origin, model)


def _check_needs_no_memory(family: Family) -> None:
    if family.needs_memory:
        raise DiscriminantError(
            f'family="{family.name}" needs the rows in memory, not in Dask or a stream. Pass a '
            'pandas DataFrame, such as a sample of the rows, or use family="normal".'
        )


def _check_one_pass_suffices(options: ModelOptions, doubt: Any) -> None:
    specification = options.specification
    if specification.family.needs_rows:
        raise needs_second_pass(f'family="{specification.family.name}"', 'use family="normal"')
    if specification.tunes_pooling:
        raise needs_second_pass('pooling="auto"', "give a number, such as pooling=0.5")
    if specification.covariance.shrinkage == "auto":
        raise needs_second_pass('shrinkage="auto"', "give a number, such as shrinkage=0.1")
    if not (doubt is None or isinstance(doubt, DoubtfulBounds)):
        raise needs_second_pass(
            "doubt=",
            "fit without it and then use "
            'fit.with_rule(doubt=fit.doubtful_bounds(0.05, method="exact"))',
        )


_SHAPES = ("pooled", "separate")
_FEW_COLUMNS = 1000  # up to here the fit is quick, and finds constant columns before it refuses


@dataclass(frozen=True, eq=False)
class ModelOptions:
    """`known` is a covariance as the user gave it, which has to wait for the design's names."""

    specification: Specification
    known: Any

    @classmethod
    def checked(cls, family: Any, covariance: Any, shrinkage: Any, pooling: Any) -> ModelOptions:
        """An option that was left out is None."""
        family = _read_family(family)
        if family.chooses_covariance:
            _check_left_out(covariance=covariance, shrinkage=shrinkage, pooling=pooling)
        shrinkage = _read_amount("shrinkage", shrinkage)
        pooling = _read_amount("pooling", pooling)
        tunes_pooling = pooling == "auto"
        if covariance is None:
            covariance = "separate" if tunes_pooling else "pooled"
        is_named = isinstance(covariance, str)  # and otherwise a known matrix
        options = CovarianceOptions(
            separate=is_named and one_of("covariance", covariance, _SHAPES) == "separate",
            shrinkage=shrinkage,
            pooling=0.0 if tunes_pooling else pooling,
        )

        # Refuse options that contradict each other.
        if pooling and not options.separate:
            raise DiscriminantError(
                'pooling= blends separate covariances. Add covariance="separate", or leave it out.'
            )
        if options.shrinks and not is_named:
            raise DiscriminantError("A known covariance is used as it is. Leave shrinkage= out.")
        specification = Specification(family, options, tunes_pooling=tunes_pooling)
        return cls(specification, None if is_named else covariance)

    def for_missing(self, missing: Any) -> ModelOptions:
        uses_missing = one_of("missing", missing, ("drop", "raise", "use")) == "use"
        family = self.specification.family
        if uses_missing and not family.has_marginals:
            able = listing(name for name, each in FAMILIES.items() if each.has_marginals)
            raise DiscriminantError(
                f'missing="use" needs marginal densities, and family="{family.name}" has none. '
                f'Use one of {able}, or missing="drop".'
            )
        return replace(self, specification=replace(self.specification, uses_missing=uses_missing))

    def for_design(self, design: Design) -> Specification:
        if self.known is None:
            return self.specification
        known = read_covariance("covariance", self.known, design.names)[None]
        covariance = replace(self.specification.covariance, known=known)
        return replace(self.specification, covariance=covariance)

    @property
    def pooled_suffices(self) -> bool:
        """Whether training can do without the groups' own scatters."""
        specification = self.specification
        return not (specification.needs_group_scatter or specification.family.needs_rows)

    def admit(self, size: Size) -> bool:
        """Refuse a large job that is bound to fail, and say whether to gather by group."""
        groups, columns, rows, total = size
        specification = self.specification
        needs_full_rank = not specification.takes_wide_data and self.known is None
        if needs_full_rank and columns > max(total, _FEW_COLUMNS):
            check_rows_suffice(columns, total - groups)

        # Wide data keep the roots of their covariances, and others the whole matrices.
        covariances = groups if specification.needs_group_scatter else 1
        if specification.takes_wide_data and columns > rows:
            check_roots_fit(covariances, columns, rows)
        else:
            check_matrices_fit(covariances, columns)
        return specification.needs_group_scatter or is_cheap_by_group(groups, columns)


def _read_family(family: Any) -> Family:
    if isinstance(family, Family):
        return family
    return FAMILIES[one_of("family", family, FAMILIES)]()


def _check_left_out(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise DiscriminantError(
                f'family="auto" chooses {name}= itself. Leave {name}= out, or name a family.'
            )


def _read_amount(name: str, value: Any) -> float | Literal["auto"]:
    if value is None:
        return 0.0
    if isinstance(value, str):
        one_of(name, value, ("auto",))
        return "auto"
    return number(name, value, 0, 1)
