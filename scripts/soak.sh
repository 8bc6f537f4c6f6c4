#!/bin/bash
# Runs honest and flooding clients against a gateway whose rules change and whose service is killed.
#   scripts/soak.sh [MINUTES] [--mode native|generic]    15 and native by default
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
offer_help "$@"
require_root
install_packages "${demo_packages[@]}" ethtool python3 wrk
build_weir
PYTHONPATH=tests exec scripts/in-lab.sh /usr/bin/python3 -m soak "$@"
