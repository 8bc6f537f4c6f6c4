"""`weir stats` on a full table."""

import contextlib
import json

from lab.nodes import Node
from lab.rivals import load_rivals
from lab.weir import BINARY, Weir, rule

from .results import Figure


def fill(weir, keys):
    """Has the packet benchmark's driver run the pinned program on that many sources."""
    pins = load_rivals(weir)
    frame = weir.node.home / "frame"
    frame.write_bytes(bytes(12) + bytes.fromhex("0800 4500001c 00000000 4011 0000" + "00" * 8 + "0fa0 0035 0008 0000"))
    weir.node.do(f"bpftool map update pinned {pins}/under_test key 0 0 0 0 value pinned "
                 f"{next(weir.pins.glob('engine/*/programs/weir_xdp'))}",
                 f"bpftool map update pinned {pins}/load key 0 0 0 0 value 0 0 0 0 255 255 255 255" + " 0" * 8,
                 f"taskset 1 bpftool prog run pinned {pins}/drive data_in {frame} repeat {keys}")


def measure():
    for keys, most in (1_000_000, 1), (10_000_000, 10):
        with contextlib.ExitStack() as cleanup:
            weir = Weir(Node(cleanup), ["lo"])
            weir.apply(rule(5, ports=[53], window="1h", protocol="udp"), capacity=keys)
            fill(weir, keys)
            runs = [weir.node.attempt("time", "-f%e %M", BINARY, "stats", "--json") for _ in range(5)]
        assert all(json.loads(run.stdout)["rules"][0]["keys"] > 0.99 * keys for run in runs)
        seconds, kibibytes = zip(*(map(float, run.stderr.split()) for run in runs))
        yield Figure(f"weir stats, {keys:,} keys", "s", seconds, 0.5 * most)
        yield Figure(f"weir stats, {keys:,} keys", "MiB", [each / 1024 for each in kibibytes], 100 * most)
