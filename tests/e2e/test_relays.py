"""Whose requests nginx reports: the gateway's own, and those that come through a relay or to another port."""

import socket

import pytest

from lab.examples import NAME, Example, haproxy
from lab.https import HttpsNginx
from lab.nodes import eventually
from lab.site import CLIENT, NEIGHBOUR, SERVER, SERVER6, Site, curl
from lab.weir import rule


@pytest.fixture
def site(cleanup):
    return Site(cleanup, nginx=False)


def limit(site, *ports, **top):
    return site.weir.config(rule(2, ports=ports, window="1h", ban_after=3, ban_for="1h"), reported_ports=ports, **top)


def serve(site, *ports, server="", **top):
    site.weir.start("-c", limit(site, *ports, **top))
    nginx = HttpsNginx(site, server)
    nginx.await_limiting()
    return nginx


def relay(node, port, target):
    haproxy(node, f"listen relay\n timeout client 9s\n timeout server 9s\n timeout connect 9s\n"
                  f" bind :{port}\n server there {target}\n", port)


def ask_itself(site, address, count):
    return curl(site.gateway, *[f"https://{address}/"] * count, options=["-k"])


def is_limited_and_banned(site, nginx, port):
    assert [nginx.ask(port=port).status for _ in range(4)] == [200, 200, 503, 503]
    assert nginx.ask(port=port, source=NEIGHBOUR).status == 200
    assert not site.weir.problems()
    nginx.session(port=port).socket.sendall(b"GET / HTTP/1.0\r\n\r\n")
    eventually(lambda: site.weir.json("status")["bans"])
    with pytest.raises(TimeoutError):
        site.session(port=port, timeout=0.3)
    return True


def test_the_gateways_own_addresses_are_not_limited(site):
    nginx = serve(site, 443, deny=["127.0.0.0/8"])
    for address in "127.0.0.1", "[::1]", SERVER, f"[{SERVER6}]":
        assert ask_itself(site, address, 6) == [200] * 6
    assert nginx.statuses(3) == [200, 200, 503]
    site.gateway.do("ip address add 10.77.0.1/32 dev wan")
    eventually(lambda: "gateway's own" in site.weir("stats", "--source", "10.77.0.1").stdout)
    assert ask_itself(site, "10.77.0.1", 6) == [200] * 6
    assert site.weir.outcomes()["own_address"] == 30


def test_they_are_when_lo_is_listed(site):
    serve(site, 443, interfaces=["wan", "lo"])
    assert ask_itself(site, "127.0.0.1", 3) == [200, 200, 503]


def test_a_proxy_on_the_gateway_names_its_clients_and_the_gateway_is_none(site):
    serve(site, 443, trusted_proxies=["127.0.0.1"])
    for named, last in ("192.0.2.1", 503), (SERVER, 200):
        options = ["-k", "-H", f"X-Forwarded-For: {named}"]
        assert curl(site.gateway, *["https://127.0.0.1/"] * 3, options=options) == [200, 200, last]


def test_a_relay_that_hides_its_clients_gets_nobody_banned_and_is_named(site):
    nginx = serve(site, 8443)
    relay(site.gateway, 9443, f"{SERVER}:8443")
    session = nginx.session(port=9443)
    assert session.statuses(30) == [200] * 30
    assert "nearly all requests on port 8443 come from the gateway's own address" in site.weir.problems()
    for _ in range(2):
        nginx.statuses(2, source=NEIGHBOUR)
        nginx.ask(port=8443, source=NEIGHBOUR)
    assert not site.weir.problems()


def test_a_port_that_is_published_under_another_number(site):
    site.gateway.firewall("prerouting", f"tcp dport 9443 dnat to {SERVER}:8443", kind="nat")
    nginx = serve(site, 9443)
    assert nginx.ask(port=9443).status == 200
    assert "port 9443 gets connections and no reports" in site.weir.problems()
    assert "reports port 8443" in site.weir.problems()
    site.weir("apply", "-c", limit(site, 8443))
    assert [nginx.ask(port=9443).status for _ in range(3)] == [200, 200, 503]
    assert "bans drop nothing" in site.weir.problems()
    site.weir("reset", CLIENT)
    site.weir("apply", "-c", limit(site, 8443, 9443))
    assert is_limited_and_banned(site, nginx, 9443)


@pytest.mark.parametrize("real_ip", ["", "set_real_ip_from unix:; real_ip_header proxy_protocol;"])
def test_a_unix_socket_behind_a_router(site, real_ip):
    path = site.gateway.home / "site.sock"
    nginx = serve(site, 9443, server=f"listen unix:{path} ssl proxy_protocol; {real_ip}")
    relay(site.gateway, 9443, f"{path} send-proxy")
    assert is_limited_and_banned(site, nginx, 9443)


def test_one_without_the_proxy_protocol_is_named(site):
    path = site.gateway.home / "site.sock"
    nginx = serve(site, 9443, server=f"listen unix:{path} ssl;")
    relay(site.gateway, 9443, path)
    assert nginx.ask(port=9443).status == 200
    eventually(lambda: "Unix socket, have it send the PROXY protocol" in site.weir.problems())


def test_the_remedy_for_a_balancer_that_speaks_the_proxy_protocol(cleanup):
    site = Example(cleanup)
    lines = site.blocks("Behind a relay")[0].replace("443 ssl http2", "81")
    nginx = HttpsNginx(site, lines)

    def ask(client):
        session = site.session(port=81)
        session.socket.sendall(f"PROXY TCP4 {client} {SERVER} 5000 81\r\n".encode())
        return session.ask(fields=[f"Host: {NAME}"]).status

    site.weir.run(rule(2, ports=[81]), trusted_proxies=[CLIENT])
    assert ask("192.0.2.1") == 200
    assert "add the port to `reported_ports`" in site.weir.problems()
    site.weir.apply(rule(2, ports=[81]), trusted_proxies=[CLIENT], reported_ports=[81])
    nginx.await_limiting()
    assert [ask(each) for each in ["192.0.2.1"] * 3 + ["192.0.2.2"]] == [200, 200, 503, 200]
    assert not site.weir.problems()


def test_a_port_that_gets_only_http3_is_sound(site):
    nginx = serve(site, 8443)
    site.gateway.firewall("prerouting", f"tcp dport 9443 dnat to {SERVER}:8443", kind="nat")
    assert [nginx.ask(port=9443).status for _ in range(3)] == [200, 200, 503]
    assert "bans drop nothing" in site.weir.problems()
    site.client.socket(socket.AF_INET, socket.SOCK_DGRAM).sendto(b"x", (SERVER, 8443))
    eventually(lambda: not site.weir.problems())


def test_a_list_that_covers_the_gateways_network_draws_a_warning(site):
    def check(**top):
        return site.weir("check", "-c", site.weir.config(rule(1), **top)).stderr

    assert f"own network, around {SERVER}" in check(deny=["10.0.0.0/8"])
    assert not check(deny=["10.0.0.0/8"], allow=["10.1.0.0/16"]) + check(deny=[NEIGHBOUR, "127.0.0.0/8"])
    site.weir.apply(rule(1))
    assert f"own network, around {SERVER}" in site.weir("ban", "10.0.0.0/8", "--for", "1h").stderr
