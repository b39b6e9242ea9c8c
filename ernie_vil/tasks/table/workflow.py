"""Any `TableTask` as the commands see it."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from paddle import Tensor
from pydantic import Field, create_model

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.core.files import write_text
from ernie_vil.core.settings import Settings
from ernie_vil.data.epochs import Draw
from ernie_vil.data.packing import PackedBatch
from ernie_vil.data.training_record import Digests
from ernie_vil.engine import processes
from ernie_vil.engine.predicting import predict_all
from ernie_vil.engine.task import Batch, Peers, Validation
from ernie_vil.formats.tables import write_csv
from ernie_vil.model.building import load_model, read_tokenizer, start_model
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.upload import upload
from ernie_vil.tasks.annotated import (
    AnnotatedTask,
    Example,
    Examples,
    Inputs,
    pack,
    require_readable,
)
from ernie_vil.tasks.base import Metrics, Workflow
from ernie_vil.tasks.table.rows import Table
from ernie_vil.tasks.table.task import TableRecipe, TableTask

logger = logging.getLogger(__name__)


@cache
def table_workflow(kind: type[TableTask]) -> Workflow[Any]:
    recipe: type[TableRecipe] = TableRecipe
    if kind.Options is not Settings:
        options: Any = (kind.Options, Field(default_factory=dict, validate_default=True))
        recipe = create_model(f"{kind.__name__}Recipe", __base__=TableRecipe, options=options)
    return Workflow(
        recipe=recipe,
        build=partial(_build, kind),
        evaluate=partial(_evaluate, kind),
        check=partial(_check, kind),
        digests=partial(_digests, kind),
    )


@dataclass
class Split:
    """A task's rows, with the model that reads them."""

    task: TableTask
    table: Table
    model: ErnieVil

    @classmethod
    def held_out(cls, kind: type[TableTask], recipe: TableRecipe, path: Path, name: str) -> "Split":
        task, model = _new_task(kind, recipe), load_model(path, [kind.head], recipe.model)
        task.names = model.answers or ()
        if (trained := model.config.photos_per_text) != recipe.table.photo_count:
            problem = f"reads {trained} photos with a text, the recipe {recipe.table.photo_count}"
            raise InputError(problem, path, remedy="Set table.photos as it was in training.")
        return cls(task, Table(task, recipe, [name], training=False), model)

    def __post_init__(self) -> None:
        require_readable(self.model, self.table.entries)

    @cached_property
    def targets(self) -> np.ndarray:
        return _targets(self.task, self.table)

    def example(self, item: int) -> Example:
        text, limit = self.table[item].text("text"), self.table.entries.data.max_length
        first, *others = self.table.regions(item)
        return Example(self.model.tokenizer.encode(text, limit), first, more_photos=others)

    def batch(self, items: Sequence[int]) -> PackedBatch:
        return pack(list(map(self.example, items)), self.table.entries.data.max_regions)

    def logits(self, batch: PackedBatch) -> Tensor:
        return self.model.heads[self.task.head](self.model.fused(batch)).astype("float32")

    def all_logits(self) -> np.ndarray:
        return np.stack(predict_all(len(self.table), self.batch, lambda b: self.logits(b).numpy()))

    def metrics(self, logits: np.ndarray) -> Metrics:
        photos = [self.table.photos(item)[0] for item in range(len(self.table))]
        found = self.task.metrics(logits, self.targets, photos)
        return json.loads(json.dumps(dict(found), default=lambda array: array.tolist()))

    def validate(self) -> Validation:
        metrics = self.metrics(self.all_logits())
        name = self.table.settings.best_metric or next(iter(metrics))
        if name not in metrics:
            raise InputError(f"table.best_metric is {name}", remedy=suggest(name, metrics))
        return Validation(metrics[name] * (-1 if name in self.task.lower_is_better else 1), metrics)


class _Training(AnnotatedTask):
    loss_names = ("label",)

    def __init__(
        self, split: Split, recipe: TableRecipe, validate: Callable[[], Validation] | None
    ) -> None:
        table = split.table
        self.split, self.targets = split, split.targets

        def describe(item: int) -> str:
            return f"{table[item].path}:{table[item].line}"

        examples = Examples(len(table), split.example, describe, table.entries.key)
        super().__init__(split.model, recipe, examples, validate)

    def collate(self, examples: Sequence[Draw]) -> Batch[Inputs]:
        items = [example.item for example in examples]
        batch = self.split.batch(items)
        return Batch(Inputs(batch, self.targets[items]), {"label": len(items)}, len(batch.pairs))

    def losses(self, inputs: Inputs, peers: Peers) -> Mapping[str, Tensor]:
        logits = self.split.logits(inputs.batch)
        return {"label": row_losses(self.split.task, logits, inputs.targets).sum()}


