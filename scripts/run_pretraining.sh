#!/bin/sh
# Pretrain from a recipe. The same command again resumes.
#   sh scripts/run_pretraining.sh CONFIG [key=value ...]
# NPROC sets the number of processes; by default, one for each GPU in CUDA_VISIBLE_DEVICES.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
exec_ernie_vil pretrain "$@"
