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
