"""A server that sends back a large upload, and a client that checks it."""

import contextlib
import socket
import threading

from .site import SERVER, Session

BYTES = 1_000_000


def serve_echoes(node, port, count):
    listener = node.socket()
    listener.bind(("", port))
    listener.listen(4096)
    listener.settimeout(120)

    def serve():
        with contextlib.suppress(OSError):
            for _ in range(count):
                with listener.accept()[0] as client:
                    client.sendall(client.recv(BYTES, socket.MSG_WAITALL))

    threading.Thread(target=serve, daemon=True).start()


def is_echoed(node, port, source=None):
    data = bytes(range(250)) * (BYTES // 250)
    with contextlib.closing(Session(node, SERVER, port, source, timeout=60)) as session:
        session.socket.sendall(data)
        with session.socket.makefile("rb") as reply:
            return reply.read() == data
