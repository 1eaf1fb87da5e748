"""Run a dface command on Dask workers that SLURM provides, with TLS between them. job.sbatch starts this."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dask.config
from dask_jobqueue import SLURMCluster
from distributed import Client
from tornado.ioloop import PeriodicCallback

import dface.cli
from dface.pipeline import tls

REFILL_SECONDS = 5


def main() -> None:
    options = parse_arguments()
    job = os.environ.get("SLURM_JOB_ID") or sys.exit("dface: start the driver with 'sbatch job.sbatch'")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwind, and so clean up
    signal.signal(signal.SIGUSR1, lambda *_: slurm("scontrol", "requeue", job))
    # Dask blames a task for each worker that is lost while holding it, even to pre-emption.
    dask.config.update_defaults({"distributed": {"scheduler": {"allowed-failures": 10}}})

    name = f"dface-worker-{job}"
    slurm("scancel", "--me", f"--name={name}")  # of an earlier start that was killed outright
    with key_folder(job) as keys, make_cluster(options, name, keys) as cluster, Client(cluster) as client:
        keep_submitted(cluster, options.jobs)
        wait_for_a_worker(client, name)
        sys.argv = ["dface", *options.command]
        dface.cli.main()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--jobs", type=int, default=4, help="how many worker jobs to keep submitted")
    parser.add_argument("--cores", type=int, default=8, help="of each worker job")
    parser.add_argument("--memory", default="16GiB", help="of each worker job")
    parser.add_argument("--walltime", default="04:00:00", help="of each worker job")
    parser.add_argument("--partition", help="of the worker jobs")
    parser.add_argument("--interface", help="the network to listen on, such as ib0")
    parser.add_argument("command", nargs=argparse.PARSER, help="what would follow 'dface'")
    return parser.parse_args()


@contextmanager
def key_folder(job: str) -> Iterator[Path]:
    """A private place for the workers' TLS key, in the working folder because every node sees that."""
    folder = Path(f".dface-keys-{job}").absolute()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def make_cluster(options: argparse.Namespace, name: str, keys: Path) -> SLURMCluster:
    dashboard = "127.0.0.1:0"  # it has neither TLS nor a password
    tls.dask_setup()
    return SLURMCluster(
        job_name=name,
        cores=options.cores,
        processes=1,  # threads share one copy of the model
        memory=options.memory,
        walltime=options.walltime,
        queue=options.partition,
        interface=options.interface,
        log_directory="dface-logs",
        security=True,
        shared_temp_directory=keys.name,
        scheduler_options={"dashboard_address": dashboard},
        worker_extra_args=[
            "--dashboard-address",
            dashboard,
            "--preload",
            tls.__name__,
            "--preload-nanny",
            tls.__name__,
        ],
    )


def keep_submitted(cluster: SLURMCluster, jobs: int) -> None:
    """Submit the worker jobs, and later another for each that is pre-empted or out of time."""

    async def submit() -> None:
        cluster.scale(jobs=jobs)
        await cluster  # raises if sbatch refuses
        PeriodicCallback(lambda: cluster.scale(jobs=jobs), 1000 * REFILL_SECONDS).start()

    try:
        cluster.sync(submit)
    except RuntimeError as error:
        sys.exit(f"dface: SLURM refused the worker jobs: {str(error).strip().splitlines()[-1]}")


def wait_for_a_worker(client: Client, name: str) -> None:
    """A queue can be any length, so give up only if the jobs have left it."""
    while True:
        try:
            return client.wait_for_workers(1, timeout=REFILL_SECONDS)
        except TimeoutError:
            if not slurm("squeue", "--me", "--noheader", f"--name={name}"):
                sys.exit("dface: every worker job ended before it joined: see dface-logs")


def slurm(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


if __name__ == "__main__":
    main()
