"""check, reset, bans, and the ways to see what is going on."""

import fcntl
import json
import os
import re
import resource
import socket
import subprocess
from pathlib import Path

import pytest

from lab.nodes import eventually
from lab.site import CLIENT, NEIGHBOUR, SERVER
from lab.timing import await_tick
from lab.watchdog import Watchdog
from lab.weir import BINARY, SOURCE, rule, stopped

METRICS = '[metrics]\nlisten = "127.0.0.1:9477"\n'


def scrape(site, port=9477):
    return site.gateway.attempt("curl", "-fsS", "--max-time", 5, f"http://127.0.0.1:{port}/metrics").stdout


def test_check_shows_the_difference_and_changes_nothing(site):
    assert site.weir.json("check", "-c", site.weir.config(rule(1)))["changed"]
    assert not site.weir.pins.exists()
    site.weir.apply(rule(1))
    assert not site.weir.json("check", "-c", site.weir.config(rule(1)))["changed"]
    result = site.weir("check", "-c", site.weir.config(rule(9), rule(9, "syn", count="packets", penalty="1h")))
    assert "limit: 1 -> 9" in result.stdout and "forged" in result.stderr
    assert "eth7" in site.weir("check", "-c", site.weir.config(rule(1), interfaces=["eth7"]), exits=1).stderr
    assert site.statuses(2) == [404, 503]


def test_the_sample_is_the_same_however_it_is_saved(site):
    sample = (SOURCE / "packaging/weir.toml").read_text().replace("eth0", "wan")
    site.weir("apply", "-c", site.gateway.file("weir.toml", sample))
    copies = [sample.replace("\n", "\r\n"), "\ufeff" + sample, "# Für später\n" + sample.rstrip(),
              sample.replace(" = ", "\t=").replace('"1m"', '"60 S"').replace('count\t="conn', 'count\t="Conn')]
    for copy in copies:
        assert not site.weir.json("check", "-c", site.gateway.file("copy.toml", copy))["changed"]
    for data, cause in [(sample.encode("utf-16"), "UTF-8"), (("# Für\n" + sample).encode("latin-1"), "UTF-8"),
                        (sample.replace('"wan"', "“wan”").encode(), "straight double quotes"),
                        (sample.replace("[[rule]]", "[[Rule]]").encode(), 'did you mean "rule"')]:
        (site.gateway.home / "copy.toml").write_bytes(data)
        assert cause in site.weir("check", "-c", site.gateway.home / "copy.toml", exits=2).stderr


def test_finding_and_freeing_a_blocked_customer(site):
    site.weir.apply(rule(1, penalty="1h"))
    site.statuses(3)
    assert "under a penalty" in site.weir("stats", "--source", CLIENT).stdout
    view = site.weir.json("stats", "--source", CLIENT)
    assert view["source"]["refused"] and view["rules"][0]["top"][0]["last_refused_ago"] < 10
    site.weir("ban", "10.1.0.0/24", "--for", "1h")
    assert "weir clear 10.1.0.0/24" in site.weir("reset", CLIENT).stdout
    assert "weir clear 10.1.0.0/24" in site.weir("clear", CLIENT).stdout
    site.weir("clear", "10.1.0.0/24")
    assert site.statuses(2) == [404, 503]


def test_each_of_a_customers_keys_shows_its_own_state(site):
    site.weir.apply(rule(2, key=["ip", "path"]))
    assert site.statuses(1, "/calm") + site.statuses(3, "/busy") == [404, 404, 404, 503]
    busy, calm = site.weir("stats", "--source", CLIENT).stdout.splitlines()[-2:]
    assert "/busy" in busy and "refused: at its limit" in busy
    assert "/calm" in calm and calm.endswith(" ok")


def test_bans_and_exemptions_outlive_changes_and_end_by_themselves(site):
    site.weir.apply(rule(1))
    site.weir("allow", NEIGHBOUR, "--for", "1h")
    site.weir("ban", CLIENT, "--for", "1h")
    site.weir.apply(rule(1), capacity=999)
    status = site.weir.json("status")
    assert [[each["network"] for each in status[kind]] for kind in ("bans", "passes")] == [[CLIENT], [NEIGHBOUR]]
    with pytest.raises(TimeoutError):
        site.session(timeout=0.3)
    assert site.statuses(1, port=81) + site.statuses(2, source=NEIGHBOUR) == [404] * 3
    assert site.gateway.counter("TcpPassiveOpens") == 3
    assert 3300 < status["bans"][0]["ends_in"] <= 3600
    site.weir("ban", CLIENT, "--for", "1s")
    assert all(each["ends_in"] <= 1 for each in site.weir.json("status")["bans"])
    eventually(lambda: not site.weir.json("status")["bans"])
    await_tick()
    assert site.statuses(2) == [404, 503]


