"""The discriminant functions: pair by pair, group by group, and as printed equations.

For groups i and j the function has the coefficients inv(S) (m_i - m_j), which `stats/pairs.py`
computes. A printed equation keeps as many digits as it needs to decide as `predict` does.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pandas as pd
import scipy

from dfdiscrim.arguments import number, one_of
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.fit import Fit
from dfdiscrim.moments.gaussian import Gaussian
from dfdiscrim.moments.missing import Patterns
from dfdiscrim.moments.sample import Block
from dfdiscrim.output.document import Brief, Condition, Equation, Equations, Section, Text
from dfdiscrim.output.summary import Record, Summary, shortened
from dfdiscrim.results.doubt import bounds_record, doubt_notes, doubt_sections
from dfdiscrim.results.options import Data
from dfdiscrim.results.prediction import as_frame_of, from_values, linear_scores
from dfdiscrim.results.significance import read_pair
from dfdiscrim.stats.hotelling import Pairs
from dfdiscrim.stats.pairs import all_pairs, coefficient_variances, coefficients

_MOST_CORRELATED = 10_000  # pairs, whose matrix of covariances then takes 800 MB
_LEAST_VARIANCE = 1e-150  # keeps 0 / 0 out of the correlations
_WITHOUT_LINEAR_FORM = "Use predict_log_proba()."


@dataclass(frozen=True, eq=False, repr=False)
class Pairwise(Record):
    """One linear function for each pair of groups.

    `DiscriminantResult.pairwise` returns one. Pairs are indexed by ``first`` and ``second``, and a
    score from the cut-off up favours the first.

    Attributes
    ----------
    scale : {"standard", "fisher"}
        The scale of the scores.
    coefficients, standard_errors : DataFrame
        Pairs x variables.
    cutoffs : Series
        One for each pair.
    means : DataFrame
        Pairs x groups.
    cov, corr : DataFrame
        Pairs x pairs.

    Examples
    --------
    >>> from dfdiscrim import datasets, discriminant
    >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
    >>> pairwise.cutoffs.round(2).tolist()
    [48.24]
    """

    scale: Literal["standard", "fisher"]
    _fit: Fit

    @property
    def coefficients(self) -> pd.DataFrame:
        """Pairs x variables."""
        return pd.DataFrame(self._slopes, self._index, self._fit.variable_index(), copy=True)

    @property
    def standard_errors(self) -> pd.DataFrame:
        """Those of the coefficients in normal groups, pairs x variables."""
        errors = self._errors("standard_errors")
        return pd.DataFrame(errors, self._index, self._fit.variable_index())

    @property
    def means(self) -> pd.DataFrame:
        """The mean score of every group, pairs x groups."""
        means = self._slopes @ self._fit.model.estimates.means.T
        return pd.DataFrame(means, self._index, self._fit.group_index())

    @property
    def cutoffs(self) -> pd.Series:
        """Each pair's cut-off under the priors and costs, were they the only two groups."""
        cutoffs = self._fit.score_zones(self.scale, _WITHOUT_LINEAR_FORM)[1]
        return pd.Series(cutoffs, self._index, name="cutoff")

    @property
    def cov(self) -> pd.DataFrame:
        """The covariances of the scores within a group."""
        if len(self._index) > _MOST_CORRELATED:
            raise DiscriminantError(
                f"There are over {_MOST_CORRELATED:,} pairs. Work out the entries you need from "
                "coefficients and cov()."
            )
        matrix = self._slopes @ self._fit.model.pooled.covariances[0].times(self._slopes.T)
        return pd.DataFrame((matrix + matrix.T) / 2, self._index, self._index)

    @property
    def corr(self) -> pd.DataFrame:
        """The correlations of the scores within a group; 0 for a pair whose means coincide."""
        cov = self.cov
        spread = np.sqrt(np.maximum(np.diag(cov), _LEAST_VARIANCE))
        return (cov / np.outer(spread, spread)).mask(np.eye(len(cov), dtype=bool), 1.0)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give confidence intervals for the coefficients.

        They assume independent rows from normal groups that share a covariance. A fit with
        selection, shrinkage, subjects or missing values is refused, as by `standard_errors`.

        Parameters
        ----------
        alpha : float, default 0.05
            The intervals have confidence 1 - alpha.

        Returns
        -------
        DataFrame
            One row for each pair and variable, with columns ``estimate``, ``ci_low`` and
            ``ci_high``.

        Notes
        -----
        With S on v degrees of freedom, m = v - p + 1 and h = n1 n2 / (n1 + n2), coefficient b_j
        has variance ((v / h + D2) inv(S)_jj + b_j^2) / m, and is referred to t on m. To test
        that a variable adds nothing, ``pvalue_remove`` of ``univariate()`` is exact and sharper.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
        >>> pairwise.conf_int().round(2)
                               estimate  ci_low  ci_high
        first second variable
        one   two    trait1        5.82   -0.25    11.89
                     trait2        2.65   -4.08     9.38
        """
        alpha = number("alpha", alpha, 0, 1, ends=False)
        errors = self._errors("conf_int()").ravel()
        pooled = self._fit.model.pooled
        df = pooled.df[0] - pooled.width + 1
        margins = -scipy.special.stdtrit(df, alpha / 2) * errors
        slopes = self._slopes.ravel()
        columns = {"estimate": slopes, "ci_low": slopes - margins, "ci_high": slopes + margins}
        return pd.DataFrame(columns, _index_by_variable(self._fit, self._pairs))

    def contributions(
        self, data: Data | None = None, pair: tuple[Hashable, Hashable] | None = None
    ) -> pd.DataFrame:
        """Split each row's log density ratio into a part for each variable.

        A variable's part is its coefficient times its distance from the midpoint of the two
        groups' means. A positive one favours the first group. A pair's parts add up to its log
        density ratio, which is the log of the posterior odds at equal priors, on either `scale`.
        With ``missing="use"``, a missing variable's part is 0 and the others are fitted without it.

        Parameters
        ----------
        data : DataFrame, Series or dict, optional
            The rows, or one row. By default, the frame that was fitted.
        pair : tuple of two labels, optional
            The first and second group. By default, every pair.

        Returns
        -------
        DataFrame
            On the index of `data`. For one pair the columns are the variables, and for several
            they are indexed by ``first``, ``second`` and ``variable``.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
        >>> pairwise.contributions({"trait1": 6.12, "trait2": 5.05}).round(2)
           trait1  trait2
        0    0.71    0.07
        """
        pairs = self._pairs if pair is None else read_pair(self._fit, pair)
        return contributions(self._fit, data, pairs)

    def scores(self, data: Data | None = None) -> pd.DataFrame:
        """Score rows on each function.

        Parameters
        ----------
        data : DataFrame, Series or dict, optional
            The rows, or one row. By default, the frame that was fitted.

        Returns
        -------
        DataFrame
            One column for each pair, on the index of `data`.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
        >>> pairwise.scores({"trait1": 6.12, "trait2": 5.05}).round(2).to_numpy()
        array([[49.02]])
        """
        origin = np.zeros(self._slopes.shape[1])
        return linear_scores(self._fit, data, self._slopes, origin, self._index)

    def summary(self) -> Summary:
        """Report the functions with their cut-offs.

        Returns
        -------
        Summary
            The printed form, which can be exported and saved.

        Examples
        --------
        >>> from dfdiscrim import datasets, discriminant
        >>> pairwise = discriminant("race ~ .", datasets.load_flies()).pairwise()
        >>> pairwise.summary().title
        'Pairwise Discriminant Functions, Standard Scale'
        """
        title = f"Pairwise Discriminant Functions, {self.scale.title()} Scale"
        return Summary(title, _pairwise_sections(self, self._fit, ""))

    def _errors(self, what: str) -> Array:
        fit = self._fit
        pooled = fit.for_tests(what, known_too=True)
        if not fit.classifier.is_textbook:
            raise DiscriminantError(
                f"{what} holds for the textbook linear rule only, not after selection or another "
                "change to it. Call it on the fit before that change, or judge by error_rates()."
            )
        variances = coefficient_variances(pooled, pooled.covariances[0].precisions, self._pairs)
        return np.sqrt(variances) / fit.divisor(self.scale)

    @cached_property
    def _pairs(self) -> Pairs:
        return all_pairs(len(self._fit.groups))

    @property
    def _index(self) -> pd.MultiIndex:
        return self._fit.pair_index(self._pairs)

    @cached_property
    def _slopes(self) -> Array:
        linear = self._fit.linear("pairwise()", _WITHOUT_LINEAR_FORM)
        return coefficients(linear, self._pairs) / self._fit.divisor(self.scale)


def pairwise_functions(fit: Fit, scale: Literal["standard", "fisher"] = "standard") -> Pairwise:
    # The record computes on demand, so refuse now a rule or a scale that it could not give.
    fit.linear("pairwise()", _WITHOUT_LINEAR_FORM)
    fit.divisor(one_of("scale", scale, ("standard", "fisher")))
    return Pairwise(scale, fit)


def classification_functions(fit: Fit) -> pd.DataFrame:
    """Group g scores x' inv(S) m_g - m_g' inv(S) m_g / 2, plus the log of its prior and cost."""
    linear = fit.linear("params", _WITHOUT_LINEAR_FORM)
    covariance = linear.covariances[0]
    whitened = covariance.whiten(linear.means.T)
    intercepts = fit.rule.offsets - np.square(whitened).sum(axis=0) / 2
    column_map = fit.classifier.column_map
    values = np.vstack([intercepts, column_map.on_columns(covariance.whiten_transposed(whitened))])
    names = fit.data.variables.of_columns(column_map.columns).names
    index = pd.Index(["Intercept", *names], tupleize_cols=False)
    return pd.DataFrame(values, index, fit.group_index())


def _index_by_variable(fit: Fit, pairs: Pairs) -> pd.MultiIndex:
    """Every variable of one pair after another."""
    width = len(fit.variables)
    labels = [fit.group_index(), fit.group_index(), fit.variable_index()]
    codes = [*np.repeat(pairs, width, axis=1), np.tile(np.arange(width), len(pairs[0]))]
    return pd.MultiIndex(labels, codes, names=["first", "second", "variable"])


# Each variable's part in a score


_MOST_COLUMNS = 10_000  # of an answer for several pairs


def contributions(fit: Fit, data: Data | None, pairs: Pairs) -> pd.DataFrame:
    linear = fit.linear("contributions()", _WITHOUT_LINEAR_FORM)
    count = len(pairs[0])
    if count > 1 and count * linear.width > _MOST_COLUMNS:
        raise DiscriminantError(
            f"{count:,} pairs of {linear.width:,} variables are past the limit of "
            f"{_MOST_COLUMNS:,} columns. Name two groups with pair=."
        )
    columns = fit.variable_index() if count == 1 else _index_by_variable(fit, pairs)

    uses_missing = fit.specification.uses_missing
    parts_of = _parts_of_observed if uses_missing else _parts

    def compute(values: Array, _: slice) -> Array:
        parts = parts_of(linear, pairs, values).reshape(len(columns), values.shape[1])
        return np.where(np.isfinite(parts).all(axis=0), parts, np.nan)

    return from_values(fit, data, len(columns), compute, as_frame_of(columns), uses_missing)


def _parts(linear: Gaussian, pairs: Pairs, values: Array) -> Array:
    """b_j (x_j - (mean1_j + mean2_j) / 2), pairs x columns x rows."""
    first, second = pairs
    middles = (linear.means[first] + linear.means[second]) / 2
    return coefficients(linear, pairs)[:, :, None] * (values - middles[:, :, None])


def _parts_of_observed(linear: Gaussian, pairs: Pairs, values: Array) -> Array:
    """`_parts` by the marginal model of the columns that each row has. The others' are 0."""
    parts = np.zeros((len(pairs[0]), *values.shape))
    for missing, rows in Patterns.of(np.isnan(values)).rows_by_pattern():
        observed = np.flatnonzero(~missing)
        if len(observed):
            found = _parts(linear.of_columns(observed), pairs, values[np.ix_(observed, rows)])
            parts[:, observed[:, None], rows] = found
        else:
            parts[:, :, rows] = np.nan
    return parts


