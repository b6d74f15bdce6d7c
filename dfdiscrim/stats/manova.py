"""Multivariate analysis of variance: four tests of equal means, each with its null distribution.

The hypothesis has q degrees of freedom and the error `df`, on p columns. A root is an eigenvalue of
inv(W) B. The usual F approximations fail when `df` is not far above p, and each test then takes its
p-value from a closer distribution.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.polynomial import legendre

from dfdiscrim.arrays import Array
from dfdiscrim.stats.anova import f_test
from dfdiscrim.stats.saddlepoint import GammaRatio


def multivariate_tests(eigenvalues: Array, p: int, q: int, df: float) -> dict[str, Array]:
    """Wilks', Pillai's, Hotelling and Lawley's, and Roy's tests, in that order.

    `eigenvalues` are the min(p, q) roots of inv(W) B, largest first, and q is the number of groups
    less one. F and its degrees of freedom are those of R's `summary.manova`. So are the first three
    p-values, in designs where they hold their level. Roy's F is only an upper bound, so its p-value
    comes from the distribution of the largest root.
    """
    rows = [test(eigenvalues, p, q, df) for test in (_wilks, _pillai, _hotelling_lawley, _roy)]
    names = ["statistic", "F", "df_num", "df_denom", "pvalue"]
    return {name: np.array(column) for name, column in zip(names, zip(*rows))}


def among_subsets(pvalues: Array, kept: int, terms: int) -> Array:
    """P-values that hold although the `kept` terms were picked out of `terms` on the same rows.

    Bonferroni's bound shares the level equally among the sizes that a subset can have, and then
    among the subsets of each size. So it holds for any way of selecting.
    """
    log_factor = math.log(terms * math.comb(terms, kept))  # the factor itself may overflow
    logs = np.log(np.maximum(pvalues, np.finfo(float).tiny))
    return np.exp(np.minimum(logs + log_factor, 0))


# R's p-value is kept in designs where its test at 5% rejects a share of true nulls in this range.
_NOMINAL_LEVEL = 0.05
_TOLERATED_LEVELS = (0.04, 0.06)


def _holds_level(true_tail: Callable[[float], float], df_num: float, df_denom: float) -> bool:
    """Whether an F approximation is good, given the true upper tail of its ratio F df1 / df2."""
    critical = scipy.special.fdtri(df_num, df_denom, 1 - _NOMINAL_LEVEL) * df_num / df_denom
    lowest, highest = _TOLERATED_LEVELS
    return lowest <= true_tail(critical) <= highest


# Wilks' lambda


def _wilks(eigenvalues: Array, p: int, q: int, df: float) -> tuple[float, ...]:
    """Lambda = prod(1 / (1 + root)), with Rao's F."""
    log_wilks = -np.log1p(eigenvalues).sum()
    f, df_num, df_denom, _ = rao_f(log_wilks, p, q, df)
    return np.exp(log_wilks), f, df_num, df_denom, wilks_pvalue(log_wilks, p, q, df)


_UPPER_5_PERCENT = 1.645  # of the standard normal

# A 5% point that is out by this many standard deviations moves the level by under 0.01.
_TOLERATED_SHIFT = 0.08


def wilks_pvalue(log_wilks: float, p: int, q: int, df: float) -> float:
    """Rao's p-value where it holds its level, and otherwise one from the exact moments.

    Rao's fails when p and q are both large and `df`, that of the error, is not far above p.
    """
    _, df_num, df_denom, pvalue = rao_f(log_wilks, p, q, df)
    if min(p, q) <= 2:  # Rao's is exact
        return float(pvalue)

    # Lambda is a product of min(p, q) beta variables (Anderson 2003, chapter 8).
    exact = _minus_log_betas((df - p + 1 + np.arange(min(p, q))) / 2, max(p, q) / 2, 1.0)

    # Compare its 5% point with that of the one beta variable that Rao's F stands for.
    approximate = _minus_log_betas(np.array([df_denom / 2]), df_num / 2, _rao_power(p, q))
    shift = _upper_point(approximate) - _upper_point(exact)
    if abs(shift) < _TOLERATED_SHIFT * np.sqrt(exact.cumulant(2)):
        return float(pvalue)
    return exact.sf(-log_wilks)


def _minus_log_betas(first_shapes: Array, second_shape: float, scale: float) -> GammaRatio:
    """-scale sum(log B), for independent B that are Beta(first_shapes, second_shape)."""
    shapes = np.concatenate([first_shapes, first_shapes + second_shape])
    powers = np.repeat([1.0, -1.0], len(first_shapes))
    return GammaRatio(0.0, powers, shapes, np.full(len(shapes), scale))


