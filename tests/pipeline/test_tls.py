import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed.security import Security

from dface.pipeline import tls


def connected(security):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        near, (far, _) = socket.create_connection(listener.getsockname()), listener.accept()
        accepted = pool.submit(security.get_listen_args("scheduler")["ssl_context"].wrap_socket, far, True)
        return security.get_connection_args("client")["ssl_context"].wrap_socket(near), accepted.result()


def send_without_end(connection):
    while True:
        connection.send(b"anyone there?")


def test_a_broken_connection_leaves_the_others_whole(monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "sslsocket_class", ssl.SSLSocket)  # to be put back afterwards
    tls.dask_setup()
    security = Security.temporary()
    (broken, lost), (healthy, peer) = connected(security), connected(security)
    with broken, healthy, peer:
        peer.send(b"1")
        assert healthy.recv(1) == b"1"
        lost.close()
        with pytest.raises((ConnectionError, ssl.SSLEOFError)):
            send_without_end(broken)
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)