# What a summary says

_MOST_EQUATIONS = 6  # the pairs of four groups
_NOISE_DECIMALS = 14  # beyond which a cut-off holds only rounding error
_SCORE_ERROR = 0.01  # the most that rounding may move a classification function's score


def function_sections(fit: Fit) -> list[Section]:
    """The rule in a form that can be applied by hand, if it has one."""
    winner = "" if fit.rule.group_costs is None else " The largest score wins."
    if fit.classifier.linear is None:
        if fit.classifier.normal is None:
            return [Text("", ["This rule has no short equation. Apply it with fit.predict()."])]
        return _quadratic_sections(fit, winner)
    if _prints_pairs(fit):
        return _pairwise_sections(pairwise_functions(fit), fit, "fit.pairwise()")

    # With many pairs, one function for each group is shorter.
    title = f"Classification functions.{winner}"
    call = "fit.params and fit.pairwise()"
    functions = classification_functions(fit).T
    # Rounding moves a score in proportion to the sizes of its terms, the intercept among them.
    largest_values = np.append(1, np.abs(fit.model.estimates.means).max(axis=0))
    sizes = np.abs(functions.to_numpy()) @ largest_values
    digits = _digits_for(_SCORE_ERROR / (sizes.max() + _TINY))
    return [shortened(title, functions, call, rows=6, columns=5, digits=digits, labels_from=1)]


