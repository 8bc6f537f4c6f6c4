"""Gateway CPU for each rejected request."""

import contextlib
import functools

from lab.load import bpf_ns, process_ns, timing_bpf, wrk
from lab.nginx import Nginx
from lab.site import SERVER, Site
from lab.weir import rule

from .results import Comparison, interleaved

LIMIT_REQ_ZONE = "limit_req_zone $binary_remote_addr zone=clients:10m rate=1r/m;"
LIMIT_REQ = "limit_req zone=clients; limit_req_log_level info;"


def cost(site, spent_ns, port=80, path="/", headers=(), status=503):
    site.ask(path, port=port, fields=headers)  # Uses up the one request that a new window allows.
    before = spent_ns()
    load = wrk(site.client, f"http://{SERVER}:{port}{path}", status, headers=headers)
    return (spent_ns() - before) / load.requests


def weir_cost(site, **request):
    with timing_bpf():
        return cost(site, lambda: bpf_ns(site.weir), **request)


BROWSER = ["User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
           "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
           "Accept-Language: en-GB,en;q=0.9,de;q=0.8", "Accept-Encoding: gzip, deflate, br, zstd",
           "Referer: http://shop.test/catalogue/garden/tools?page=3", "Upgrade-Insecure-Requests: 1",
           "Cache-Control: max-age=0", "Connection: keep-alive",
           "Cookie: _ga=GA1.2.1234567890.1700000000; theme=dark; consent=necessary%2Cstatistics; "
           "sid=4f2a9c0d7e6b5a4f3e2d1c0b9a887766; basket=0a1b2c3d4e5f"]


def browser_requests():
    with contextlib.ExitStack() as cleanup:
        guarded = Site(cleanup, "native")
        keyed = {"window": "1h", "paths": ["/login"], "key": ["cookie:sid"]}
        guarded.weir.apply(rule(1, **keyed), rule(10**9, "passing", [81], **keyed))
        peers = Site(cleanup, nginx=False)
        nginx = Nginx(peers.gateway, f"location = /login {{ {LIMIT_REQ} }}",
                      LIMIT_REQ_ZONE.replace("binary_remote_addr", "cookie_sid"), logs=False)
        request = {"path": "/login", "headers": BROWSER}
        ns = interleaved(5, {"passed": lambda: weir_cost(guarded, port=81, status=404, **request),
                             "rejected": lambda: weir_cost(guarded, **request),
                             "nginx": lambda: cost(peers, lambda: process_ns(nginx.process), **request)})
        assert guarded.weir.outcomes()["key_missing"] == 0
    for fate in "passed", "rejected":
        yield Comparison(f"600-byte request, path and cookie, {fate}", "ns", ns[fate], "nginx rejecting it", ns["nginx"], 3)


def measure():
    yield from plain_requests()
    yield from browser_requests()


def plain_requests():
    with contextlib.ExitStack() as cleanup:
        guarded = Site(cleanup, "native")
        guarded.weir.apply(rule(1, window="1h"))
        peers = Site(cleanup, nginx=False)
        nginx = Nginx(peers.gateway, LIMIT_REQ, LIMIT_REQ_ZONE, logs=False)
        by_nginx = functools.partial(cost, peers, lambda: process_ns(nginx.process))
        ns = interleaved(5, {"weir": lambda: weir_cost(guarded), "nginx": by_nginx,
                             "nginx, closing": lambda: by_nginx(headers=["Connection: close"])})
        assert guarded.nginx.requests() == 1
    yield Comparison("Rejected request", "ns", ns["weir"], "nginx limit_req, keep-alive", ns["nginx"], 5)
    yield Comparison("Rejected request", "ns", ns["weir"], "nginx limit_req, new connections", ns["nginx, closing"], 20)
