"""Requests that nginx rejects, or hangs up on."""

import contextlib
import struct

import pytest

from lab.clients import secured
from lab.https import NAME, HttpsNginx
from lab.nodes import eventually
from lab.site import CLIENT, Site, message
from lab.weir import rule

RULES = rule(99, "login", [80, 443], methods=["POST"], paths=["/login"]), rule(99, "all", [80, 443])
ERROR_PAGE = "error_page 400 414 /index.html;"
REJECTED = {
    "escape": message("/img/100%.png"),
    "long query": message("/?" + "q" * 9000),
    "long path": message("/a" * 5000, "POST"),
    "NUL": message("/%00", "POST"),
    "time-out in the line": b"POST /lo",
    "bad header elsewhere": message("/a/..;/b", "POST", ["Bad name: x"]),
}


@pytest.fixture
def site(cleanup):
    return Site(cleanup, nginx=False)


def serve(site, server="", **top):
    site.weir.run(*RULES, reported_ports=[443], **top)
    nginx = HttpsNginx(site, server + "client_header_timeout 1s;")
    nginx.await_limiting()
    return nginx


def counted(site):
    return [each["passed"] for each in site.weir.json("stats")["rules"]]


def send_each(nginx):
    for logged, text in enumerate(REJECTED.values(), start=1):
        with contextlib.suppress(OSError):
            nginx.session().socket.sendall(text)
        nginx.lines(logged)
        yield logged


@pytest.mark.parametrize("page", ["", ERROR_PAGE])
def test_they_meet_conditions_only_as_far_as_nginx_read_them(site, page):
    for logged, name in zip(send_each(serve(site, page)), REJECTED):
        eventually(lambda: counted(site)[1] == logged)
        assert counted(site)[0] == 0, name


def test_one_that_was_read_to_be_for_the_login_counts_there(site):
    assert serve(site).ask("/login", "POST", ["Content-Length: x"]).status == 400
    eventually(lambda: counted(site) == [1, 1])


def test_an_http2_head_that_is_cut_meets_none(site):
    nginx = serve(site)
    session = site.session(port=443, tls=secured(nginx.certificate, NAME, protocols=["h2"]))
    post = b"\x83\x87"  # The method and the scheme, and no END_HEADERS.
    session.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + struct.pack("!IBI", 4, 0, 0)
                           + struct.pack("!IBI", len(post) << 8 | 1, 0, 1) + post)
    session.socket.recv(99)
    session.close()
    eventually(lambda: counted(site)[1] == 1)
    assert counted(site)[0] == 0


@pytest.mark.parametrize("page", ["", ERROR_PAGE])
@pytest.mark.parametrize("real_ip, trusted", [(f"set_real_ip_from {CLIENT};", None), ("", [CLIENT])])
def test_a_proxy_is_not_charged_for_them(site, real_ip, trusted, page):
    nginx = serve(site, real_ip + page, trusted_proxies=trusted)
    assert len(list(send_each(nginx))) == len(REJECTED)
    assert nginx.ask(fields=["X-Real-IP: 192.0.2.1", "X-Forwarded-For: 192.0.2.1"]).status == 200
    assert counted(site) == [0, 1]


@pytest.mark.parametrize("resets", ["off", "on"])
def test_444_counts_on_plain_http(site, resets):
    site.weir.apply(rule(2, responses=[444]))
    HttpsNginx(site, f"reset_timedout_connection {resets}; location /probe {{ return 444; }}", module=False)
    assert site.statuses(3) == [200] * 3
    for _ in range(2):
        with pytest.raises(ConnectionError):
            site.ask("/probe")
    assert site.ask().status == 503


def test_499_is_said_to_need_reports(site):
    site.weir.apply(rule(2, responses=[499]))
    assert "counts 499" in site.weir.problems()
