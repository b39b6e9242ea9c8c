#!/bin/sh
# Rebuild the ready model, and measure it beside the towers.
#   sh scripts/train_ready.sh FLICKR8K_DIR COCO_SAMPLE_DIR COCO_DEV_DIR OUT_DIR
# The model is OUT_DIR/ready, and the tables are OUT_DIR/results.md. docs/ready-model.md says what
# the three folders hold. They are only read, and COCO_DEV_DIR only to measure.
# The same command again goes on from where it stopped. PHOTOS sets how many of Flickr8k's 6,000
# training photos are used.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
[ $# -eq 4 ] || {
    echo "usage: sh scripts/train_ready.sh FLICKR8K_DIR COCO_SAMPLE_DIR COCO_DEV_DIR OUT_DIR" >&2
    exit 2
}
for folder in "$1" "$2" "$3"; do
    [ -d "$folder/images" ] || { echo "error: $folder: holds no images/" >&2; exit 2; }
done
mkdir -p -- "$4"
flickr=$(readlink -f -- "$1") coco=$(readlink -f -- "$2") dev=$(readlink -f -- "$3")
out=$(readlink -f -- "$4")
recipes=$root/conf/ready

# extract PHOTOS STORE [OPTIONS]
extract() {
    photos=$1 store=$out/features/$2.h5
    shift 2
    ernie_vil extract "$photos" --out "$store" --encoder google/siglip2-base-patch16-224 "$@" >&2
}

# on_captions RECIPE RUN [key=value ...]
on_captions() {
    recipe=$recipes/$1.yaml run=$out/$2
    shift 2
    ernie_vil pretrain "$recipe" "data.root=$out/flickr8k" "train.output=$run" \
        "data.features=$out/features/flickr8k-train.h5" "$@" >&2
}

# on_coco RECIPE STORE
on_coco() {
    ernie_vil finetune "$recipes/$1.yaml" "model.init=$out/pretrain" "data.root=$coco" \
        "data.features=$out/features/$2.h5" "train.output=$out/$1" >&2
}

(exec_python "$root/tools/experiments/ready_model.py" prepare "$flickr" "$coco" "$out" "${PHOTOS:-3000}")
for name in flickr8k-train flickr8k-dev vqa; do
    extract "$out/photos/$name" $name --detector none --min-regions 16
done
extract "$dev/images" coco-dev --detector none --min-regions 16
extract "$out/photos/referring" referring --size 448 --min-regions 4 --max-regions 12 --crops

on_captions align align
on_captions pretrain pretrain "model.init=$out/align"
on_coco vqa vqa
on_coco refcoco referring
(exec_python "$root/tools/experiments/ready_model.py" assemble "$out")

# The ablation's two other arms.
set -- "model.init=$out/align" signal.false_captions=null signal.questions=0
on_captions pretrain masks "$@"
on_captions pretrain no-graphs "$@" pretraining.masked_weight=0

tables=$(exec_python "$root/tools/experiments/ready_table.py" "$flickr" "$coco" "$dev" "$out")
printf '%s\n' "$tables" | tee "$out/results.md"
