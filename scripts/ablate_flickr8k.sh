#!/bin/sh
# The paper's ablation: no pretraining, random masks and scene-graph masks, at equal steps.
#   sh scripts/ablate_flickr8k.sh DATA_DIR RUN_DIR OUT_DIR
# RUN_DIR is the OUT_DIR of train_flickr8k.sh, whose features and aligned start every arm shares.
# PRETRAIN_STEPS, FINETUNE_STEPS, DEV_PHOTOS and SEED size it. The same command again resumes.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
[ $# -eq 3 ] || { echo "usage: sh scripts/ablate_flickr8k.sh DATA_DIR RUN_DIR OUT_DIR" >&2 && exit 2; }
run=$(readlink -f -- "$2")
out=$3
set -- "data.root=$1" "data.features=$run/features.h5" "train.seed=${SEED:-0}" \
    "data.splits.dev.first_images=${DEV_PHOTOS:-200}"
recipes=$root/conf/flickr8k

for arm in scene_graph random none; do
    start=$run/align
    if [ $arm != none ]; then
        ernie_vil pretrain "$recipes/pretrain.yaml" "$@" "model.init=$start" "masking.strategy=$arm" \
            "train.steps=${PRETRAIN_STEPS:-200}" "train.output=$out/$arm/pretrain" >&2
        start=$out/$arm/pretrain
    fi
    ernie_vil finetune "$recipes/retrieval.yaml" "$@" "model.init=$start" \
        "train.steps=${FINETUNE_STEPS:-50}" "train.output=$out/$arm/retrieval" >&2
done
exec_python "$root/tools/ablation_table.py" "$recipes/retrieval.yaml" "$out" "$@"
