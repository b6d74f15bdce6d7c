"""How far out in a group a row lies: the chance that a new member lies further out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from dfdiscrim.arrays import Array
from dfdiscrim.data.dataset import ColumnKind, Dataset, Variables
from dfdiscrim.families.estimation import CovarianceOptions, blend_weights
from dfdiscrim.model.scores import Scores
from dfdiscrim.moments.covariance import DenseCovariance
from dfdiscrim.moments.gaussian import Distances, Gaussian
from dfdiscrim.moments.moments import Moments
from dfdiscrim.moments.sample import of_group

Measure = Callable[[Gaussian, Array], Distances]

_NEARLY_DIAGONAL = 1 - 1e-6  # a shrinkage above this leaves no correlation to speak of


@dataclass(frozen=True, eq=False)
class TypicalityStatistic:
    """A rare level is not an outlier, so rows are judged given their indicator columns.

    A number times an indicator says nothing more than the two do, and is left out. Where the
    number has no column of its own, as in `f / x`, it is put together from those products.

    The judged variables are the `columns` and then the `sums`, each a pair of columns and their
    weights. `gaussian` is their model, and `given` that of the `given_columns` alone.
    """

    columns: Array
    sums: tuple[tuple[Array, Array], ...]
    gaussian: Gaussian
    given_columns: Array
    given: Gaussian
    stretch: Array | None

    @property
    def numbers(self) -> Array:
        """The positions, among the judged variables, of those that are not indicators."""
        return np.delete(
            np.arange(self.gaussian.width), self.columns.searchsorted(self.given_columns)
        )

    def variables(self, values: Array) -> Array:
        """The judged variables x rows, from the classifier's columns x rows."""
        return (
            values if len(self.columns) == len(values) else _pick(values, self.columns, self.sums)
        )

    def furthest_out(self, row: Array, group: int) -> tuple[int, float]:
        """The column whose removal would shorten the row's distance most, and how far its value
        lies above what the others predict.

        With g = inv(S) (x - mean), variable j adds g_j^2 / inv(S)_jj, and lies g_j / inv(S)_jj out.
        """
        residuals = self.variables(row[:, None])[:, 0] - self.gaussian.means[group]
        present = np.flatnonzero(~np.isnan(residuals))
        covariance = self.gaussian.of_columns(present).covariance_of(group)
        slopes = covariance.whiten_transposed(covariance.whiten(residuals[present, None]))[:, 0]
        excesses = slopes / covariance.precisions
        worst = np.where(np.isin(present, self.numbers), slopes * excesses, -1).argmax()
        variable = present[worst]
        if variable < len(self.columns):
            return int(self.columns[variable]), float(excesses[worst])
        columns, weights = self.sums[variable - len(self.columns)]
        share = np.abs(weights * row[columns]).argmax()
        return int(columns[share]), float(excesses[worst] / weights[share])

    def with_scaled_distances(
        self, scores: Scores, distances: Distances, values: Array, measure: Measure
    ) -> Scores:
        """`distances` are on all the columns, and were taken by `measure`."""
        if len(self.columns) < len(values):
            distances = measure(self.gaussian, self.variables(values))
        explained = measure(self.given, values[self.given_columns]) if self.given.width else None
        return with_scaled_distances(scores, distances, explained, self.stretch)


def typicality_statistic(
    gaussian: Gaussian, data: Dataset, options: CovarianceOptions
) -> TypicalityStatistic:
    kinds = data.kinds
    moments = data.moments
    columns = np.flatnonzero(kinds != ColumnKind.MIXED)
    given = np.flatnonzero(kinds == ColumnKind.INDICATOR)
    sums = _sums(data.variables)
    judged = _with_sums(gaussian, columns, sums) if sums else None
    if judged is None:
        sums = ()
        judged = gaussian.of_columns(columns)
    stretch = _stretch(judged, moments, options) if options.regularised and judged.width else None
    return TypicalityStatistic(columns, sums, judged, given, gaussian.of_columns(given), stretch)


