"""The laws of Wald's, Anderson's and Rao's classification statistics, and the planning of a study.

Examples
--------
>>> from dfdiscrim import distributions
>>> round(distributions.expected_error(20, 20, p=5, distance=2.0), 2)
0.19
"""

from dfdiscrim.stats.planning import expected_error, sample_size
from dfdiscrim.stats.statistics import Distribution, anderson, rao, wald

__all__ = ["Distribution", "anderson", "expected_error", "rao", "sample_size", "wald"]