def _upper_point(distribution: GammaRatio) -> float:
    """Roughly the upper 5% point."""
    return float(distribution.cumulant(1) + _UPPER_5_PERCENT * np.sqrt(distribution.cumulant(2)))


_LARGEST_EXPONENT = 600  # keeps F finite


def rao_f(
    log_wilks: Any, width: Any, hypothesis_df: Any, error_df: Any
) -> tuple[Any, Any, Any, Any]:
    """F, its two degrees of freedom and its p-value, for a Wilks' lambda on `width` columns.

    The arguments are numbers, or arrays that broadcast. With p = `width` and q = `hypothesis_df`,
    Rao (1951) takes

        F = (lambda^(-1/t) - 1) df2 / df1,  df1 = p q,
        df2 = (error_df - (p - q + 1) / 2) t - p q / 2 + 1,

    which is exact if p or q is 1 or 2. `_rao_power` gives t.
    """
    power = _rao_power(width, hypothesis_df)
    df_num = width * hypothesis_df
    df_denom = (error_df - (width - hypothesis_df + 1) / 2) * power - df_num / 2 + 1
    f = np.expm1(np.clip(-log_wilks / power, 0, _LARGEST_EXPONENT)) * df_denom / df_num
    return f, df_num, df_denom, scipy.special.fdtrc(df_num, df_denom, f)


def _rao_power(p: Any, q: Any) -> Any:
    """t = sqrt((p^2 q^2 - 4) / (p^2 + q^2 - 5)), or 1 where that divisor is not positive."""
    divisor = p**2 + q**2 - 5
    return np.sqrt(np.where(divisor > 0, ((p * q) ** 2 - 4) / np.maximum(divisor, 1), 1))


# Pillai's trace


def _pillai(eigenvalues: Array, p: int, q: int, df: float) -> tuple[float, ...]:
    """V = sum(root / (1 + root)), and F = V / (s - V) df2 / df1 with s = min(p, q)."""
    s = min(p, q)
    trace = (eigenvalues / (1 + eigenvalues)).sum()
    unexplained = (1 / (1 + eigenvalues)).sum()  # s - V, without the cancellation
    df_denom = s * (df - p + s)
    f, pvalue = f_test(trace / unexplained, p * q, df_denom)

    def true_tail(ratio: float) -> float:
        return _pillai_tail(s * ratio / (1 + ratio), p, q, df)

    is_exact = s == 1
    if not (is_exact or _holds_level(true_tail, p * q, df_denom)):
        pvalue = _pillai_tail(trace, p, q, df)
    return trace, f, p * q, df_denom, pvalue


def _pillai_tail(trace: float, p: int, q: int, df: float) -> float:
    """The chance of a larger trace, from the beta distribution with its exact mean and variance.

    See Muller (1998), J. Comput. Graph. Statist. 7. With N = df + q, the mean is p q / N and the
    variance 2 p q df (N - p) / (N^2 (N - 1) (N + 2)). The trace is at most min(p, q).
    """
    roots = min(p, q)
    total = df + q
    mean = p * q / total
    variance = 2 * mean * df * (total - p) / (total * (total - 1) * (total + 2))
    concentration = mean * (roots - mean) / variance - 1
    first_shape = concentration * mean / roots
    share = min(trace / roots, 1)
    return float(scipy.special.betaincc(first_shape, concentration - first_shape, share))


# Hotelling and Lawley's trace


def _hotelling_lawley(eigenvalues: Array, p: int, q: int, df: float) -> tuple[float, ...]:
    """U = sum(root), and F = U / s df2 / df1 with s = min(p, q)."""
    s = min(p, q)
    trace = eigenvalues.sum()
    df_denom = max(s * (df - p - 1) + 2, 1)  # R's runs out when df is p
    f, pvalue = f_test(trace / s, p * q, df_denom)

    def true_tail(ratio: float) -> float:
        return _hotelling_lawley_tail(s * ratio, p, q, df)

    is_exact = s == 1
    if not (is_exact or _holds_level(true_tail, p * q, df_denom)):
        pvalue = _hotelling_lawley_tail(trace, p, q, df)
    return trace, f, p * q, df_denom, pvalue


# The trace has no variance until df - p is 4, and very heavy tails soon after.
_LEAST_SPARE_FOR_MOMENTS = 10
_DRAWS = 2**14  # a p-value of 0.05 then has a Monte Carlo error under 0.002


