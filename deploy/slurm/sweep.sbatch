#!/usr/bin/env bash
# A sweep that outlives its wall time: shortly before the limit it commits, requeues itself and
# then resumes. The arguments are those of `sweep run`, and `sweep` must be on the PATH.
#
#   sbatch --cpus-per-task 32 sweep.sbatch spec.toml -o cube.zarr          on one node
#   sbatch sweep.sbatch spec.toml -o cube.zarr --cluster slurm --workers 8  with worker jobs
#
#SBATCH --job-name=sweep
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
set -u

for argument in "$@"; do
    if [ "$argument" = --overwrite ]; then
        echo "error: with --overwrite, every requeue would start again from nothing" >&2
        exit 2
    fi
done

sweep run "$@" &
driver=$!
trap 'kill -TERM "$driver"; wait "$driver" && exit; scontrol requeue "$SLURM_JOB_ID"; exit' USR1
# Pre-emption sends TERM and requeues by itself. Stay until the driver has cleaned up.
trap 'kill -TERM "$driver"; wait "$driver"; exit' TERM
wait "$driver"
