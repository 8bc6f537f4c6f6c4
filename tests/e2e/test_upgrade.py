"""From the released build to this one, under traffic."""

import collections
import json
import signal
import socket

import pytest

from lab.https import MODULE, HttpsNginx
from lab.repeaters import Repeater, under_traffic
from lab.site import NEIGHBOUR, SERVER, Site
from lab.weir import BINARY, LAST_RELEASE, RELEASED_BINARY, rule

FLOODER, HOG, HONEST, BANNED, EXEMPT, RESTING, LATE = SOURCES = [f"10.1.3.{host}" for host in range(1, 8)]
DATAGRAMS, LOGINS = 10, 3
RULES = [rule(DATAGRAMS, "dns", [53], "1h", protocol="udp"), rule(LOGINS, "login", window="1h", paths=["/login"]),
         rule(10**9, "web", window="1h")]
CAPACITY = 10_000


class Resolver:
    """The server's UDP port, and a socket for each source."""

    def __init__(self, site):
        self.server = site.gateway.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.server.bind((SERVER, 53))
        self.server.settimeout(10)
        self.clients = {source: site.client.socket(socket.AF_INET, socket.SOCK_DGRAM) for source in SOURCES}
        for source, client in self.clients.items():
            client.bind((source, 0))

    def send(self, *sources):
        for source in sources:
            self.clients[source].sendto(b"x", (SERVER, 53))

    def received(self):
        """By source, since the last call. A datagram from a source within its limit marks the end."""
        self.send(LATE)
        return collections.Counter(iter(lambda: self.server.recvfrom(1)[1][0], LATE))


def xdp_program(site):
    return json.loads(site.gateway.do("ip -json link show wan"))[0]["xdp"]["prog"]["id"]


def requests_counted(site, source):
    (key,) = site.weir.json("stats", "--source", source)["rules"][2]["top"]
    return key["count"]


@pytest.mark.parametrize("mode, command, capacity", [
    ("native", "apply", CAPACITY), ("generic", "apply", CAPACITY), ("native", "run", CAPACITY),
    ("generic", "run", CAPACITY), ("native", "apply", 4 * CAPACITY)])
def test_an_upgrade_has_no_unlimited_moment_and_keeps_all_state(cleanup, mode, command, capacity):
    assert RELEASED_BINARY.exists(), "scripts/test.sh builds the released commit"
    site = Site(cleanup, mode)
    site.client.do(*(f"ip address add {source}/16 dev up0" for source in SOURCES))
    site.client.sysctl("ipv4/tcp_max_tw_buckets", 0)  # Or the hog runs out of ports.
    weir, resolver = site.weir, Resolver(site)
    start = {"apply": weir.apply, "run": weir.run}[command]

    weir.binary = RELEASED_BINARY
    released = start(*RULES, capacity=CAPACITY)
    weir("ban", BANNED, "--for", "1h")
    weir("allow", EXEMPT, "--for", "1h")
    resolver.send(*[FLOODER] * (DATAGRAMS + 1), *[RESTING] * 4, BANNED)
    assert resolver.received() == {FLOODER: DATAGRAMS, RESTING: 4}
    honest, exempt, hogs_idle = (site.session(source, timeout=30) for source in (HONEST, EXEMPT, HOG))
    assert hogs_idle.ask("/login").status == 404
    assert site.statuses(LOGINS, "/login", source=HOG) == [404] * (LOGINS - 1) + [503]
    assert site.statuses(LOGINS - 1, "/login", source=RESTING) == [404] * (LOGINS - 1)
    old_program = xdp_program(site)

    flood = Repeater(lambda: resolver.send(*[FLOODER, BANNED] * 10), most=1_000_000)
    hog = Repeater(lambda: site.ask("/login", source=HOG).status, most=500_000)
    customers = Repeater(lambda: (honest.ask().status, exempt.ask("/login").status), most=500_000)
    with under_traffic(flood, hog, customers):
        counted_before = requests_counted(site, HONEST)
        if command == "run":
            released.send_signal(signal.SIGUSR2)
            assert released.wait(30) == 0
        weir.binary = BINARY
        start(*RULES, capacity=capacity)
        requests_before_end = customers.steps + 1

    status = weir.json("status")
    assert xdp_program(site) != old_program
    assert (status["interfaces"][0]["mode"], status["table"]["capacity"], status["problems"]) == (mode, capacity, [])

    assert resolver.received() == {}
    assert set(hog.results) == {503}
    assert hogs_idle.ask("/login").status == 503
    assert set(customers.results) == {(404, 404)}
    assert site.nginx.requests() == 2 * LOGINS - 1 + 2 * customers.steps

    assert [[each["network"] for each in status[kind]] for kind in ("bans", "passes")] == [[BANNED], [EXEMPT]]
    assert all(3000 < each["ends_in"] < 3600 for each in status["bans"] + status["passes"])

    # While both tables count, a change of tables keeps the higher of a key's two counts, and not their sum.
    least = counted_before + customers.steps - requests_before_end
    assert least <= requests_counted(site, HONEST) <= customers.steps
    assert site.statuses(2, "/login", source=RESTING) == [404, 503]
    resolver.send(*[RESTING] * DATAGRAMS)
    assert resolver.received() == {RESTING: DATAGRAMS - 4}
    assert [honest.ask("/login").status for _ in range(LOGINS + 1)] == [404] * LOGINS + [503]


