"""Every store on a real S3 server. The client and each worker have a working folder of their own."""

import time

import psutil
import pytest

from tests.services.job import N_CHUNKS, OPTIONS, assert_same_descriptors
from tests.services.processes import Processes
from tests.services.s3 import BUCKET, S3Server
from tests.services.tripwire import Tripwire

OUTAGE_SECONDS = 20  # longer than the S3 library keeps trying by itself


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("s3")) as processes:
        server = S3Server(processes)
        server.start()
        yield server


@pytest.fixture(scope="module")
def tripwire(tmp_path_factory):
    return Tripwire(tmp_path_factory.mktemp("tripwire"))


@pytest.fixture(scope="module")
def processes(s3, tripwire, tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster"), **s3.environment, **tripwire.install()) as processes:
        yield processes


@pytest.fixture(scope="module")
def start_run(processes, folder):
    scheduler = processes.start_dask(n_workers=2)
    return lambda out: processes.start("dface", "run", folder, out, *OPTIONS, f"--scheduler={scheduler}")


def test_the_whole_job_runs_on_s3(s3, processes, start_run, out):
    url = f"s3://{BUCKET}/whole"
    start_run(url).finish()
    assert_same_descriptors(url, out, storage_options=s3.storage_options)
    stores = {path.split("/")[2] for path in s3.filesystem.find(url)}
    assert stores == {"faces.zarr", "model.zarr", "descriptors.zarr"}
    assert list(processes.folder.rglob("zarr.json")) == []


def test_a_run_outlives_a_restart_of_the_server(s3, processes, start_run, tripwire, out):
    url = f"s3://{BUCKET}/restarted"
    tripwire.arm("descriptor", after=N_CHUNKS // 2)
    run = start_run(url)
    worker = psutil.Process(processes.wait_for(lambda: tripwire.caught("descriptor"), run))
    s3.kill()
    worker.resume()
    time.sleep(OUTAGE_SECONDS)
    s3.start()
    run.finish()
    assert_same_descriptors(url, out, storage_options=s3.storage_options)
