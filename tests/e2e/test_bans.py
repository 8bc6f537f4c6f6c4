"""Deny lists, and the bans and exemptions that commands give: their owners and their store."""

import contextlib
import select
import shutil
import socket
import sqlite3
import subprocess

import pytest
from lab.nodes import eventually
from lab.site import CLIENT, CLIENT6, NEIGHBOUR, SERVER, SERVER6
from lab.weir import BINARY, RELEASED_BINARY, SOURCE, rule


def is_dropped(site, source=CLIENT):
    def drops():
        outcomes = site.weir.outcomes()
        return outcomes["banned"] + outcomes["denied"]

    before = drops()
    family, server = (socket.AF_INET6, SERVER6) if ":" in source else (socket.AF_INET, SERVER)
    with site.client.socket(family, socket.SOCK_STREAM) as client:
        client.bind((source, 0))
        client.setblocking(False)
        client.connect_ex((server, 80))
        eventually(lambda: select.select([], [client], [], 0)[1] or drops() > before)
    return drops() > before


def listed(site, kind="bans"):
    return {each["network"]: each for each in site.weir.json("status")[kind]}


def many(site, count):
    return site.gateway.file("many.txt", "".join(f"240.{n >> 16}.{n >> 8 & 255}.{n & 255}\n" for n in range(count)))


@pytest.fixture
def site(site):
    site.weir.apply(rule(1000), capacity=1000)
    return site


def restart(site):
    site.weir("detach")
    return site.weir.apply(rule(1000), capacity=1000)


def test_deny_drops_on_covered_ports_and_allow_outranks_it(site):
    site.gateway.file("deny.txt", "10.1.0.0 - 10.1.0.9 # a range\nfd00:1::/32\n")
    site.weir.apply(rule(1000), deny=["file:deny.txt"], allow=[NEIGHBOUR])
    assert [is_dropped(site, each) for each in (CLIENT, CLIENT6, NEIGHBOUR)] == [True, True, False]
    assert site.ask(port=81).status == 404
    assert "`deny`" in site.weir("stats", "--source", CLIENT).stdout
    site.gateway.file("deny.txt", "192.0.2.1\n<!DOCTYPE html>\n")
    assert "deny.txt:2" in site.weir.apply(rule(1000), deny=["file:deny.txt"], exits=2).stderr
    assert is_dropped(site)


def test_a_list_by_command_is_taken_whole_or_not_at_all(site):
    def ban(text):
        return site.gateway.attempt(BINARY, "ban", CLIENT, "--file", "-", "--for", "-1", input=text)

    assert "standard input:2" in ban("192.0.2.1\n192.0.2.256\n").stderr
    assert listed(site) == {}
    assert ban("192.0.2.1\r\n192.0.2.1\r\n").stdout == "Banned 2 networks for ever.\n"
    assert "the limit is" in site.weir("ban", "--file", many(site, 262_143), "--for", "1h", exits=1).stderr
    restart(site)
    assert {network: each["forever"] for network, each in listed(site).items()} == {CLIENT: True, "192.0.2.1": True}
    assert site.weir.json("clear", CLIENT, NEIGHBOUR)["ended"] == 1


def test_a_ban_lasts_until_its_last_owner_ends_it(site):
    site.weir("ban", CLIENT, NEIGHBOUR, "--for", "1h", "--by", "short")
    site.weir("ban", CLIENT, "--for", "9h", "--by", "long")
    site.weir("ban", CLIENT, "--for", "2h", "--by", "short")
    restart(site)
    owners = listed(site)[CLIENT]["owners"]
    assert [(each["owner"], round(each["ends_in"] / 3600)) for each in owners] == [("long", 9), ("short", 2)]
    site.weir("clear", CLIENT, "--by", "long")
    assert round(listed(site)[CLIENT]["ends_in"] / 3600) == 2
    site.weir("ban", CLIENT, "--for", "9h", "--by", "long")
    site.weir("clear", "--by", "short")
    assert [is_dropped(site), is_dropped(site, NEIGHBOUR)] == [True, False]
    site.weir("clear", CLIENT)
    restart(site)
    assert not is_dropped(site)


def test_a_ban_waits_behind_an_exemption(site):
    site.weir("allow", CLIENT, "--for", "1h", "--by", "support")
    assert "does not end that" in site.weir("ban", CLIENT, "--for", "2h").stderr
    restart(site)
    assert not is_dropped(site)
    site.weir("allow", CLIENT, "--for", "100ms", "--by", "support")
    eventually(lambda: is_dropped(site))


def test_a_store_of_format_1_opens(site):
    site.weir("detach")
    site.weir.state.mkdir(exist_ok=True)
    with contextlib.closing(sqlite3.connect(site.weir.state / "overrides.db")) as store:
        store.executescript((SOURCE / "tests/e2e/state-format-1/overrides.sql").read_text())
    restart(site)
    assert {network: each.get("owner") for network, each in listed(site).items()} == {
        CLIENT: "fail2ban/sshd", "2001:db8::/32": None}
    assert list(listed(site, "passes")) == ["192.0.2.0/24"]
    assert is_dropped(site)


def test_bans_that_the_last_release_made_are_stored_at_the_upgrade(site):
    site.weir("detach")
    site.weir.binary = RELEASED_BINARY
    site.weir.apply(rule(1000), capacity=1000)
    site.weir("ban", CLIENT, "--for", "1h")
    site.weir.binary = BINARY
    site.weir.apply(rule(1000), capacity=1000)
    restart(site)
    assert is_dropped(site)


