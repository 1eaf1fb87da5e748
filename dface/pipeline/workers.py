"""Running a step's tasks, on this machine's threads or on a cluster, and marking each as it is done."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress, islice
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
_SAVE_PAUSE = 20  # times as long as a save takes, so that quick tasks are saved several at once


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

    @property
    def client(self) -> "Client | None":
        return _current_client() if self.count is None else None

    def each(
        self, step: str, tasks: Sequence[Task], unit: str, on_done: Callable[[int, Any], None], done: float = 0
    ) -> None:
        """Run tasks, and hand each one's place and result to ``on_done`` in this thread, as they finish.

        ``done`` is how many units an earlier run got through.
        """

        def finish(index: int, result: Any) -> None:
            on_done(index, result)
            bar.update(tasks[index].size)

        calls = enumerate(task.call for task in tasks)
        with self._bar(step, unit, done + sum(task.size for task in tasks), done) as bar:
            if client := self.client:
                _run_on_cluster(client, calls, finish)
            else:
                _run_on_threads(self.count or CPU_COUNT, calls, finish)

    def each_saved(
        self, step: str, tasks: Sequence[Task], unit: str, save: Callable[[dict[int, Any]], None], done: float = 0
    ) -> None:
        """Like `each`, but ``save`` gets several results at once if they come quickly, even if the run fails."""
        results: dict[int, Any] = {}
        due = 0.0

        def flush() -> None:
            nonlocal due
            start, unsaved = time.monotonic(), results.copy()
            results.clear()
            if unsaved:
                save(unsaved)
            due = start + _SAVE_PAUSE * (time.monotonic() - start)

        def on_done(index: int, result: Any) -> None:
            results[index] = result
            if time.monotonic() > due:
                flush()

        if tasks:
            try:
                self.each(step, tasks, unit, on_done, done)
            finally:
                flush()

    def run(self, writer: Writer, step: str, tasks: Sequence[Task], unit: str) -> None:
        """Run the tasks that the store does not have marked as done, and mark them."""
        is_done = writer.done(step, len(tasks)) if tasks else np.empty(0, bool)
        pending = np.flatnonzero(~is_done)
        done = sum(task.size for task in compress(tasks, is_done))
        self.each_saved(
            step,
            [tasks[index] for index in pending],
            unit,
            lambda some: writer.mark_done(step, pending[list(some)]),
            done,
        )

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
