"""What the nginx module counts, and how it refuses."""

import contextlib
import socket

import pytest

from lab.clients import chromium
from lab.fastcgi import FastCgi
from lab.https import HttpsNginx
from lab.nodes import eventually
from lab.site import CLIENT, CLIENT6, NEIGHBOUR, SERVER, Site, message
from lab.timing import scaled, within
from lab.weir import rule


@pytest.fixture
def site(cleanup):
    return Site(cleanup, nginx=False)


def web(limit, ports=(443,), **keys):
    return rule(limit, ports=ports, window="1h", **keys)


def serve(site, rules, server="", top=(), **options):
    site.weir.apply(rules, reported_ports=[443], **dict(top))
    return HttpsNginx(site, server, **options)


def counts(site):
    counted = site.weir.rule()
    return counted["passed"], counted["limited"]


WAYS_TO_SERVE = {
    "file": "",
    "server return": "return 200 hi;",
    "location return": "location /it { return 204; }",
    "server rewrite": "rewrite ^/it /index.html;",
    "location rewrite": "location /it { rewrite ^ /next last; } location /next { rewrite ^ /index.html last; }",
    "try_files and index": "location /it { try_files /missing /; }",
    "named location": "location /it { try_files /missing @app; } location @app { return 204; }",
    "error_page": "location /it { deny all; error_page 403 = /index.html; }",
    "subrequests": "location /it { auth_request /auth; mirror /auth; try_files /index.html =404; }"
                   "location /auth { log_subrequest on; return 204; }",
}


@pytest.mark.parametrize("way", WAYS_TO_SERVE)
def test_a_request_counts_once_however_it_is_served(site, way):
    nginx = serve(site, web(25), WAYS_TO_SERVE[way])
    site.gateway.file("www/it", "hello")
    assert nginx.http2(40, "/it") == (25, 15)
    assert counts(site) == (25, 15)


def test_fastcgi_never_sees_a_refused_request(site):
    application = FastCgi(site.gateway)
    nginx = serve(site, web(25), f"try_files $uri /app.php; location /app.php {{ fastcgi_pass {FastCgi.ADDRESS}; }}")
    assert nginx.http2(40, "/it") == (25, 15)
    assert application.requests == 25


def test_a_remote_upstream_never_sees_a_refused_request(site):
    _, upstream = site.add_backend()
    nginx = serve(site, web(2), "location / { proxy_pass http://10.3.0.2; }")
    assert nginx.statuses(4, method="POST", fields=["Content-Length: 3"], body=b"a=1") == [404, 404, 503, 503]
    assert upstream.requests() == 2


@pytest.mark.parametrize("errors", ["", "error_page 400 /index.html;"])
def test_a_request_that_nginx_rejects_counts_once(site, errors):
    nginx = serve(site, web(100), errors)
    for text in b"nonsense\r\n\r\n", b"GET / HTTP/1.1\r\n\r\n", message(fields=["Long: " + "a" * 9000]):
        with contextlib.closing(nginx.session()) as session:
            session.socket.sendall(text)
            assert session.socket.recv(1)
    assert nginx.lines(3) == ["400 -"] * 3
    eventually(lambda: counts(site) == (3, 0))


def test_cleartext_sent_on_to_a_named_location_is_refused_too(site):
    serve(site, web(1), "error_page 497 = @app; location @app { return 204; }")
    assert site.statuses(2, port=443) == [204, 503]


def test_a_refusal_has_the_sites_page_and_headers(site):
    nginx = serve(site, web(1, status=429), """
        error_page 429 /index.html;
        add_header Strict-Transport-Security max-age=60 always;
        location /api { error_page 429 @json; }
        location @json { add_header Refused-By $weir_rule always; return 200 '{}'; }
        location /bare { error_page 404 /index.html; add_header Access-Control-Allow-Origin * always; }""")
    with contextlib.closing(nginx.session()) as session:
        allowed, page, api, bare = (session.ask(path) for path in ("/", "/", "/api", "/bare"))
    assert (allowed.status, allowed.getheader("Retry-After")) == (200, None)
    assert (page.content, page.getheader("Strict-Transport-Security")) == (b"hello", "max-age=60")
    assert (api.content, api.getheader("Refused-By")) == (b"{}", "web")
    assert b"429 Too Many" in bare.content and bare.getheader("Access-Control-Allow-Origin") == "*"
    for refusal in page, api, bare:
        assert refusal.status == 429 and 3000 < int(refusal.getheader("Retry-After")) <= 3600
    assert nginx.lines(4) == ["200 -"] + ["429 web"] * 3
    assert counts(site) == (1, 3)


