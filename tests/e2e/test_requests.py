"""weir's count against nginx's access log, over real TCP."""

import contextlib
import socket
import ssl

import pytest

from lab.clients import secured
from lab.nginx import Nginx, make_certificate
from lab.nodes import eventually, wire
from lab.site import CLIENT, SERVER, Session, Site, message
from lab.timing import await_tick
from lab.uploads import add_lossy_client, upload
from lab.weir import rule

IPPROTO_MPTCP = 262


def test_awkward_requests_are_counted_as_nginx_logs_them(either_mode):
    site = either_mode
    site.weir.apply(rule(9999))
    inner = message() * 3
    stream = b"".join([
        b"\r\n\r\n" + message(method="MKCALENDAR"),
        message().replace(b"\r\n", b"\n"),
        message("/sink", "POST", [f"content-length: {len(inner)}", "Expect: 100-continue"], inner),
        message("/sink", "PUT", ["Transfer-Encoding: chunked"],
                b"%x;a=b\r\n%s\r\n0\r\nT: v\r\n\r\n" % (len(inner), inner)),
        message(fields=["Connection: Upgrade", "Upgrade: h2c", "Cookie: " + "c" * 60000]),
        message(method="HEAD")])
    for piece in 11, 1000, len(stream):
        session = site.session()
        for start in range(0, len(stream), piece):
            session.socket.sendall(stream[start:start + piece])
    eventually(lambda: site.nginx.requests() == 18)
    assert site.weir.rule()["passed"] == 18


def test_a_long_path_that_is_stepped_out_of_meets_its_rule(site):
    site.weir.apply(rule(1, window="1h", paths=["/login"]))
    assert site.statuses(1, "/login") == [404]
    statuses = {letters: site.ask(f"/x/{'a' * letters}/../../login").status for letters in range(1000, 1050)}
    assert statuses == dict.fromkeys(statuses, 503)
    assert site.statuses(1, f"/x/{'a' * 1000}/../login") == [404]


def test_lossy_uploads_and_requests_are_counted_exactly(either_mode):
    far = add_lossy_client(either_mode)
    either_mode.weir.apply(rule(9999))
    session = Session(far, SERVER, timeout=60)
    assert [upload(session, 10, chunked) for chunked in (True, False, True)] == [204] * 3
    assert session.statuses(50) == [404] * 50
    assert either_mode.weir.rule()["passed"] == either_mode.nginx.requests() == 53


def test_an_upload_and_a_tls_session_survive_the_rules_arrival(cleanup):
    site = Site(cleanup, nginx=False)
    certificate, key = make_certificate(site.gateway, "shop.test")
    Nginx(site.gateway, f"listen 443 ssl; ssl_certificate {certificate}; ssl_certificate_key {key};")

    def secure():
        return site.session(port=443, tls=secured(certificate, "shop.test"))

    old, sender = secure(), site.session()
    sender.socket.sendall(message("/sink", "PUT", [f"Content-Length: {len(message()) * 5000 + 1}"], b"x"))
    site.weir.apply(rule(1, ports=[443]), rule(1, "plain"))
    new = secure()
    with pytest.raises((ConnectionError, ssl.SSLError)):
        secure()
    sender.socket.sendall(message() * 5000)
    assert sender.read().status == 204
    assert old.statuses(5) + new.statuses(5) == [404] * 10
    assert site.weir.rule()["passed"] == 1
    assert site.weir.rule()["opaque"] >= 1


def test_no_answer_lands_in_a_response_in_flight(either_mode):
    site = either_mode
    listener = site.gateway.socket()
    listener.bind((SERVER, 8000))
    listener.listen()
    site.weir.apply(rule(1, ports=[8000]))
    client = site.session(port=8000).socket
    server = site.cleanup.enter_context(listener.accept()[0])
    server.settimeout(2)
    client.sendall(message())
    assert server.recv(999) == message()
    begun = b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nThe first half"
    server.sendall(begun)
    assert client.recv(999) == begun
    client.sendall(message())
    for end in client, server:
        with pytest.raises(ConnectionResetError):
            end.recv(999)


def test_mptcp_falls_back_to_a_connection_that_can_be_closed(either_mode):
    site = either_mode
    for node in site.client, site.gateway:
        node.sysctl("mptcp/enabled", 1)  # Some kernels start a namespace with it off.
    listener = site.gateway.socket(socket.AF_INET, socket.SOCK_STREAM, IPPROTO_MPTCP)
    listener.bind((SERVER, 8000))
    listener.listen()
    site.weir.apply(rule(1, ports=[80, 8000]))
    session = site.session(port=8000, protocol=IPPROTO_MPTCP)
    site.ask()
    assert session.ask().status == 503
    assert site.gateway.counter("MPTcpExtMPCapableSYNRX") == 0
    eventually(lambda: site.gateway.sockets(8000) == 0, 2)


def test_a_request_in_the_syn_is_counted(either_mode):
    site = either_mode
    site.client.sysctl("ipv4/tcp_fastopen", 0x5)  # Without a cookie, on both sides.
    site.gateway.sysctl("ipv4/tcp_fastopen", 0x203)
    site.weir.apply(rule(2))
    answers = []
    for _ in range(3):
        with contextlib.closing(site.client.socket()) as client:
            client.sendto(message(), socket.MSG_FASTOPEN, (SERVER, 80))
            client.settimeout(5)
            answers.append(client.recv(999).split()[1])
    assert answers == [b"404", b"404", b"503"]
    assert site.weir.outcomes()["syn_data_stripped"] >= 2


def test_status_names_replies_that_leave_unseen(site):
    wire(site.gateway, "back", site.client, "up2", 4)
    site.gateway.do(f"ip route add {CLIENT} via 10.4.0.2")
    site.weir.apply(rule(1))
    assert site.weir.problems() == ""
    assert site.statuses(2) == [404, 404]
    assert "add that interface to `interfaces`" in site.weir.problems()
    site.weir.apply(rule(1), interfaces=["wan", "back"])
    eventually(lambda: site.gateway.sockets(80) == 0)
    await_tick()
    assert site.statuses(2) == [404, 503]
    assert site.weir.problems() == ""
