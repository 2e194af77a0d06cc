#!/usr/bin/env bash
# Train under Slurm: tools/slurm_train.sh PARTITION JOB_NAME CONFIG [ARGUMENT...]
# GPUS is the number of processes. With GPUS_PER_NODE=0 they run on CPUs. SRUN_ARGS go to srun.
set -euo pipefail
usage="usage: $0 PARTITION JOB_NAME CONFIG [ARGUMENT...]"
partition=${1:?$usage} job=${2:?$usage} config=${3:?$usage}
processes=${GPUS:-8}
per_node=${GPUS_PER_NODE:-$((processes < 8 ? processes : 8))}

read -ra options <<<"--kill-on-bad-exit=1 ${SRUN_ARGS:-}"
if ((per_node > 0)); then
    options+=("--gres=gpu:$per_node" "--ntasks-per-node=$per_node")
fi
export MASTER_PORT=${MASTER_PORT:-$((12000 + RANDOM % 20000))}

exec srun --partition "$partition" --job-name "$job" --ntasks "$processes" --cpus-per-task "${CPUS_PER_TASK:-5}" \
    "${options[@]}" "${PYTHON:-python}" -u "$(dirname "$0")/train.py" "$config" "${@:4}" --launcher slurm
