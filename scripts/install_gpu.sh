#!/bin/sh
# Install or upgrade ernie-vil for NVIDIA GPUs, then check the machine.
#   sh scripts/install_gpu.sh [CUDA]     CUDA names Paddle's build: cu126 (default), cu118, cu129
# It uses $PYTHON if that is set, else the active virtual or conda environment, else .venv.
set -eu
root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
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

# The package asks for the CPU build, so its other requirements are installed by name.
"$python" -m pip install --no-deps --editable "$root"
"$python" - >"$work/others.txt" <<'PYTHON'
from importlib.metadata import requires

for requirement in requires("ernie-vil"):
    if not requirement.startswith("paddlepaddle") and "extra ==" not in requirement:
        print(requirement)
PYTHON
"$python" -m pip install -r "$work/others.txt"
"$python" -m ernie_vil doctor
