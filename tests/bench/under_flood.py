"""An honest client, while another source floods the same server with requests."""

import contextlib
import signal
import time

from lab.load import read_load, wrk, wrk_command
from lab.nginx import Nginx
from lab.site import NEIGHBOUR, SERVER, Site
from lab.weir import rule

from .proxies import limit_req, on_gateway_cpu
from .results import Comparison, interleaved

ROUNDS = 7
LIMIT = 600_000  # More than the honest client asks in all rounds.
FLOOD_CONNECTIONS = 256


def make_sampler(site):
    honest_url = f"http://{site.route_from(NEIGHBOUR, 1)}/login"
    flood = wrk_command(site.client, f"http://{SERVER}/login", 5, FLOOD_CONNECTIONS)
    while site.ask("/login").status != 503:
        site.client.attempt(*flood)

    def sample():
        site.ask("/login")  # Uses up what nginx has refilled.
        # The two clients share a CPU, where the flood must not keep the honest one waiting.
        flooder = site.client.spawn("chrt", "--idle", 0, *flood)
        time.sleep(0.3)
        honest = wrk(site.client, honest_url, 404, seconds=2, connections=1)
        flooder.send_signal(signal.SIGINT)
        flooder.wait()
        return honest.rate, honest.p99_us, read_load(flooder.log.read_text(), 503, others=1).rate

    return sample


def measure():
    with contextlib.ExitStack() as cleanup:
        by_weir, by_nginx = Site(cleanup, "native", nginx=False), Site(cleanup, nginx=False)
        on_gateway_cpu(Nginx(by_weir.gateway, logs=False).process)
        by_weir.weir.apply(rule(LIMIT, window="1h"))
        limit_req(by_nginx.gateway, limit=LIMIT)
        samples = interleaved(ROUNDS, {site: make_sampler(site) for site in (by_weir, by_nginx)})
    rates, delays, floods = zip(zip(*samples[by_weir]), zip(*samples[by_nginx]))
    for work, unit, (ours, theirs), target in (("Honest requests during a flood", "a second", rates, 1),
                                               ("Their 99th percentile", "µs", delays, 1),
                                               ("The flood's requests", "a second", floods, None)):
        yield Comparison(work, unit, ours, "nginx limit_req", theirs, target, more_is_better=unit != "µs")
