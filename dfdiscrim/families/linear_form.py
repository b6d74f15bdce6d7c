"""Log densities that are linear in the row, by the least work that keeps them accurate."""

from dataclasses import dataclass

import numpy as np

from dfdiscrim.arrays import Array

# Without centring, terms of this size cancel in a score. What they leave of their rounding is
# under the 1e-13 that a rule allows for in a tie.
_LARGEST_CANCELLED = 100


@dataclass(frozen=True, eq=False)
class LinearForm:
    """`slopes` times (a row less `centre`), plus `constants`.

    `slopes` has a line for each group, or for two groups the first's only: the second's log density
    is minus the first's. `centre` (p x 1) is None where the rows can be used as they are.
    """

    slopes: Array
    constants: Array
    centre: Array | None
    groups: int

    @classmethod
    def of(cls, slopes: Array, at_centre: Array, centre: Array) -> LinearForm:
        """From slopes (k x p), and the log densities (k x 1) at the centre (p)."""
        groups = len(slopes)
        if groups == 2:
            slopes = (slopes[:1] - slopes[1:]) / 2
            at_centre = (at_centre[:1] - at_centre[1:]) / 2
        if (np.abs(slopes) @ np.abs(centre)).max() > _LARGEST_CANCELLED:
            return cls(slopes, at_centre, centre[:, None], groups)
        return cls(slopes, at_centre - slopes @ centre[:, None], None, groups)

    def log_densities(self, values: Array) -> Array:
        """From columns x rows, in any memory order, to groups x rows."""
        if self.centre is not None:
            values = values - self.centre
        log_densities = np.empty((self.groups, values.shape[1]))
        computed = np.matmul(self.slopes, values, out=log_densities[: len(self.slopes)])
        computed += self.constants
        if self.groups == 2:
            np.negative(computed, out=log_densities[1:])
        return log_densities
