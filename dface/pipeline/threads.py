"""Tasks on Dask's threaded scheduler, which opens no socket and starts at once. The kernels release the GIL."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any

import dask.threaded
from threadpoolctl import threadpool_limits

Calls = Iterator[tuple[int, Callable[[], Any]]]
_WINDOW = 4096  # tasks in one graph


def run_on_threads(count: int, calls: Calls, on_done: Callable[[int, Any], None]) -> None:
    def call_and_hand_over(index: int, call: Callable[[], Any]) -> list[tuple[int, Any]]:
        return [(index, call())]

    # Dask keeps every result until the graph is done, so each is taken out of its list.
    callbacks = [(None, None, None, lambda _key, result, *_: on_done(*result.pop()), None)]
    with one_thread_each(), ThreadPoolExecutor(count) as pool:
        while graph := {
            f"task-{index:012}": (call_and_hand_over, index, call) for index, call in islice(calls, _WINDOW)
        }:
            dask.threaded.get(graph, list(graph), pool=pool, callbacks=callbacks)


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