def zone_sections(fit: Fit) -> list[Section]:
    """The doubtful region on the scale of `function_sections`, unless those show it already."""
    if fit.rule.bounds is None:
        return []
    record = bounds_record(fit)
    if fit.classifier.linear is None and fit.classifier.normal is None:
        return doubt_sections(record)
    notes = doubt_notes(record)
    if _prints_pairs(fit):
        return [Text("Doubtful region", notes)]
    # A group's score is its log density plus its offset.
    first, second = all_pairs(len(fit.groups))
    zones = record.table("log_ratio").add(
        fit.rule.offsets[first] - fit.rule.offsets[second], axis=0
    )
    title = "Doubtful region, on the first group's score less the second's"
    table = shortened(title, zones.round(_NOISE_DECIMALS), "summary().tables")
    return [table, Text("", notes)]


def _prints_pairs(fit: Fit) -> bool:
    """Whether the summary gives the rule as one equation for each pair."""
    groups = len(fit.groups)
    return fit.classifier.linear is not None and groups * (groups - 1) // 2 <= _MOST_EQUATIONS


def _pairwise_sections(pairwise: Pairwise, fit: Fit, owner: str) -> list[Section]:
    """`owner` is the call that gives `pairwise`."""
    coefficients = pairwise.coefficients
    if len(coefficients) > _MOST_EQUATIONS:
        table = pd.concat([pairwise.cutoffs, coefficients], axis=1)
        call = ".cutoffs and .coefficients"
        title = "Cut-offs and coefficients"
        return [shortened(title, table, call, columns=5, digits=_LEAST_DIGITS, labels_from=1)]

    # An equation for each pair, with its cut-off and any doubtful zone.
    slopes = coefficients.to_numpy()
    zones = fit.score_zones(pairwise.scale, "").T
    digits = _digits_needed(fit, slopes, zones)
    zones = zones.round(_NOISE_DECIMALS) + 0.0  # a cut-off of 0 must not print as rounding noise
    equations = []
    for name, pair, of_pair, zone in zip(_score_names(fit), coefficients.index, slopes, zones):
        first, second = pair
        lower, cutoff, upper = zone
        rules = [Condition(str(first), lower=cutoff, otherwise=str(second))]
        has_printable_zone = f"{lower:.{digits}g}" != f"{upper:.{digits}g}"
        if has_printable_zone:
            rules.append(Condition("but doubtful", lower, upper))
        equations.append(Equation(name, of_pair, fit.variables, rules))
    title = "Discriminant function" if len(slopes) == 1 else "Discriminant functions, by pair"
    sections: list[Section] = [Equations(title, equations, digits, f"{owner}.coefficients")]

    # How the pairs combine into one decision.
    if fit.rule.group_costs is None:
        note = (
            "These cut-offs are for each pair alone: with a full cost matrix, predict() weighs "
            "all groups."
        )
        sections.append(Text("", [note]))
    elif len(slopes) > 1:
        unless = ", unless one of those is doubtful" if fit.rule.has_doubt else ""
        sections.append(
            Text("", [f"An item goes to the group that wins each of its pairs{unless}."])
        )
    return sections


