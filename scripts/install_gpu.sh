#!/bin/sh
# Install or upgrade ernie-vil for NVIDIA GPUs, then check the machine.
#   sh scripts/install_gpu.sh [CUDA]     CUDA names Paddle's build: cu126 (default), cu118, cu129
# It uses $PYTHON if that is set, else the active virtual or conda environment, else .venv.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
. "$root/scripts/common.sh"
cuda=${1:-cu126}
case $cuda in
    cu[0-9][0-9][0-9]) ;;
    *) echo "usage: sh scripts/install_gpu.sh [cu126]" >&2 && exit 2 ;;
esac
environment=${VIRTUAL_ENV:-${CONDA_PREFIX:-$root/.venv}}
python=${PYTHON:-$environment/bin/python}
[ -n "${PYTHON:-}" ] || [ -x "$python" ] || python3 -m venv "$environment"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Download first: if the index cannot be reached, the environment stays as it was.
sed "/^--/s/cu126/$cuda/" "$root/requirements-gpu.txt" >"$work/paddle.txt"
"$python" -m pip download --no-deps --dest "$work/wheels" -r "$work/paddle.txt"

# Both builds own the folder `paddle`, so removing one damages the other. And pip takes builds of
# one version for different CUDAs to be the same.
"$python" -m pip uninstall --yes paddlepaddle paddlepaddle-gpu
"$python" -m pip install -r "$work/paddle.txt" "$work"/wheels/*.whl

install_beside_gpu_build "$python"
"$python" -m ernie_vil doctor
