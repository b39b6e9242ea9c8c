#!/bin/sh
# From a fresh clone: install into .venv, then run the whole pipeline on generated scenes.
#   sh scripts/demo.sh [--out DIR]
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
use_venv
exec_ernie_vil demo "$@"
