"""Tasks on Dask's threaded scheduler, which opens no socket and starts at once. The kernels release the GIL."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits
lazy import dask.threaded
lazy from dask.system import CPU_COUNT  # a search of one task never needs Dask

type Calls = Iterator[tuple[int, Callable[[], Any]]]
type OnDone = Callable[[dict[int, Any]], None]
_WINDOW = 4096  # tasks in one graph


def count_cores() -> int:
    return int(CPU_COUNT)


def run_on_threads(count: int, calls: Calls, on_done: OnDone) -> None:
    # Dask would keep every result until its graph is done, so they go round it.
    finished: dict[int, Any] = {}

    def call_and_keep(place: int, call: Callable[[], Any]) -> None:
        finished[place] = call()

    def hand_over(*_: Any) -> None:
        on_done({place: finished.pop(place) for place in list(finished)})

    try:
        with one_thread_each(), ThreadPoolExecutor(count) as pool:
            while graph := {f"task-{job[0]:012}": (call_and_keep, *job) for job in islice(calls, _WINDOW)}:
                dask.threaded.get(graph, list(graph), pool=pool, callbacks=[(None, None, None, hand_over, None)])
    finally:
        hand_over()  # what was under way when one task failed


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Dask has a task on every core, so BLAS and OpenCV must start no threads. Sums then keep one order too."""
    opencv = sys.modules.get("cv2")
    before = opencv.getNumThreads() if opencv else 0
    with threadpool_limits(1):
        if opencv:
            opencv.setNumThreads(0)
        try:
            yield
        finally:
            if opencv:
                opencv.setNumThreads(before)
