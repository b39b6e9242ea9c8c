#!/bin/sh
# Flickr8k from photos to recall: features, scene graphs, pretraining, retrieval and evaluation.
#   sh scripts/train_flickr8k.sh DATA_DIR OUT_DIR [key=value ...]
# DATA_DIR holds images/, Flickr8k.token.txt and the train and dev lists, and is only read.
# The same command again goes on from where it stopped. Settings apply to every training stage.
# PHOTOS=600 sizes a shorter run: that many training photos, and only the first 100 of dev.
# OUT_DIR/metrics.json is for the first 100 dev photos, OUT_DIR/dev/metrics.json for all 1,000.
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
fail() {
    echo "error: $1" >&2
    exit 2
}
[ $# -ge 2 ] || fail "usage: sh scripts/train_flickr8k.sh DATA_DIR OUT_DIR [key=value ...]"
for name in images Flickr8k.token.txt Flickr_8k.trainImages.txt Flickr_8k.devImages.txt; do
    [ -e "$1/$name" ] || fail "$1/$name is missing. data/README.md says where Flickr8k comes from."
done
data=$(readlink -f -- "$1")
mkdir -p -- "$2"
out=$(readlink -f -- "$2")
shift 2
set -- "data.root=$data" "data.features=$out/features.h5" "$@"
recipes=$root/conf/flickr8k
photos=$data/images

if [ -n "${PHOTOS:-}" ]; then
    case $PHOTOS in *[!0-9]*) fail "PHOTOS is $PHOTOS. Set it to a number of photos." ;; esac
    photos=$out/photos
    mkdir -p "$photos"
    awk -v n="$PHOTOS" '{sub(/\r$/, "")} NF && FNR <= (NR == FNR ? n : 100)' \
        "$data/Flickr_8k.trainImages.txt" "$data/Flickr_8k.devImages.txt" |
        while read -r name; do ln -sf "$data/images/$name" "$photos/"; done
    set -- "data.splits.train.first_images=$PHOTOS" "$@"
fi

ernie_vil extract "$photos" --out "$out/features.h5"
ernie_vil pretrain "$recipes/align.yaml" "train.output=$out/align" "$@" >&2
ernie_vil pretrain "$recipes/pretrain.yaml" "model.init=$out/align" "train.output=$out/pretrain" "$@" >&2
ernie_vil finetune "$recipes/retrieval.yaml" "model.init=$out/pretrain" "train.output=$out/retrieval" "$@" >&2
set -- evaluate "$recipes/retrieval.yaml" --model "$out/retrieval" "$@"
[ -n "${PHOTOS:-}" ] || ernie_vil "$@" --split dev "train.output=$out/dev" >&2
ernie_vil "$@" --split dev100 "train.output=$out"
