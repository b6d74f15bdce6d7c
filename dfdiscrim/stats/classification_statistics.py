"""The distributions of Anderson's, Rao's and Wald's classification statistics.

m1 and m2 are the means of samples of n1 and n2, and x is an item from population `group`, 1 or 2.
In coordinates where the populations' covariance is the identity, each statistic is the inner
product u'v of two normal vectors, a `Product`. `known_covariance` gives the distribution of that,
and `estimated_covariance` that of u' inv(S) v.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from dfdiscrim.arguments import covariance_matrix, number, numbers, one_of, whole
from dfdiscrim.arrays import Array
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.stats.estimated_covariance import EstimatedCovariance
from dfdiscrim.stats.known_covariance import (
    ABOVE,
    BELOW,
    KnownCovariance,
    Product,
    on_axis,
    quantiles,
)


def anderson(
    n1: int, n2: int, p: int, distance: float, group: int = 1, df: float | None = None
) -> Distribution:
    """Give the distribution of Anderson's statistic, whose large values favour group 2.

    The statistic is ``(m2 - m1)' inv(cov) (x - (m1 + m2) / 2)``, the linear rule's log density
    ratio.

    Parameters
    ----------
    n1, n2 : int
        The sizes of the samples whose means are m1 and m2.
    p : int
        The number of variables.
    distance : float
        The Mahalanobis distance between the populations: delta, not its square.
    group : {1, 2}, default 1
        The population that the item x comes from.
    df : float, optional
        The degrees of freedom of an estimated covariance, usually ``n1 + n2 - 2`` and at least the
        number of variables. By default the covariance is known.

    Returns
    -------
    Distribution
        The distribution over both the item and the training samples.

    References
    ----------
    S. John (1960), on the exact distributions of classification statistics, Sankhyā 22.

    Examples
    --------
    The chance that a member of group 1 is classified rightly:

    >>> from dfdiscrim.distributions import anderson
    >>> print(round(anderson(7, 19, 3, 1.8).cdf(0), 4))
    0.7811
    >>> print(round(anderson(7, 19, 3, 1.8, df=24).cdf(0), 2))
    0.77
    """
    return _by_distance("Anderson", _anderson_product, n1, n2, p, distance, group, df)


def _anderson_product(n1: float, n2: float, p: int, distance: float, group: int) -> Product:
    """u = m2 - m1, and v = x - (m1 + m2) / 2."""
    var_u = 1 / n1 + 1 / n2
    return Product(
        p,
        mean_u=on_axis(distance),
        mean_v=on_axis(distance / 2 if group == 2 else -distance / 2),
        var_u=var_u,
        var_v=1 + var_u / 4,
        cov=(1 / n1 - 1 / n2) / 2,
    )


def rao(
    n1: int, n2: int, p: int, distance: float, group: int = 1, df: float | None = None
) -> Distribution:
    """Give the distribution of Rao's statistic, whose large values favour group 1.

    With ``N = n1 + n2``, ``b1 = 1 / n1 + 1 / n2``, ``b2 = 1 + 1 / N`` and U the item less the mean
    of all N rows, the statistic is
    ``(n2 - n1) / (N b2**2) U' inv(cov) U + 2 / (b1 b2) U' inv(cov) (m1 - m2)``.

    Parameters
    ----------
    n1, n2 : int
        The sizes of the samples whose means are m1 and m2.
    p : int
        The number of variables.
    distance : float
        The Mahalanobis distance between the populations: delta, not its square.
    group : {1, 2}, default 1
        The population that the item x comes from.
    df : float, optional
        The degrees of freedom of an estimated covariance, usually ``n1 + n2 - 2`` and at least the
        number of variables. By default the covariance is known.

    Returns
    -------
    Distribution
        The distribution over both the item and the training samples.

    References
    ----------
    S. John (1960), on the exact distributions of classification statistics, Sankhyā 22.

    Examples
    --------
    The value that 5% of the members of group 1 fall under:

    >>> from dfdiscrim.distributions import rao
    >>> print(round(rao(7, 19, 3, 1.8).ppf(0.05), 4))
    -7.0014
    """
    return _by_distance("Rao", _rao_product, n1, n2, p, distance, group, df)


def rao_weights(n1: float, n2: float) -> tuple[float, float]:
    """`own` and `cross` in Rao's statistic, own U'U + cross U'(m1 - m2) (John 1960).

    U is x less the mean of both samples together.
    """
    b1 = 1 / n1 + 1 / n2
    b2 = 1 + 1 / (n1 + n2)
    return (n2 - n1) / ((n1 + n2) * b2**2), 2 / (b1 * b2)


def _rao_product(n1: float, n2: float, p: int, distance: float, group: int) -> Product:
    """u = U, and v = own U + cross (m1 - m2), whose two parts are independent."""
    own, cross = rao_weights(n1, n2)
    var_u = 1 + 1 / (n1 + n2)
    mean_u = distance * (n2 if group == 1 else -n1) / (n1 + n2)
    return Product(
        p,
        mean_u=on_axis(mean_u),
        mean_v=on_axis(own * mean_u + cross * distance),
        var_u=var_u,
        var_v=own**2 * var_u + cross**2 * (1 / n1 + 1 / n2),
        cov=own * var_u,
    )


def wald(
    n1: int,
    n2: int,
    mean1: ArrayLike,
    mean2: ArrayLike,
    cov: ArrayLike,
    group: int = 1,
    df: float | None = None,
) -> Distribution:
    """Give the distribution of Wald's statistic, whose large values favour group 2.

    The statistic is ``(m2 - m1)' inv(cov) x``. It depends on the origin, so its distribution takes
    the populations' means and covariance in place of their distance.

    Parameters
    ----------
    n1, n2 : int
        The sizes of the samples whose means are m1 and m2.
    mean1, mean2 : array_like
        The populations' means, with one entry per variable.
    cov : array_like
        The populations' common covariance matrix.
    group : {1, 2}, default 1
        The population that the item x comes from.
    df : float, optional
        The degrees of freedom of an estimated covariance, usually ``n1 + n2 - 2`` and at least the
        number of variables. By default the covariance is known.

    Returns
    -------
    Distribution
        The distribution over both the item and the training samples.

    References
    ----------
    S. John (1960), on the exact distributions of classification statistics, Sankhyā 22.

    Examples
    --------
    >>> import numpy as np
    >>> from dfdiscrim.distributions import wald
    >>> statistic = wald(7, 19, [0.5, -1, 0.3], [2.3, -1, 0.3], np.eye(3))
    >>> print(round(statistic.isf(0.05), 4))
    4.2944
    """
    first = np.atleast_1d(numbers("mean1", mean1))
    second = np.atleast_1d(numbers("mean2", mean2))
    if first.ndim > 1 or first.shape != second.shape or not first.size:
        raise DiscriminantError(
            "mean1 and mean2 must be vectors of one length, with one entry per variable."
        )

    # Whiten the means.
    root = np.linalg.cholesky(covariance_matrix("cov", cov, len(first)))
    first = scipy.linalg.solve_triangular(root, first, lower=True)
    second = scipy.linalg.solve_triangular(root, second, lower=True)
    if not np.abs([first, second]).max() <= _FURTHEST_MEAN:
        raise DiscriminantError(
            "The means lie over 1e10 standard deviations from the origin. Centre them."
        )

    product = _wald_product(*_sizes(n1, n2), first, second, one_of("group", group, (1, 2)))
    title = f"Wald's statistic for group {group}: n1={n1}, n2={n2}, p={product.p}"
    return Distribution(product, _degrees_of_freedom(df, product.p), title)


def _wald_product(n1: float, n2: float, mean1: Array, mean2: Array, group: int) -> Product:
    """u = m2 - m1, and v = x. The populations' means are whitened."""
    means = np.column_stack([mean2 - mean1, mean2 if group == 2 else mean1])
    plane = np.zeros((2, 2))
    plane[: len(mean1)] = np.linalg.qr(means, "r")
    return Product(len(mean1), plane[:, 0], plane[:, 1], var_u=1 / n1 + 1 / n2, var_v=1.0, cov=0.0)


