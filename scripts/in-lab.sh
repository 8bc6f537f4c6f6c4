#!/bin/sh
# Runs a command in private network, mount and process namespaces, with a bpffs of its own.
# Whatever it attaches, pins or starts ends with it.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
export WEIR_BUILD="${WEIR_BUILD:-$root/build}" WEIR_LAB_BPFFS=/run/weir-lab PYTHONDONTWRITEBYTECODE=1
# shellcheck disable=SC2016 # The inner shell expands these.
exec unshare --net --mount --pid --mount-proc --fork --kill-child sh -euc '
    mount -t tmpfs lab /run
    mkdir "$WEIR_LAB_BPFFS"
    mount -t bpf lab "$WEIR_LAB_BPFFS"
    "$@"
    exit' in-lab "$@"
