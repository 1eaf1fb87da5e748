"""Keeps a broken TLS connection from breaking a process's others. A Dask preload.

Python leaves a socket's failure in OpenSSL's queue of errors, and the thread's next read that has to wait, on any
connection, fails with it (CPython's issue 148594). Dask has all its connections in one thread.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _leaving_no_error(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except OSError as error:
            # Python empties the queue whenever it raises an SSLError, and has no other way to.
            if not isinstance(error, ssl.SSLError):
                with suppress(ssl.SSLError):
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("no such cipher")
            raise

    return call


class _Socket(ssl.SSLSocket):
    do_handshake = _leaving_no_error(ssl.SSLSocket.do_handshake)
    read = _leaving_no_error(ssl.SSLSocket.read)
    send = _leaving_no_error(ssl.SSLSocket.send)


def dask_setup(_server: object = None) -> None:
    """For all connections that this process makes or accepts from now on."""
    ssl.SSLContext.sslsocket_class = _Socket