# Far beyond any study, and small enough that the products and their squares stay finite.
_MOST_ROWS = 1e12

_MOST_VARIABLES = 1e5
_LARGEST_DISTANCE = 1e6
_FURTHEST_MEAN = 1e10  # in standard deviations from the origin


def _by_distance(
    name: str,
    build: Callable[[float, float, int, float, int], Product],
    n1: int,
    n2: int,
    p: int,
    distance: float,
    group: int,
    df: float | None,
) -> Distribution:
    """Check the arguments of a statistic that depends on the populations only by distance."""
    sizes = _sizes(n1, n2)
    p = whole("p", p, 1, _MOST_VARIABLES)
    distance = number("distance", distance, 0, _LARGEST_DISTANCE)
    product = build(*sizes, p, distance, one_of("group", group, (1, 2)))
    title = f"{name}'s statistic for group {group}: n1={n1}, n2={n2}, p={p}, distance={distance:g}"
    return Distribution(product, _degrees_of_freedom(df, p), title)


def _sizes(n1: int, n2: int) -> tuple[int, int]:
    return whole("n1", n1, 1, _MOST_ROWS), whole("n2", n2, 1, _MOST_ROWS)


def _degrees_of_freedom(df: float | None, p: int) -> float:
    if df is None or (isinstance(df, float) and df == np.inf):
        return np.inf
    return number("df, which cannot be less than p,", df, p)


