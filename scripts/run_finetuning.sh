#!/bin/sh
# Fine-tune with the original's arguments and files: see docs/original.md.
#   sh run_finetuning.sh TASK MODEL_CONF VOCAB CONFIG PARAMS [key=value ...]
# NPROC sets the number of processes; by default, one for each GPU in CUDA_VISIBLE_DEVICES.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
exec_ernie_vil run-finetuning "$@"
