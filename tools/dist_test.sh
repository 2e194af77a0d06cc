#!/usr/bin/env bash
# Test with several processes: tools/dist_test.sh CONFIG CHECKPOINT PROCESSES [ARGUMENT...]
set -euo pipefail
usage="usage: $0 CONFIG CHECKPOINT PROCESSES [ARGUMENT...]"
PSEUDOFORMER_TOOL=test exec bash "$(dirname "$0")/dist_train.sh" "${1:?$usage}" "${3:?$usage}" "$2" "${@:4}"