def _hotelling_lawley_tail(trace: float, p: int, q: int, df: float) -> float:
    """The chance of a larger trace, from the scaled F with its exact mean and variance.

    See McKeon (1974), Biometrika 61. Where the tails are too heavy for moments, it is an average
    over seeded draws.
    """
    spare = df - p
    if spare < _LEAST_SPARE_FOR_MOMENTS:
        others, factors = _conditional_draws(min(p, q), abs(p - q), spare)
        edges = factors / np.maximum(trace - others, factors)
        return float(scipy.special.betainc((spare + 1) / 2, (abs(p - q) + 1) / 2, edges).mean())
    ratio = (spare + q - 1) * (df - 1) / ((spare - 3) * spare)
    df_denom = 4 + (p * q + 2) / (ratio - 1)
    scale = p * q * (df_denom - 2) / (df_denom * (spare - 1))
    return float(scipy.special.fdtrc(p * q, df_denom, trace / scale))


@functools.lru_cache(maxsize=4)
def _conditional_draws(roots: int, excess: int, spare: float) -> tuple[Array, Array]:
    """Draws of A and C, where the trace is A + C / Beta((spare + 1) / 2, (excess + 1) / 2).

    Edelman and Sutton (2008, Found. Comput. Math. 8) give a bidiagonal matrix of beta variables
    whose squared singular values are 1 / (1 + root). So the trace is the sum of squares of its
    inverse, less the number of roots. That sum is built here one column at a time.
    """
    random = np.random.default_rng(0)
    total = np.full(_DRAWS, -float(roots))
    factors = np.ones(_DRAWS)
    for place in range(roots, 1, -1):
        cosine = random.beta((spare + place) / 2, (excess + place) / 2, _DRAWS)  # both squared
        next_cosine = random.beta((place - 1) / 2, (spare + excess + place) / 2, _DRAWS)
        column = factors / cosine
        total += column
        factors = (1 + (1 - cosine) * next_cosine * column) / (1 - next_cosine)
    return total, factors


# Roy's largest root


def _roy(eigenvalues: Array, p: int, q: int, df: float) -> tuple[float, ...]:
    """F = root df2 / df1, for the largest root."""
    root = eigenvalues[0]
    df_num = max(p, q)
    df_denom = df - df_num + q
    return root, root * df_denom / df_num, df_num, df_denom, roy_pvalue(root, p, q, df)


_MOST_ROOTS = 64  # this caps the work, and carrying more to 64 errs by under 0.003


def roy_pvalue(root: float, p: int, q: int, df: float) -> float:
    """The chance that the largest eigenvalue of inv(E) H is above `root`.

    H and E are Wishart on p columns, with q and `df` degrees of freedom. The answer is exact up to
    64 roots. With more, the root is carried to a design of 64 by its Tracy-Widom score. Unlike the
    Tracy-Widom distribution itself, this stays right when `df` is close to p.
    """
    design = _Dimensions(min(p, q), abs(p - q), df - p)
    if root <= 0:
        return 1.0
    if design.roots == 1:  # the F test is exact
        df_denom = design.spare + 1
        return float(scipy.special.fdtrc(p * q, df_denom, root * df_denom / (p * q)))
    log_root = np.log(root)
    if design.roots > _MOST_ROOTS:
        centre, scale = _tracy_widom_scaling(design)
        score = (log_root - centre) / scale
        design = design._replace(roots=_MOST_ROOTS)
        centre, scale = _tracy_widom_scaling(design)
        log_root = centre + scale * score
    log_root = np.clip(log_root, -200, 200)  # so that the tangent and its square stay finite
    return _chance_of_smaller_angle(np.arctan(np.exp(-log_root / 2)), design)


class _Dimensions(NamedTuple):
    """All that the null distribution of the roots depends on."""

    roots: int  # min(p, q)
    excess: int  # |p - q|
    spare: float  # df - p

    @property
    def total_df(self) -> float:
        """df + q."""
        return 2 * self.roots + self.excess + self.spare

    def edge_angles(self) -> tuple[float, float]:
        """Johnstone's gamma and phi. The bulk of the angles is (pi - phi -+ gamma) / 2."""
        sizes = np.array([self.roots, self.roots + self.excess])
        gamma, phi = 2 * np.arcsin(np.sqrt((sizes - 0.5) / (self.total_df - 1)))
        return gamma, phi


def _tracy_widom_scaling(design: _Dimensions) -> tuple[float, float]:
    """The centre and scale of the log of the largest root (Johnstone 2008, Ann. Statist. 36)."""
    design = design._replace(spare=max(design.spare, 1))  # both are infinite at 0
    gamma, phi = design.edge_angles()
    sines = np.sin(phi + gamma) ** 2 * np.sin(phi) * np.sin(gamma)
    centre = 2 * np.log(np.tan((phi + gamma) / 2))
    return centre, np.cbrt(16 / ((design.total_df - 1) ** 2 * sines))


