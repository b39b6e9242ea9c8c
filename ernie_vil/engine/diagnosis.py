"""The checks behind `ernie-vil doctor`: the devices train a few steps, and must match the CPU.

They run in workers of their own, so a crash or a hang in a driver still ends in a report.
"""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import paddle

from ernie_vil.core import runtime
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json, write_json
from ernie_vil.engine import devices, launcher, processes
from ernie_vil.engine.settings import Precision, TrainSettings
from ernie_vil.engine.stepper import Stepper
from ernie_vil.engine.task import Batch, Peers, Task
from ernie_vil.nn.attention import Attention
from ernie_vil.nn.block import Block
from ernie_vil.nn.layers import Embedding, Linear
from ernie_vil.nn.sequences import Sequences

_STEPS, _WORDS, _WIDTH, _TIMEOUT_SECONDS = 3, 96, 128, 300
_TOLERANCES = {"float32": 2e-3, "fp16": 2e-2, "bf16": 5e-2}  # 23, 10 and 7 bits of mantissa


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
    for index, gpu in enumerate(devices.nvidia_gpus()):
        yield Finding(f"GPU {index}", gpu)
    yield Finding("device", f"{gpus} GPU(s) visible to Paddle" if gpus else "CPU")
    yield Finding("threads", f"{runtime.thread_count()} on {runtime.core_count()} cores")
    yield from _group_findings(processes.wanted_count() if gpus else 2)


def compare(found: Mapping[str, Any], expected: Sequence[float], count: int) -> Iterator[Finding]:
    """Judge what `count` workers found against one CPU process's losses and gradient norms."""
    right = found["all_reduce"] == [count * (count + 1) / 2] * 2
    yield Finding("all-reduce", f"{count} process(es) on {found['backend']}", right)
    for precision, trace in found["traces"].items():
        difference, limit = np.abs(np.divide(trace, expected) - 1).max(), _TOLERANCES[precision]
        text = f"{_STEPS} steps differ from one CPU process's by {difference:.0e} (limit {limit:g})"
        yield Finding(f"training, {precision}", text, bool(difference <= limit))
    if len(found["traces"]) == 1:
        yield Finding("mixed precision", "not checked: this device has none")


def _group_findings(count: int) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "found.json"
        command = [sys.executable, "-m", __name__, str(report)]
        try:
            status = launcher.run_workers(command, count, _TIMEOUT_SECONDS)
            problem = f"they ended with status {status}; see their message above" if status else ""
        except InputError as error:
            problem = error.problem
        if problem:
            yield Finding("workers", problem, False)
            return
        found = read_json(report)
    paddle.set_device("cpu")
    yield from compare(found, _trace("float32"), count)


class _Probe(Task[int, list[np.ndarray]]):
    """Two of the product's blocks learn to repeat random words."""

    loss_names = ("words",)

    def __init__(self) -> None:
        attention = (Attention(_WIDTH, _WIDTH, _WIDTH, 2, 0.0) for _ in range(2))
        blocks = [Block(layer, 2 * _WIDTH, 0.0) for layer in attention]
        layers = [Embedding(_WORDS, _WIDTH), *blocks, Linear(_WIDTH, _WORDS)]
        self.model = paddle.nn.LayerList(layers)
        random = np.random.default_rng(0)
        for weight in self.model.parameters():
            if weight.ndim == 2:
                weight.set_value(random.normal(0, 0.1, weight.shape).astype(np.float32))

    def plan(self, step: int) -> Sequence[int]:
        return range(16)

    def collate(self, examples: Sequence[int]) -> Batch[list[np.ndarray]]:
        texts = [np.random.default_rng(seed).integers(_WORDS, size=5 + seed) for seed in examples]
        return Batch(texts, {"words": sum(map(len, texts))}, len(texts))

    def losses(self, inputs: list[np.ndarray], peers: Peers) -> Mapping[str, paddle.Tensor]:
        embedding, *blocks, head = self.model
        words = paddle.to_tensor(np.concatenate(inputs))
        sequences = Sequences.of(np.array([len(text) for text in inputs]))
        states = embedding(words)
        for block in blocks:
            states = block(states, sequences, states, sequences)
        logits = head(states).astype("float32")
        return {"words": paddle.nn.functional.cross_entropy(logits, words, reduction="sum")}

    def save(self, folder: Path) -> None:
        raise NotImplementedError("the probe is never saved")

    restore = save


def _trace(precision: Precision) -> list[float]:
    task = _Probe()
    settings = TrainSettings(output=Path(), steps=_STEPS, learning_rate=1e-3, precision=precision)
    stepper = Stepper(task, settings)
    examples = processes.share_of(task.plan(0), processes.rank(), processes.count())
    batches = [task.collate(examples)] if examples else []
    updates = [stepper.update(step, batches) for step in range(_STEPS)]
    return [value for update in updates for value in (update.loss, update.gradient_norm)]


def _work(report: Path) -> None:
    processes.join()
    total = processes.add_up(paddle.full([1 << 22], processes.rank() + 1.0))
    precisions: list[Precision] = ["float32", devices.resolve_precision("auto")]
    found = {
        "backend": os.environ["PADDLE_DISTRI_BACKEND"],
        "all_reduce": [total.min().item(), total.max().item()],
        "traces": {precision: _trace(precision) for precision in dict.fromkeys(precisions)},
    }
    if processes.rank() == 0:
        write_json(report, found)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