def _score_names(fit: Fit) -> list[str]:
    """One for each pair, and none that a variable has."""
    pairs = len(all_pairs(len(fit.groups))[0])
    names = ["score"] if pairs == 1 else [f"score{pair + 1}" for pair in range(pairs)]
    while not set(names).isdisjoint(fit.variables):
        names = [f"discriminant_{name}" for name in names]
    return names


def _quadratic_sections(fit: Fit, winner: str) -> list[Section]:
    constants = fit.rule.offsets - fit.model.estimates.log_determinants / 2
    lines = [
        f"score[{group}] = {constant:.8g} - distance[{group}]/2"
        for group, constant in zip(fit.groups.values, constants)
    ]
    title = "Discriminant functions"
    how = f"The distances are squared Mahalanobis distances, from fit.distances().{winner}"
    whole: list[Section] = [Text(title, lines, code=True), Text("", [how])]
    if len(lines) <= _MOST_EQUATIONS:
        return whole
    rest = f" Showing {_MOST_EQUATIONS} of {len(lines):,} groups; see fit.predict_log_proba()."
    shown = [Text(title, lines[:_MOST_EQUATIONS], code=True), Text("", [how + rest])]
    return [Brief(shown, lambda: whole)]


# The digits of an equation

_LEAST_DIGITS = 6
_MOST_DIGITS = 17  # which tell any two floats apart
_TINY = 1e-300  # keeps a division by zero finite


