"""Gateway CPU for each request: weir's BPF time against an nginx worker's."""

import contextlib

from lab.load import bpf_ns, process_ns, timing_bpf, wrk
from lab.nginx import Nginx
from lab.site import SERVER, Site
from lab.weir import rule

from .results import Comparison, interleaved

LIMIT_REQ = "location = /login { limit_req zone=clients; limit_req_log_level info; }"
BROWSER = ["User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 "
           "Safari/537.36",
           "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
           "Accept-Language: en-GB,en;q=0.9,de;q=0.8", "Accept-Encoding: gzip, deflate, br, zstd",
           "Referer: http://shop.test/catalogue/garden/tools?page=3", "Upgrade-Insecure-Requests: 1",
           "Cache-Control: max-age=0", "Connection: keep-alive",
           "Cookie: _ga=GA1.2.1234567890.1700000000; theme=dark; consent=necessary%2Cstatistics; "
           "sid=4f2a9c0d7e6b5a4f3e2d1c0b9a887766; basket=0a1b2c3d4e5f"]


def cost(site, spent_ns, headers, status=503):
    site.ask("/login", fields=headers)  # Uses up the one request that a new window allows.
    before = spent_ns()
    load = wrk(site.client, f"http://{SERVER}/login", status, connections=256, headers=headers)
    return (spent_ns() - before) / load.requests


def by_nginx(cleanup, key, headers):
    site = Site(cleanup, nginx=False)
    nginx = Nginx(site.gateway, LIMIT_REQ, f"limit_req_zone {key} zone=clients:10m rate=1r/m;", logs=False)
    return lambda: cost(site, lambda: process_ns(nginx.process), headers)


def over_veth(cleanup, rules, headers, status):
    site = Site(cleanup, "native")
    site.weir.apply(rules)
    site.poll_in_own_thread()

    def sample():
        with timing_bpf():
            return cost(site, lambda: bpf_ns(site.weir), headers, status)

    return sample


def measure():
    keyed = {"window": "1h", "paths": ["/login"], "key": ["cookie:sid"]}
    works = {"Rejected request": (rule(1, window="1h"), [], "rejected"),
             "600-byte request, path and cookie, passed": (rule(10**9, **keyed), BROWSER, "passed"),
             "600-byte request, path and cookie, rejected": (rule(1, **keyed), BROWSER, "rejected")}
    with contextlib.ExitStack() as cleanup:
        samplers = {"nginx, keep-alive": by_nginx(cleanup, "$binary_remote_addr", []),
                    "nginx, new connections": by_nginx(cleanup, "$binary_remote_addr", ["Connection: close"]),
                    "nginx rejecting it": by_nginx(cleanup, "$cookie_sid", BROWSER)}
        for work, (rules, headers, fate) in works.items():
            samplers[work] = over_veth(cleanup, rules, headers, 404 if fate == "passed" else 503)
        ns = interleaved(5, samplers)
    for work, (_, headers, _) in works.items():
        targets = {"nginx rejecting it": 3} if headers else {"nginx, keep-alive": 5, "nginx, new connections": 20}
        for rival, target in targets.items():
            yield Comparison(work, "ns", ns[work], rival, ns[rival], target)
