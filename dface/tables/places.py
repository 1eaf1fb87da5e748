"""Paths and fsspec URLs, and how a message speaks of them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import fsspec
import fsspec.config

from dface.errors import DfaceError, InputError

_CREDENTIALS = re.compile(
    r"""(?<=://) (?: [^/\s]*@                         # a user, with or without a password
                   | [^/:\[\s]*:(?!\d+/)[^@\s]*@ )    # a password with a slash in it
      | \?[^\s=/]*=\S*                                # a query, which may be a signature or a token""",
    re.VERBOSE,
)

# The waits double, at random, and come to about four minutes.
_S3_RETRIES = {"mode": "legacy", "max_attempts": 9}


def as_place(location: str | Path) -> str:
    """Return a local path, or the URL of something that has none."""
    return os.fspath(location).removeprefix("file://").removeprefix("local://")


def is_url(place: str) -> bool:
    """Return whether a place is a URL."""
    return "://" in place and not place.startswith("/")


def patient_options(url: str) -> dict[str, Any]:
    """Return the fsspec options with which a run outlasts a restart of an S3 server. The user's own come first."""
    if not url.startswith(("s3://", "s3a://")):
        return {}
    return {
        "config_kwargs": {"retries": dict(_S3_RETRIES)} | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    }


def public(location: str | Path) -> str:
    """Return a location without the credentials that a URL may hold, for a name or a message."""
    place = os.fspath(location)
    return _CREDENTIALS.sub("", place) if is_url(place) else place


def without_query(place: str) -> str:
    """Return a place that ends with its file's name."""
    return re.sub(r"\?[^=/]*=.*", "", place) if is_url(place) else place


def failure(place: str, error: BaseException) -> str:
    """Return the message for an error in reading a place."""
    # fsspec reports a web server that is away as a missing file, with the truth as the cause.
    error = error.__cause__ or error
    if isinstance(error, FileNotFoundError):
        return f"{public(place)} does not exist"
    # A library may quote any piece of the URL.
    quoted = _CREDENTIALS.sub("", str(error)) if public(place) == place else ""
    cause = getattr(error, "strerror", None) or quoted or type(error).__name__
    return f"{public(place)} can't be read: {cause}"


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turn a failure to read a place into an InputError that names it."""
    try:
        yield
    except DfaceError, MemoryError:
        raise
    except Exception as error:  # Each file system has exceptions of its own.
        raise InputError(failure(place, error)) from None


@contextmanager
def opened(place: str) -> Iterator[BinaryIO]:
    """Open a file within `reading`. Unlike in `fsspec.open`, no character of a local name is special."""
    with reading(place):
        filesystem, path = fsspec.url_to_fs(place) if is_url(place) else (fsspec.filesystem("file"), place)
        with filesystem.open(path) as stream:
            yield stream
