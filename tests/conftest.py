import json
import os
import tracemalloc
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from dfdiscrim import datasets, discriminant

matplotlib.use("agg")
settings.register_profile(
    "suite",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("suite")


def pytest_configure():
    """Hold BLAS to one thread, since each core has a worker and idle threads spin."""
    import scipy.linalg  # noqa: F401 - it may bring its own BLAS, which is found only once loaded

    threadpool_limits(1)
    # Workers and other child processes then never start the threads.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    # Where a test does ask for threads, they spin for 2^12 cycles in place of 2^26.
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "12"


@pytest.fixture(scope="session")
def r():
    return json.loads((Path(__file__).parent / "reference" / "r_reference.json").read_text())


@pytest.fixture
def uneven(r):
    """Four groups of unequal size and spread."""
    return pd.DataFrame(r["data"])


@pytest.fixture
def small():
    return pd.DataFrame(
        {
            "g": list("aaaaaaabbbbb"),
            "x": [1, 2, 3, 4, 5, 3, 2, 4, 6, 5, 8, 7],
            "y": [2, 1, 4, 3, 6, 2, 4, 3, 4, 1, 5, 2],
            "f": list("uvuvuvuvvuvu"),
        }
    )


@pytest.fixture
def flies():
    return discriminant("trait1 + trait2", datasets.load_flies(), group="race")


@pytest.fixture
def iris():
    return discriminant("species ~ .", datasets.load_iris())


@pytest.fixture(scope="session")
def normal_frame():
    def make(sizes, p, spread=1.0, seed=0):
        random = np.random.default_rng(seed)
        codes = random.permutation(np.repeat(range(len(sizes)), sizes))
        values = (
            random.standard_normal((len(codes), p))
            + spread * random.standard_normal((len(sizes), p))[codes]
        )
        return pd.DataFrame(values).add_prefix("x").assign(g=[f"g{code:02}" for code in codes])

    return make


@pytest.fixture(scope="session")
def traced_memory():
    """A context whose `peak` is the most bytes in use, with four threads on any machine."""

    @contextmanager
    def trace():
        memory = SimpleNamespace()
        with threadpool_limits(4):
            tracemalloc.start()
            try:
                yield memory
                memory.peak = tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    return trace


@pytest.fixture
def two_threads():
    """Large work is shared among as many threads as BLAS is allowed, which is otherwise one."""
    with threadpool_limits(2):
        yield


@pytest.fixture(autouse=True)
def few_repeats(request, monkeypatch):
    """Default folds are repeated up to five times in place of 100, except under `all_repeats`."""
    if not request.node.get_closest_marker("all_repeats"):
        monkeypatch.setattr("dfdiscrim.validation.cross_validation._MOST_RUNS", 5)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")
