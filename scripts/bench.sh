#!/bin/bash
# Measures weir beside its peers, in private namespaces. --help lists the sections.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
require_root
install_packages haproxy iptables libnginx-mod-http-lua lua-nginx-redis python3-matplotlib wrk
build_with_tests all
PYTHONPATH=tests exec scripts/in-lab.sh /usr/bin/python3 -m bench "$@"