Values = NDArray[np.float64] | float

_FURTHEST = 1e100  # stands in for infinity, and can still be squared


class Distribution:
    """A classification statistic's distribution, with the methods of a frozen SciPy one.

    Get one from `anderson`, `rao` or `wald`. With a known covariance, chances have an absolute
    error under 1e-8, and far tails keep their relative accuracy. With an estimated one the error is
    under 2e-4, and far tails do not.

    Parameters
    ----------
    product : Product
        The two normal vectors whose inner product is the statistic.
    df : float
        The degrees of freedom of the covariance, infinite if it is known.
    title : str
        What is printed for the distribution.

    Examples
    --------
    >>> from dfdiscrim.distributions import anderson
    >>> statistic = anderson(7, 19, 3, 1.8)
    >>> statistic
    <Anderson's statistic for group 1: n1=7, n2=19, p=3, distance=1.8; covariance known>
    >>> print(round(statistic.sf(0), 4))
    0.2189
    """

    def __init__(self, product: Product, df: float, title: str) -> None:
        self._product = product
        self._df = df
        self._title = title

    def __repr__(self) -> str:
        if np.isinf(self._df):
            return f"<{self._title}; covariance known>"
        return f"<{self._title}; covariance estimated on {self._df:g} degrees of freedom>"

    def pdf(self, x: ArrayLike) -> Values:
        """Give the density.

        Parameters
        ----------
        x : array_like
            Values of the statistic.

        Returns
        -------
        float or numpy.ndarray
            The density at each value, in the shape of `x`.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> statistic.pdf([0, 2]).round(4)
        array([0.1576, 0.0382])
        """
        return self._at(x, ABOVE, density=True)

    def cdf(self, x: ArrayLike) -> Values:
        """Give the chance of a value up to `x`.

        Parameters
        ----------
        x : array_like
            Values of the statistic.

        Returns
        -------
        float or numpy.ndarray
            The lower tail areas, in the shape of `x`.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> statistic.cdf([0, 2]).round(4)
        array([0.7811, 0.9616])
        """
        return self._at(x, BELOW)

    def sf(self, x: ArrayLike) -> Values:
        """Give the chance of a value above `x`.

        Parameters
        ----------
        x : array_like
            Values of the statistic.

        Returns
        -------
        float or numpy.ndarray
            The upper tail areas, in the shape of `x`. Small ones are more exact than ``1 - cdf``.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> statistic.sf([0, 2]).round(4)
        array([0.2189, 0.0384])
        """
        return self._at(x, ABOVE)

    def ppf(self, q: ArrayLike) -> Values:
        """Give the value with chance `q` below it.

        Parameters
        ----------
        q : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or numpy.ndarray
            The inverse of `cdf`, in the shape of `q`.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> statistic.ppf([0.05, 0.95]).round(4)
        array([-4.8504,  1.7309])
        """
        return self._quantile(q, BELOW)

    def isf(self, q: ArrayLike) -> Values:
        """Give the value with chance `q` above it.

        Parameters
        ----------
        q : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or numpy.ndarray
            The inverse of `sf`, in the shape of `q`.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> statistic.isf([0.05, 0.01]).round(4)
        array([1.7309, 3.2796])
        """
        return self._quantile(q, ABOVE)

    def median(self) -> float:
        """Give the value with half the chance on each side.

        Returns
        -------
        float
            The median, which exists even where the mean does not.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> round(statistic.median(), 4)
        -1.4367
        """
        return float(self.ppf(0.5))

    def interval(self, confidence: float) -> tuple[float, float]:
        """Give the central interval that holds a share of the distribution.

        Parameters
        ----------
        confidence : float
            The share, from 0 to 1.

        Returns
        -------
        low : float
            The value with ``(1 - confidence) / 2`` below it.
        high : float
            The value with as much above it.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> [round(end, 4) for end in statistic.interval(0.9)]
        [-4.8504, 1.7309]
        """
        outside = (1 - number("confidence", confidence, 0, 1)) / 2
        return float(self.ppf(outside)), float(self.isf(outside))

    def mean(self) -> float:
        """Give the mean.

        Returns
        -------
        float
            The exact mean. Estimating the covariance multiplies it by ``df / (df - p - 1)``.

        Raises
        ------
        DiscriminantError
            If `df` is not above ``p + 1``, since there is then no mean.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> round(statistic.mean(), 4)
        -1.4847
        """
        if np.isinf(self._df):
            return self._product.mean
        spare = self._df - self._product.p
        if spare <= 1:
            raise DiscriminantError(
                "This distribution has no mean, because df is not above p + 1. Use median()."
            )
        return self._product.mean * self._df / (spare - 1)

    def var(self) -> float:
        """Give the variance.

        Returns
        -------
        float
            The exact variance, which is infinite unless `df` is above ``p + 3``.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> round(statistic.var(), 4)
        4.0318
        """
        product = self._product
        if np.isinf(self._df):
            return product.variance
        spare = self._df - product.p
        if spare <= 3:
            return math.inf
        # By the inverse Wishart's second moments, with r = df - p, the mean square of u' inv(S) v
        # is df^2 ((r - 1) (u'v)^2 + |u|^2 |v|^2) / (r (r - 1) (r - 3)).
        known_square = product.variance + product.mean**2
        square = ((spare - 1) * known_square + product.mean_squared_lengths) / spare
        return self._df**2 / ((spare - 1) * (spare - 3)) * square - self.mean() ** 2

    def std(self) -> float:
        """Give the standard deviation.

        Returns
        -------
        float
            The square root of `var`.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> round(statistic.std(), 4)
        2.0079
        """
        return float(np.sqrt(self.var()))

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
        *,
        seed: int = 0,
    ) -> Values:
        """Draw values of the statistic.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the answer. By default, one number.
        random_state : int, numpy.random.Generator or numpy.random.RandomState, optional
            A seed or a generator, as in SciPy. It takes the place of `seed`.
        seed : int, default 0
            The same seed gives the same draws.

        Returns
        -------
        float or numpy.ndarray
            Independent draws.

        Examples
        --------
        >>> from dfdiscrim.distributions import anderson
        >>> statistic = anderson(7, 19, 3, 1.8)
        >>> statistic.rvs((2, 500), seed=1).shape
        (2, 500)
        """
        shape = () if size is None else tuple(whole("size", length, 0) for length in np.ravel(size))
        random: Any = seed if random_state is None else random_state
        if not isinstance(random, np.random.Generator | np.random.RandomState):
            random = np.random.default_rng(whole("seed", random, 0))
        return self._tails.draw(math.prod(shape), random).reshape(shape)[()]

    @cached_property
    def _tails(self) -> KnownCovariance | EstimatedCovariance:
        if np.isinf(self._df):
            return KnownCovariance(self._product)
        return EstimatedCovariance(self._product, self._df)

    def _at(self, x: ArrayLike, side: int, density: bool = False) -> Values:
        points = np.clip(numbers("x", x, finite=False), -_FURTHEST, _FURTHEST)
        areas, heights = self._tails.tail(points.ravel(), np.full(points.size, side), density)
        return (heights if density else areas).reshape(points.shape)[()]

    def _quantile(self, q: ArrayLike, side: int) -> Values:
        chances = numbers("q", q)
        if ((chances < 0) | (chances > 1)).any():
            raise DiscriminantError("q must hold probabilities, from 0 to 1.")
        # The smaller tail is the more accurate one.
        sides = np.where(chances > 0.5, -side, side).ravel()
        areas = np.minimum(chances, 1 - chances).ravel()
        values = sides * np.inf
        inside = areas > 0
        values[inside] = quantiles(self._tails, areas[inside], sides[inside])
        return values.reshape(chances.shape)[()]
