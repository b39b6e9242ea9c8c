#!/bin/sh
# Generate every kind of pretraining data, train a tiny Pix2Struct on the mixture, and score it.
#   sh scripts/pretrain_pix2struct_tiny.sh OUT_DIR [key=value ...]
# It needs the extra `make-data` and Chromium, and downloads nothing.
# The tables are printed, and saved as OUT_DIR/results.md. The same command again resumes.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
if [ $# -lt 1 ]; then
    echo "usage: sh scripts/pretrain_pix2struct_tiny.sh OUT_DIR [key=value ...]" >&2
    exit 2
fi
mkdir -p -- "$1"
cd -- "$1"
shift
recipe=$root/conf/pix2struct/tiny-mixture.yaml

# generate FOLDER ARGUMENTS
generate() {
    folder=$1
    shift
    [ -d "$folder" ] || ernie_vil pix2struct make-data "$@" --out "$folder" >&2
}

[ -d sources ] || (exec_python "$root/tools/experiments/tiny_pretraining.py" sources sources)
generate tables charts --simple --count 3000 --val 300
generate code charts --simple --target code --count 400 --val 40 --seed 1
generate maths maths --width 192 --font-sizes 12 14 --count 2000
generate reading reading sources/text.txt --characters 20 --width 192 --font-sizes 14 16 --count 3000
generate screenshots screenshots sources --size 256 144 --characters 60 --count 200 --val 40
ernie_vil pix2struct train "$recipe" "$@" >&2
tables=$(exec_python "$root/tools/experiments/tiny_pretraining.py" report "$recipe" "$@")
printf '%s\n' "$tables" | tee results.md
