"""A small task with all that makes splitting hard, and a command that trains it.

Its heads alternate, one part of its loss is rare, its counts differ by example, and its
contrastive part compares every example with the rest of the global batch.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import click
import numpy as np
from safetensors.numpy import load_file, save_file

from ernie_vil.cli.main import run
from ernie_vil.core.errors import InputError
from ernie_vil.engine import launcher, liveness, processes
from ernie_vil.engine.history import read_metrics
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.engine.task import Batch, Task, Validation
from ernie_vil.engine.trainer import train
from ernie_vil.nn.dropout import dropout

import paddle  # isort: skip (after the package, which tunes it)

WIDTH, EXAMPLES = 8, 40


class Toy(Task):
    loss_names = ("even", "odd", "rare", "contrast")
    shares_rows = True

    def __init__(self, batch_size=6, rate=0.0, scores=None, digest="a", faults=None):
        self.batch_size, self.rate, self.scores, self.digest = batch_size, rate, scores, digest
        self.faults, self.step, self.validations = faults or {}, None, 0
        names = ("trunk", "even", "odd", "rare", "frozen")
        self.model = paddle.nn.LayerDict({name: paddle.nn.Linear(WIDTH, WIDTH) for name in names})
        random = np.random.default_rng(0)
        for name, weight in self.model.named_parameters():
            weight.set_value(random.normal(0, 0.5, weight.shape).astype("float32"))
            weight.stop_gradient = name.startswith("frozen")
        self.rows = random.normal(size=(EXAMPLES, WIDTH)).astype("float32")

    def plan(self, step):
        order = np.random.default_rng(step).permutation(EXAMPLES)
        return [(step, int(index)) for index in order[: self.batch_size]]

    def collate(self, examples):
        step, indices = examples[0][0], np.array([index for _, index in examples])
        self._strike("collate", step)
        rows = self.rows[indices]
        rows[np.isin(indices, self.faults.get("nan", []))] = np.nan
        head, rare = ("even", "odd")[step % 2], np.flatnonzero(indices % 10 == 0)
        counts = {head: int((1 + indices % 3).sum()), "rare": len(rare), "contrast": len(rows)}
        return Batch((step, rows, head, rare), counts, len(rows))

    def share(self, inputs):
        hidden = self.model["trunk"](self.model["frozen"](paddle.to_tensor(inputs[1])))
        return dropout(paddle.tanh(hidden), self.rate)

    def losses(self, inputs, peers):
        self.step, rows, head, rare = inputs
        self._strike("losses", self.step)
        hidden = self.share(inputs)
        sums = {head: (self.model[head](hidden) - paddle.to_tensor(rows)).square().sum()}
        if len(rare):
            sums["rare"] = self.model["rare"](hidden[paddle.to_tensor(rare)]).square().sum()
        # The whole batch's loss gives the gradient; only the own rows' share of it is reported.
        everyone = peers.around(hidden)
        each = paddle.logsumexp(everyone @ everyone.T, axis=1)
        start = 0 if peers.before is None else len(peers.before)
        own = each[start : start + len(rows)].sum().detach()
        sums["contrast"] = own + (each.sum() - each.sum().detach())
        return sums

    def weights(self):
        return {name: weight.numpy() for name, weight in self.model.named_parameters()}

    def save(self, folder):
        save_file(self.weights(), folder / "model.safetensors")
        time.sleep(self.faults.get("slow_save", 0))

    def restore(self, folder):
        self.model.set_state_dict(load_file(folder / "model.safetensors"))

    def validate(self):
        assert not self.model.training
        self._strike("validate", self.step)
        self.validations += 1
        score = -float(np.square(self.weights()["trunk.weight"]).sum())
        if self.scores:
            score = self.scores[self.validations - 1]
        return Validation(score, {"recall": {"r1": score}})

    def describe(self, example):
        return f"example {example[1]}"

    def identity(self):
        return {"captions": self.digest}

    def rate_scales(self):
        return {"trunk.weight": 0.5, "odd.bias": 2.5}

    def _strike(self, place, step):
        """`faults[place]` is [what, step, rank]. A number is seconds of delay."""
        what, *when = self.faults.get(place, [None])
        if when != [step, processes.rank()]:
            return
        if what == "input":
            raise InputError("no such photo", "captions.tsv", 7, "Add it.")
        if what == "memory":
            paddle.zeros([1 << 46])
        if isinstance(what, int):
            return time.sleep(what)
        os.kill(os.getpid(), signal.Signals[what])


def fit(output, toy=None, data="here", **options):
    """Train a Toy(**toy), and return it."""
    defaults = {"steps": 8, "learning_rate": 0.01, "workers": 0, "schedule": "noam_decay"}
    settings = TrainSettings(output=output, **{"warmup_steps": 2, **defaults, **options})
    task = Toy(**(toy or {}))
    recipe = {"data": {"path": data}, "train": settings.model_dump(mode="json")}
    train(task, settings, recipe, movable=["data"])
    return task


def losses(folder):
    return [row["loss"] for row in read_metrics(folder)]


def outcome(folder):
    """The bytes that an interruption must not change."""
    files = [folder / "metrics.jsonl", *sorted((folder / "last").glob("*.safetensors"))]
    assert len(files) == 3
    return [file.read_bytes() for file in files]


def command(*runs):
    """The command line that calls `fit` with each of these sets of arguments."""
    return [sys.executable, str(Path(__file__)), json.dumps(runs, default=str)]


@click.command()
@click.argument("runs")
def main(runs):
    liveness.SILENCE_SECONDS = float(os.environ.get("TOY_SILENCE", liveness.SILENCE_SECONDS))
    if not processes.join() and processes.wanted_count() > 1:
        sys.exit(launcher.run_workers([sys.executable, *sys.argv], processes.wanted_count()))
    for options in json.loads(runs):
        weights = fit(**options).weights()
        copies = processes.gather_objects({name: w.tobytes() for name, w in weights.items()})
        assert all(copy == copies[0] for copy in copies)
    if processes.rank() == 0:
        time.sleep(float(os.environ.get("TOY_LINGER", 0)))
    click.echo(f"trained on {processes.count()}")


if __name__ == "__main__":
    run(main)
