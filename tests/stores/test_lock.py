import json
import threading
import time

import pytest

from dface.errors import StoreError
from dface.stores import lock
from dface.stores.store import Store
from dface.stores.writer import Writer


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.02)
    monkeypatch.setattr(lock, "DEAD_SECONDS", 0.5)
    return Store.at(tmp_path / "out.zarr")


def test_a_lock_is_held_once_and_leaves_nothing(store, tmp_path):
    with lock.locked(store), pytest.raises(StoreError, match="another run is writing"), lock.locked(store):
        pass
    assert list(tmp_path.iterdir()) == []


def test_another_machines_lease_holds_while_it_beats_and_is_taken_when_it_stops(store, tmp_path):
    lease, stop = tmp_path / ".out.zarr.lock-0", threading.Event()

    def beat():
        lease.write_text(json.dumps({"host": "elsewhere", "pid": 1, "beat": time.time()}))

    def keep_beating():
        while not stop.wait(0.02):
            beat()

    beat()
    (heart := threading.Thread(target=keep_beating)).start()
    try:
        with pytest.raises(StoreError, match="another run is writing"), lock.locked(store):
            pass
    finally:
        stop.set()
        heart.join()
    with lock.locked(store) as held:
        assert held.path.endswith("lock-1")


def test_a_run_whose_lease_was_taken_writes_no_more(store, tmp_path):
    with lock.locked(store) as held:
        writer = Writer(store, "faces", {}, {})
        writer.begin()
        (tmp_path / ".out.zarr.lock-1").write_text("{}")
        deadline = time.monotonic() + 60
        while not held.is_lost and time.monotonic() < deadline:
            time.sleep(0.01)
        with pytest.raises(StoreError, match="taken over"):
            writer.seal()
