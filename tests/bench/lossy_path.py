"""Honest traffic over a path that loses 2% each way, with weir and without."""

import contextlib
import functools
import time

from lab.site import SERVER, Session, Site
from lab.uploads import add_lossy_client, upload
from lab.weir import rule

from .results import Comparison, interleaved

WORK = {
    "200 MB sized upload": (1, lambda session: upload(session, 200, chunked=False) == 204),
    "200 MB chunked upload": (1, lambda session: upload(session, 200, chunked=True) == 204),
    "1,000 keep-alive requests": (1000, lambda session: session.statuses(1000) == [404] * 1000),
}


def timed(site, far, requests, work, with_weir):
    if with_weir:
        site.weir.apply(rule(1_000_000))
    with contextlib.closing(Session(far, SERVER, timeout=300)) as session:
        start = time.monotonic()
        assert work(session)
        seconds = time.monotonic() - start
    if with_weir:
        assert site.weir.rule()["passed"] == requests
        site.weir("detach")
    return seconds


def measure():
    with contextlib.ExitStack() as cleanup:
        site = Site(cleanup)
        far = add_lossy_client(site)
        for name, (requests, work) in WORK.items():
            seconds = interleaved(
                5 if requests == 1 else 3,
                {
                    with_weir: functools.partial(timed, site, far, requests, work, with_weir)
                    for with_weir in (True, False)
                },
            )
            yield Comparison(f"{name} at 2% loss", "s", seconds[True], "no weir", seconds[False], 0.5)
