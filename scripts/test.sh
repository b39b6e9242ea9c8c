#!/bin/sh
# From a fresh clone: install into .venv, then run the linters and the tests.
#   sh scripts/test.sh [PYTEST ARGUMENTS]
set -eu
root=$(dirname -- "$(dirname -- "$(readlink -f -- "$0")")")
. "$root/scripts/common.sh"
use_venv test
cd "$root"
PATH=$root/.venv/bin:$PATH
unset PYTHON
ruff check
ruff format --check
mypy
lint-imports
OMP_NUM_THREADS=1 exec pytest -q -n auto --dist worksteal "$@"
