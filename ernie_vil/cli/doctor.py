"""`ernie-vil doctor`."""

import importlib.metadata
import os
import platform
import sys
from contextlib import suppress

import click

_PACKAGES = ("ernie-vil", "paddlepaddle", "paddlepaddle-gpu", "numpy", "spacy", "h5py")
_VARIABLES = ("CUDA_VISIBLE_DEVICES", "NPROC", "OMP_NUM_THREADS")


@click.command()
def doctor() -> None:
    """Check that this machine can train. Paste the output into a bug report.

    Exits with status 1 if a check fails.
    """
    try:
        from ernie_vil.app import diagnosis
        from ernie_vil.engine import devices
    except Exception as error:  # two builds over each other, or a missing driver, fail in any way
        remedy = "With a GPU, run `sh scripts/install_gpu.sh`; otherwise reinstall paddlepaddle."
        _show("Paddle", f"does not load ({type(error).__name__}: {error}). {remedy}", False)
        _show_versions()
        sys.exit(1)
    if problem := devices.build_problem():
        _show("Paddle build", problem, False)
    _show_versions()
    failed = bool(problem)
    for finding in diagnosis.findings():
        _show(*finding)
        failed |= finding.passed is False
    sys.exit(int(failed))


def _show_versions() -> None:
    _show("system", f"{platform.platform()}, Python {platform.python_version()}")
    for package in _PACKAGES:
        with suppress(importlib.metadata.PackageNotFoundError):
            _show(package, importlib.metadata.version(package))
    for variable in _VARIABLES:
        if variable in os.environ:
            _show(variable, os.environ[variable])


def _show(name: str, text: str, passed: bool | None = None) -> None:
    verdict = {None: "", True: "ok: ", False: "FAILED: "}[passed]
    click.echo(f"{name:<21} {verdict}{text}")
