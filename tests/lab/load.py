"""wrk, with every status checked, and the CPU time and memory that others spend meanwhile."""

import collections
import contextlib
import ctypes
import json
import os
import platform
import re
import struct
from pathlib import Path

SCRIPT = """
local threads = {}
function setup(thread) table.insert(threads, thread) end
statuses = {}
function response(status) statuses[tostring(status)] = (statuses[tostring(status)] or 0) + 1 end
function done(summary, latency)
    local counts = {}
    for status, count in pairs(threads[1]:get("statuses")) do
        table.insert(counts, string.format('"%s": %d', status, count))
    end
    print(string.format('{"seconds": %f, "p99_us": %d, "statuses": {%s}}',
                        summary.duration / 1e6, latency:percentile(99), table.concat(counts, ", ")))
end
"""

CLIENT_CPU = 0

Load = collections.namedtuple("Load", "requests rate p99_us")


def wrk_command(node, url, seconds, connections=16, headers=()):
    script = node.home / "count.lua"
    if not script.exists():  # Another wrk may be reading it.
        script.write_text(SCRIPT)
    return ["taskset", "--cpu-list", CLIENT_CPU, "wrk", "-t1", f"-c{connections}", f"-d{seconds}s",
            "-s", script, *(word for header in headers for word in ("-H", header)), url]


def read_load(output, status, others=0):
    """Fails if more than `others` responses had another status."""
    result = json.loads(output.splitlines()[-1])
    requests = sum(result["statuses"].values())
    assert requests - result["statuses"][str(status)] <= others, result
    return Load(requests, requests / result["seconds"], result["p99_us"])


def wrk(node, url, status, seconds=2, **options):
    return read_load(node.attempt(*wrk_command(node, url, seconds, **options)).stdout, status)


def process_ns(*processes):
    return sum(
        int(each.read_text().split()[0])
        for process in processes
        for each in Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    )


def memory_kib(process, field):
    """`field` is VmRSS for now, or VmHWM for the peak."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


@contextlib.contextmanager
def timing_bpf():
    """The kernel times every BPF program for as long as the descriptor is open."""
    sys_bpf, enable_stats = {"x86_64": 321, "aarch64": 280}[platform.machine()], 32
    descriptor = ctypes.CDLL(None).syscall(sys_bpf, enable_stats, struct.pack("I", 0), 4)
    assert descriptor >= 0
    try:
        yield
    finally:
        os.close(descriptor)


def bpf_ns(weir):
    return sum(
        json.loads(weir.node.do(f"bpftool --json prog show pinned {pin}")).get("run_time_ns", 0)
        for pin in weir.pins.glob("engine/*/programs/*")
    )
