"""The nginx rows of the table in docs/operations.md, against a real nginx."""

import re
import time

import pytest

from lab.nginx import Nginx
from lab.site import Site
from lab.weir import SOURCE

ROWS = re.findall(r"^\| nginx \| (.*) \| (.*) \|$", (SOURCE / "docs/operations.md").read_text(), re.MULTILINE)


def test_the_table_has_nginx_rows():
    assert len(ROWS) >= 4


@pytest.mark.parametrize("theirs, ours", ROWS)
def test_both_refuse_the_same_requests(cleanup, theirs, ours):
    site = Site(cleanup, nginx=False)
    rate, options, *more = (re.findall("`(.*?)`", theirs) + [""])
    limited = f"location /theirs {{ limit_req zone=z {options.removeprefix('limit_req')}; {more[0]} }}"
    Nginx(site.gateway, limited, f"limit_req_zone $binary_remote_addr zone=z:1m {rate};")
    site.weir.apply('[[rule]]\nname = "web"\nports = [81]\n', "\n".join(re.findall("`(.*?)`", ours)))

    number, unit = re.fullmatch(r"rate=(\d+)r/(.)", rate).groups()
    interval = {"s": 1, "m": 60}[unit] / int(number)
    start, by_nginx, by_weir = time.monotonic(), [], []
    for moment in 0, 1.5 * interval:
        time.sleep(max(0, start + moment - time.monotonic()))
        by_nginx += site.statuses(8, "/theirs")
        by_weir += site.statuses(8, port=81)
    assert by_weir == by_nginx
    assert ("observe" in ours) == (set(by_weir) == {404})
