"""Real processes that listen only on loopback, and that don't outlive their test."""

import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

LOOPBACK = "127.0.0.1"
PATIENCE = 240  # seconds, after which something has hung


def give_up(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program, path=search_path())]:
        give_up(f"not installed: {', '.join(missing)}")


def require_root():
    if os.geteuid() != 0:
        give_up("this test needs root")


def search_path():
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


def is_loopback(address):
    return ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback


def listening(pids):
    """The addresses on which some processes listen."""
    sockets = psutil.net_connections()
    return {one.laddr.ip for one in sockets if one.pid in pids and one.status == psutil.CONN_LISTEN}


class Process(psutil.Popen):
    """A program whose two outputs go to one file."""

    def __init__(self, command, log, **options):
        with log.open("w") as file:
            super().__init__(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options)
        self.log = log

    @property
    def family(self):
        with suppress(psutil.NoSuchProcess):
            return [self, *self.children(recursive=True)]
        return []

    def listens_on(self):
        return listening([process.pid for process in self.family])

    def finish(self, status=0):
        assert self.wait(PATIENCE) == status, self.log.read_text()
        return self.log.read_text()

    def destroy(self):
        for process in self.family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.wait()


class Processes:
    """Starts programs with one environment, keeps their logs in a folder, and kills them on leaving."""

    def __init__(self, folder, **environment):
        self.folder, self._started = folder, []
        # A developer's own clusters and accounts must stay out of reach.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("AWS_", "DASK_", "FSSPEC_", "KUBE", "SBATCH_", "SLURM_"))
        }
        self.environment = inherited | {"PATH": search_path(), "TMPDIR": str(folder)} | environment

    def __enter__(self):
        return self

    def __exit__(self, *_):
        addresses = {address for process in self._started for address in process.listens_on()}
        for process in reversed(self._started):
            process.destroy()
        assert all(map(is_loopback, addresses)), addresses

    def start(self, *command, **environment):
        """Start a program in an empty working folder of its own."""
        home = self.folder / f"{len(self._started)}-{command[0]}"
        home.mkdir()
        options = {"cwd": home, "env": self.environment | environment}
        self._started.append(Process(list(map(str, command)), home.with_suffix(".log"), **options))
        return self._started[-1]

    def call(self, *command, check=True, cwd=None, **environment):
        """Run a short program, and return what it prints."""
        options = {"cwd": cwd or self.folder, "env": self.environment | environment, "timeout": PATIENCE}
        ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
        assert not (check and ended.returncode), ended.stderr
        return ended.stdout.strip()

    def wait_for(self, condition, *needed):
        """Return the condition's first true value. Fail, with the logs, if a needed process ends before that."""
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            if time.monotonic() > deadline or any(process.poll() is not None for process in needed):
                logs = (f"{log.name}:\n{log.read_text()[-3000:]}" for log in sorted(self.folder.glob("*.log")))
                pytest.fail("\n".join(["waited in vain", *logs]))
            time.sleep(0.1)
        return value

    def start_dask(self, n_workers):
        """Start a scheduler and workers that nannies replace, and return its address once they have joined."""
        (port,) = free_ports(1)
        address, local = f"tcp://{LOOPBACK}:{port}", [f"--host={LOOPBACK}", f"--dashboard-address={LOOPBACK}:0"]
        scheduler = self.start("dask", "scheduler", f"--port={port}", *local)
        workers = [self.start("dask", "worker", address, "--nthreads=1", *local) for _ in range(n_workers)]
        self.wait_for(lambda: all("Registered to" in one.log.read_text() for one in workers), scheduler, *workers)
        return address
