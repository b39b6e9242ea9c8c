#!/bin/sh
# LiLT on FUNSD with and without layout, and then its layout stream on Chinese forms.
#   sh scripts/train_funsd.sh FUNSD_DIR OUT_DIR [XFUND_DIR]
# FUNSD_DIR holds training_data/ and testing_data/; XFUND_DIR holds train.json and val.json.
# The table is printed, and saved as OUT_DIR/results.md. The same command again resumes.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
if [ $# -lt 2 ] || [ $# -gt 3 ]; then
    echo "usage: sh scripts/train_funsd.sh FUNSD_DIR OUT_DIR [XFUND_DIR]" >&2
    exit 2
fi
funsd=$1 out=$2 xfund=${3:-}
for folder in "$funsd/testing_data" ${xfund:+"$xfund"}; do
    [ -d "$folder" ] || { echo "error: $folder: no such folder" >&2; exit 2; }
done

# experiment NAME RECIPE DATA_DIR TEST_PAGES [key=value ...]
experiment() {
    run=$out/$1 recipe=$root/conf/lilt/$2.yaml data=$3 pages=$3/$4
    shift 4
    ernie_vil lilt train "$recipe" "data.root=$data" "train.output=$run" "$@" >&2
    scores=$(exec_ernie_vil lilt evaluate --model "$run/last" "$pages")
    printf '%s\n' "$scores" >"$run/metrics.json"
}

on_funsd() {
    name=$1
    shift
    experiment "$name" funsd_small "$funsd" testing_data "$@"
}

on_funsd none inputs.boxes=none
on_funsd word inputs.boxes=word
on_funsd segment inputs.boxes=segment
if [ -n "$xfund" ]; then
    [ -d "$out/multilingual" ] || ernie_vil lilt join "$out/segment/last" \
        sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 \
        --layers 4 --out "$out/multilingual" >&2
    experiment xfund xfund_small "$xfund" val.json "model.init=$out/multilingual"
fi
on_funsd plain inputs.boxes=segment model.neighbours=false
on_funsd given inputs.boxes=given inputs.order=given
table=$(exec_python "$root/tools/experiments/funsd_table.py" "$out")
printf '%s\n' "$table" | tee "$out/results.md"
