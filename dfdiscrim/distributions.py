"""The exact laws of Wald's, Anderson's and Rao's classification statistics, and the planning of a study."""

from dfdiscrim.laws.distribution import Distribution, anderson, rao, wald
from dfdiscrim.laws.planning import expected_error, sample_size

__all__ = ["Distribution", "anderson", "expected_error", "rao", "sample_size", "wald"]
