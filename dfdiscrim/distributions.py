"""The distributions of Wald's, Anderson's and Rao's statistics, and the planning of a study.

Examples
--------
>>> from dfdiscrim import distributions
>>> round(distributions.expected_error(20, 20, p=5, distance=2.0), 2)
0.19
"""

import bisect

import scipy

from dfdiscrim.arguments import number, whole
from dfdiscrim.errors import DiscriminantError
from dfdiscrim.stats.classification_statistics import Distribution, anderson, rao, wald

__all__ = ["Distribution", "anderson", "expected_error", "rao", "sample_size", "wald"]


def expected_error(n1: int, n2: int, p: int, distance: float) -> float:
    """Give the linear rule's error rate, averaged over training samples and the two groups.

    The populations are normal with one covariance, which is estimated, and the priors are equal.

    Parameters
    ----------
    n1, n2 : int
        The sizes of the two training samples, which must add up to at least ``p + 2``.
    p : int
        The number of variables.
    distance : float
        The Mahalanobis distance between the populations: delta, not its square.

    Returns
    -------
    float
        The chance that a new item is misclassified, within 2e-4.

    See Also
    --------
    sample_size : The size that reaches a given error.
    anderson : The distribution from which the error is read.

    Examples
    --------
    >>> from dfdiscrim.distributions import expected_error
    >>> round(expected_error(20, 20, 5, 2.0), 2)
    0.19
    """
    df = whole("n1", n1, 1) + whole("n2", n2, 1) - 2
    if df < whole("p", p, 1):
        raise DiscriminantError(
            f"{p} variables need n1 + n2 of at least {p + 2}. Use more rows or fewer variables."
        )
    # Each group's error is the other's with the sizes exchanged.
    errors = [anderson(*sizes, p, distance, df=df).sf(0) for sizes in {(n1, n2), (n2, n1)}]
    return float(sum(errors) / len(errors))


_LARGEST_SAMPLE = 10**9  # a target that needs more is taken to be out of reach
_GROWTH = 4  # of the sample size, until one is large enough


def sample_size(p: int, distance: float, error: float) -> int:
    """Find the fewest rows per group for which `expected_error` is at most `error`.

    Parameters
    ----------
    p : int
        The number of variables.
    distance : float
        The Mahalanobis distance between the populations: delta, not its square.
    error : float
        The error rate to reach, between 0 and 1.

    Returns
    -------
    int
        The size of each of the two training samples.

    Raises
    ------
    DiscriminantError
        If even known populations would give a larger error.

    See Also
    --------
    expected_error : The error for given sizes.

    Examples
    --------
    >>> from dfdiscrim.distributions import sample_size
    >>> sample_size(5, 2.0, 0.2)
    15
    """
    floor = scipy.special.ndtr(-number("distance", distance) / 2)
    fewest = (whole("p", p, 1) + 3) // 2  # so that 2 n - 2 is at least p
    reachable = number("error", error, 0, 1, ends=False) > floor

    def suffices(n: int) -> bool:
        return expected_error(n, n, p, distance) <= error

    # Grow the size until it is enough, and then bisect.
    enough = fewest
    while reachable and not suffices(enough):
        fewest = enough + 1
        enough *= _GROWTH
        reachable = enough < _LARGEST_SAMPLE
    if not reachable:
        raise DiscriminantError(
            f"No sample size can reach an error of {error:g}: at distance {distance:g} even known "
            f"populations give {floor:.4g}. Accept a larger error, or find variables that set the "
            "groups further apart."
        )
    return bisect.bisect_left(range(enough), True, lo=fewest, key=suffices)