def test_the_variable_names_the_rule_that_refused(site):
    longest = "n" * 64
    nginx = serve(site, web(1, name="login", paths=["/login"]) + web(1, name=longest, paths=["/search"]))
    for path in "/login", "/search":
        nginx.statuses(2, path)
    assert nginx.lines(4) == ["404 -", "503 login", "404 -", f"503 {longest}"]


def test_servers_that_are_off_and_other_listeners_are_not_counted(site):
    path = site.gateway.home / "nginx.sock"
    nginx = serve(site, web(1, ports=[443, 8443]), f"listen unix:{path};",
                  http="server { listen 443 ssl; server_name free.test; weir off; }")
    assert nginx.statuses(3, fields=["Host: free.test"]) == [200] * 3
    for _ in range(2):
        with socket.socket(socket.AF_UNIX) as local:
            local.connect(str(path))
            local.sendall(message())
            assert local.recv(12) == b"HTTP/1.1 200"
    assert site.statuses(2) == [200, 200]
    assert counts(site) == (0, 0)
    assert nginx.statuses(2) == [200, 503]


def test_http_and_https_share_one_budget(site):
    nginx = serve(site, web(2, ports=[80, 443]))
    assert [site.ask().status, *nginx.statuses(2), site.ask().status] == [200, 200, 503, 503]
    assert nginx.statuses(3, source=CLIENT6) == [200, 200, 503]
    assert site.weir.keys_of(CLIENT6)


def test_the_limit_is_exact_with_workers_on_two_cpus(site):
    nginx = serve(site, web(5000), main="worker_cpu_affinity auto;", workers=4)
    # Ten connections are within the allowance, however late they are opened.
    assert nginx.http2(5250, connections=10) == (5000, 250)
    assert counts(site) == (5000, 250)


def test_conditions_see_the_request_that_nginx_serves(site):
    nginx = serve(site, web(1, methods=["POST"], hosts=["shop.test"], paths=["/", "/login"]), "return 204;")
    assert nginx.statuses(2, "/login") == nginx.statuses(2, "/other", "POST") == [204, 204]
    assert nginx.statuses(2, "http://other.test/login", "POST") == [204, 204]
    assert nginx.statuses(2, "/login", "POST") == [204, 503]
    for target in "/a/../%6cogin?a", "http://SHOP.test:443/login", "http://shop.test?a":
        host = "other.test" if "//" in target else "shop.test."
        assert nginx.ask(target, "POST", [f"Host: {host}"]).status == 503, target


def test_a_cookie_is_found_among_those_that_http2_splits(site):
    nginx = serve(site, web(3, key=["cookie:sid"]))
    assert nginx.http2(5, headers=["cookie: theme=dark", "cookie: sid=a", "cookie: basket=1"]) == (3, 2)
    assert [nginx.ask(fields=[f"Cookie: sid={each}"]).status for each in "ab"] == [503, 200]


def test_long_heads_are_read_and_longer_ones_are_counted_by_address(site):
    nginx = serve(site, web(1, paths=["/login"], key=["header:x-user"]) + web(1, name="admin", paths=["/admin"]),
                  "large_client_header_buffers 4 64k;")
    padding = "Padding: " + "a" * 50_000
    assert [nginx.ask("/login", fields=[padding, f"X-User: {each}"]).status for each in "aab"] == [404, 503, 404]
    assert nginx.statuses(2, fields=[padding]) == [200, 200]
    assert nginx.statuses(2, fields=[padding, padding]) == [200, 200]
    assert [nginx.ask("/login", fields=[padding, padding, f"X-User: {each}"]).status for each in "cd"] == [404, 503]


