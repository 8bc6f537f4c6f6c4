"""The examples of docs/https.md, with the real servers."""

import concurrent.futures
import re
import signal
import threading

import pytest

from lab.examples import NAME, Example
from lab.nodes import eventually
from lab.site import CLIENT, NEIGHBOUR, SERVER
from lab.systemd import Systemd

# The heading over weir's file, and what starts the server.
SET_UPS = {
    "nginx": ("nginx", Example.start_nginx),
    "caddy": ("Caddy", Example.start_caddy),
    "traefik": ("Caddy", Example.start_traefik),
    "container": ("nginx in a container", Example.start_container),
    "haproxy": ("HAProxy", Example.start_haproxy),
    "haproxy-remote": ("HAProxy", Example.start_haproxy_for_remote),
}
BY_FORWARD_AUTH = ["caddy", "traefik", "container"]
LIES = ["X-Forwarded-For: 192.0.2.9", "X-Forwarded-Uri: /", "X-Forwarded-Method: GET", "X-Forwarded-Port: 81",
        "Connection: X-Forwarded-Uri, X-Forwarded-Method, X-Forwarded-For"]


@pytest.fixture
def site(cleanup):
    return Example(cleanup)


def start(site, set_up, run=None):
    heading, start_server = SET_UPS[set_up]
    run = run or (lambda rules: site.weir.start("-c", rules))
    # weir needs the container's bridge, and the other servers are not ready until weir answers.
    if set_up == "container":
        start_server(site)
    run(site.rules(heading))
    if set_up != "container":
        start_server(site)


def log_in(site, source=CLIENT, fields=()):
    return site.ask_securely("/login?next=/", "POST", fields, b"a=b", source)


def log_in_by_http2(site, count):
    """How many were served and how many refused, on one connection."""
    output = site.client.do(f"h2load -n {count} -d {site.client.file('form', 'a=b')} --connect-to {SERVER}:443 "
                            f"https://{NAME}/login")
    assert "Application protocol: h2" in output, output
    return tuple(map(int, re.search(r"(\d+) 2xx.* (\d+) 5xx", output).groups()))


@pytest.mark.parametrize("set_up", SET_UPS)
def test_a_client_gets_its_limit_then_refusals_then_a_ban(site, set_up):
    start(site, set_up)
    assert log_in_by_http2(site, 7) == (5, 2)
    refusal = log_in(site, fields=LIES)
    assert refusal.status == 503
    assert 0 < int(refusal.getheader("Retry-After")) <= 600
    assert site.ask_securely("/login").status == 200
    assert log_in(site, NEIGHBOUR).status == 200
    assert [(key["key"], key["count"]) for key in site.weir.rule()["top"]] == [(CLIENT, 8), (NEIGHBOUR, 1)]

    assert log_in_by_http2(site, 16) == (0, 16)
    assert site.weir.json("status")["bans"] == []
    # The ban may drop this connection's packets before its answer is read.
    twentieth = site.tls_session()
    twentieth.socket.sendall(f"POST /login HTTP/1.1\r\nHost: {NAME}\r\nContent-Length: 0\r\n\r\n".encode())
    assert [ban["network"] for ban in eventually(lambda: site.weir.json("status")["bans"])] == [CLIENT]
    with pytest.raises(TimeoutError):
        site.session(port=443, timeout=0.5)
    assert site.ask_securely(source=NEIGHBOUR).status == 200
    site.weir("clear", CLIENT)
    assert site.ask_securely().status == 200


@pytest.mark.parametrize("set_up", BY_FORWARD_AUTH)
def test_big_heads_are_served_and_counted(site, set_up):
    start(site, set_up)
    sizes = [60_000, 60_000, 70_000, 200_000, 200_000, 200_000]
    assert [log_in(site, fields=["Cookie: a=" + "x" * size]).status for size in sizes] == [200] * 5 + [503]


def start_caddy_behind_cdn(site):
    block = site.blocks("Caddy behind a CDN")[1]
    site.start_caddy(lambda text: text.replace("uri /443", "uri /443\n" + block)
                     .replace("reverse_proxy", "rewrite * /index.php\nreverse_proxy"))


def start_traefik_behind_cdn(site):
    trust, middlewares = site.blocks("Traefik behind a CDN")
    site.start_traefik(lambda static, sites: (
        static.replace("    http:\n", trust + "    http:\n"),
        re.sub(r"    weir:.*?(?=  routers:)", middlewares, sites, flags=re.DOTALL)))