def test_a_change_that_could_drop_this_ssh_connection_needs_force(site):
    def over_ssh(*arguments):
        # As under sudo, only an ancestor has the variable.
        return site.gateway.attempt("env", f"SSH_CONNECTION={CLIENT} 50000 {SERVER} 22", "sh", "-c",
                                    'env -u SSH_CONNECTION "$@"; exit', "-", BINARY, *arguments)

    def config(**top):
        return site.weir.config(rule(1), rule(99, "ssh", [22], count="packets"), **top)

    assert over_ssh("apply", "-c", site.weir.config(rule(1))).returncode == 0
    assert over_ssh("ban", CLIENT, "--for", "1h").returncode == 0
    site.weir("clear", CLIENT)
    assert over_ssh("apply", "-c", config(allow=[CLIENT])).returncode == 0
    refused = over_ssh("apply", "-c", config())
    assert (refused.returncode, "--force" in refused.stderr) == (2, True)
    assert site.weir.json("status")["allowed_networks"] == 1
    assert over_ssh("apply", "-c", config(), "--force").returncode == 0
    assert over_ssh("apply", "-c", config(capacity=999)).returncode == 0
    assert [over_ssh("ban", *words, "--for", "1h").returncode
            for words in (["10.1.0.0/24"], [NEIGHBOUR], [CLIENT, "--force"])] == [2, 0, 0]


def test_metrics_pass_promtool_and_names_stay_text(site):
    name = 'a"b\\{é} 1'
    site.weir.run(rule(1, name), METRICS)
    site.statuses(3)
    for _ in range(100):
        site.gateway.socket().connect(("127.0.0.1", 9477))
    for text in scrape(site), site.weir("stats", "--prometheus").stdout:
        subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
        assert 'weir_limited_total{rule="a\\"b\\\\{é} 1"} 2\n' in text
        assert CLIENT not in text
    assert site.weir.rule()["name"] == site.weir.json("status")["rules"][0]["name"] == name


def test_the_service_follows_an_apply(site):
    site.weir.run(rule(1), METRICS)
    site.weir.apply(rule(2, "renamed"), METRICS.replace("9477", "9478"), capacity=999)
    eventually(lambda: 'rule="renamed"' in scrape(site, 9478))
    assert scrape(site) == ""
    assert site.statuses(3) == [404, 404, 503]


def test_a_metrics_port_in_use_changes_nothing(site):
    error = site.weir("run", "-c", site.weir.config(rule(1), METRICS.replace("9477", "80")), exits=1).stderr
    assert "in use" in error
    assert not site.weir.pins.exists()


def apply_and_take_its_port(site, service, port):
    """Between the command's check and the service's attempt."""
    with stopped(site.weir, service):
        site.weir.apply(rule(1), METRICS.replace("9477", str(port)))
        squatter = site.gateway.socket()
        squatter.bind(("127.0.0.1", port))
        squatter.listen()
    return squatter


def test_metrics_stay_where_they_are_until_their_new_port_is_free(site):
    service = site.weir.run(rule(1), METRICS)
    squatter = apply_and_take_its_port(site, service, 82)
    eventually(lambda: "in use" in service.log.read_text())
    assert "weir_passed_total" in scrape(site)
    squatter.close()
    eventually(lambda: "weir_passed_total" in scrape(site, 82))


def test_the_log_has_a_line_for_an_offender_but_not_for_all_of_a_flood(site):
    watchdog = Watchdog(site.gateway)
    service = site.weir.run(rule(1), rule(1, "dns", [53], protocol="udp"))
    site.statuses(9)
    eventually(lambda: f'over limit: key={CLIENT} rule="web"' in service.log.read_text())
    site.client.do("ip route add local 10.1.8.0/22 dev lo")
    site.gateway.socket(socket.AF_INET, socket.SOCK_DGRAM).bind((SERVER, 53))  # Or ICMP replies fill the ARP table.
    for number in range(1, 900):
        with site.client.socket(socket.AF_INET, socket.SOCK_DGRAM) as bot:
            bot.bind((f"10.1.{8 + number // 250}.{1 + number % 250}", 0))
            for _ in range(2):
                bot.sendto(b"", (SERVER, 53))
    eventually(lambda: service.log.read_text().count("over limit") >= 20)
    watchdog.await_rounds(2)
    log = service.log.read_text()
    assert (log.count('rule="web"'), log.count("over limit")) == (1, 20)
    assert site.weir.outcomes()["went_over"] == 900


