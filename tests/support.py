"""Paths and helpers shared by the tests."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "tests" / "reference_run"
SHARED = ROOT.parent / "shared"


def run(*command, status=0, env=None, **options):
    """Run a program with this Python first on PATH, and check its exit status."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        env={**os.environ, "PATH": path, **(env or {})},
        **options,
    )
    assert result.returncode == status, result.stderr[-3000:]
    assert "Traceback" not in result.stderr, result.stderr[-3000:]
    return result


def ernie_vil(*arguments, **options):
    return run(sys.executable, "-m", "ernie_vil", *arguments, **options)
