#!/bin/sh
# Runs the end-to-end tests on what is already built. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
exec scripts/in-lab.sh /usr/bin/python3 -m pytest "$@"