@pytest.mark.parametrize("start_server", [start_caddy_behind_cdn, start_traefik_behind_cdn])
def test_behind_a_cdn_a_visitors_own_headers_escape_no_rule(site, start_server):
    rules = site.rules("Caddy")
    rules.write_text(site.blocks("Caddy behind a CDN")[0] + rules.read_text() + f'hosts = ["{NAME}"]\n')
    site.weir.start("-c", rules)
    start_server(site)
    lies = ["X-Forwarded-Uri: /", "X-Forwarded-Method: GET", "X-Forwarded-Host: other.test", "X-Forwarded-Port: 81",
            "X-Forwarded-Prefix: /a", "X_Forwarded_Uri: /", "Connection: X-Forwarded-Uri, X-Forwarded-Host"]
    from_cdn = "X-Forwarded-For: 192.0.2.1, 192.0.2.9"
    assert [log_in(site, fields=[from_cdn]).status for _ in range(5)] == [200] * 5
    for fields in [*([each] for each in lies), lies, lies[:3] * 2]:
        assert log_in(site, fields=[*fields, from_cdn]).status == 503, fields
    assert log_in(site, fields=["X-Forwarded-For: 192.0.2.9, 192.0.2.1"]).status == 200
    assert log_in(site, NEIGHBOUR, [from_cdn]).status == 200
    assert {key["key"] for key in site.weir.rule()["top"]} == {"192.0.2.9", "192.0.2.1", NEIGHBOUR}


@pytest.mark.parametrize("set_up", ["nginx", *BY_FORWARD_AUTH])
def test_early_data_is_sent_back_uncounted(site, set_up):
    start(site, set_up)
    assert [log_in(site, fields=["Early-Data: 1"]).status for _ in range(7)] == [425] * 7
    assert log_in(site).status == 200
    assert (site.weir.rule()["passed"], site.weir.outcomes()["too_early"]) == (1, 7)


@pytest.mark.parametrize("set_up", ["nginx", *BY_FORWARD_AUTH])
def test_cross_site_requests_ban_nobody_and_their_connection_ends(site, set_up):
    start(site, set_up)
    marks = ["Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: no-cors"]
    frames = site.client.attempt("nghttp", "-nv", "-M", 10, "-m", 1500, "-d", site.client.file("form", "a=b"),
                                 "-H", f":authority: {NAME}", "-H", marks[0], "-H", marks[1],
                                 f"https://{SERVER}/login").stdout
    assert "recv GOAWAY" in frames and 200 < frames.count(":status: 503") < 1400
    session, refusals = site.tls_session(timeout=30), 0
    while refusals < 1500:
        refusal = session.ask("/login", "POST", [f"Host: {NAME}", "Content-Length: 0", *marks])
        refusals += 1
        assert refusal.status == 503 and refusal.getheader("Retry-After")
        if refusal.will_close:
            break
    assert refusals <= 1000
    assert site.weir.json("status")["bans"] == []


def test_weirs_yes_opens_no_page_that_needs_a_password(site):
    users = site.gateway.file("users", "")
    guard = f"satisfy any; allow 192.0.2.1; deny all; auth_basic a; auth_basic_user_file {users};"
    site.start_container(lambda text: text.replace("add_header Retry", guard + "add_header Retry"))
    site.weir.start("-c", site.rules("nginx in a container"))
    assert site.ask_securely().status in (401, 403)
    inside = site.blocks("nginx in a container")[1].replace("location / {", "location / {" + guard)
    checked = site.gateway.attempt("nginx", "-t", "-e", "stderr", "-c",
                                   site.gateway.file("inside.conf", f"events {{}} http {{ {inside} }}"))
    assert '"satisfy" directive is duplicate' in checked.stderr


def test_an_internal_redirect_asks_weir_once(site):
    site.start_container(lambda text: re.sub(r"location / {(.*?)proxy_pass",
                                             r"location / {\1 try_files /none @again; } location @again {\1 proxy_pass",
                                             text, count=1, flags=re.DOTALL))
    site.weir.start("-c", site.rules("nginx in a container"))
    assert [log_in(site).status for _ in range(6)] == [200] * 5 + [503]


@pytest.mark.parametrize("set_up", BY_FORWARD_AUTH)
def test_a_restart_or_crash_fails_no_request(site, set_up):
    systemd = Systemd(site.weir)
    start(site, set_up, systemd.start)
    rules = site.gateway.home / "weir.toml"
    assert log_in_by_http2(site, 5) == (5, 0)
    statuses, enough = [], threading.Event()

    def browse():
        session = site.tls_session(NEIGHBOUR, timeout=60)
        while not enough.wait(0.002):
            statuses.append(session.ask(fields=[f"Host: {NAME}"]).status)

    def await_more_requests():
        so_far = len(statuses)
        eventually(lambda: len(statuses) > so_far + 20, 30)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        visitor = pool.submit(browse)
        try:
            for ending in signal.SIGUSR2, signal.SIGKILL:
                await_more_requests()
                systemd.end_by(ending)
                abuser = pool.submit(log_in, site)
                systemd.start(rules)
                assert abuser.result().status == 503
            await_more_requests()
        finally:
            enough.set()
        visitor.result()
    assert set(statuses) == {200}
