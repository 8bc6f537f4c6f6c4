"""Traffic under the limit, through weir and through a program that passes everything."""

import contextlib
import functools
import tempfile

from lab.load import CLIENT_CPU, wrk
from lab.nginx import Nginx
from lab.rivals import attach_rival
from lab.site import SERVER, Site
from lab.weir import rule

from .proxies import on_gateway_cpu
from .results import Comparison, interleaved

ROUNDS = 15
BULK_BYTES = 500_000_000


def requests_rate(site):
    return wrk(site.client, f"http://{SERVER}/", 404, seconds=1, connections=64).rate


def transfer(site, status, direction, *words):
    shown = site.client.attempt("taskset", "--cpu-list", CLIENT_CPU, "curl", "-so", "/dev/null", "-w",
                                f"%{{http_code}} %{{size_{direction}}} %{{speed_{direction}}}", *words).stdout
    assert shown.split()[:2] == [str(status), str(BULK_BYTES)], shown
    return float(shown.split()[2]) / 1e6


def upload_rate(site):
    return transfer(site, 204, "upload", "-T", site.gateway.home / "bulk", f"http://{SERVER}/sink")


def download_rate(site):
    return transfer(site, 200, "download", f"http://{SERVER}/bulk")


WORK = {"Requests under the limit": ("a second", requests_rate, 0.95),
        "Bulk upload": ("MB/s", upload_rate, 0.9),
        "Bulk download": ("MB/s", download_rate, 0.9)}


def make_site(cleanup, mode, bulk):
    site = Site(cleanup, mode, nginx=False)
    (site.gateway.home / "bulk").symlink_to(bulk.name)
    nginx = Nginx(site.gateway, f"location = /bulk {{ root {site.gateway.home}; sendfile on; }}", logs=False)
    on_gateway_cpu(nginx.process)
    return site


def measure():
    for mode in "native", "generic":
        with contextlib.ExitStack() as cleanup:
            bulk = cleanup.enter_context(tempfile.NamedTemporaryFile())
            bulk.truncate(BULK_BYTES)
            guarded, plain = (make_site(cleanup, mode, bulk) for _ in range(2))
            guarded.weir.apply(rule(10**9, window="1h"))
            attach_rival(plain, "only_pass")
            for work, (unit, rate_of, target) in WORK.items():
                before = guarded.weir.rule()["passed"]
                rates = interleaved(ROUNDS, {site: functools.partial(rate_of, site) for site in (guarded, plain)})
                assert guarded.weir.rule()["passed"] >= before + ROUNDS
                yield Comparison(f"{work}, {mode}", unit, rates[guarded], "XDP_PASS only", rates[plain], target,
                                 more_is_better=True)
            assert guarded.weir.outcomes()["unsynchronised"] == 0
