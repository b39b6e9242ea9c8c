import os
import sys

import pytest

from ernie_vil.app import diagnosis
from ernie_vil.core.errors import InputError
from ernie_vil.engine import devices
from tests.engine.toy import paddle
from tests.support import ROOT, ernie_vil, run

cpu_build = pytest.mark.skipif(paddle.is_compiled_with_cuda(), reason="needs Paddle's CPU build")


def program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def nvidia(tmp_path, monkeypatch):
    program(tmp_path / "nvidia-smi", "echo 'NVIDIA A100, 81920 MiB, 550.54'")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@cpu_build
def test_doctor_names_the_wrong_build_first_and_still_checks(nvidia):
    report = ernie_vil("doctor", status=1, timeout=900).stdout
    first, *rest = report.splitlines()
    assert "CPU build is installed" in first and "install_gpu.sh" in first
    assert "NVIDIA A100" in report and "FAILED" not in "".join(rest)
    assert "ok: 2 process(es) on gloo" in report and "ok: 3 steps differ" in report
    assert "ok: 3 steps with dropout differ" in report


def test_a_paddle_that_does_not_load_is_reported(tmp_path):
    (tmp_path / "paddle.py").write_text("raise ImportError('libcuda.so.1')")
    report = ernie_vil("doctor", status=1, env={"PYTHONPATH": str(tmp_path)}).stdout
    assert "libcuda.so.1" in report and "Python 3" in report


@cpu_build
def test_hiding_the_gpus_is_no_fault(nvidia, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.build_problem() is None


@cpu_build
def test_both_builds(tmp_path, monkeypatch):
    (tmp_path / "paddlepaddle_gpu-3.3.1.dist-info").mkdir()
    (tmp_path / "paddlepaddle_gpu-3.3.1.dist-info/METADATA").write_text("Name: paddlepaddle-gpu")
    monkeypatch.syspath_prepend(tmp_path)
    assert "both installed" in devices.build_problem()


def test_wrong_results_fail():
    plain = {"float32": [1.01, 2.0], "bf16": [1.01, 2.0], "fp16": [None, 2.0]}
    traces = {name: {"plain": trace, "dropout": [[1.0], [1.03]]} for name, trace in plain.items()}
    found = {"backend": "nccl", "all_reduce": [1.0, 3.0], "traces": traces}
    verdicts = [finding.passed for finding in diagnosis.compare(found, [1.0, 2.0], 2)]
    assert verdicts == [False, False, False, True, True, False, False]


@pytest.mark.parametrize(("card", "runs"), [((8, 6), True), ((7, 0), False), ((12, 0), False)])
def test_the_card_is_compared_with_the_build(card, runs):
    assert diagnosis.check_kernels(card, [75, 80, 90]).passed is runs


@pytest.mark.parametrize(("capability", "chosen"), [(6, "float32"), (7, "fp16"), (9, "bf16")])
def test_precision_follows_the_gpu(capability, chosen, monkeypatch):
    monkeypatch.setattr(devices, "on_gpu", lambda: True)
    monkeypatch.setattr(paddle.device.cuda, "get_device_capability", lambda: (capability, 0))
    assert devices.resolve_precision("auto") == chosen
    if capability < 8:
        with pytest.raises(InputError, match="no bf16"):
            devices.resolve_precision("bf16")


@pytest.mark.parametrize("reachable", [True, False])
def test_the_installer_never_asks_for_the_cpu_build(reachable, tmp_path):
    """With a Python that records pip's calls, and the requirement files that they name."""
    python = program(
        tmp_path / "python",
        f'[ "$1" = - ] && exec "{sys.executable}" -\necho "$*"\n'
        'for word; do case $word in *.txt) grep -v "^#" "$word";; esac; done\n'
        f'[ "$3" != download ] || exit {int(not reachable)}',
    )
    script, env = ROOT / "scripts/install_gpu.sh", {"PYTHON": str(python)}
    calls = run("sh", script, "cu118", env=env, status=int(not reachable)).stdout
    assert "/cu118/" in calls and "cu126" not in calls
    if not reachable:
        assert "uninstall" not in calls
        return
    installs = calls.partition("uninstall --yes paddlepaddle paddlepaddle-gpu\n")[2]
    assert "paddlepaddle-gpu>=3.3" in installs and "spacy" in installs and "--no-deps" in installs
    assert "paddlepaddle" not in installs.replace("paddlepaddle-gpu", "").replace("paddle.org", "")
