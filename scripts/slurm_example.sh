#!/bin/sh
# Train on two nodes of eight GPUs. From the repository, with the environment active:
#   sbatch scripts/slurm_example.sh pretrain CONFIG train.output=/shared/runs/base
# The data and train.output must be on a file system that all nodes share. Five minutes before the
# time limit the run saves and stops; submit the same command again to resume.
#SBATCH --job-name=ernie-vil
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gres=gpu:8
#SBATCH --cpus-per-task=6
#SBATCH --time=24:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu
MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
MASTER_PORT=${MASTER_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
export MASTER_ADDR MASTER_PORT
# Since Slurm 22.05, srun does not inherit --cpus-per-task.
export SRUN_CPUS_PER_TASK="${SLURM_CPUS_PER_TASK:-1}"

# One task for each GPU. If one fails, Slurm ends the others, which would otherwise wait for it.
exec srun --kill-on-bad-exit=1 python -m ernie_vil "$@"
