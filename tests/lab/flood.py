"""Forged UDP, sent from a packet socket."""

import contextlib
import json
import socket
import struct

from .site import SERVER


@contextlib.contextmanager
def forger(site, port=53):
    """Gives a function that sends one datagram from an address. No checksum is right: only weir reads it."""
    mac = json.loads(site.gateway.do("ip -json link show wan"))[0]["address"]
    before = bytes.fromhex(mac.replace(":", "")) + bytes(6) + struct.pack("!HHH4xBBH", 0x800, 0x4500, 28, 64, 17, 0)
    after = socket.inet_aton(SERVER) + struct.pack("!HHHH", 4000, port, 8, 0)
    with site.client.entered():
        wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)

    def send(source):
        try:
            wire.send(before + source.to_bytes(4, "big") + after)
        except OSError:  # How veth reports a drop.
            pass

    with wire:
        with site.client.entered():
            wire.bind(("up0", 0))
        yield send


def forge(site, sources, first=0x0B000000):
    with forger(site) as send:
        for source in range(first, first + sources):
            send(source)
