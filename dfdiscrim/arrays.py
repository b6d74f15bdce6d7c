"""The array type, and how work on arrays is cut into blocks of rows and shared among threads."""

import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
lazy from threadpoolctl import ThreadpoolController

Array = NDArray[Any]


def medians(values: Array) -> Array:
    """The median along the second axis of a matrix, without its missing values.

    Unlike `np.nanmedian`, it has little overhead, and gives no warning if all are missing.
    """
    ordered = np.sort(values, axis=1)  # NaN sorts last
    if not np.isnan(ordered[:, -1]).any():
        count = ordered.shape[1]
        return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2
    counts = np.count_nonzero(~np.isnan(ordered), axis=1)
    each = np.arange(len(ordered))
    return (ordered[each, (counts - 1) // 2] + ordered[each, counts // 2]) / 2


# The size of a block trades Python's overhead against memory. It changes only the rounding of sums.
_USUAL_BLOCK_ROWS = 8_192
LONG_BLOCK_ROWS = 16_384
_SHORTEST_BLOCK_ROWS = 256
_FEWEST_LONG_BLOCKS = 32  # so that the threads' blocks are at most an eighth of the data
_MOST_BLOCK_VALUES = 2**21  # 16 MiB
_ARRAYS_PER_GROUP = 8  # scoring a block makes about this many arrays of groups x rows


def spans(
    rows: int, width: int, groups: int = 0, least: int = 0, longest: int = LONG_BLOCK_ROWS
) -> list[slice]:
    """Cut the rows into blocks, of at least `least` rows if memory allows.

    A block has `width` columns, and is to be scored for so many `groups`. Blocks grow with
    the rows, up to `longest`.
    """
    long_block = min(rows // _FEWEST_LONG_BLOCKS, longest)
    wanted = max(long_block, _USUAL_BLOCK_ROWS, least)
    values_per_row = width + _ARRAYS_PER_GROUP * groups + 1
    affordable = max(_MOST_BLOCK_VALUES // values_per_row, _SHORTEST_BLOCK_ROWS)
    size = min(wanted, affordable)
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


_TILE_VALUES = 2**16  # 512 KiB, which stay in the core's own cache while they are rearranged


def pick_rows(values: Array, picks: Array | None, *, out: Array) -> None:
    """Copy the `picks`, or all, of the rows of a columns x rows array in any memory order."""
    width, rows = values.shape
    if width > 1 and values.strides[0] < values.strides[1]:  # each row lies together
        by_row = np.ascontiguousarray(values.T) if picks is not None else values.T
        step = max(_TILE_VALUES // width, _SHORTEST_BLOCK_ROWS)
        for start in range(0, out.shape[1], step):
            tile = slice(start, start + step)
            out[:, tile] = values[:, tile] if picks is None else by_row.take(picks[tile], 0).T
    elif picks is None:
        out[...] = values
    else:
        step = max(_TILE_VALUES // max(rows, 1), 1)
        for start in range(0, width, step):
            tile = slice(start, start + step)
            columns = np.ascontiguousarray(values[tile], dtype=out.dtype)
            columns.take(picks, 1, out[tile], mode="wrap")  # any mode but "raise" skips a buffer


_MOST_THREADS = 4  # beyond this the interpreter lock and memory bandwidth take back the gain


def in_shares[Task, Answer](
    work: Callable[[Sequence[Task]], Answer], tasks: Sequence[Task]
) -> list[Answer]:
    """Give each thread a consecutive share of the tasks, and return the answer for each share.

    Overflow is silent: callers check their results.
    """

    def run(share: Sequence[Task]) -> Answer:
        with np.errstate(all="ignore"):
            return work(share)

    wanted = len(tasks) // 2  # a thread is worth starting for two tasks or more
    if wanted < 2:
        return [run(tasks)]
    with _blas_threads.borrowed(wanted) as threads:
        if threads == 1:
            return [run(tasks)]
        cuts = [len(tasks) * thread // threads for thread in range(threads + 1)]
        shares = [tasks[start:stop] for start, stop in itertools.pairwise(cuts)]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(run, shares))


def for_each[Task, Answer](work: Callable[[Task], Answer], tasks: Sequence[Task]) -> list[Answer]:
    """The answer for each task, in order, worked out on several threads."""
    by_share = in_shares(lambda share: list(map(work, share)), tasks)
    return list(itertools.chain.from_iterable(by_share))


_BRIEF_SIDES = range(64, 513)  # smaller matrices wake no threads, and larger ones repay them


def without_waking_blas(side: int | None = None) -> AbstractContextManager[object]:
    """For brief work, such as on matrices of side x side, that BLAS's threads hardly shorten.

    Once woken they spin for a tenth of a second, on the cores that the next pass over rows needs.
    """
    is_brief = side is None or side in _BRIEF_SIDES
    return _blas_threads.borrowed(_MOST_THREADS) if is_brief else nullcontext()


class _BlasThreads:
    """Lends us the threads that BLAS is allowed, so that a user's limit on those is ours too.

    The limit belongs to the whole process, so only one caller at a time may lower it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lowered_limit = ExitStack()

    @contextmanager
    def borrowed(self, wanted: int) -> Iterator[int]:
        """Yields how many threads to start, with BLAS held to its share for each."""
        lock = self._lock
        if not lock.acquire(blocking=False):
            yield 1
            return
        try:
            allowed = _allowed_threads()
            threads = min(allowed, wanted, _MOST_THREADS)
            # A limit of one is left alone: restoring it could outlast the thread that set it.
            if threads > 1:
                self._lowered_limit.enter_context(_blas().limit(limits=allowed // threads))
            yield threads
        finally:
            self._lowered_limit.close()
            lock.release()

    def reset_after_fork(self) -> None:
        """The child lacks the thread that would have restored the limit and freed the lock."""
        self._lowered_limit.close()
        self._lock = threading.Lock()


def _allowed_threads() -> int:
    """BLAS's own limit, if it can be asked.

    threadpoolctl cannot see Apple's Accelerate. The limit is then that of the environment, or else
    the number of cores.
    """
    if libraries := _blas().lib_controllers:
        return min(library.num_threads for library in libraries)
    for variable in ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"):
        limit = os.environ.get(variable, "")
        if limit.isdecimal() and int(limit) > 0:
            return int(limit)
    return os.process_cpu_count() or 1


@functools.cache
def _blas() -> Any:
    _ = scipy.linalg  # it may bring its own BLAS, which is found only once it is loaded
    return ThreadpoolController().select(user_api="blas")


_blas_threads = _BlasThreads()
if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_blas_threads.reset_after_fork)
