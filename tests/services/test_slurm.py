"""deploy/slurm, through a real sbatch."""

import shutil
import stat
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from tests.services.job import N_CHUNKS, OPTIONS, assert_same_descriptors
from tests.services.processes import Processes, is_loopback, listening
from tests.services.slurm import slurm_cluster


@dataclass
class Job:
    slurm: Processes
    home: Path
    id: str

    def field(self, name):
        fields = self.slurm.call("scontrol", "show", "job", self.id).split()
        return dict(field.partition("=")[::2] for field in fields)[name]

    @property
    def log(self):
        return (self.home / f"dface-{self.id}.log").read_text()

    @property
    def has_ended(self):
        return self.field("JobState") in ("COMPLETED", "FAILED")

    def reach(self, condition):
        value = self.slurm.wait_for(lambda: self.has_ended or condition())
        assert not self.has_ended, self.log
        return value

    def finish(self, status=0):
        self.slurm.wait_for(lambda: self.has_ended)
        assert self.field("ExitCode") == f"{status}:0", self.log
        self.slurm.wait_for(lambda: not self.slurm.call("squeue", "--noheader", f"--name=dface-worker-{self.id}"))
        assert list(self.home.glob(f".dface-keys-{self.id}")) == []


@pytest.fixture(scope="module")
def slurm():
    # MUNGE wants its socket where every user can reach it, and pytest's folders are private.
    with TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with slurm_cluster(Path(folder)) as processes:
            yield processes


@pytest.fixture
def submit(slurm, folder, tmp_path, pytestconfig):
    shutil.copytree(pytestconfig.rootpath / "deploy/slurm", tmp_path, dirs_exist_ok=True)

    def sbatch(*options, **environment):
        workers = ["--jobs=1", "--cores=2", "--memory=4GiB", "--interface=lo", *options]
        command = ["sbatch", "--parsable", "job.sbatch", *workers, "run", folder, "out", *OPTIONS]
        return Job(slurm, tmp_path, slurm.call(*command, cwd=tmp_path, **environment))

    return sbatch


def test_the_job_runs_with_tls_and_outlives_its_workers_and_its_time_limit(slurm, submit, tripwire, out, tmp_path):
    tripwire.arm("features", after=3)
    tripwire.arm("descriptor", after=N_CHUNKS // 2)
    job = submit(**tripwire.install(), DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT="1s")

    worker = psutil.Process(job.reach(lambda: tripwire.caught("features")))
    assert any(argument.startswith("tls://127.0.0.1:") for argument in worker.parent().cmdline())
    keys = tmp_path / f".dface-keys-{job.id}"
    assert {stat.S_IMODE(path.stat().st_mode) for path in [keys, *keys.iterdir()]} == {0o700, 0o600}
    pids = [int(line.split()[0]) for line in slurm.call("scontrol", "listpids").splitlines()[1:]]
    assert set(map(is_loopback, listening(pids))) == {True}
    slurm.call("scancel", worker.environ()["SLURM_JOB_ID"])

    job.reach(lambda: tripwire.caught("descriptor"))
    slurm.call("scancel", "--batch", "--signal=USR1", job.id)  # SLURM's warning of the time limit
    job.finish()
    assert job.field("Restarts") == "1"
    assert len(tripwire.chunks("pixels")) == N_CHUNKS
    assert_same_descriptors(tmp_path / "out", out)


def test_workers_that_slurm_refuses_end_the_job_and_a_second_submission_waits_for_that(submit):
    first, second = submit("--partition=absent"), submit("--memory=1TiB")
    first.finish(1)
    second.finish(1)
    assert "dface: SLURM refused the worker jobs" in first.log
    assert "Invalid partition" in first.log
    assert second.field("StartTime") >= first.field("EndTime")
