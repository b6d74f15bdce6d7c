"""A large call borrows BLAS's threads, and the caller's limits outlast it."""

import contextlib
import os
import subprocess
import sys
import threading

import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from dfdiscrim import arrays, discriminant


def blas_limits():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


needs_a_limit = pytest.mark.skipif(not blas_limits(), reason="this BLAS has no limit to set")


class Spy:
    """A function for a formula that passes its values on, and runs each pending action once."""

    def __init__(self, only_in_workers):
        self.pending = []
        self.only_in_workers = only_in_workers
        self.lock = threading.Lock()  # also keeps the fit from copying this object

    def __call__(self, values):
        in_worker = threading.current_thread() is not threading.main_thread()
        is_a_block = len(values) > 1000
        with self.lock:
            if self.pending and is_a_block and (in_worker or not self.only_in_workers):
                self.pending.pop()()
        return values


@pytest.fixture
def during_a_large_call(normal_frame):
    """Runs an action once, in the middle of a large prediction."""
    data = normal_frame([20_000, 20_000], 2)

    def run(action, only_in_workers=True):
        spy = Spy(only_in_workers)
        fit = discriminant("g ~ spy(x0) + x1", data)
        spy.pending.append(action)
        fit.predict_proba(data)
        assert not spy.pending

    return run


@needs_a_limit
def test_the_callers_limit_is_restored(during_a_large_call):
    seen = []
    with threadpool_limits(2):
        during_a_large_call(lambda: seen.append(blas_limits()))
        assert blas_limits() == {2}
    assert 1 in seen[0]


@needs_a_limit
def test_a_limit_that_ends_during_the_call_is_not_brought_back(during_a_large_call):
    with threadpool_limits(2), contextlib.ExitStack() as inner_limit:
        inner_limit.enter_context(threadpool_limits(1))
        during_a_large_call(inner_limit.close, only_in_workers=False)
        assert blas_limits() == {2}


@needs_a_limit
def test_another_thread_can_set_limits_afterwards():
    script = """
import threading, numpy, pandas, threadpoolctl, dfdiscrim
def largest():
    return max(library["num_threads"] for library in threadpoolctl.threadpool_info())
def limit():
    with threadpoolctl.threadpool_limits(1):
        print(largest())
data = pandas.DataFrame({"g": [0, 1] * 20_000, "x": numpy.arange(40_000)})
dfdiscrim.discriminant("g ~ x", data)
thread = threading.Thread(target=limit)
thread.start()
thread.join()
"""
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@needs_a_limit
def test_a_forked_child_has_the_callers_limit(during_a_large_call):
    children = []

    def fork():
        child = os.fork()
        if child == 0:
            os._exit(min(blas_limits()))
        children.append(child)

    with threadpool_limits(2):
        during_a_large_call(fork)
    assert os.waitstatus_to_exitcode(os.waitpid(children[0], 0)[1]) == 2


@pytest.mark.parametrize(
    ("environment", "threads"),
    [
        ({}, 3),
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "64"}, 4),
        ({"OMP_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "2"}, 2),
        ({"OMP_NUM_THREADS": "0", "VECLIB_MAXIMUM_THREADS": "many"}, 3),
    ],
)
def test_threads_start_with_a_blas_that_cannot_be_seen(monkeypatch, environment, threads):
    """As with Apple's Accelerate, here on three cores."""
    no_libraries = ThreadpoolController().select(user_api=[])
    assert not no_libraries.lib_controllers
    monkeypatch.setattr(arrays, "_blas", lambda: no_libraries)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 3)
    for variable in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        monkeypatch.setenv(variable, environment.get(variable, ""))

    workers = arrays.in_shares(lambda share: threading.current_thread(), range(20))
    assert len(workers) == threads
    assert (threading.current_thread() in workers) == (threads == 1)
