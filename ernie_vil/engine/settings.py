"""Settings of a training run, and the learning rate that they give each step."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import OneOrMore, Settings, Share

Precision = Literal["auto", "float32", "bf16", "fp16"]
Schedule = Literal["manual_warmup_decay", "linear_warmup_decay", "noam_decay"]


class TrainSettings(Settings):
    output: Path
    """The run folder. A run that is already there is resumed."""
    steps: PositiveInt
    """Updates in the whole run."""
    batch_size: PositiveInt = 32
    """Examples in one update, over all processes and micro-batches."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Decides order, masks, negatives, dropout and new weights."""

    learning_rate: Annotated[float, Field(ge=0, le=1)] = 1e-4
    """The rate at the end of the warm-up."""
    schedule: Schedule = "linear_warmup_decay"
    """What follows the warm-up: drops at `decay_steps`, a line down to 0, or 1/sqrt(step)."""
    warmup_steps: NonNegativeInt = 0
    """With 0 the rate is constant whatever the schedule, as in the original."""
    decay_steps: OneOrMore[NonNegativeInt] = ()
    """The steps at which `manual_warmup_decay` drops the rate."""
    decay_ratio: Share = 0.1
    """The factor by which the rate drops at each of `decay_steps`."""
    weight_decay: Share = 0.01
    """Decoupled weight decay, on every parameter but norms and biases."""
    clip_norm: NonNegativeFloat = 1.0
    """Limit of the global gradient norm; 0 for none."""

    accumulation: PositiveInt = 1
    """Micro-batches that each process splits its share into. Raise it if memory runs out."""
    precision: Precision = "auto"
    """`auto` is bf16 or fp16 where the GPU has it, and float32 elsewhere."""
    recompute: bool = False
    """Recompute activations in the backward pass, trading time for memory."""
    shard_optimizer: bool = False
    """Divide Adam's moments among the processes."""
    workers: Annotated[int, Field(ge=0, le=64)] | None = None
    """Data workers of each process; 0 for none. Default: 1 on a CPU, up to 4 for each GPU."""
    bad_step_limit: PositiveInt = 5
    """The run stops if this many of 100 steps have a non-finite loss or gradient."""

    save_steps: NonNegativeInt = 0
    """Save at every multiple of this step; 0 for never."""
    save_minutes: NonNegativeFloat = 15.0
    """Save when the last checkpoint is this old; 0 for never."""
    keep_checkpoints: NonNegativeInt = 3
    """Newest checkpoints to keep, besides the best; 0 keeps all."""
    validate_steps: NonNegativeInt = 0
    """Validate at every multiple of this step, and always at the end."""
    log_steps: PositiveInt = 10
    """Steps between lines of metrics.jsonl. Runs of up to 100 steps log every step."""

    def rate_at(self, step: int) -> float:
        """The learning rate of a step, counted from 0."""
        peak, warmup = self.learning_rate, self.warmup_steps
        if warmup == 0:
            return peak
        if step < warmup:
            return peak * step / warmup
        if self.schedule == "noam_decay":
            return peak * (warmup / step) ** 0.5
        if self.schedule == "linear_warmup_decay":
            return peak * max(0.0, 1 - step / self.steps)
        return peak * self.decay_ratio ** sum(step >= at for at in self.decay_steps)

    def free_on_resume(self) -> set[str]:
        """Settings that do not decide what a step computes."""
        free = {"output", "accumulation", "recompute", "shard_optimizer", "workers", "log_steps"}
        free |= {"save_steps", "save_minutes", "keep_checkpoints", "validate_steps"}
        free |= {"bad_step_limit"}
        rate_follows_steps = self.schedule == "linear_warmup_decay" and self.warmup_steps > 0
        return free if rate_follows_steps else free | {"steps"}


class TrainPlan(TrainSettings):
    """Training settings whose lengths may be given in epochs and in shares of the run."""

    steps: PositiveInt | None = None  # type: ignore[assignment]
    """Updates in the whole run. It overrides `epochs`."""
    epochs: PositiveFloat | None = None
    """Passes over the training data."""
    warmup_share: Share = 0
    """The warm-up as a share of the run, unless `warmup_steps` is given."""
    decay_shares: OneOrMore[Share] = ()
    """Where the rate drops, as shares of the run, unless `decay_steps` is given."""

    def in_steps(self, steps_per_epoch: int, extra_steps: int = 0) -> TrainSettings:
        if not self.steps and not self.epochs:
            raise InputError("the run has no length", remedy="Set train.steps or train.epochs.")
        steps = self.steps or math.ceil((self.epochs or 0) * steps_per_epoch) + extra_steps
        defaults = {
            "warmup_steps": math.ceil(self.warmup_share * steps),
            "decay_steps": [round(share * steps) for share in self.decay_shares],
        }
        given = self.model_dump(include=set(TrainSettings.model_fields), exclude_unset=True)
        return TrainSettings(**{**defaults, **given, "steps": steps})