# SIGKILL ends a process before the call is made, and SIGALRM as it returns.
@pytest.mark.parametrize("call, death", [
    ("rename", signal.SIGKILL), ("renameat2", signal.SIGKILL), ("renameat2", signal.SIGALRM),
    ("unlinkat:when=5", signal.SIGKILL)], ids=lambda each: getattr(each, "name", each))
def test_an_upgrade_that_is_killed_keeps_limiting_and_can_be_run_again(cleanup, call, death):
    site = Site(cleanup, "generic")
    site.client.do(*(f"ip address add {source}/16 dev up0" for source in SOURCES))
    weir, resolver = site.weir, Resolver(site)
    weir.binary = RELEASED_BINARY
    weir.apply(*RULES, capacity=CAPACITY)
    weir("ban", BANNED, "--for", "1h")
    resolver.send(*[FLOODER] * (DATAGRAMS + 1), *[RESTING] * 4)
    assert resolver.received() == {FLOODER: DATAGRAMS, RESTING: 4}
    assert site.statuses(LOGINS + 1, "/login", source=HOG) == [404] * LOGINS + [503]
    honest, old_program = site.session(HONEST), xdp_program(site)
    assert honest.ask("/login").status == 404

    def check_limits():
        resolver.send(FLOODER, BANNED, RESTING)
        assert resolver.received() == {RESTING: 1}
        assert (site.ask("/login", source=HOG).status, honest.ask().status) == (503, 404)

    killed = site.gateway.attempt("strace", "-o", "/dev/null", "-e", f"inject={call}:signal={death.name}",
                                  BINARY, "apply", "-c", weir.config(*RULES, capacity=20 * CAPACITY))
    assert killed.returncode == -death, killed.stderr
    check_limits()
    # Either build may be the next to look, and so to tidy up.
    for binary in RELEASED_BINARY, BINARY:
        site.gateway.attempt(binary, "status")
        check_limits()

    weir.binary = BINARY
    weir.apply(*RULES, capacity=20 * CAPACITY)
    check_limits()
    assert weir.problems() == "" and xdp_program(site) != old_program
    assert sorted(each.name for each in weir.pins.iterdir()) == ["engine", "links", "manifests", "report"]
    resolver.send(*[RESTING] * DATAGRAMS)
    assert resolver.received() == {RESTING: DATAGRAMS - 8}
    assert [honest.ask("/login").status for _ in range(LOGINS)] == [404] * (LOGINS - 1) + [503]


@pytest.mark.parametrize("mode", ["native", "generic"])
def test_from_the_last_release_connections_go_on_and_its_module_keeps_working(cleanup, mode):
    site = Site(cleanup, mode, nginx=False)
    site.client.sysctl("ipv4/tcp_max_tw_buckets", 0)
    weir = site.weir
    rules = [rule(LOGINS, "login", [80, 443], "1h", paths=["/login"]), rule(10**9, "web", [80, 443], "1h")]
    weir.binary = LAST_RELEASE / "weir"
    released = weir.run(*rules, reported_ports=[443], capacity=CAPACITY)
    nginx = HttpsNginx(site, module_file=LAST_RELEASE / MODULE.name)
    weir("ban", BANNED, "--for", "1h", "--by", "feed")
    assert nginx.statuses(LOGINS + 1, "/login") == [404] * LOGINS + [503]
    honest, half_said = site.session(NEIGHBOUR, timeout=30), site.session(NEIGHBOUR, timeout=30)
    half_said.socket.sendall(b"GET / HTTP/1.1\r\nHo")

    customer = Repeater(lambda: honest.ask().status, most=500_000)
    secure_hog = Repeater(lambda: nginx.ask("/login").status, most=500_000)
    hog = Repeater(lambda: site.ask("/login").status, most=500_000)
    with under_traffic(customer, secure_hog, hog):
        released.send_signal(signal.SIGUSR2)
        assert released.wait(30) == 0
        weir.binary = BINARY
        weir.run(*rules, reported_ports=[443], capacity=CAPACITY)

    assert (set(customer.results), set(secure_hog.results)) == ({200}, {503})
    # A connection that is open at the switch is picked up at its first response.
    assert set(hog.results) <= {404, 503} and hog.results[404] <= 1
    half_said.socket.sendall(b"st: a\r\n\r\n")
    assert half_said.read().status == 200
    assert [honest.ask("/login").status for _ in range(LOGINS + 1)] == [404] * LOGINS + [503]
    assert [each["network"] for each in weir.json("status")["bans"]] == [BANNED]
    assert weir.problems() == ""
