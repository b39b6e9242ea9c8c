#!/bin/sh
# The paper's ablation: no pretraining, random masks and scene-graph masks, at equal steps.
#   sh scripts/ablate_flickr8k.sh DATA_DIR RUN_DIR OUT_DIR
# RUN_DIR is the OUT_DIR of train_flickr8k.sh, run with its default settings. Every arm starts from
# its aligned model, and its pretraining is the scene-graph arm.
# FINETUNE_STEPS and DEV_PHOTOS size the rest. The same command again resumes.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
[ $# -eq 3 ] || { echo "usage: sh scripts/ablate_flickr8k.sh DATA_DIR RUN_DIR OUT_DIR" >&2 && exit 2; }
run=$(readlink -f -- "$2")
out=$3
set -- "data.root=$1" "data.features=$run/features.h5" "data.splits.dev.first_images=${DEV_PHOTOS:-200}"
recipes=$root/conf/flickr8k

mkdir -p -- "$out/scene_graph"
ln -sfn "$run/pretrain" "$out/scene_graph/pretrain"
ernie_vil pretrain "$recipes/pretrain.yaml" "$@" "model.init=$run/align" masking.strategy=random \
    "train.output=$out/random/pretrain" >&2
for arm in none random scene_graph; do
    [ $arm = none ] && start=$run/align || start=$out/$arm/pretrain
    # Easy negatives, so that every arm sees the same pairs.
    ernie_vil finetune "$recipes/retrieval.yaml" "$@" "model.init=$start" "retrieval.negatives=[ei,ei]" \
        "train.steps=${FINETUNE_STEPS:-50}" "train.output=$out/$arm/retrieval" >&2
done
exec_python "$root/tools/experiments/ablation_table.py" "$recipes/retrieval.yaml" "$out" "$@"