def _sums(variables: Variables) -> tuple[tuple[Array, Array], ...]:
    if variables.shares is None:
        return ()
    numbers, weights = variables.shares
    members = (np.flatnonzero(numbers == number) for number in np.unique(numbers[numbers >= 0]))
    return tuple((columns, weights[columns]) for columns in members)


def _pick(values: Array, columns: Array, sums: tuple[tuple[Array, Array], ...]) -> Array:
    """Row by row and not as one product, in which one NaN would spread to every variable."""
    return np.vstack([values[columns], *(weights @ values[some] for some, weights in sums)])


def _with_sums(
    gaussian: Gaussian, columns: Array, sums: tuple[tuple[Array, Array], ...]
) -> Gaussian | None:
    """None for wide data, which have no matrix to transform, or if a sum says nothing new."""
    covariances = []
    for covariance in gaussian.covariances:
        if not isinstance(covariance, DenseCovariance):
            return None
        half = _pick(covariance.matrix, columns, sums)
        mapped = DenseCovariance.of(_pick(half.T, columns, sums))
        if mapped is None:
            return None
        covariances.append(mapped)
    means = _pick(gaussian.means.T, columns, sums).T
    return replace(gaussian, means=means, covariances=tuple(covariances))


def _stretch(gaussian: Gaussian, moments: Moments, options: CovarianceOptions) -> Array:
    """For each covariance S, about the mean squared distance of a new row, per column.

    It falls as rows are added, so dividing by it lets the folds speak for the whole fit. With the
    shrinkage a, the rows' own mean distance is h = (p - a tr(inv(S) diag(S))) / (1 - a). A new
    row's is larger, as in leave-one-out: it is the t for which

        h = sum over the degrees of freedom of w t / (1 + (1 - a) w t),

    where w is each one's weight in S. There are two weights, for the own group and the others,
    so this is a quadratic equation. Estimating the variances, on v = 1 / sum(w^2) degrees of
    freedom, adds the factor v / (v - 2).
    """
    width = gaussian.width
    shrinkage = gaussian.shrinkage
    traces = np.array([each.total_inflation for each in gaussian.covariances])
    kept = 1 - np.minimum(shrinkage, _NEARLY_DIAGONAL)
    in_sample = np.where(shrinkage > _NEARLY_DIAGONAL, width, (width - shrinkage * traces) / kept)
    extra_weight, other_weight = blend_weights(moments, options)
    own_weight = extra_weight + other_weight
    own_df = moments.counts - 1 if options.separate else np.array([moments.df])
    spent = kept * in_sample
    square_term = own_weight * other_weight * np.maximum(moments.df - spent, 0)
    linear_term = 1 - spent * (own_weight + other_weight)
    divisor = linear_term + np.sqrt(linear_term**2 + 4 * square_term * spent)
    new_row = 2 * in_sample / np.maximum(divisor, np.finfo(float).eps)
    variance_df = 1 / (own_df * own_weight**2 + (moments.df - own_df) * other_weight**2)
    return (new_row / width * variance_df / np.maximum(variance_df - 2, 1))[:, None]


