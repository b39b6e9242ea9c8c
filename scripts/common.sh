# Sourced by the scripts beside it, which set $root to the clone.

# Become `ernie-vil ARGUMENTS`, so that signals reach it. The package is looked for in $PYTHON if
# that is set; else on PATH, in the active Python, and last in the clone's .venv.
exec_ernie_vil() {
    [ -z "${PYTHON:-}" ] && command -v ernie-vil >/dev/null && exec ernie-vil "$@"
    exec_python -m ernie_vil "$@"
}

# Become `python ARGUMENTS`, in a Python that has the package.
exec_python() {
    if [ -n "${PYTHON:-}" ]; then
        exec_with "$PYTHON" "$@"
    else
        for python in python python3 "$root/.venv/bin/python"; do
            exec_with "$python" "$@"
        done
    fi
    echo "error: ernie-vil is not installed${PYTHON:+ for $PYTHON}" >&2
    echo "Activate its environment, or install it: python3 -m pip install '$root'" >&2
    exit 2
}

# Returns only if the Python in $1 lacks the package. An import would not tell: from inside the
# clone, it works without the dependencies.
exec_with() {
    python=$1
    shift
    if "$python" -c 'import importlib.metadata as m; m.version("ernie-vil")' 2>/dev/null; then
        exec "$python" "$@"
    fi
}

# Run `ernie-vil ARGUMENTS` as one stage of several. A stop request reaches it, so that it saves.
ernie_vil() {
    (exec_ernie_vil "$@") &
    stage=$!
    trap 'kill -TERM "$stage" 2>/dev/null; wait "$stage"; exit 143' INT TERM HUP
    wait "$stage"
}

# Make the clone's .venv, and install the package with the extras in $1 whenever they change.
use_venv() {
    PYTHON=$root/.venv/bin/python
    [ -x "$PYTHON" ] || python3 -m venv "$root/.venv"
    stamp=$root/.venv/installed-${1:-plain}.toml
    cmp -s "$root/pyproject.toml" "$stamp" && return
    if "$PYTHON" -m pip show -q paddlepaddle-gpu 2>/dev/null; then
        install_beside_gpu_build "$PYTHON" "${1:-}" >&2
    else
        "$PYTHON" -m pip install -q -e "$root${1:+[$1]}" >&2
    fi
    cp "$root/pyproject.toml" "$stamp"
}

# Install the package, with the extra in $2, for the Python in $1. It asks for Paddle's CPU build,
# which would overwrite the GPU build, so its other requirements are installed by name.
install_beside_gpu_build() {
    "$1" -m pip install --no-deps --editable "$root"
    listing=$(mktemp -d)
    EXTRA=${2:-} "$1" - >"$listing/others.txt" <<'PYTHON'
import os
from importlib.metadata import requires

for requirement in requires("ernie-vil"):
    name, _, extra = requirement.partition("; extra == ")
    if not name.startswith("paddlepaddle") and extra.strip("'\"") in ("", os.environ["EXTRA"]):
        print(name)
PYTHON
    "$1" -m pip install -r "$listing/others.txt"
    rm -r "$listing"
}
