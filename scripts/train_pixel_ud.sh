#!/bin/sh
# Train a small PIXEL tagger on one treebank file, and score it on another beside a lookup.
#   sh scripts/train_pixel_ud.sh TRAIN.conllu TEST.conllu OUT_DIR [key=value ...]
# Chinese needs the extra `cjk`. The table is printed, and saved as OUT_DIR/results.md.
# The same command again resumes.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
if [ $# -lt 3 ]; then
    echo "usage: sh scripts/train_pixel_ud.sh TRAIN.conllu TEST.conllu OUT_DIR [key=value ...]" >&2
    exit 2
fi
train=$1 test=$2 out=$3
shift 3
[ -f "$test" ] || { echo "error: $test: no such file" >&2; exit 2; }

ernie_vil pixel train "$root/conf/pixel/pos_small.yaml" \
    "data.train=$train" data.held_out=0 "train.output=$out" "$@" >&2
table=$(exec_python "$root/tools/experiments/pixel_ud_table.py" "$out" "$train" "$test")
printf '%s\n' "$table" | tee "$out/results.md"
