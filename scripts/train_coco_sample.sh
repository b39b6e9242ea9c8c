#!/bin/sh
# VQA and referring expressions on a sample of COCO, with and without pretraining, against baselines.
#   sh scripts/train_coco_sample.sh DATA_DIR PRETRAINED OUT_DIR
# DATA_DIR holds images/, vqa_{train,val}_{questions,annotations}.json and refer_{train,val}.jsonl.
# PRETRAINED is a small model that was pretrained on the features of `ernie-vil extract`.
# The tables are printed, and saved as OUT_DIR/results.md. The same command again resumes.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
if [ $# -ne 3 ]; then
    echo "usage: sh scripts/train_coco_sample.sh DATA_DIR PRETRAINED OUT_DIR" >&2
    exit 2
fi
for folder in "$1" "$2"; do
    [ -d "$folder" ] || { echo "error: $folder: no such folder" >&2; exit 2; }
done
mkdir -p -- "$3"
data=$(readlink -f -- "$1") pretrained=$(readlink -f -- "$2") out=$(readlink -f -- "$3")

# with_data COMMAND TASK_FOLDER [ARGUMENTS]
with_data() (
    command=$1 recipe=$root/conf/$2/small.yaml
    shift 2
    exec_ernie_vil "$command" "$recipe" "data.root=$data" "data.features=$out/features.h5" "$@" >&2
)

# score TASK_FOLDER RUN SPLIT [key=value ...]
score() {
    task=$1 run=$out/$2 split=$3
    shift 3
    with_data evaluate "$task" --model "$run" --split "$split" --out "$run/$split/result.json" "$@"
}

# experiment NAME [key=value ...]: both tasks, from the model that the settings name.
experiment() {
    name=$1
    shift
    with_data finetune vqa "train.output=$out/vqa-$name" "$@"
    score vqa "vqa-$name" val
    score vqa "vqa-$name" shuffled "data.splits.shuffled=$out/shuffled.jsonl"
    with_data finetune refcoco_plus "train.output=$out/refcoco-$name" "$@"
    score refcoco_plus "refcoco-$name" val
}

(exec_python "$root/tools/experiments/coco_sample.py" shuffle "$data" "$out")
(exec_ernie_vil extract "$data/images" --out "$out/features.h5" >&2)
experiment pretrained "model.init=$pretrained"
experiment scratch model.init=null model.config=small \
    model.text_encoder=sentence-transformers/all-MiniLM-L6-v2
tables=$(exec_python "$root/tools/experiments/coco_sample.py" table "$data" "$out")
printf '%s\n' "$tables" | tee "$out/results.md"
