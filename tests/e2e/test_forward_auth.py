"""The forward auth server, called as a web server calls it."""

import contextlib
import fcntl
import os
import re
import resource
import signal
import socket

import pytest

from lab.nodes import eventually, thread_states
from lab.site import CLIENT, NEIGHBOUR, SERVER, Session, Site, message
from lab.systemd import Systemd
from lab.timing import scaled, within
from lab.weir import rule, toml

PORT = 9478
VISITOR = "192.0.2.7"


@pytest.fixture
def site(cleanup):
    return Site(cleanup, nginx=False)


def config(site, limit=1, listen=f"127.0.0.1:{PORT}", callers=None, trusted_proxies=None, **keys):
    table = "[forward_auth]\n" + toml(listen=listen, callers=callers) if listen else ""
    return site.weir.config(table, rule(limit, ports=[443, 444], window="1h", **keys),
                            reported_ports=[443], trusted_proxies=trusted_proxies)


def run(site, *parts, **keys):
    return site.weir.start("-c", config(site, *parts, **keys))


def connect(site, port=PORT):
    return Session(site.gateway, "127.0.0.1", port, timeout=30)


def call(target="/443", client=VISITOR, uri="/", fields=(), **named):
    forwarded = {"For": client, "Method": "GET", "Host": "shop.test", "Uri": uri}
    lines = [f"X-Forwarded-{name}: {value}" for name, value in forwarded.items() if value is not None]
    return message(target, fields=[*lines, *fields], **named)


def ask(session, *parts, **named):
    session.socket.sendall(call(*parts, **named))
    return session.read()


def statuses(session, count, *parts, **named):
    return [ask(session, *parts, **named).status for _ in range(count)]


def is_closed(session):
    with contextlib.suppress(ConnectionResetError):
        return session.socket.recv(1) == b""
    return True


def test_answers_with_the_rules_status_on_one_connection(site):
    run(site, 2, status=429, hosts=["shop.test"], paths=["/login"], key=["ip", "cookie:sid"])
    session, mine = connect(site), {"uri": "/login?a=1", "fields": ["Cookie: sid=a"]}
    assert statuses(session, 3, "/443?a=1", **mine) == [204, 204, 429]
    assert 0 < int(ask(session, **mine).getheader("Retry-After")) <= 3600
    assert ask(session, uri="/", fields=["Cookie: sid=a"]).status == 204
    assert ask(session, uri="/login", fields=["Cookie: sid=b"]).status == 204
    assert ask(session, client="2001:db8::1", **mine).status == 204


def test_earlier_addresses_count_only_behind_a_trusted_proxy(site):
    run(site, 9, trusted_proxies=["198.51.100.1"])
    session = connect(site)
    statuses(session, 2, client=f"192.0.2.1, {VISITOR}")
    ask(session, client="192.0.2.1, 192.0.2.2, 198.51.100.1")
    assert [(key["key"], key["count"]) for key in site.weir.rule()["top"]] == [(VISITOR, 2), ("192.0.2.2", 1)]


def test_a_misconfigured_callers_requests_pass_and_each_cause_is_logged_once(site):
    daemon = run(site)
    session = connect(site)
    assert statuses(session, 5, "/auth\xe9?secret") == [204] * 5
    assert statuses(session, 5, client=None) + statuses(session, 5, client="unix:") == [204] * 10
    assert statuses(session, 5, "/444", fields=["X-Forwarded-Port: 443"]) == [204] * 5
    assert statuses(session, 2, uri=None) == [204, 503]
    log = daemon.log.read_text(errors="replace")
    causes = ["names no port", "does not end with an address", "port 444 is not in", "no X-Forwarded-Uri"]
    assert [log.count(cause) for cause in causes] == [1] * 4
    assert "secret" not in log