def _digits_needed(fit: Fit, slopes: Array, zones: Array) -> int:
    """Enough for the printed equations to decide every training row as predict() does.

    Without the rows at hand, enough to keep each score within a thousandth of its spread.
    """
    sample = fit.data.sample
    if sample is None or sample.lazy:
        sizes = np.abs(slopes) @ np.abs(fit.model.estimates.means).max(axis=0)
        variances = np.einsum("fp,pf->f", slopes, fit.model.pooled.covariances[0].times(slopes.T))
        tolerance = 1e-3 * np.sqrt(variances.min()) / (sizes.max() + _TINY)
    else:
        own = fit.model.own_data.rows("Printing equations")
        tolerance = min(own.scan(partial(_tolerance, slopes=slopes, zones=zones)))
    return _digits_for(tolerance)


def _digits_for(tolerance: float) -> int:
    """Rounding to d significant digits changes a number by at most 5 / 10^d of itself."""
    digits = np.ceil(np.log10(5 / np.clip(tolerance, _TINY, 1)))
    return int(np.clip(digits, _LEAST_DIGITS, _MOST_DIGITS))


def _tolerance(block: Block, slopes: Array, zones: Array) -> float:
    """The largest relative error in the functions that leaves each row on its side of each edge."""
    scores = slopes @ block.values
    sizes = np.abs(slopes) @ np.abs(block.values)
    least = np.inf
    for score, size, edges in zip(scores, sizes, zones):
        for edge in np.unique(edges[np.isfinite(edges)]):
            least = min(least, np.fmin.reduce(np.abs(score - edge) / (size + abs(edge) + _TINY)))
    return float(least)