def test_no_header_changes_the_address_or_the_port(site):
    nginx = serve(site, web(1))
    lies = [f"X-Forwarded-For: {NEIGHBOUR}", f"X-Real-IP: {NEIGHBOUR}", f"Forwarded: for={NEIGHBOUR}",
            "X-Forwarded-Port: 8443", "Host: shop.test:8443"]
    assert nginx.statuses(2, fields=lies) == [200, 503]
    assert nginx.ask().status == 503
    assert nginx.ask(port=8443, fields=["Host: shop.test:443"]).status == 200
    assert nginx.ask(source=NEIGHBOUR).status == 200


@pytest.mark.parametrize("server, top", [(f"set_real_ip_from {CLIENT}; real_ip_header X-Forwarded-For;", {}),
                                         ("", {"trusted_proxies": [CLIENT]})], ids=["realip", "trusted_proxies"])
def test_a_trusted_proxy_names_the_client(site, server, top):
    nginx = serve(site, web(1), server, top)
    for client in "192.0.2.7", "2001:db8::7":
        assert nginx.statuses(2, fields=[f"X-Forwarded-For: {client}"]) == [200, 503]
        assert site.weir.keys_of(client)
    assert nginx.ask(source=NEIGHBOUR, fields=["X-Forwarded-For: 192.0.2.7"]).status == 200


def test_a_rule_can_name_the_servers_address(site):
    other = site.route_from(NEIGHBOUR, 1)
    nginx = serve(site, web(1, destinations=[SERVER]))
    with contextlib.closing(nginx.session(address=other)) as session:
        assert session.statuses(2) == [200, 200]
    assert nginx.http2(3) == (1, 2)


def test_a_client_that_keeps_asking_is_dropped_in_the_driver(site):
    nginx = serve(site, web(1, paths=["/login"], ban_after=3, ban_for="1h"))
    with contextlib.closing(nginx.session()) as session:
        assert [session.ask("/login").status for _ in range(3)] == [404, 503, 503]
        assert site.weir.json("status")["bans"] == []
        session.socket.sendall(message("/login"))
        eventually(lambda: site.weir.json("status")["bans"])
    accepted = site.gateway.counter("TcpPassiveOpens")
    assert not nginx.connects()
    assert site.gateway.counter("TcpPassiveOpens") == accepted
    assert nginx.ask(source=NEIGHBOUR).status == 200
    site.weir("clear", CLIENT)
    assert nginx.ask().status == 200


@scaled
def test_a_client_over_its_limit_gets_ten_connections_a_second(cleanup, scale):
    site = Site(cleanup, nginx=False)
    nginx = serve(site, web(1))
    assert nginx.statuses(2) == [200, 503]
    callers = [site.client.socket(socket.AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(30)]
    with within(0.9):
        for caller in callers:
            caller.connect_ex((SERVER, 443))
        eventually(lambda: site.weir.outcomes()["over_allowance"] == 20, 1)
    for caller in callers:
        caller.close()
    assert all(nginx.connects(NEIGHBOUR, timeout=5) for _ in range(30))
    assert nginx.ask().status == 503


def test_status_notices_a_port_that_nobody_reports(site):
    site.weir.apply(web(1, ports=[443, 81]), reported_ports=[443, 81])
    nginx = HttpsNginx(site)
    assert nginx.statuses(2) == [200, 503]
    assert "no reports" not in site.weir.problems()
    site.gateway.spawn("nginx", "-e", "stderr", "-c", site.gateway.file("plain.conf", f"""
        daemon off; master_process off; pid {site.gateway.home}/plain.pid; events {{}}
        http {{ access_log off; server {{ listen 81; return 204; }} }}"""))
    site.gateway.await_port(81)
    assert site.statuses(2, port=81, source=NEIGHBOUR) == [204, 204]
    assert "port 81 gets connections and no reports" in site.weir.problems()
    assert "port 443" not in site.weir.problems()


@pytest.mark.slow
@pytest.mark.parametrize("tag", ["img", "iframe"])
def test_another_sites_page_gets_no_reader_in_chromium_banned(site, tag):
    serve(site, web(100, ban_after=200, ban_for="10m"))
    page = site.client.file("page.html", "".join(f'<{tag} src="https://{SERVER}/?{n}"></{tag}>' for n in range(340)))
    chromium(site.client, f"file://{page}", "--ignore-certificate-errors", "--dump-dom")
    assert counts(site)[1] > 200
    assert site.weir.json("status")["bans"] == []
