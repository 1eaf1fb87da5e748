"""The `dface` command: arguments, tables and exit codes. Each command imports its stage only when it runs."""

import sys

from dface.cli.commands import app
from dface.errors import DfaceError, SettingError


def main() -> None:
    try:
        app(prog_name="dface")
    except (DfaceError, OSError) as error:
        print(f"dface: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingError) else 1)
