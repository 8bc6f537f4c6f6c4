"""Uploads over a path that loses packets."""

from .site import message

BLOCK = bytes(50_000)


def add_lossy_client(site):
    """A client behind a router that drops one packet in fifty, each way."""
    far = site.add_far_client()
    far.do("ethtool -K up0 tso off gso off")
    site.client.firewall("forward", "numgen random mod 50 == 0 drop")
    return far


def upload(session, megabytes, chunked):
    """Returns the status."""
    blocks = megabytes * 1_000_000 // len(BLOCK)
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {blocks * len(BLOCK)}"
    session.socket.sendall(message("/sink", "PUT", [framing]))
    block = b"%x\r\n%s\r\n" % (len(BLOCK), BLOCK) if chunked else BLOCK
    for _ in range(blocks):
        session.socket.sendall(block)
    session.socket.sendall(b"0\r\n\r\n" if chunked else b"")
    return session.read().status