def with_scaled_distances(
    scores: Scores, judged: Distances, given: Distances | None, stretch: Array | None
) -> Scores:
    """Add the statistic for the `judged` columns, given some of them, and its degrees of freedom.

    For a new member of a classical model at the squared distance d on p columns, of which e is
    its distance on the q given ones,

        (d - e) / (1 + 1/n + e/df) (df - p + 1) / (df (p - q))

    is F on p - q and df - p + 1 degrees of freedom (Rao's test for additional information). A
    regularised model has a `stretch` (1 or groups x 1), the distance that it expects for each
    column, and gets (d - e) / ((1 + 1/n) (p - q) stretch).
    """
    excess = judged.squared
    explained: Array | float = 0.0
    width = judged.width
    if given is not None:
        explained = given.squared
        excess = np.maximum(excess - explained, 0)
        width = width - given.width
    spare: Array | float = np.inf
    if stretch is None:
        df = judged.df
        divisor = np.maximum(width, 1) * (1 + 1 / judged.counts + explained / df)
        if np.isfinite(df).all():
            spare = np.maximum(df - judged.width + 1, 1)
            divisor = divisor * df / spare
    else:
        divisor = np.maximum(width, 1) * (1 + 1 / judged.counts) * stretch
    return scores._replace(
        scaled_distances=np.where(width > 0, excess / divisor, 0),
        df_num=np.broadcast_to(np.maximum(width, 1.0), excess.shape),
        df_denom=np.broadcast_to(spare, excess.shape),
    )


@dataclass(frozen=True, eq=False)
class ScaledF:
    """A scaled F distribution of the scaled distance. Each array has one entry for each group.

    On w columns, distance / `scale` is F on 1 / (1/w + `unevenness`) and 1 / `heaviness`
    degrees of freedom. The first falls below w when a few directions hold most of the distance,
    and the second is finite when the tails are heavier than the normal's.

    This is itself an estimate. Its scale rests on `scale_df` rows, which lowers the second
    degrees of freedom. Its spread rests on `spread_df` rows, so a tail area is carried from the
    normal distribution to Student's, as in a prediction interval.
    """

    scale: Array
    unevenness: Array
    heaviness: Array
    scale_df: Array
    spread_df: Array

    def tail(self, distances: Array, width: Array, groups: Array) -> Array:
        """`groups` are codes that broadcast against the other two."""
        per_df_num = 1 / width + self.unevenness[groups]
        per_df_denom = self.heaviness[groups]
        per_df_denom = per_df_denom + (per_df_num + per_df_denom) / self.scale_df[groups]
        area = f_tail(distances / self.scale[groups], 1 / per_df_num, 1 / per_df_denom)
        area = scipy.special.stdtr(self.spread_df[groups], scipy.special.ndtri(area))
        return np.asarray(area)


@dataclass(frozen=True, eq=False)
class Typicality:
    """Tail areas of the scaled distance: under a `fitted` F, or else the scores' own exact one."""

    fitted: ScaledF | None = None

    def of_all(self, scores: Scores) -> Array:
        """The typicality for every group, groups x rows."""
        groups = np.arange(len(scores.log_densities))[:, None]
        return self._tail(*_statistic(scores), groups)

    def of_one(self, scores: Scores, groups: Array) -> Array:
        """The typicality of each row for the one group given."""
        distances, df_num, df_denom = (of_group(values, groups) for values in _statistic(scores))
        return self._tail(distances, df_num, df_denom, groups)

    def atypical(self, scores: Scores, least: float) -> Array:
        """Which rows are less typical than `least` of every group. The nearest settles most."""
        distances = _statistic(scores)[0]
        far = self.of_one(scores, distances.argmin(axis=0)) < least
        far[far] = self.of_all(scores.where(far)).max(axis=0) < least
        return far

    def _tail(self, distances: Array, df_num: Array, df_denom: Array, groups: Array) -> Array:
        if self.fitted is None:
            return f_tail(distances, df_num, df_denom)
        return self.fitted.tail(distances, df_num, groups)


def f_tail(statistic: Array, df_num: Array, df_denom: Array) -> Array:
    """The upper tail of F, which for an infinite `df_denom` is chi-square's."""
    if np.isinf(df_denom).all():
        return scipy.special.chdtrc(df_num, df_num * statistic)
    return scipy.special.fdtrc(df_num, df_denom, statistic)


def _statistic(scores: Scores) -> tuple[Array, Array, Array]:
    assert scores.scaled_distances is not None
    assert scores.df_num is not None
    assert scores.df_denom is not None
    return scores.scaled_distances, scores.df_num, scores.df_denom
