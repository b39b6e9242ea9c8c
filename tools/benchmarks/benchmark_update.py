"""Time clipping plus the optimiser's update, and saving its state, for one size of network.

python tools/benchmarks/benchmark_update.py [--config base] [--peer PYTHON_WITH_TORCH]
"""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

from ernie_vil.cli.main import run
from ernie_vil.core import runtime
from ernie_vil.core.files import atomic_path
from ernie_vil.engine.optimizer import Optimizer
from ernie_vil.model.config import read_config
from ernie_vil.model.encoder import Encoder
from ernie_vil.nn.weights import write_safetensors

import paddle  # isort: skip (after the package, which tunes it)

REPEATS, RATE, DECAY, GRADIENT = 6, 1e-4, 0.01, 0.01
TORCH = f"""
import json, sys, time, torch
threads, shapes = json.load(sys.stdin)
torch.set_num_threads(threads)
weights = [torch.nn.Parameter(torch.zeros(shape)) for shape in shapes]
optimizer, times = torch.optim.AdamW(weights, {RATE}, weight_decay={DECAY}, fused=True), []
for _ in range({REPEATS}):
    for weight in weights:
        weight.grad = torch.full_like(weight, {GRADIENT})
    start = time.perf_counter()
    torch.nn.utils.clip_grad_norm_(weights, 1.0)
    optimizer.step()
    optimizer.zero_grad()
    times.append(time.perf_counter() - start)
print(min(times))
"""


def best_seconds(model: paddle.nn.Layer, update: Callable[[], None]) -> float:
    times = []
    for _ in range(REPEATS):
        for weight in model.parameters():
            weight.backward(paddle.full_like(weight, GRADIENT))
        start = time.perf_counter()
        update()
        times.append(time.perf_counter() - start)
    return min(times)


def time_ours(model: paddle.nn.Layer) -> dict[str, float]:
    optimizer = Optimizer(model, DECAY, {}, shard=False)

    def update() -> None:
        squares, sources = optimizer.collect_gradients()
        optimizer.apply(RATE, sum(squares.tolist()) ** -0.5, sources.tolist())
        optimizer.release_gradients()

    seconds = best_seconds(model, update)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with atomic_path(Path(folder) / "checkpoint") as partial:
            partial.mkdir()
            write_safetensors(model, partial / "model.safetensors")
            optimizer.save(partial)
        return {"ours": seconds, "save": time.perf_counter() - start}


def time_paddle(model: paddle.nn.Layer) -> float:
    clip = paddle.nn.ClipGradByGlobalNorm(1.0)
    adamw = paddle.optimizer.AdamW(RATE, parameters=model.parameters(), grad_clip=clip)

    def update() -> None:
        adamw.step()
        adamw.clear_grad()

    return best_seconds(model, update)


@click.command()
@click.option("--config", default="base", show_default=True)
@click.option("--peer", help="A Python with PyTorch, whose fused AdamW is timed too.")
def main(config: str, peer: str | None) -> None:
    model = Encoder(read_config(config))
    seconds = {**time_ours(model), "paddle_adamw": time_paddle(model)}
    if peer:
        job = json.dumps([runtime.thread_count(), [list(w.shape) for w in model.parameters()]])
        seconds["torch"] = float(subprocess.check_output([peer, "-c", TORCH], input=job, text=True))
    size = sum(int(weight.size) for weight in model.parameters())
    click.echo(json.dumps({"parameters": size, **{k: round(v, 4) for k, v in seconds.items()}}))


if __name__ == "__main__":
    run(main)
