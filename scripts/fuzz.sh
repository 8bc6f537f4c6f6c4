#!/bin/bash
# Fuzzes the packet parser and the HTTP framer under ASan and UBSan, for SECONDS or ten minutes.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
build_with_tests build_fuzzer
mkdir -p build/corpus
exec build/fuzzer -dict=tests/fuzz/http.dict -max_len=3000 -max_total_time="${1:-600}" -artifact_prefix=build/ build/corpus
