"""Signal a process at an exact point of a run: just before it stores a chunk of some variable.

This file is also the `sitecustomize` of the processes under test, so they run their ordinary commands.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


class Tripwire:
    """The test and its processes share nothing but a folder."""

    def __init__(self, folder):
        self.folder, self._log = folder, folder / "chunks"
        self._log.touch()

    def install(self):
        """Return the environment that puts a process under watch."""
        (self.folder / "sitecustomize.py").symlink_to(__file__)
        return {"PYTHONPATH": str(self.folder)}

    def arm(self, variable, send=signal.SIGSTOP, after=0):
        """Signal, once, the process that comes to store a chunk after so many others."""
        (self.folder / f"{variable}.armed").write_text(f"{send:d} {len(self.chunks(variable)) + after}")

    def caught(self, variable):
        """The id of that process, once there is one."""
        return next((int(mark.suffix[1:]) for mark in self.folder.glob(f"{variable}.caught.*")), None)

    def chunks(self, variable):
        """The paths of the variable's chunks, as often as they were stored."""
        return [path for path in self._log.read_text().splitlines() if f"/{variable}/c/" in path]

    def _pass(self, path):
        if "/done/" in path:  # the client's marks, which are named for the steps
            return
        for armed in self.folder.glob("*.armed"):
            with suppress(FileNotFoundError):  # another process was first
                send, after = map(int, armed.read_text().split())
                if f"/{armed.stem}/c/" in path and len(self.chunks(armed.stem)) >= after:
                    armed.rename(armed.with_suffix(f".caught.{os.getpid()}"))
                    os.kill(os.getpid(), send)
        with self._log.open("a") as log:
            print(path, file=log)

    def watch_this_process(self):
        from zarr.storage import FsspecStore

        upload = FsspecStore.set

        async def watched_upload(store, key, *arguments, **options):
            self._pass(f"{store.path}/{key}")
            await upload(store, key, *arguments, **options)

        FsspecStore.set = watched_upload
        # On a disk, Zarr writes a draft and renames it. A kill between the two leaves the most behind.
        sys.addaudithook(
            lambda event, paths: event == "os.rename" and "/c/" in str(paths[1]) and self._pass(paths[1])
        )


if __name__ == "sitecustomize":
    Tripwire(Path(__file__).parent).watch_this_process()
