"""Learning to write each image's target. Every Pix2Struct task, pretraining too, has this form."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import paddle
import paddle.nn.functional as F

from ernie_vil.core.errors import InputError, error_context
from ernie_vil.data.epochs import Epochs
from ernie_vil.data.training_record import TrainingRecord
from ernie_vil.engine import processes
from ernie_vil.engine.epoch_task import EpochTask
from ernie_vil.engine.recipes import Training
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.nn.sequences import Sequences
from ernie_vil.nn.upload import upload
from ernie_vil.pix2struct.mixture import Mixture
from ernie_vil.pix2struct.network import Network
from ernie_vil.pix2struct.pairs import Pair, pair_digests, read_pairs
from ernie_vil.pix2struct.patches import Patches
from ernie_vil.pix2struct.recipe import Recipe, Source, start_model
from ernie_vil.pix2struct.saved import Description, save_model
from ernie_vil.pix2struct.tokenizer import END, START

logger = logging.getLogger(__name__)


class Inputs(NamedTuple):
    patches: Patches
    patch_counts: np.ndarray
    tokens: np.ndarray
    """Each target, shifted right behind the start token."""
    labels: np.ndarray
    token_counts: np.ndarray


class _Writing(EpochTask[Pair, Inputs]):
    """Its examples have one target each."""

    def __init__(self, description: Description, model: Network, recipe: Recipe) -> None:
        self.description, self.model, self.recipe = description, model, recipe
        self.loss_names = ("text",)

    def collate(self, examples: Sequence[Pair]) -> Batch[Inputs]:
        images = [self.description.patches(pair.request()) for pair in examples]
        encode, limit = self.description.tokenizer.encode, self.recipe.model.max_tokens
        labels = [[*encode(pair.targets[0]), END][:limit] for pair in examples]
        inputs = Inputs(
            Patches(*map(np.concatenate, zip(*images, strict=True))),
            np.array([len(image.pixels) for image in images]),
            np.concatenate([[START, *ids[:-1]] for ids in labels], dtype=np.int64),
            np.concatenate(labels, dtype=np.int64),
            np.array(list(map(len, labels))),
        )
        return Batch(inputs, dict.fromkeys(self.loss_names, len(inputs.labels)), len(examples))

    def losses(self, inputs: Inputs, peers: Peers) -> Mapping[str, paddle.Tensor]:
        images, texts = Sequences.of(inputs.patch_counts), Sequences.of(inputs.token_counts)
        memory = self.model.encode(inputs.patches, images)
        logits = self.model.decode(inputs.tokens, texts, memory, images).astype("float32")
        labels = upload(inputs.labels[:, None])
        surprise = F.cross_entropy(logits, labels, reduction="none")
        if "z" not in self.loss_names:
            return {"text": surprise.sum()}
        log_divisor = surprise + paddle.take_along_axis(logits, labels, 1, broadcast=False)
        z_loss = self.recipe.model.z_loss * (log_divisor * log_divisor).sum()
        return {"text": surprise.sum(), "z": z_loss}

    def save(self, folder: Path) -> None:
        save_model(self.description, self.model, folder)

    def describe(self, example: Pair) -> str:
        return str(example.image)


class _HeldOut(_Writing):
    def __init__(self, task: _Writing, pairs: Sequence[Pair]) -> None:
        super().__init__(task.description, task.model, task.recipe)
        self.pairs = [*pairs, *(_false(pair, 0) for pair in pairs if pair.rivals)]
        train = task.recipe.train
        size = max(1, train.batch_size // (train.accumulation * processes.count()))
        self.epochs = Epochs(len(self.pairs), size, 0)
        self.steps_per_epoch = self.epochs.steps

    def plan(self, step: int) -> list[Pair]:
        return [self.pairs[draw.item] for draw in self.epochs.at(step)]


class Pix2StructTask(_Writing):
    overflows_in_fp16 = True  # as T5 does
    validates_in_mixed_precision = True

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(*start_model(recipe.model, recipe.train.seed), recipe)
        self.loss_names = ("text", "z") if recipe.model.z_loss else ("text",)
        self.sources = [self._read(source.train, source) for source in recipe.data.values()]
        self.held_out = {
            name: _HeldOut(self, self._read(source.val, source))
            for name, source in recipe.data.items()
            if source.val
        }
        self.mixture = Mixture(
            list(map(len, self.sources)),
            [source.weight for source in recipe.data.values()],
            recipe.train.batch_size,
            recipe.train.seed,
        )
        self.steps_per_epoch = self.mixture.steps
        own = pair_digests(pair for pairs in self.sources for pair in pairs)
        self.trained_on = TrainingRecord.read(recipe.model.start).adding(own)
        self.movable = [f"data.{name}.{key}" for name in recipe.data for key in ("train", "images")]

    def plan(self, step: int) -> list[Pair]:
        examples = []
        for source, draw in self.mixture.at(step):
            pair, random = self.sources[source][draw.item], draw.random(self.recipe.train.seed)
            if pair.rivals and random.random() < 0.5:
                examples.append(_false(pair, random.randrange(len(pair.rivals))))
            else:
                examples.append(replace(pair, targets=(random.choice(pair.targets),)))
        return examples

    def validate(self) -> Validation | None:
        if not self.held_out:
            return None
        losses = {name: task.mean_losses()["text"] for name, task in self.held_out.items()}
        weights = [self.recipe.data[name].weight for name in losses]
        loss = float(np.average(list(losses.values()), weights=weights))
        return Validation(-loss, {"loss": loss, "losses": losses})

    def identity(self) -> Mapping[str, Any]:
        digests = {}
        for name, pairs in zip(self.recipe.data, self.sources, strict=True):
            digest = hashlib.sha256()
            for pair in pairs:
                facts = pair.image.name, pair.targets, pair.prompt, pair.box, pair.rivals
                digest.update(repr(facts).encode())
            digests[name] = digest.hexdigest()
        return {"data": digests}

    def _read(self, path: Path, source: Source) -> list[Pair]:
        prompt, limit = self.description.card.table_prompt, self.recipe.model.max_tokens
        pairs, long = read_pairs(path, images=source.images, table_prompt=prompt), 0
        for pair in pairs:
            with error_context(path, f"example {pair.id}: "):
                self.description.font.check(pair.prompt)
                if not pair.targets:
                    raise InputError("has no target", remedy="Fill it in, or remove the example.")
            text = max(pair.targets, key=len)
            may_be_long = len(text.encode(errors="replace")) + 1 >= limit
            long += may_be_long and len(self.description.tokenizer.encode(text)) >= limit
        if long:
            message = "warning: %s: %d of %d targets are cut short by model.max_tokens=%d"
            logger.warning(message, path, long, len(pairs), limit)
        return pairs


TRAINING = Training(Recipe, Pix2StructTask)


def _false(pair: Pair, rival: int) -> Pair:
    return replace(pair, targets=("false",), box=pair.rivals[rival])
