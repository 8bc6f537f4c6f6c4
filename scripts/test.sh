#!/bin/bash
# Installs what the tests need, builds, and runs them all. Arguments go to ctest.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
require_root
build_with_tests all
build_releases
install_traefik
ctest --test-dir build --output-on-failure --no-tests=error "$@"
