"""One call of dface through the command, Python and a cluster, beside a script that does the same."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Client, LocalCluster

import dface
from benchmarks.clock import peak_memory, timed
from benchmarks.table import Row

_SLOW = 30  # seconds, beyond which the interface makes no difference that is worth the wait
_UNSHARED = ("verify", "report", "info")  # take no workers, and show no progress


class Peer(NamedTuple):
    name: str = ""
    seconds: float | None = None
    as_command: float | None = None


def script(name: str, function: Callable[..., Any], *arguments: object) -> Peer:
    """Time a function of `scripts` in this process, and as a command."""
    seconds, _ = timed(partial(function, *map(str, arguments)))
    return Peer(
        name, seconds, timed(partial(peak_memory, function.__module__, function.__name__, *arguments), 3)[0]
    )


def erase(*places: Path) -> Callable[[], None]:
    return lambda: [shutil.rmtree(place) for place in places if place.exists()]


def through_each(
    cluster: LocalCluster,
    row: Row,
    peer: Peer,
    stage: str,
    arguments: Sequence[object],
    options: Mapping[str, Any],
    before: Callable[[], Any] = list,
    matrix_bytes: int = 0,
) -> Iterator[Row]:
    """``row`` with each interface's seconds. With ``matrix_bytes``, also the command's memory against those."""
    row, is_shared = row._replace(peer=peer.name, theirs=peer.seconds), stage not in _UNSHARED
    flags = [f"--{key}" + ("" if value is True else f"={value}") for key, value in options.items()]
    command = partial(peak_memory, "dface", stage, *arguments, *flags, *["--quiet"] * is_shared)
    seconds, peak = timed(command, 3, before)
    yield row._replace(ours=seconds, theirs=peer.as_command, through="command")
    if matrix_bytes:
        yield Row(
            "its peak memory", row.size, peak / 1e9, "the histograms alone", matrix_bytes / 1e9, "command", "GB"
        )
    if seconds > _SLOW:
        return
    keywords = {{"name": "names"}.get(key, key): value for key, value in options.items()}
    call = partial(getattr(dface, stage), *arguments, **keywords, **{"progress": False} if is_shared else {})
    yield row._replace(ours=timed(call, 3, before)[0])
    if is_shared:
        with Client(cluster):
            yield row._replace(ours=timed(call, 3, before)[0], through="cluster")
