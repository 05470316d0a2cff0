#!/bin/bash
# A worker for the GPUs of one allocation, which ends when the fleet has no work for it. Export
# TUNEYARD_COORDINATOR, TUNEYARD_COORDINATOR_KEY and TUNEYARD_KEY, and then:
#   sbatch --array=1-8 --partition=gpu deploy/slurm/worker.sbatch --label cluster
#SBATCH --job-name=tuneyard-worker
#SBATCH --nodes=1
#SBATCH --gpus-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@90
#SBATCH --requeue
set -euo pipefail

# The cache holds only binaries here, and belongs on the node's own disk. With exec, the worker is
# the process that gets the signal to drain.
exec tuneyard worker --device "${TUNEYARD_DEVICE:-cuda}" --cache "${TMPDIR:-/tmp}/tuneyard-$UID" \
  --drain-timeout 60s --exit-when-idle 10m "$@"
