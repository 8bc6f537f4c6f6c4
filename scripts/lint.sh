#!/bin/bash
# Checks the formatting and runs the linters on all code. Any warning is an error.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
install_packages clang-format clang-tidy flake8 shellcheck

mapfile -t sources < <(find bpf include userspace tests -name '*.[ch]' -o -name '*.cpp')
clang-format --dry-run --Werror "${sources[@]}"
shellcheck --external-sources .ci/run scripts/*.sh tests/vm/*.sh packaging/weir.bash packaging/debian/*
flake8

build_with_tests all
tidy_c() { clang-tidy --quiet --config-file=bpf/.clang-tidy "$1" -- -std=gnu11 -Iinclude -Ibpf -idirafter "/usr/include/$(gcc -print-multiarch)" "${@:2}"; }
tidy_c bpf/weir.bpf.c -target bpf -O2
tidy_c tests/bench/rivals.bpf.c -target bpf -O2
tidy_c tests/fuzz/parse_and_frame.c
printf '%s\n' "${sources[@]}" | grep '\.cpp$' |
    xargs -P "$(nproc)" -n 1 clang-tidy --quiet -p build 2> >(grep -v 'warnings generated' >&2)
