#!/usr/bin/env bash
# Train on one node, and requeue until the run is done. Submit it from the checkout:
#
#   sbatch --gpus-per-node=4 --cpus-per-task=32 launch/slurm_one_node.sh --data data/clips --out runs/clips
#
#SBATCH --job-name=tivgan
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

source "${TIVGAN_HOME:-$SLURM_SUBMIT_DIR}/launch/slurm/job.sh"
