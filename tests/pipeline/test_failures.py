"""Real processes meet real failures, and end with the descriptors of an undisturbed run."""

import signal
from functools import partial

import pytest

import dface
from dface.errors import StoreError
from tests.services.job import N_CHUNKS, OPTIONS, assert_same_descriptors
from tests.services.processes import Processes, require_root

WRITTEN_BY = {
    "ingest": "pixels",
    "sample": "regions",
    "patches": "patches",
    "learn": "codebook",
    "describe": "features",
    "compare": "tiles",
    "decompose": "mixtures",
    "project": "projection",
    "encode": "descriptor",
}
THREADS = 2


@pytest.fixture
def processes(tripwire, tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("processes"), **tripwire.install()) as processes:
        yield processes


@pytest.fixture
def start_run(processes, folder):
    return lambda out, *options: processes.start("dface", "run", folder, out, *OPTIONS, *options)


@pytest.fixture
def small_disk(processes, tmp_path):
    require_root()
    processes.call("mount", "--types=tmpfs", "--options=size=64m", "tmpfs", tmp_path)
    yield tmp_path
    processes.call("umount", "--lazy", tmp_path)


def test_a_worker_is_killed_in_every_stage(processes, start_run, tripwire, out, tmp_path):
    scheduler = processes.start_dask(n_workers=2)
    for stage, variable in WRITTEN_BY.items():
        tripwire.arm(variable, signal.SIGKILL, after=0 if stage in ("compare", "decompose") else 3)
    start_run(tmp_path, f"--scheduler={scheduler}").finish()
    assert [stage for stage, variable in WRITTEN_BY.items() if not tripwire.caught(variable)] == []
    assert_same_descriptors(tmp_path, out)


def test_a_killed_client_redoes_only_the_chunks_in_flight(start_run, tripwire, out, tmp_path):
    variables = ["pixels", "features", "descriptor"]
    for variable in variables:
        tripwire.arm(variable, signal.SIGKILL, after=N_CHUNKS - 2)
        start_run(tmp_path, f"--workers={THREADS}").finish(-signal.SIGKILL)
        with pytest.raises(StoreError, match=r"unfinished|does not exist"):
            dface.open(tmp_path / "descriptors.zarr")
    start_run(tmp_path).finish()
    assert_same_descriptors(tmp_path, out)
    for chunks in map(tripwire.chunks, variables):
        assert len(chunks) - len(set(chunks)) <= THREADS
    # A draft of a chunk holds faces that nothing else would ever erase.
    assert list(tmp_path.rglob("*.partial")) == []


def test_a_full_disk_is_reported_and_the_run_resumes(processes, start_run, tripwire, small_disk, out):
    # A run that starts on a full disk is refused, so the disk fills under it.
    for variable in ("pixels", "features", "projection", "descriptor"):
        tripwire.arm(variable, after=3)
        run = start_run(small_disk / "out")
        processes.wait_for(partial(tripwire.caught, variable), run)
        with pytest.raises(OSError, match="No space left"):
            (small_disk / "ballast").write_bytes(bytes(2**26))
        run.resume()
        (message,) = run.finish(1).splitlines()
        assert message.startswith("dface: ")
        assert "No space left" in message
        (small_disk / "ballast").unlink()
    start_run(small_disk / "out").finish()
    assert_same_descriptors(small_disk / "out", out)


def test_a_second_run_on_one_output_is_refused(processes, start_run, tripwire, out, tmp_path):
    tripwire.arm("features", after=3)
    first = start_run(tmp_path)
    processes.wait_for(lambda: tripwire.caught("features"), first)
    (message,) = start_run(tmp_path).finish(1).splitlines()
    assert "another run is writing" in message
    first.resume()
    first.finish()
    assert_same_descriptors(tmp_path, out)


def test_by_default_nothing_listens(processes, start_run, out, tmp_path):
    run, addresses = start_run(tmp_path), set()
    processes.wait_for(lambda: addresses.update(run.listens_on()) or run.poll() is not None)
    run.finish()
    assert addresses == set()
    assert_same_descriptors(tmp_path, out)
