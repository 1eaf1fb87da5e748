"""Tasks on a `distributed` cluster: a window of them at a time, on workers that have been checked."""

import ctypes
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any

from distributed import Client, KilledWorker, as_completed

from dface.errors import DfaceError
from dface.pipeline import tls
from dface.pipeline.threads import Calls, OnDone, one_thread_each
from dface.version import build

_TASKS_PER_THREAD = 3  # that the scheduler holds at a time
_REFRESH = 256  # tasks between two counts of the threads, which is a call that grows with the cluster
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # of malloc.h


@contextmanager
def connect(address: str | None, scheduler_file: str | None) -> Iterator[None]:
    """Make a running cluster the current one, with TLS from Dask's own configuration."""
    tls.dask_setup()
    try:
        client = Client(address, scheduler_file=scheduler_file)
    except (OSError, ValueError, RuntimeError) as error:
        raise DfaceError(f"the scheduler at {address or scheduler_file} can't be reached: {error}") from error
    with client:
        yield


def wait_for_worker(client: Client) -> None:
    if not client.nthreads():
        print("dface: waiting for the cluster's first worker", file=sys.stderr)
        client.wait_for_workers(1)


def check_workers(client: Client, paths: Sequence[str]) -> None:
    """Refuse workers that have another dface, or that can't see these files."""

    # A nested function travels by value, so it runs where dface is missing too.
    def look() -> tuple[str, list[str]]:
        try:
            from fsspec.core import url_to_fs

            from dface.version import build as its_build
        except ImportError:
            return "none", []
        return its_build(), [path for path in paths if not url_to_fs(path)[0].exists(path)]

    wait_for_worker(client)
    # A worker that has just been pre-empted is no reason to stop.
    for worker, seen in client.run(look, on_error="return").items():
        if isinstance(seen, ConnectionError | TimeoutError) or type(seen).__name__ == "CommClosedError":
            continue
        if isinstance(seen, Exception):
            raise DfaceError(f"the worker {worker} can't open {paths[0]}: {seen}")
        _check_version(seen[0], build(), worker)
        if seen[1]:
            folder = seen[1][0].rpartition("/")[0]
            raise DfaceError(f"the worker {worker} can't see {folder}: use a shared file system, or a URL")


def run_on_cluster(client: Client, calls: Calls, on_done: OnDone) -> None:
    running: dict[Any, int] = {}
    finishing, window, n_done = as_completed(), 0, 0

    def top_up() -> None:
        nonlocal window, n_done
        if n_done >= min(window, _REFRESH):
            window, n_done = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 8), 0
        for index, call in islice(calls, max(window - len(running), 0)):
            future = client.submit(_call_on_worker, call, build(), pure=False)
            running[future] = index
            finishing.add(future)

    try:
        top_up()
        for batch in finishing.batches():
            succeeded = [future for future in batch if future.status not in ("error", "cancelled")]
            on_done(dict(zip(map(running.pop, succeeded), client.gather(succeeded), strict=True)))
            client.gather([future for future in batch if future in running])  # raises the others' error
            n_done += len(batch)
            top_up()
    except KilledWorker as error:
        raise DfaceError(
            "one task has killed several workers, perhaps for lack of memory: see --dry-run"
        ) from error
    finally:
        client.cancel(list(running))


def _check_version(on_worker: str, on_client: str, worker: str) -> None:
    if on_worker != on_client:
        raise DfaceError(f"the worker {worker} has dface version {on_worker}, and the client has {on_client}")


def _call_on_worker(call: Callable[[], Any], version: str) -> Any:
    _check_version(build(), version, "that joined last")
    _limit_threads(len(sys.modules))
    _reuse_memory()
    return call()


@cache
def _reuse_memory() -> None:
    """Give glibc back the thresholds that it reaches by itself.

    Dask's nanny sets them so low that every array is fresh memory from the system, which takes a third of the time.
    """
    if platform.libc_ver()[0] == "glibc":
        for parameter, size in {_M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**26}.items():
            ctypes.CDLL(None).mallopt(parameter, size)


@cache
def _limit_threads(_n_modules: int) -> Any:
    """Limit a worker's thread pools for good, and again whenever a task has imported more libraries."""
    limits = one_thread_each()
    limits.__enter__()
    return limits