# Beyond the bulk of the angles, the density falls like a normal one of variance 1 / (df + q) or
# faster. It is integrated this many of those standard deviations further.
_REACH = 7.5
# Below this, the first term of 1 - sqrt(det(I - M)) is more accurate than the difference.
_SMALL_TAIL = 1e-7


def _chance_of_smaller_angle(angle: float, design: _Dimensions) -> float:
    """The upper tail of the largest root.

    Write each root as 1 / tan(angle)^2, so that the largest root has the smallest angle. With
    x = cos(angle)^2, the angles' joint density is proportional to

        prod(cos(angle)^|p - q| sin(angle)^(df - p)) prod(|x_i - x_j|).

    By de Bruijn's identity, its integral over any interval is the Pfaffian of a matrix of double
    integrals (Chiani 2016, J. Multivariate Anal. 143). Chiani integrates powers of x, which are
    nearly dependent. Orthonormal polynomials give the same ratio of Pfaffians from a
    well-conditioned matrix.

    The chance is 1 - sqrt(det(I - inv(A) D)), where A integrates over all angles and A - D over
    larger ones. D comes from the tail itself, so a far tail keeps its relative accuracy.
    """
    # The angles at which the density is not negligible.
    gamma, phi = design.edge_angles()
    reach = _REACH / np.sqrt(design.total_df)
    bulk_start = (np.pi - phi - gamma) / 2
    stop = min(bulk_start + gamma + reach, np.pi / 2)
    if angle >= stop:
        return 1.0

    # Nodes in the tail, and in the rest. If the two do not touch, what lies between is negligible.
    starts = np.array([max(min(angle, bulk_start) - reach, 0), max(angle, bulk_start - reach)])
    lengths = np.array([angle, stop]) - starts
    node_count = 96 if design.roots <= 10 else 256  # more roots mean polynomials of higher degree
    nodes, weights, signed_weights = _quadrature(node_count)
    angles = starts[:, None] + lengths[:, None] * nodes

    # D is `lost`, and A - D is `kept`.
    basis = _orthonormal_basis(angles, lengths[:, None] * weights, design)
    tail = basis[:, 0] * lengths[0]  # roots x nodes
    rest = basis[:, 1] * lengths[1]
    across = np.outer(tail @ weights, rest @ weights)
    lost = _bordered(tail @ signed_weights @ tail.T + across - across.T, tail @ weights)
    kept = _bordered(rest @ signed_weights @ rest.T, rest @ weights)

    # The ratio of their Pfaffians.
    share = np.linalg.solve(kept + lost, lost)
    first_term = np.trace(share) / 2
    if abs(first_term) < _SMALL_TAIL:
        return float(abs(first_term))
    return float(1 - np.sqrt(np.clip(np.linalg.det(np.eye(len(share)) - share), 0, 1)))


def _orthonormal_basis(angles: Array, weights: Array, design: _Dimensions) -> Array:
    """cos^excess sin^spare times polynomials in cos^2, as roots x the shape of `angles`.

    Stieltjes' three-term recurrence makes them orthonormal under the quadrature's `weights`.
    """
    squared_tangents = np.tan(angles) ** 2
    x = 1 / (1 + squared_tangents)
    logs = -(design.excess * np.log1p(squared_tangents)) / 2
    logs -= design.spare * np.log1p(1 / squared_tangents) / 2
    basis = np.empty((design.roots, *angles.shape))
    following = np.exp(logs - logs.max())
    for degree in range(design.roots):
        norm = np.sqrt(np.vdot(weights, following**2))
        basis[degree] = following / norm
        following = (x - np.vdot(weights, x * basis[degree] ** 2)) * basis[degree]
        if degree:
            following -= norm * basis[degree - 1]
    return basis


def _bordered(double_integrals: Array, integrals: Array) -> Array:
    """A Pfaffian needs an even order, so an odd matrix gains the single integrals as a border."""
    if len(integrals) % 2 == 0:
        return double_integrals
    return np.block([[double_integrals, integrals[:, None]], [-integrals, 0]])


@functools.cache
def _quadrature(count: int) -> tuple[Array, Array, Array]:
    """Gauss-Legendre nodes and weights on [0, 1], and a matrix W for double integrals.

    For functions at the nodes, f' W g is the integral of sign(y - x) f(x) g(y).
    """
    nodes, weights = legendre.leggauss(count)
    norms = np.arange(count) + 0.5
    to_series = norms[:, None] * legendre.legvander(nodes, count - 1).T * weights
    running_integrals = legendre.legvander(nodes, count) @ legendre.legint(to_series, lbnd=-1)
    ordered = running_integrals.T * weights / 4
    return (nodes + 1) / 2, weights / 2, ordered - ordered.T
