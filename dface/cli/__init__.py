"""The `dface` command: arguments, tables and exit codes. Each command imports its stage only when it runs."""

import atexit
import gc
import sys

from dface.cli.commands import app
from dface.errors import DfaceError, SettingError


def main() -> None:
    # Searching the libraries' objects for garbage, as they load and at exit, takes a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="dface")
    except Exception as error:
        # S3's library raises its own kinds for a server that stays away.
        if not isinstance(error, DfaceError | OSError) and not type(error).__module__.startswith("botocore"):
            raise
        print(f"dface: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingError) else 1)
