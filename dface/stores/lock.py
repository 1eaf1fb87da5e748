"""One run at a time on an output, on any file system or object store.

The lock is a lease: a small file beside the store that its holder keeps rewriting. A lease that has stopped is
taken over by creating the file with the next number, which only one claimant can do.
"""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from dface.errors import StoreError
from dface.stores.store import Store

BEAT_SECONDS = 2.0
DEAD_SECONDS = 20.0  # without a beat

_held: list[Lease] = []


class Lease:
    def __init__(self, store: Store) -> None:
        self.store, self._filesystem = store, store.filesystem
        self._prefix, self._number = f"{store.parent}/.{store.name}.lock-", 0
        self._holder = {"host": socket.gethostname(), "pid": os.getpid(), "born": psutil.Process().create_time()}
        self.is_lost = False

    @property
    def path(self) -> str:
        return f"{self._prefix}{self._number}"

    def claim(self) -> None:
        self._filesystem.makedirs(self.store.parent.path or "/", exist_ok=True)
        while (content := self._read(self._number)) is not None:
            if self._read(self._number + 1) is None:
                self._wait_for_death(content)
            self._number += 1
        try:
            self._filesystem.pipe_file(self.path, self._content(), mode="create")
        except OSError:
            if self._read(self._number):  # an object store has no error of its own for this
                raise self._in_use({}) from None
            self.release()
            raise

    def keep(self, stop: threading.Event) -> None:
        while not stop.wait(BEAT_SECONDS) and not self.is_lost:
            with suppress(Exception):  # the run itself reports a full disk or a server that is away
                self.is_lost = self._read(self._number + 1) is not None or self._read(self._number) is None
                if not self.is_lost:
                    self._filesystem.pipe_file(self.path, self._content())

    def release(self) -> None:
        for number in range(0 if self.is_lost else self._number + 1):
            with suppress(OSError):  # a lease that is left behind is taken over
                self._filesystem.rm_file(f"{self._prefix}{self._number - number}")

    def _content(self) -> bytes:
        return json.dumps(self._holder | {"beat": uuid.uuid4().hex}).encode()

    def _read(self, number: int) -> bytes | None:
        try:
            return bytes(self._filesystem.cat_file(f"{self._prefix}{number}"))
        except FileNotFoundError:
            return None

    def _wait_for_death(self, content: bytes) -> None:
        holder = json.loads(content) if content.endswith(b"}") else {}  # a kill can leave half a write
        if holder.get("host") == self._holder["host"]:
            if _is_running(holder):
                raise self._in_use(holder)
            return
        # Another machine's clock may be anywhere, so the beat is watched, not dated.
        deadline = time.monotonic() + DEAD_SECONDS
        while time.monotonic() < deadline:
            time.sleep(BEAT_SECONDS / 4)
            if self._read(self._number) != content:
                raise self._in_use(holder)

    def _in_use(self, holder: dict[str, Any]) -> StoreError:
        who = f" (process {holder['pid']} on {holder['host']})" if holder else ""
        return StoreError(f"another run is writing {self.store}{who}: wait for it, or choose another output")


@contextmanager
def locked(store: Store) -> Iterator[Lease]:
    """Hold a store's lock, or raise `StoreError` if a living run has it."""
    lease, stop = Lease(store), threading.Event()
    lease.claim()
    heart = threading.Thread(target=lease.keep, args=[stop], daemon=True)
    heart.start()
    _held.append(lease)
    try:
        yield lease
    finally:
        _held.remove(lease)
        stop.set()
        heart.join()
        lease.release()


def check_lock(store: Store) -> None:
    """Stop a run that was silent for so long, perhaps asleep, that another has taken its output."""
    for lease in _held:
        if lease.is_lost and store.path.startswith(lease.store.path):
            raise StoreError(f"another run has taken over {lease.store}")


def _is_running(holder: dict[str, Any]) -> bool:
    try:
        process = psutil.Process(holder["pid"])
        return bool(abs(process.create_time() - holder["born"]) < 2 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