@pytest.mark.parametrize("framing, body", [
    ("Content-Length: 2000000", b"x" * 2_000_000),
    ("Content-Length: 10", b""),
    (f"Content-Length: {len(call())}", call()),
    ("Transfer-Encoding: chunked", b"1\r\nx\r\n0\r\n\r\n"),
], ids=["big", "never-sent", "a-call", "chunked"])
def test_a_call_with_a_body_counts_once(site, framing, body):
    daemon = run(site)
    for status in 204, 503:
        session = connect(site)
        assert ask(session, method="POST", fields=[framing], body=body).status == status
        assert is_closed(session)
    assert site.weir.rule()["top"][0]["count"] == 2
    assert daemon.log.read_text().count("has a body") == 1


def test_no_spelling_of_a_call_escapes_the_count(site):
    daemon = run(site, paths=["/login"])
    assert statuses(connect(site), 2, uri="/login?a HTTP/1.1\tb") == [204, 503]
    assert ask(connect(site), uri="/login", fields=["Cookie: " + "x" * 1_000_000]).status == 503
    assert ask(connect(site), uri="/login", fields=["Note: \x01"]).status == 400
    assert ask(connect(site), uri="/login", fields=["Cookie: " + "x" * 5_000_000]).status == 400
    assert daemon.log.read_text().count("not valid HTTP") == 1


def test_only_callers_may_call(site):
    daemon = run(site, listen=f"[::]:{PORT}", callers=[CLIENT])
    admitted = site.session(port=PORT)
    assert ask(admitted).status == 204
    assert is_closed(site.session(NEIGHBOUR, port=PORT))
    assert f"from {NEIGHBOUR}, which is not in `callers`" in daemon.log.read_text()

    site.weir("apply", "-c", config(site, listen=f"[::]:{PORT}", callers=[NEIGHBOUR]))
    admitted.socket.settimeout(30)
    assert is_closed(admitted)
    assert ask(site.session(NEIGHBOUR, port=PORT)).status == 503


def test_another_user_can_call_by_a_unix_socket_that_outlived_its_process(site):
    site.gateway.home.chmod(0o755)
    path = site.gateway.home / "auth.sock"
    for status in "204", "503":
        daemon = run(site, listen=f"unix:{path}")
        assert site.gateway.do(f"setpriv --reuid www-data --regid www-data --clear-groups curl -s --unix-socket {path} "
                               f"--noproxy * -w %{{http_code}} -H X-Forwarded-For:{VISITOR} http://weir/443") == status
        daemon.kill()
        daemon.wait()


def test_an_address_that_is_taken_is_an_error_and_stays_as_it_was(site):
    file = site.gateway.file("precious", "text")
    taken = site.gateway.socket(socket.AF_UNIX)
    taken.bind(str(site.gateway.home / "taken.sock"))
    taken.listen()
    for listen in f"unix:{file}", f"unix:{taken.getsockname()}":
        error = site.weir("run", "-c", config(site, listen=listen), exits=1).stderr
        assert f"cannot serve forward auth on {listen}: Address already in use" in error
    assert file.read_text() == "text"


def test_answers_while_the_pins_are_locked_and_passes_without_rules(site):
    daemon = run(site)
    lock = os.open(site.weir.pins, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        daemon.send_signal(signal.SIGHUP)
        eventually(lambda: "nanosleep" in open(f"/proc/{daemon.pid}/wchan").read())
        session = connect(site)
        assert statuses(session, 2) == [204, 503]
    finally:
        os.close(lock)
    eventually(lambda: daemon.log.read_text().count("limiting on") == 2)
    site.weir("detach")
    eventually(lambda: ask(session).status == 204 and "no rules are in force" in daemon.log.read_text())
    site.weir("apply", "-c", config(site))
    eventually(lambda: ask(session).status == 503)


def test_idle_connections_make_way(site):
    site.gateway.spawn("prlimit", "--nofile=512", site.weir.binary, "run", "-c", config(site, 1000))
    site.gateway.await_port(PORT)
    sessions = []
    for _ in range(300):
        sessions.append(connect(site))
        assert ask(sessions[-1]).status == 204
    assert is_closed(sessions[0])
    assert ask(sessions[-1]).status == 204


def test_callers_that_take_no_answers_make_way(site):
    site.gateway.sysctl("ipv4/tcp_wmem", "4096 4096 4096")
    site.gateway.sysctl("ipv4/tcp_rmem", "4096 4096 4096")
    site.gateway.spawn("prlimit", "--nofile=400", site.weir.binary, "run", "-c", config(site, 10**9))
    site.gateway.await_port(PORT)
    for _ in range(200):
        deaf = connect(site).socket
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 200_000)
        deaf.sendall(call() * 1000)
    assert ask(connect(site)).status == 204


