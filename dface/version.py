"""Which dface this is."""

import hashlib
from functools import cache
from pathlib import Path

__version__ = "0.1.0"


@cache
def build() -> str:
    """The version with a hash of the source, since two installs from git can differ under one number."""
    source = "".join(file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parent.rglob("*.py")))
    return f"{__version__}+{hashlib.sha256(source.encode()).hexdigest()[:8]}"
