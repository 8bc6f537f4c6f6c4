"""A command that is suspended while it holds the lock."""

import contextlib
import fcntl
import os
import signal
import socket

import pytest

from lab.nodes import eventually
from lab.site import Session, Site
from lab.watchdog import Watchdog
from lab.weir import rule, toml

CALL = ["X-Forwarded-For: 192.0.2.7", "X-Forwarded-Method: GET", "X-Forwarded-Host: a", "X-Forwarded-Uri: /"]


@pytest.fixture
def site(cleanup):
    return Site(cleanup, nginx=False)


def config(site, limit):
    return site.weir.config("[forward_auth]\n" + toml(listen="127.0.0.1:9478"),
                            "[metrics]\n" + toml(listen="127.0.0.1:9477"),
                            rule(limit, ports=[443], window="1h"), reported_ports=[443])


def ask(site, port, *parts, **named):
    return Session(site.gateway, "127.0.0.1", port, timeout=60).ask(*parts, **named)


@contextlib.contextmanager
def half_way_through_a_change(weir):
    lock = os.open(weir.pins, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    (weir.pins / "unfinished").mkdir()
    try:
        yield
    finally:
        os.close(lock)


def test_status_the_metrics_and_the_watchdog_go_on_and_a_change_gives_up(site):
    watchdog = Watchdog(site.gateway)
    site.weir.start("-c", config(site, 5))
    with half_way_through_a_change(site.weir):
        change = site.gateway.spawn(site.weir.binary, "set", "web", "--limit", 9)
        watchdog.await_rounds(3)
        assert "was suspended" in site.weir.problems()
        assert b"weir_problems 1" in ask(site, 9477, "/metrics").content
        assert change.wait(120) == 1
        assert "`lslocks` names it" in change.log.read_text()
        assert (site.weir.pins / "unfinished").exists()
    assert not site.weir.problems()
    assert "5 requests per 1h" in site.weir("status").stdout


def test_a_restart_answers_under_the_rules_in_force_and_applies_its_file_later(site):
    service = site.weir.start("-c", config(site, 1))
    with half_way_through_a_change(site.weir):
        service.send_signal(signal.SIGUSR2)
        assert service.wait(60) == 0
        service = site.gateway.spawn(site.weir.binary, "run", "-c", config(site, 2))
        site.gateway.await_port(9478)
        assert [ask(site, 9478, "/443", fields=CALL).status for _ in range(2)] == [204, 503]
        eventually(lambda: "when the lock is free" in service.log.read_text(), 60)
        assert ask(site, 9478, "/443", fields=CALL).status == 503
        workers = site.gateway.socket(socket.AF_UNIX)
        eventually(lambda: workers.connect_ex(str(site.weir.state / "report/workers/socket")) == 0)
    eventually(lambda: "limiting on" in service.log.read_text(), 60)
    assert ask(site, 9478, "/443", fields=CALL).status == 204
    assert not site.weir.problems()
