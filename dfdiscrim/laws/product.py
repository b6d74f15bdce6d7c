"""Every classification statistic is the inner product of two jointly normal vectors.

The coordinates are those in which the populations' covariance is the identity. m1 and m2 are the
means of samples of n1 and n2, and x is an item from population `group`, 1 or 2.
"""

from dataclasses import dataclass

import numpy as np

from dfdiscrim.arrays import Array


@dataclass(frozen=True, eq=False)
class Product:
    """The law of u'v in p dimensions, where each coordinate has the same variances and covariance.

    The two means span a plane at most, and are given as two coordinates in it. The moments follow
    from Isserlis' theorem; below, a and b stand for the means of u and v.
    """

    p: int
    mean_u: Array
    mean_v: Array
    var_u: float
    var_v: float
    cov: float

    def swapped(self) -> Product:
        return Product(self.p, self.mean_v, self.mean_u, self.var_v, self.var_u, self.cov)

    @property
    def mean(self) -> float:
        """a'b + p cov."""
        return float(self.mean_u @ self.mean_v + self.p * self.cov)

    @property
    def variance(self) -> float:
        """p (var_u var_v + cov^2) + var_v a'a + var_u b'b + 2 cov a'b."""
        a = self.mean_u
        b = self.mean_v
        central = self.p * (self.var_u * self.var_v + self.cov**2)
        return float(central + self.var_v * a @ a + self.var_u * b @ b + 2 * self.cov * a @ b)

    @property
    def mean_squared_lengths(self) -> float:
        """E |u|^2 |v|^2 = E |u|^2 E |v|^2 + 2 p cov^2 + 4 cov a'b."""
        a = self.mean_u
        b = self.mean_v
        if_independent = (a @ a + self.p * self.var_u) * (b @ b + self.p * self.var_v)
        return float(if_independent + 2 * self.p * self.cov**2 + 4 * self.cov * a @ b)


def on_axis(value: float) -> Array:
    return np.array([value, 0.0])


def anderson_product(n1: float, n2: float, p: int, distance: float, group: int) -> Product:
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


def rao_weights(n1: float, n2: float) -> tuple[float, float]:
    """`own` and `cross` in Rao's statistic, own U'U + cross U'(m1 - m2) (John 1960).

    U is x less the mean of both samples together.
    """
    b1 = 1 / n1 + 1 / n2
    b2 = 1 + 1 / (n1 + n2)
    return (n2 - n1) / ((n1 + n2) * b2**2), 2 / (b1 * b2)


def rao_product(n1: float, n2: float, p: int, distance: float, group: int) -> Product:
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


def wald_product(n1: float, n2: float, mean1: Array, mean2: Array, group: int) -> Product:
    """u = m2 - m1, and v = x. The populations' means are whitened."""
    means = np.column_stack([mean2 - mean1, mean2 if group == 2 else mean1])
    plane = np.zeros((2, 2))
    plane[: len(mean1)] = np.linalg.qr(means, "r")
    return Product(len(mean1), plane[:, 0], plane[:, 1], var_u=1 / n1 + 1 / n2, var_v=1.0, cov=0.0)
