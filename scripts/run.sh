#!/bin/bash
# Installs what weir needs and builds it. Then shows it at work in private namespaces, or with
# arguments, passes them to `weir run`.
caller=$PWD
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
require_root
build_weir
if (($# > 0)); then
    weir=$PWD/build/weir
    cd "$caller"
    exec "$weir" run "$@"
fi
install_packages "${demo_packages[@]}"
exec scripts/in-lab.sh scripts/demo.sh