def test_thousands_of_idle_callers_leave_room_for_a_call(site):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    run(site)
    idle = [connect(site) for _ in range(2000)]
    assert ask(connect(site)).status == 204
    assert ask(idle[0]).status == 503, "the call waited for none of them to be closed"


@pytest.mark.parametrize("filler", [b"X: " + b"x" * 4_000_000, b"a:\r\n" * 60_000], ids=["long", "many"])
def test_unfinished_calls_have_a_bound_on_their_memory(site, filler):
    daemon = run(site)
    for _ in range(256):
        with contextlib.suppress(ConnectionError):
            connect(site).socket.sendall(b"GET /443 HTTP/1.1\r\n" + filler)
    eventually(lambda: thread_states(daemon) == {"S"}, 60)
    assert ask(connect(site), fields=["Cookie: a=" + "x" * 500_000]).status == 204
    assert int(re.search(r"VmHWM:\s+(\d+)", open(f"/proc/{daemon.pid}/status").read())[1]) < 200 * 1024


def listeners(site):
    return [line.split()[3] for line in site.gateway.do("ss -Hlnt").splitlines()]


def test_the_listener_follows_the_file_through_reloads_and_restarts(site):
    systemd = Systemd(site.weir)
    systemd.start(config(site))
    for listen in f"0.0.0.0:{PORT}", f"{SERVER}:{PORT + 1}", None, f"127.0.0.1:{PORT}":
        config(site, listen=listen, callers=[CLIENT])
        systemd.ready.clear()
        systemd.process.send_signal(signal.SIGHUP)
        assert systemd.ready.wait(30)
        assert (listeners(site), len(systemd.store)) == (([listen], 1) if listen else ([], 0))
    for listen in f"0.0.0.0:{PORT}", None:
        systemd.end_by(signal.SIGUSR2)
        systemd.start(config(site, listen=listen, callers=[CLIENT]))
        assert (listeners(site), len(systemd.store)) == (([listen], 1) if listen else ([], 0))


@pytest.mark.parametrize("ending", [signal.SIGUSR2, signal.SIGKILL])
def test_a_call_waits_for_the_next_process(site, ending):
    systemd = Systemd(site.weir)
    systemd.start(config(site))
    assert ask(connect(site)).status == 204
    systemd.end_by(ending)
    waiting = connect(site)
    waiting.socket.sendall(call())
    systemd.start(config(site))
    assert waiting.read().status == 503


def test_calls_are_answered_after_a_restart_at_which_the_responder_fails(site):
    page, file = site.gateway.file("busy.html", "busy"), config(site)
    file.write_text(file.read_text() + "[responder]\n" + toml(page=str(page)))
    systemd = Systemd(site.weir)
    systemd.start(file)
    systemd.end_by(signal.SIGUSR2)
    page.unlink()
    systemd.start(file)
    assert "busy.html" in site.weir.problems()
    assert statuses(connect(site), 2) == [204, 503]


@scaled
def test_an_exit_answers_the_calls_that_it_has_accepted(cleanup, scale):
    site = Site(cleanup, nginx=False)
    daemon = run(site)
    silent, begun, idle = connect(site), connect(site), connect(site)
    begun.socket.sendall(call()[:20])
    assert ask(idle).status == 204
    with within(2):
        daemon.send_signal(signal.SIGUSR2)
        assert is_closed(idle)
        begun.socket.sendall(call()[20:])
        answers = [begun.read(), ask(silent)]
    assert [(each.status, each.getheader("Connection")) for each in answers] == [(503, "close")] * 2
    assert daemon.wait(30) == 0
