"""Real TCP stacks, while SYNs are forged."""

import pytest

from lab.flood import FIRST_SOURCE, SYN, Spoofer
from lab.nodes import Node, eventually, route_by, wire
from lab.relay import Relay
from lab.site import CLIENT, CLIENT6, NEIGHBOUR, SERVER, Session
from lab.syn_flood import NamedSpoofer, count_forged, honest_addresses, number_of, syn_flood
from lab.transfers import is_echoed, serve_echoes
from lab.weir import rule

CAP = rule(40, "cap", count="connections", key=[], window="1h")


def fill_cap(site):
    """One client first, so that weir has seen the port's replies."""
    assert site.ask(source=NEIGHBOUR).status == 404
    Spoofer(site, SYN).send(range(FIRST_SOURCE, FIRST_SOURCE + 2000))
    eventually(lambda: site.weir.outcomes()["challenged"] > 1000)


def test_new_clients_are_challenged_and_known_ones_are_not(either_mode):
    site = either_mode
    forged = count_forged(site.gateway)
    site.weir.apply(CAP)
    fill_cap(site)
    assert forged() == 40
    for source in (CLIENT, CLIENT6, *honest_addresses(site, 3)):
        assert site.statuses(3, source=source) == [404] * 3
    assert site.ask(source=NEIGHBOUR).status == 404
    assert site.weir.outcomes()["proved"] == 5
    assert site.weir.rule()["passed"] == 17
    assert not site.weir.problems()


def test_a_port_that_is_forwarded(either_mode):
    site = either_mode
    site.add_backend()
    site.gateway.firewall("prerouting", "tcp dport 80 dnat to 10.3.0.2", kind="nat")
    site.weir.apply(CAP)
    fill_cap(site)
    assert site.statuses(2) == [404] * 2
    assert (site.weir.outcomes()["proved"], site.weir.rule()["passed"], site.nginx.requests()) == (1, 3, 0)


@pytest.mark.parametrize("firewall", ["ct state invalid drop", "tcp flags rst drop"])
def test_a_client_behind_a_firewall_still_connects(site, firewall):
    far = site.add_far_client()
    site.client.firewall("forward", firewall)
    site.weir.apply(CAP)
    fill_cap(site)
    assert Session(far, SERVER, timeout=20).ask().status == 404
    outcomes = site.weir.outcomes()
    assert outcomes["syn_persisted"] + outcomes["proved"] == 1
    assert site.weir.rule()["passed"] == 2


@pytest.mark.parametrize("nat", ["", "random", "fully-random"])
def test_challenged_clients_behind_a_nat_move_large_files_both_ways(either_mode, nat):
    site = either_mode
    router = Relay(site, lambda packet: 0.01).far
    home = Node(site.cleanup)
    wire(router, "lan", home, "up0", 5)
    router.forward()
    route_by(home, 5, 1)
    site.weir.apply(rule(40, "cap", [80, 82], count="connections", key=[], window="1h"))
    serve_echoes(site.gateway, 82, 5)
    assert is_echoed(site.client, 82)
    fill_cap(site)
    for number in range(10, 14):
        router.do(f"ip address add 10.2.0.{number}/16 dev up0", "nft flush ruleset")
        router.firewall("postrouting", f"oifname up0 snat to 10.2.0.{number} {nat}", kind="nat")
        assert is_echoed(home, 82)
    outcomes = site.weir.outcomes()
    assert outcomes["proved"] >= 4 and outcomes["syn_persisted"] == (4 if nat else 0)


def test_a_forged_name_costs_its_owner_nothing(either_mode):
    site = either_mode
    site.weir.apply(rule(5, count="connections", window="1h", penalty="1h", action="reject"))
    assert site.ask(source=NEIGHBOUR).status == 404
    NamedSpoofer(site, CLIENT).send(range(2000))
    assert site.statuses(7) == [404] * 5 + [503] * 2
    assert site.weir.keys_of(CLIENT)[0]["penalty_left"] > 3000


def test_a_flooded_name_leaves_others_their_answer(site):
    site.weir.apply(rule(1, window="1h"))
    assert [site.statuses(2, source=each) for each in (CLIENT, NEIGHBOUR)] == [[404, 503]] * 2
    site.client.do(f"ip address del {NEIGHBOUR}/16 dev up0")
    with syn_flood(site, NEIGHBOUR, burst=200, pause_s=0.005):
        eventually(lambda: site.weir.outcomes()["syn_budget_spent"])
        for _ in range(20):
            assert site.ask().status == 503
    assert site.client.counter("TcpExtTCPSynRetrans") == 0


def test_the_limit_holds_where_replies_leave_another_way(site):
    wire(site.gateway, "back", site.client, "back0", 4)
    site.gateway.do(f"ip route add {CLIENT} via 10.4.0.2")
    site.weir.apply(rule(4, count="connections", window="1h"))
    assert site.statuses(4) == [404] * 4
    Spoofer(site, SYN).send([number_of(CLIENT)])
    eventually(lambda: site.weir.rule()["limited"] == 1)
    assert "no reply from port 80" in site.weir.problems()
    assert site.ask(source=NEIGHBOUR).status == 404
    assert not site.weir.problems()


def test_the_limit_holds_where_one_clients_replies_leave_another_way(site):
    wire(site.gateway, "back", site.client, "back0", 4)
    site.gateway.do(f"ip route add {CLIENT} via 10.4.0.2")
    site.weir.apply(rule(4, count="connections", window="1h"))
    assert site.statuses(2, source=NEIGHBOUR) == [404] * 2
    assert site.statuses(4) == [404] * 4
    with pytest.raises(TimeoutError):
        site.session(timeout=1.5).ask()
    assert site.weir.rule()["limited"] == 1
    assert "replies from port 80 to some clients" in site.weir.problems()


def test_a_flood_shows_from_its_start_to_its_end(site):
    service = site.weir.run(CAP)
    assert site.weir.json("stats")["flood"] is None
    assert site.ask(source=NEIGHBOUR).status == 404
    with syn_flood(site, burst=200, pause_s=0.005):
        eventually(lambda: "SYN flood began" in service.log.read_text())
        assert "goes on" in site.weir("stats").stdout
        assert "weir_syn_flood 1" in site.weir("stats", "--prometheus").stdout
        assert site.ask().status == 404
    eventually(lambda: "SYN flood ended" in service.log.read_text(), 60)
    assert " proved=1" in service.log.read_text()
    assert site.weir.json("stats")["flood"]["ended_ago"] > 0
