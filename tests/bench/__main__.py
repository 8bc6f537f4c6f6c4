import argparse
import importlib
import json
import sys

from lab.weir import BUILD

from .results import table

SECTIONS = ["packet_rules", "rejections", "lossy_path", "stats", "fleet"]

parser = argparse.ArgumentParser(prog="scripts/bench.sh", description="Prints a table, and writes build/bench.json.")
parser.add_argument("--only", action="append", choices=SECTIONS, help="run just this section; repeatable")
arguments = parser.parse_args()

comparisons = []
for section in arguments.only or SECTIONS:
    print(f"measuring {section}", file=sys.stderr)
    comparisons += importlib.import_module(f".{section}", __package__).measure()
print(table(comparisons))
(BUILD / "bench.json").write_text(json.dumps([each.as_json() for each in comparisons], indent=1))
