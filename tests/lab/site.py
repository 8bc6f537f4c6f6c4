"""The usual scene: a client, and a gateway that runs weir and nginx."""

import contextlib
import http.client
import socket

from .nginx import Nginx
from .nodes import Node, route_by, wire
from .weir import Weir

SERVER, SERVER6 = "10.1.0.1", "fd00:1::1"
CLIENT, CLIENT6, NEIGHBOUR = "10.1.0.2", "fd00:1::2", "10.1.0.3"
LARGE_COOKIE = "Cookie: sid=1; padding=" + "c" * 6000  # A head with it takes five segments.


def message(target="/", method="GET", fields=(), body=b""):
    lines = [f"{method} {target} HTTP/1.1", *fields]
    if not any(line.lower().startswith("host:") for line in fields):
        lines.append("Host: shop.test")
    return "".join(f"{line}\r\n" for line in [*lines, ""]).encode("latin-1") + body


class Session:
    """One connection, and what its client received."""

    def __init__(self, node, address, port=80, source=None, timeout=5, protocol=0, tls=None):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with node.entered():
            self.socket = socket.socket(family, socket.SOCK_STREAM, protocol)
        node.cleanup.callback(self.close)
        self.socket.settimeout(timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if source:
            self.socket.bind((source, 0))
        self.socket.connect((address, port))
        if tls:
            self.socket = tls(self.socket)

    def close(self):
        self.socket.close()

    def read(self):
        reply = http.client.HTTPResponse(self.socket)
        with contextlib.closing(reply):
            reply.begin()
            reply.content = reply.read()
        return reply

    def ask(self, *parts, **named):
        self.socket.sendall(message(*parts, **named))
        return self.read()

    def statuses(self, count, *parts, **named):
        return [self.ask(*parts, **named).status for _ in range(count)]


class Site:
    def __init__(self, cleanup, mode="auto", nginx=True):
        self.cleanup = cleanup
        self.gateway, self.client = Node(cleanup), Node(cleanup)
        wire(self.gateway, "wan", self.client, "up0", 1)
        route_by(self.gateway, 1, 2)
        self.client.do(f"ip address add {NEIGHBOUR}/16 dev up0")
        if mode == "native":
            self.client.do("ethtool -K up0 gro on")
        self.weir = Weir(self.gateway, mode=mode)
        self.nginx = Nginx(self.gateway) if nginx else None

    def session(self, source=CLIENT, address=None, **options):
        address = address or (SERVER6 if ":" in source else SERVER)
        return Session(self.client, address, source=source, **options)

    def ask(self, *parts, source=CLIENT, port=80, **named):
        """One request on its own connection."""
        with contextlib.closing(self.session(source, port=port)) as session:
            return session.ask(*parts, **named)

    def statuses(self, count, *parts, **named):
        return [self.ask(*parts, **named).status for _ in range(count)]

    def poll_in_own_thread(self):
        """Or native XDP on veth runs on the sender's CPU, in the caches that the sender has just used."""
        self.client.do("ethtool -L up0 tx 1")
        self.gateway.do("ethtool -L wan rx 1",
                        "unshare --mount sh -c 'mount -t sysfs lab /sys && echo 1 > /sys/class/net/wan/threaded'")

    def route_from(self, source, number):
        """Returns another address of the server, which the client reaches from `source` without being told."""
        address = f"10.1.1.{number}"
        self.gateway.do(f"ip address add {address}/32 dev wan")
        self.client.do(f"ip address replace {source}/16 dev up0", f"ip route add {address} dev up0 src {source}")
        return address

    def add_far_client(self):
        """Makes the client a router, with another client behind it at 10.2.0.2."""
        far = Node(self.cleanup)
        wire(self.client, "down0", far, "up0", 2)
        self.client.forward()
        route_by(far, 2, 1)
        return far

    def add_backend(self, server=""):
        """A server behind the gateway, at 10.3.0.2."""
        backend = Node(self.cleanup)
        wire(self.gateway, "lan", backend, "up0", 3)
        self.gateway.forward()
        route_by(backend, 3, 1)
        route_by(self.client, 1, 1)
        return backend, Nginx(backend, server)


def curl(node, *urls, options=()):
    """The status of each URL, fetched on one connection if the server keeps it open."""
    sinks = [word for _ in urls for word in ("-o", "/dev/null")]
    result = node.attempt("curl", "-sg", "--max-time", 5, "-w", "%{http_code} ", *options, *sinks, *urls)
    return [int(word) for word in result.stdout.split()]
