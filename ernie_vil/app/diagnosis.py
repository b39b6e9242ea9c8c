"""The checks behind `ernie-vil doctor`: the devices pretrain a narrow model as the CPU does.

They run in workers of their own, so a crash or a hang in a driver still ends in a report.
"""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ernie_vil.nn  # noqa: F401  (tunes the process before Paddle is imported)

# isort: split
import paddle

from ernie_vil.app.scenes import write_scenes
from ernie_vil.core import runtime
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json, write_json
from ernie_vil.engine import devices, launcher, processes
from ernie_vil.engine.history import read_metrics, read_validations
from ernie_vil.engine.settings import Precision
from ernie_vil.tasks import workflows

_STEPS, _TIMEOUT_SECONDS = 3, 600
_TOLERANCES = {"float32": 5e-3, "fp16": 2e-2, "bf16": 5e-2}  # TF32 has fp16's 10 bits, bf16 7
# Heads of 64 and of 128 values, as in the published sizes. Each takes its own attention kernel.
_NETWORK = {
    "hidden_size": 128, "num_attention_heads": 2, "num_hidden_layers": 2,
    "v_hidden_size": 128, "v_num_attention_heads": 1,
    "co_hidden_size": 128, "co_num_attention_heads": 1,
    "t_biattention_id": [1], "v_biattention_id": [0], "initializer_range": 0.02,
}  # fmt: skip


class Finding(NamedTuple):
    name: str
    text: str
    passed: bool | None = None
    """None for a plain fact."""


def findings() -> Iterator[Finding]:
    gpus = devices.gpu_count()
    if paddle.is_compiled_with_cuda():
        version = paddle.version
        libraries = f"CUDA {version.cuda()}, cuDNN {version.cudnn()}, NCCL {version.nccl()}"
        yield Finding("libraries", libraries)
        for capability in {paddle.device.cuda.get_device_capability(gpu) for gpu in range(gpus)}:
            yield check_kernels(capability, version.cuda_archs())
    for index, gpu in enumerate(devices.nvidia_gpus()):
        yield Finding(f"GPU {index}", gpu)
    yield Finding("device", f"{gpus} GPU(s) visible to Paddle" if gpus else "CPU")
    yield Finding("threads", f"{runtime.thread_count()} on {runtime.core_count()} cores")
    yield from _group_findings(processes.wanted_count() if gpus else 2)


def check_kernels(capability: tuple[int, int], built_for: Sequence[int]) -> Finding:
    """A kernel runs on cards of its own generation, from its minor version on."""
    major, minor = capability
    text = f"compute capability {major}.{minor}; this Paddle is built for {list(built_for)}"
    if any(arch // 10 == major and arch % 10 <= minor for arch in built_for):
        return Finding("kernels", text, True)
    return Finding("kernels", f"{text}. Give scripts/install_gpu.sh another CUDA version.", False)


def compare(found: Mapping[str, Any], expected: Sequence[float], count: int) -> Iterator[Finding]:
    """Judge what `count` workers found against one CPU process's losses and gradient norms."""
    right = found["all_reduce"] == [count * (count + 1) / 2] * 2
    yield Finding("all-reduce", f"{count} process(es) on {found['backend']}", right)
    for precision, traces in found["traces"].items():
        for name, text, one, other in (
            ("training", "steps differ from one CPU process's", traces["plain"], expected),
            ("resuming", "steps with dropout differ from unbroken ones", *traces["dropout"]),
        ):
            # A skipped step has no loss, which becomes NaN.
            difference = np.abs(np.array(one, float) / np.array(other, float) - 1).max()
            limit = _TOLERANCES[precision]
            text = f"{_STEPS} {text} by {difference:.0e} (limit {limit:g})"
            yield Finding(f"{name}, {precision}", text, bool(difference <= limit))
    if len(found["traces"]) == 1:
        yield Finding("mixed precision", "not checked: this device has none")


def _group_findings(count: int) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_scenes(folder / "scenes", 12, 4)
        paddle.set_device("cpu")
        expected = _trace(folder, "cpu", "float32")
        try:
            command = [sys.executable, "-m", __name__, name]
            status = launcher.run_workers(command, count, _TIMEOUT_SECONDS)
            problem = f"they ended with status {status}; see their message above" if status else ""
        except InputError as error:
            problem = error.problem
        if problem:
            yield Finding("workers", problem, False)
        else:
            yield from compare(read_json(folder / "found.json"), expected, count)


def _trace(folder: Path, name: str, precision: Precision, *overrides: str) -> list[Any]:
    """Run `pretrain` as a user would. Returns its losses, gradient norms and held-out loss."""
    scenes, run = folder / "scenes", folder / f"{name}-{precision}"
    splits = {"train": "train.tsv", "dev": "dev.tsv"}
    values = {
        "task": "pretrain",
        "model": {"config": "tiny", "vocab": scenes / "vocab.txt", "network": _NETWORK},
        "data": {"root": scenes, "features": "features.h5", "splits": splits, "validation": "dev"},
        "pretraining": {"contrast": True},
        "train": {"output": run, "steps": _STEPS, "batch_size": 16, "precision": precision},
    }
    logging.getLogger("ernie_vil").setLevel(logging.ERROR)
    workflows.train(workflows.make_recipe(values, ["model.dropout=0", *overrides]))
    steps = [row.get(key) for row in read_metrics(run) for key in ("loss", "gradient_norm")]
    return [*steps, read_validations(run)[-1]["score"]]


def _traces(folder: Path, precision: Precision) -> dict[str, Any]:
    """A GPU draws other dropout masks than a CPU, so those runs are held to each other."""
    dropout = "model.dropout=0.1", "train.accumulation=2"
    frugal = *dropout, "train.recompute=true", "train.shard_optimizer=true"
    _trace(folder, "resumed", precision, *frugal, "train.steps=1")
    return {
        "plain": _trace(folder, "plain", precision),
        "dropout": [
            _trace(folder, "resumed", precision, *frugal),
            _trace(folder, "unbroken", precision, *dropout),
        ],
    }


def _work(folder: Path) -> None:
    processes.join()
    total = processes.add_up(paddle.full([1 << 22], processes.rank() + 1.0))
    precisions: list[Precision] = ["float32", devices.resolve_precision("auto")]
    found = {
        "backend": os.environ["PADDLE_DISTRI_BACKEND"],
        "all_reduce": [total.min().item(), total.max().item()],
        "traces": {each: _traces(folder, each) for each in dict.fromkeys(precisions)},
    }
    if processes.rank() == 0:
        write_json(folder / "found.json", found)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
