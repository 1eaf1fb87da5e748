"""Running a step's tasks, on this machine's threads or on a cluster, and marking each as it is done."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import psutil
from tqdm import tqdm
lazy from distributed import Client

from dface.errors import SettingError
from dface.pipeline.threads import OnDone, count_cores, one_thread_each, run_on_threads
from dface.stores.writer import Writer
lazy from dface.pipeline.cluster import check_workers, run_on_cluster

_BYTES_PER_THREAD = 1e9  # by default, a machine with less runs fewer threads than it has cores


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
    is_here: bool = False

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise SettingError(f"workers must be at least 1, not {self.count}")

    def under(self, heading: str) -> Self:
        return replace(self, heading=f"{self.heading}{heading}: ")

    def here(self) -> Self:
        """This machine's threads, even if there is a cluster."""
        return replace(self, is_here=True)

    @property
    def client(self) -> Client | None:
        # Without `distributed` loaded there is no client, and importing it would only cost time.
        if self.count is None and not self.is_here and "distributed" in sys.modules:
            with suppress(ValueError):
                return sys.modules["distributed"].default_client()  # type: ignore[no-any-return]
        return None

    def n_threads(self) -> int:
        if client := self.client:
            return max(int(sum(client.nthreads().values())), 1)
        return self.count or max(min(count_cores(), int(self.memory_limit() // _BYTES_PER_THREAD)), 1)

    def memory_limit(self) -> float:
        """In bytes, of the smallest worker that there is so far."""
        if client := self.client:
            workers = client.scheduler_info(n_workers=-1)["workers"].values()
            return float(min((worker["memory_limit"] or np.inf for worker in workers), default=np.inf))
        return psutil.virtual_memory().total

    def check_sight(self, paths: Sequence[str]) -> None:
        """Refuse a cluster whose workers have another dface, or can't see these files."""
        if client := self.client:
            check_workers(client, paths)

    def call_all(self, calls: Sequence[Callable[[], None]]) -> None:
        self.each("erase", [Task(call) for call in calls], "chunks", lambda _: None)

    def each(self, step: str, tasks: Sequence[Task], unit: str, on_done: OnDone, done: float = 0) -> None:
        """Run tasks, and hand their results by place to ``on_done`` in this thread, as they finish.

        Those that finish during one call of it come together in the next. ``done`` is how many units an earlier
        run got through.
        """

        def finish(results: dict[int, Any]) -> None:
            if results:
                on_done(results)
                # Rounding can take a sum of fractions past the total, and tqdm would warn.
                bar.update(min(sum(tasks[place].size for place in results), total - bar.n))

        if not tasks:
            return
        calls = enumerate(task.call for task in tasks)
        total = done + sum(task.size for task in tasks)
        with self._bar(step, unit, total, done) as bar:
            if client := self.client:
                run_on_cluster(client, calls, finish)
            elif len(tasks) == 1:
                with one_thread_each():
                    finish({0: tasks[0].call()})
            else:
                run_on_threads(self.n_threads(), calls, finish)

    def run(self, writer: Writer, step: str, tasks: Sequence[Task], unit: str) -> None:
        """Run the tasks that the store does not have marked as done, and mark them."""
        is_done = writer.done(step, len(tasks)) if tasks else np.empty(0, bool)
        pending = np.flatnonzero(~is_done)
        done = sum(task.size for task in compress(tasks, is_done))
        remaining = [tasks[place] for place in pending.tolist()]
        self.each(step, remaining, unit, lambda some: writer.mark_done(step, pending[list(some)]), done)

    def make(self, writer: Writer, step: str, call: Callable[[], None]) -> None:
        """Run the one task that writes a whole store, unless the store is there."""
        self.each(step, [] if writer.is_complete else [Task(call)], "steps", lambda _: None)

    def _bar(self, step: str, unit: str, total: float, done: float) -> tqdm[Any]:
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
