"""The XDP program alone, by BPF_PROG_TEST_RUN."""

import json
import subprocess

from lab.weir import BUILD

from .results import Comparison

LOADS = {"one": ("1 source", 1.8), "many": ("65,536 sources", 4), "new": ("every source new", 6)}


def measure():
    ns = json.loads(subprocess.check_output(BUILD / "bench_packets"))
    for cpus, where in (1, "one CPU"), (2, "two CPUs"):
        for load, (name, target) in LOADS.items():
            yield Comparison(f"Packet rule, {name}, {where}", "ns", ns[f"weir/{load}/{cpus}"],
                             "textbook LRU", ns[f"textbook/{load}/{cpus}"], target)
    yield Comparison("A packet that matches no rule", "ns", ns["weir/unmatched/1"],
                     "XDP_PASS only", ns["only_pass/unmatched/1"], 1 / 1.3)
    yield Comparison("One of 256 rules, 100,000 networks allowed", "ns", ns["weir/crowded/1"],
                     "that rule alone", ns["weir/one/1"], 1 / 1.3)
    yield Comparison("One source on two CPUs at once", "Mpps", [2000 / each for each in ns["weir/one/2"]],
                     "one CPU", [1000 / each for each in ns["weir/one/1"]], 1.9, more_is_better=True)