def test_a_kill_at_any_write_leaves_all_of_a_list_or_none(site):
    site.weir("ban", CLIENT, "--for", "1h")
    file, sizes = many(site, 2000), set()
    for call, nth in [("pwrite64", 1), ("pwrite64", 9), ("pwrite64", 15), ("fdatasync", 1), ("fdatasync", 3),
                      ("unlink", 1), ("exit_group", 1)]:
        killed = site.gateway.attempt("strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={nth}",
                                      BINARY, "ban", "--file", file, "--for", "1h")
        assert killed.returncode != 0, (call, nth)
        restart(site)
        sizes.add(len(listed(site)))
    assert sizes == {1, 2001}


def test_on_a_full_disk_a_ban_holds_and_the_store_keeps_what_it_had(site, cleanup):
    site.weir.state.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "small", site.weir.state], check=True)
    cleanup.callback(subprocess.run, ["umount", "-l", site.weir.state])
    site.weir("ban", NEIGHBOUR, "--for", "1h")
    error = site.weir("ban", CLIENT, "--file", many(site, 20_000), "--for", "1h", exits=1).stderr
    assert "only until weir stops" in error and "full" in error
    assert is_dropped(site)
    restart(site)
    assert list(listed(site)) == [NEIGHBOUR]


@pytest.mark.parametrize("cause", ["not a database", "format 2"])
def test_a_store_that_cannot_be_read_is_named_and_left_alone(site, cause):
    site.weir("ban", NEIGHBOUR, "--for", "1h")
    file = site.weir.state / "overrides.db"
    if cause == "format 2":
        with contextlib.closing(sqlite3.connect(file)) as store:
            store.execute("PRAGMA user_version = 2")
    else:
        file.write_bytes(b"junk" * 2000)
    before = file.read_bytes()
    assert cause in restart(site).stderr
    site.weir("ban", CLIENT, "--for", "1h", exits=1)
    assert is_dropped(site) and cause in site.weir.problems() and file.read_bytes() == before
    file.unlink()
    site.weir.apply(rule(1000), capacity=1000)
    restart(site)
    assert is_dropped(site) and not site.weir.problems()


class Fail2ban:
    def __init__(self, node, **ban_times):
        self.node, self.home = node, node.home / "fail2ban"
        shutil.copytree("/etc/fail2ban", self.home, ignore=shutil.ignore_patterns("jail.d", "*.local"))
        shutil.copy(SOURCE / "packaging/fail2ban/weir.conf", self.home / "action.d")
        (self.home / "fail2ban.local").write_text(
            f"[Definition]\nlogtarget = STDERR\nsocket = {self.home}/socket\npidfile = {self.home}/pid\n"
            f"dbfile = {self.home}/database\n")
        log = node.file("empty.log", "")
        (self.home / "jail.local").write_text("".join(
            f"[{jail}]\nenabled = true\nfilter = sshd\nbackend = polling\nlogpath = {log}\nbanaction = weir\n"
            f"bantime = {time}\n" for jail, time in ban_times.items()))
        node.environment["PATH"] = f"{BINARY.parent}:{node.environment['PATH']}"
        self.server = node.spawn("fail2ban-server", "-f", "-c", self.home, "start")
        eventually(lambda: "Server ready" in self.server.log.read_text(), 60)

    def __call__(self, words):
        self.node.do(f"fail2ban-client -c {self.home} {words}")


def test_with_the_real_fail2ban_each_jail_has_its_own_ban(site):
    def hours():
        ban = listed(site).get(CLIENT)
        return ban and ("forever" if ban.get("forever") else round(ban["ends_in"] / 3600))

    def owners():
        return len(listed(site)[CLIENT].get("owners", [None]))

    fail2ban = Fail2ban(site.gateway, short="1h", long="9h", permanent="-1")
    fail2ban(f"set long banip {CLIENT}")
    eventually(lambda: hours() == 9)
    fail2ban(f"set short banip {CLIENT}")
    eventually(lambda: owners() == 2)
    fail2ban(f"set short unbanip {CLIENT}")
    eventually(lambda: owners() == 1)
    assert hours() == 9
    fail2ban(f"set permanent banip {CLIENT}")
    eventually(lambda: hours() == "forever")
    site.weir("ban", NEIGHBOUR, "--for", "1h")
    fail2ban("stop")
    eventually(lambda: list(listed(site)) == [NEIGHBOUR])


def test_a_ban_that_fail2ban_prolongs_is_prolonged(site):
    fail2ban = Fail2ban(site.gateway, growing="1h\nbantime.increment = true\nbantime.formula = ban.Time * 5")
    # It prolongs the ban of an address whose earlier one is in its database.
    with contextlib.closing(sqlite3.connect(fail2ban.home / "database")) as database, database:
        database.execute("INSERT INTO bips VALUES (?, 'growing', strftime('%s', 'now') - 7200, 3600, 1, '{}')",
                         [CLIENT])
    fail2ban(f"set growing banip {CLIENT}")
    eventually(lambda: round(listed(site).get(CLIENT, {}).get("ends_in", 0) / 3600) == 5, 60)


def test_names_reach_no_terminal_as_control_characters(site):
    odd = "a\u009b2J\u202eb"
    service = site.weir.run(rule(1, f"caf\u00e9 {odd}"))
    site.statuses(2)
    commands = [("ban", NEIGHBOUR, "--for", "1h", "--by", odd), ("status",), ("status", "--json"), ("stats",),
                ("stats", "--prometheus"), ("stats", "--source", NEIGHBOUR), ("clear", "--by", odd)]
    said = "".join(each.stdout + each.stderr for each in [site.weir(*command) for command in commands])
    eventually(lambda: "over limit" in service.log.read_text())
    said += service.log.read_text()
    assert "caf\u00e9 a\\x9b2J\\u202eb" in said
    assert "\u009b" not in said and "\u202e" not in said
    assert site.weir.json("status")["bans"] == []
    assert site.weir.rule()["name"] == f"caf\u00e9 {odd}"
