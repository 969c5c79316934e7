#!/usr/bin/env bash
# Train on several whole nodes, and requeue until the run is done. Submit it from the checkout:
#
#   sbatch --nodes=4 --gpus-per-node=8 launch/slurm_multi_node.sh --data data/clips --out runs/clips
#
#SBATCH --job-name=tivgan
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

source "${TIVGAN_HOME:-$SLURM_SUBMIT_DIR}/launch/slurm/job.sh"
