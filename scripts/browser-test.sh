#!/bin/bash
# Runs the tests that need a browser, which is too large an install for every run.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
require_root
install_packages chromium
build_with_tests weir
exec scripts/e2e.sh -m slow "$@"
