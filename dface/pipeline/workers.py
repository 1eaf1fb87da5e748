"""Running a step's tasks, on this machine's threads or on a cluster, and marking each as it is done."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import dask.threaded
import numpy as np
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dface.errors import DfaceError, SettingError
from dface.stores.writer import Writer

if TYPE_CHECKING:
    from distributed import Client

_LOCAL_WINDOW = 4096  # tasks in one graph
_TASKS_PER_THREAD = 3  # that a cluster holds at a time
_MARK_SECONDS = 0.5  # marking is a write, so quick tasks are marked several at a time


class Task(NamedTuple):
    """A call that carries paths and ranges, and how many of the step's units it gets through."""

    call: Callable[[], Any]
    size: float = 1


@dataclass(frozen=True)
class Workers:
    """So many local threads; or by default the current `distributed.Client`, or else every core."""

    count: int | None = None
    progress: bool = True
    heading: str = ""

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise SettingError(f"workers must be at least 1, not {self.count}")

    def under(self, heading: str) -> Self:
        return replace(self, heading=f"{self.heading}{heading}: ")

    def run(
        self,
        writer: Writer,
        step: str,
        tasks: Sequence[Task],
        unit: str,
        record: Callable[[list[Any]], None] | None = None,
    ) -> None:
        """Run the tasks that the store does not have marked. ``record`` saves what some have returned."""
        pending = np.flatnonzero(~writer.done(step, len(tasks))).tolist() if tasks else []
        if not pending:
            return
        results: dict[int, Any] = {}
        marked_at = time.monotonic()

        def mark() -> None:
            nonlocal marked_at
            if results:
                if record:
                    record(list(results.values()))
                writer.mark_done(step, list(results))
            results.clear()
            marked_at = time.monotonic()

        def on_done(index: int, result: Any) -> None:
            results[index] = result
            bar.update(tasks[index].size)
            if time.monotonic() - marked_at > _MARK_SECONDS:
                mark()

        total = sum(task.size for task in tasks)
        calls = ((index, tasks[index].call) for index in pending)
        with self._bar(step, unit, total, total - sum(tasks[index].size for index in pending)) as bar:
            try:
                if self.count is None and (client := _current_client()):
                    _run_on_cluster(client, calls, on_done)
                else:
                    _run_on_threads(self.count or CPU_COUNT, calls, on_done)
            finally:
                mark()

    def _bar(self, step: str, unit: str, total: float, done: float) -> "tqdm[Any]":
        is_watched = sys.stderr.isatty() or "ipykernel" in sys.modules
        return tqdm(
            desc=f"{self.heading}{step}",
            total=total,
            initial=done,
            unit=f" {unit}",
            bar_format="{desc:<10} {percentage:3.0f}%|{bar:20}| {n:,.0f}/{total:,.0f}, {rate_noinv_fmt}, "
            "{elapsed} gone, {remaining} left",
            mininterval=0.2 if is_watched else 10,
            smoothing=0,
            disable=not self.progress,
        )


@contextmanager
def connect(address: str | None, scheduler_file: str | None) -> Iterator[None]:
    """Make a running cluster the current one, with TLS from Dask's own configuration."""
    from distributed import Client

    try:
        client = Client(address, scheduler_file=scheduler_file)
    except (OSError, ValueError, RuntimeError) as error:
        raise DfaceError(f"the scheduler at {address or scheduler_file} can't be reached: {error}") from error
    with client:
        yield


def spans(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def length(span: slice) -> int:
    return int(span.stop - span.start)


Calls = Iterator[tuple[int, Callable[[], Any]]]


def _current_client() -> "Client | None":
    if "distributed" not in sys.modules:  # then there is no client, and importing it would only cost time
        return None
    try:
        return sys.modules["distributed"].default_client()  # type: ignore[no-any-return]
    except ValueError:
        return None


def _run_on_threads(count: int, calls: Calls, on_done: Callable[[int, Any], None]) -> None:
    callbacks = [(None, None, None, lambda key, result, *_: on_done(key[1], result), None)]
    with _one_thread_each(), ThreadPoolExecutor(count) as pool:
        while graph := {("task", index): (call,) for index, call in islice(calls, _LOCAL_WINDOW)}:
            dask.threaded.get(graph, list(graph), pool=pool, callbacks=callbacks)


def _run_on_cluster(client: "Client", calls: Calls, on_done: Callable[[int, Any], None]) -> None:
    from distributed import as_completed

    running: dict[Any, int] = {}
    finishing = as_completed()

    def top_up() -> None:
        window = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 8)
        for index, call in islice(calls, max(window - len(running), 0)):
            future = client.submit(_call_on_worker, call, pure=False)
            running[future] = index
            finishing.add(future)

    try:
        top_up()
        for batch in finishing.batches():
            for future, result in zip(batch, client.gather(batch), strict=True):
                on_done(running.pop(future), result)
            top_up()
    finally:
        client.cancel(list(running))


def _call_on_worker(call: Callable[[], Any]) -> Any:
    _limit_worker(len(sys.modules))
    return call()


@cache
def _limit_worker(_n_modules: int) -> Any:
    """Limit a worker's thread pools for good, and again whenever a task has imported more libraries."""
    limits = _one_thread_each()
    limits.__enter__()
    return limits


@contextmanager
def _one_thread_each() -> Iterator[None]:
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