def test_top_and_watch(site):
    site.weir.apply(rule(1000))
    site.statuses(1)
    watcher = site.gateway.spawn(BINARY, "stats", "--watch")
    eventually(lambda: "PASSED/S" in watcher.log.read_text())
    site.statuses(20, source=NEIGHBOUR)

    def rates():
        return [line.split()[1] for line in watcher.log.read_text().splitlines()
                if line.startswith("web") and len(line.split()) == 4]

    eventually(lambda: any(rate != "-" and float(rate) > 0 for rate in rates()))
    tops = [json.loads(site.weir("stats", "--json", "--top", n).stdout)["rules"][0]["top"] for n in (0, 1, 9)]
    assert [[each["key"] for each in top] for top in tops] == [[], [NEIGHBOUR], [NEIGHBOUR, CLIENT]]


@pytest.mark.parametrize("first", [True, False])
def test_a_kill_at_any_point_of_apply_leaves_old_rules_or_new(site, first):
    """strace kills it at each call that changes a pin, and at a spread of the others."""
    old = site.weir.config(rule(1, "old", window="1h"), file="old", capacity=100)
    new = site.weir.config(rule(1, "new", window="1h"), rule(1, "more", [81], window="1h"), file="new",
                           capacity=200, allow=["192.0.2.1"])
    seen = set()
    for calls, step in ("bpf", 23), ("mkdir,mkdirat", 3), ("renameat2", 1), ("sendto", 4), ("unlink,unlinkat", 12):
        for when in range(1, 9999, step):
            site.weir(*(["detach"] if first else ["apply", "-c", old]))
            killed = site.gateway.attempt("strace", "-o/dev/null", f"-einject={calls}:signal=KILL:when={when}",
                                          BINARY, "apply", "-c", new).returncode != 0
            if not first:
                assert site.statuses(2)[1] == 503
            status = site.gateway.attempt(BINARY, "status", "--json")
            if first and status.returncode == 3:
                seen.add(())
                assert "xdp" not in site.gateway.do("ip link show wan")
            else:
                status = json.loads(status.stdout)
                seen.add(tuple(each["name"] for each in status["rules"]))
                assert status["problems"] == []
                assert site.statuses(2, port=81)[1] == (503 if len(status["rules"]) == 2 else 404)
            if not killed:
                break
    assert seen == {() if first else ("old",), ("new", "more")}


def test_a_kill_during_a_change_of_mode_is_mended_by_the_next_command(site):
    site.client.do("ethtool -K up0 gro on")
    site.weir.apply(rule(1), xdp_mode="generic")
    site.gateway.attempt("strace", "-o/dev/null", "-einject=unlink,unlinkat:signal=KILL:when=1",
                         BINARY, "apply", "-c", site.weir.config(rule(1), xdp_mode="native"))
    assert "xdp" not in site.gateway.do("ip link show wan")
    assert site.weir.problems() == ""
    assert site.statuses(2) == [404, 503]


def test_the_service_keeps_trying_to_follow_an_apply(site):
    service = site.weir.run(rule(1))
    squatter = apply_and_take_its_port(site, service, 9477)
    eventually(lambda: "in use" in service.log.read_text())
    squatter.close()
    eventually(lambda: "weir_passed_total" in scrape(site))


def test_a_signal_does_not_end_the_wait_for_another_command(site):
    service = site.weir.run(rule(1))
    lock = os.open(site.weir.pins, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    service.terminate()
    eventually(lambda: "nanosleep" in Path(f"/proc/{service.pid}/wchan").read_text())
    service.terminate()
    # Once the signal is no longer pending, it has interrupted the wait.
    eventually(lambda: re.search(r"ShdPnd:\s0+\n", Path(f"/proc/{service.pid}/status").read_text()))
    os.close(lock)
    assert (service.wait(10), "Interrupted" in service.log.read_text()) == (0, False)
    site.weir("status", exits=3)


def test_no_ban_is_said_to_hold_on_a_trusted_proxy(site):
    site.weir.apply(rule(1), trusted_proxies=[CLIENT])
    site.weir("ban", "10.1.0.0/24", "--for", "1h")
    assert ["still banned" in site.weir("reset", each).stdout for each in (CLIENT, NEIGHBOUR)] == [False, True]


def test_the_service_catches_up_with_rules_that_it_once_failed_to_read(site):
    service = site.weir.run(rule(1))
    usual = resource.prlimit(service.pid, resource.RLIMIT_NOFILE)
    open_now = len(os.listdir(f"/proc/{service.pid}/fd"))
    resource.prlimit(service.pid, resource.RLIMIT_NOFILE, (open_now + 8, usual[1]))
    site.weir.apply(rule(1, "new"))
    eventually(lambda: "Too many open files" in service.log.read_text())
    resource.prlimit(service.pid, resource.RLIMIT_NOFILE, usual)
    site.statuses(2)
    eventually(lambda: 'rule="new"' in service.log.read_text())
