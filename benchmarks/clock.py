"""Timing calls and commands."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil
from distributed import LocalCluster

from dface.pipeline.threads import count_cores

N_CORES = count_cores()
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
ENVIRONMENT = dict(os.environ)  # for commands: a `LocalCluster` leaves its workers' settings in this process's
_ENOUGH, _WARM = 3, 8  # seconds: after which a call is not repeated, and of a first call that can stand alone


def timed(call: Callable[[], Any], repeats: int = 5, before: Callable[[], Any] = list) -> tuple[float, Any]:
    """The least seconds of some calls, and the last one's result. ``before`` prepares each, off the clock."""
    seconds = []
    while len(seconds) < repeats and sum(seconds) < (_ENOUGH if len(seconds) > 1 else _WARM):
        before()
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def timed_by_turns(*calls: Callable[[], Any], turns: int = 3) -> list[tuple[float, Any]]:
    """`timed` of each call. A shared machine's speed drifts, so they take turns."""
    rounds = [[timed(call, 1) for call in calls] for _ in range(turns)]
    return [min(own, key=lambda outcome: outcome[0]) for own in zip(*rounds, strict=True)]


def peak_memory(module: str, *arguments: object) -> int:
    """Run a module as a command, and return its peak bytes of memory, summed over its processes."""
    run = subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)], stdout=subprocess.DEVNULL, env=ENVIRONMENT
    )
    parent, peaks, ended = psutil.Process(run.pid), [0], threading.Event()

    def watch() -> None:
        earlier = set()
        while not ended.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                # A child that has only just been forked shows its parent's memory.
                children = set(parent.children(recursive=True))
                peaks.append(sum(process.memory_info().rss for process in [parent, *children & earlier]))
                earlier = children

    threading.Thread(target=watch, daemon=True).start()
    status = run.wait()
    ended.set()
    if status:
        raise SystemExit(status)
    return max(peaks)


def process_cluster() -> LocalCluster:
    return LocalCluster(n_workers=N_CORES, threads_per_worker=1, **LOOPBACK)
