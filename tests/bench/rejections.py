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


def cost(site, spent_ns, port, headers=()):
    site.ask(port=port)  # Uses up the one request that a new window allows.
    before = spent_ns()
    load = wrk(site.client, f"http://{SERVER}:{port}/", 503, headers=headers)
    return (spent_ns() - before) / load.requests


def weir_cost(site):
    with timing_bpf():
        return cost(site, lambda: bpf_ns(site.weir), 80)


def measure():
    with contextlib.ExitStack() as cleanup:
        guarded = Site(cleanup, "native")
        guarded.weir.apply(rule(1, window="1h"))
        peers = Site(cleanup, nginx=False)
        nginx = Nginx(peers.gateway, LIMIT_REQ, LIMIT_REQ_ZONE, logs=False)
        by_nginx = functools.partial(cost, peers, lambda: process_ns(nginx.process), 80)
        ns = interleaved(5, {"weir": lambda: weir_cost(guarded), "nginx": by_nginx,
                             "nginx, closing": lambda: by_nginx(["Connection: close"])})
        assert guarded.nginx.requests() == 1
    yield Comparison("Rejected request", "ns", ns["weir"], "nginx limit_req, keep-alive", ns["nginx"], 5)
    yield Comparison("Rejected request", "ns", ns["weir"], "nginx limit_req, new connections", ns["nginx, closing"], 20)