def row_losses(task: TableTask, logits: Tensor, targets: np.ndarray) -> Tensor:
    """[rows]. A mean would make the result depend on the number of processes."""
    losses = task.loss(logits, upload(targets))
    if losses.shape[:1] != [len(targets)]:
        problem = f"{type(task).__name__}.loss gave shape {losses.shape} for {len(targets)} rows"
        raise InputError(problem, remedy='Return a loss for each row: pass reduction="none".')
    return losses.reshape([len(targets), -1]).sum(1)


def _new_task(kind: type[TableTask], recipe: TableRecipe) -> TableTask:
    task = kind()
    task.options = getattr(recipe, "options", None)
    return task


def _targets(task: TableTask, table: Table) -> np.ndarray:
    table.entries.is_labelled(required=True)
    targets = np.array([task.target(row) for row in table])
    return targets.astype(np.float32) if targets.dtype.kind in "fb" else targets


def _training_table(task: TableTask, recipe: TableRecipe) -> Table:
    table = Table(task, recipe, recipe.data.train, training=True)
    table.entries.is_labelled(required=True)
    task.names = list(task.outputs(table))
    return table


def _build(kind: type[TableTask], recipe: TableRecipe) -> _Training:
    task = _new_task(kind, recipe)
    table = _training_table(task, recipe)
    model = start_model(
        recipe.model,
        [kind.head],
        table.entries.identity,
        table.entries.features_path,
        recipe.train.seed,
        answers=task.names,
        photos_per_text=recipe.table.photo_count,
        region_slots=recipe.data.max_regions,
    )
    validate = None
    if name := recipe.data.validation:
        held_out = Split(task, Table(task, recipe, [name], training=False), model)
        held_out.targets  # noqa: B018  (a wrong label should stop the run before it trains)
        validate = held_out.validate
    return _Training(Split(task, table, model), recipe, validate)


def _evaluate(
    kind: type[TableTask], recipe: TableRecipe, path: Path, name: str, out: Path | None
) -> Metrics:
    if out and out.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError("not a table's name", out, remedy="End it with .csv or .jsonl.")
    split = Split.held_out(kind, recipe, path, name)
    labelled, logits = split.table.entries.is_labelled(), split.all_logits()
    if not labelled:
        logger.info(f"The split {name} has no labels, so there are no metrics to report.")
    metrics = split.metrics(logits) if labelled else {}
    if out and processes.rank() == 0:
        _write_predictions(out, split, logits)
    control = {"control": recipe.table.control} if recipe.table.control else {}
    features = split.table.entries.identity.model_dump(exclude={"class_names"})
    return {**metrics, **control, "rows": len(logits), "features": features}


def _write_predictions(out: Path, split: Split, logits: np.ndarray) -> None:
    records = [
        {"id": row.text("id"), **split.task.prediction(own)}
        for row, own in zip(split.table, logits, strict=True)
    ]
    if out.suffix.lower() == ".csv":
        write_csv(out, list(records[0]), (list(record.values()) for record in records))
    else:
        dump = partial(json.dumps, ensure_ascii=False, default=lambda array: array.tolist())
        write_text(out, "".join(f"{dump(record)}\n" for record in records))


def _digests(kind: type[TableTask], recipe: TableRecipe, name: str, training: bool) -> Digests:
    return Table(_new_task(kind, recipe), recipe, [name], training=training).entries.digests()


def _check(kind: type[TableTask], recipe: TableRecipe, name: str) -> Metrics:
    task, training = _new_task(kind, recipe), name in recipe.data.train
    table = Table(task, recipe, [name], training=training)
    labelled = table.entries.is_labelled(required=training or name == recipe.data.validation)
    found = table.entries.summary(read_tokenizer(recipe.model)) | {"rows": len(table)}
    if "rows_cut" in found:
        found["rows_cut"] //= recipe.table.photo_count
    if labelled and recipe.data.splits.keys() >= set(recipe.data.train):
        _training_table(task, recipe)
        _targets(task, table)
        found["outputs"] = task.names
    return found
