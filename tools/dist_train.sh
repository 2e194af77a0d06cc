#!/usr/bin/env bash
# Train with several processes: tools/dist_train.sh CONFIG PROCESSES [ARGUMENT...]
# For several machines, run it on each with NNODES, NODE_RANK and MASTER_ADDR set.
set -euo pipefail
usage="usage: $0 CONFIG PROCESSES [ARGUMENT...]"
config=${1:?$usage} processes=${2:?$usage}

# torchrun would leave each process one thread, however many cores there are.
threads=$(($(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN) / processes))
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$((threads > 0 ? threads : 1))}

exec "${PYTHON:-python}" -m torch.distributed.run --nproc-per-node "$processes" \
    --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
    "$(dirname "$0")/${PSEUDOFORMER_TOOL:-train}.py" "$config" "${@:3}" --launcher pytorch
