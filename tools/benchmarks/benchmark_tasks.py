"""Each workload as the product's own task, reading generated files through a recipe."""

import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from benchmark_workloads import Step, graph_of, write_rows, write_store, write_vocabulary

from ernie_vil.data.epochs import Draw
from ernie_vil.engine import devices
from ernie_vil.engine.stepper import Stepper
from ernie_vil.model.building import load_model
from ernie_vil.model.config import read_config
from ernie_vil.model.export.writing import export_model
from ernie_vil.model.scoring import match_pairs
from ernie_vil.tasks.caption_vectors import pack_images, pack_texts
from ernie_vil.tasks.registry import workflow_of
from ernie_vil.tasks.vcr.task import Turn
from ernie_vil.tasks.workflows import make_recipe

Run = Callable[[int], int]
"""Does the work of a step, from reading its features on, and returns the number of pairs."""


class Bench:
    def __init__(
        self, folder: Path, config: str, steps: list[Step], data_only: bool = False
    ) -> None:
        self.folder, self.config, self.steps, self.data_only = folder, config, steps, data_only
        write_vocabulary(folder / "vocab.txt", read_config(config).vocab_size)
        write_store(folder / "features.h5", [image for step in steps for image in step.images])

    def pretrain(self) -> Run:
        write_rows(
            self.folder / "graphs.jsonl", [graph_of(t) for step in self.steps for t in step.texts]
        )
        task = self._task("pretrain", self._captions(), source={"graphs": "graphs.jsonl"})
        # A mismatched pair keeps its photo, so that the batch has exactly the baseline's shapes.
        task.negatives.other_photo = lambda caption, *_, **__: task.negatives.photo_of[caption]
        return self._training(task, self._in_order(len(self.steps[0].texts)))

    def retrieval(self) -> Run:
        task = self._task("retrieval", self._captions())
        group, images = 1 + len(task.settings.negatives), len(self.steps[0].images)
        task.pairs_of = lambda example: [(example.item, example.item + i) for i in range(group)]
        return self._training(task, lambda step: self._in_order(images)(step)[::group])

    def vqa(self) -> Run:
        answers = [f"answer{number}" for number in range(read_config(self.config).answer_count)]
        (self.folder / "answers.txt").write_text("\n".join(answers))
        rows = [
            {"image": row["image"], "question": row["caption"], "answer": answers[number]}
            for number, row in enumerate(self._captions())
        ]
        task = self._task("vqa", rows, vqa={"answers": "answers.txt"})
        return self._training(task, self._in_order(len(self.steps[0].texts)))

    def vcr(self) -> Run:
        rows: list[dict[str, Any]] = []
        for step in self.steps:
            for number, image in enumerate(step.images):
                texts = step.texts[4 * number : 4 * number + 4]
                # Four words of question and a [SEP] go first.
                choices = [text[5:] for text in texts]
                rows.append(
                    {"annot_id": f"train-{len(rows)}", "img_id": image.image_id}
                    | {"img_fn": image.image_id, "objects": [], "question": texts[0][:4]}
                    | {"answer_choices": choices, "rationale_choices": choices}
                    | {"answer_label": 0, "rationale_label": 0}
                )
        task, draws = self._task("vcr", rows), self._in_order(len(self.steps[0].images))
        return self._training(task, lambda step: [Turn("qa", draw) for draw in draws(step)])

    def refcoco(self) -> Run:
        rows = [
            {"image": row["image"], "expression": row["caption"], "bbox": [100, 100, 300, 300]}
            for row in self._captions()
        ]
        return self._training(self._task("refcoco", rows), self._in_order(len(self.steps[0].texts)))

    def score(self, export: str | None = None) -> Run:
        """With `export`, float32 or int8, the peak memory is that of exporting."""
        task = self._task("retrieval", self._captions())
        model, corpus = task.model, task.corpus
        model.eval()
        if export:
            export_model(model, self.folder / "export", int8=export == "int8")
            model = load_model(self.folder / "export")
        texts, images = len(self.steps[0].texts), len(self.steps[0].images)

        def run(step: int) -> int:
            photos = np.arange(images) + step * images
            with paddle.no_grad(), devices.autocast("auto"):
                read_texts = model.encoder.read_texts(
                    pack_texts(corpus, photos[:: images // texts])
                )
                read_images = model.encoder.read_images(pack_images(corpus, photos))
                return len(
                    match_pairs(
                        model, read_texts, read_images, np.argwhere(np.ones((texts, images)))
                    )
                )

        return run

    def _captions(self) -> list[dict[str, Any]]:
        """One caption for each image, with the step's texts spread evenly over its images."""
        return [
            {
                "image": image.image_id,
                "caption": " ".join(step.texts[i * len(step.texts) // len(step.images)]),
            }
            for step in self.steps
            for i, image in enumerate(step.images)
        ]

    def _task(
        self,
        name: str,
        rows: list[dict[str, Any]],
        *,
        source: dict[str, str] | None = None,
        **groups: Any,
    ) -> Any:
        write_rows(self.folder / "rows.jsonl", rows)
        splits = {"train": {"path": "rows.jsonl", **(source or {})}}
        self.recipe = make_recipe(
            {
                "task": name,
                "model": {"config": self.config, "vocab": self.folder / "vocab.txt"},
                "data": {
                    "root": self.folder,
                    "features": "features.h5",
                    "splits": splits,
                    "max_length": 80,
                },
                "train": {
                    "output": self.folder / "run",
                    "steps": len(self.steps),
                    "learning_rate": 1e-5,
                },
                **groups,
            }
        )
        return workflow_of(name).build(self.recipe)

    def _training(self, task: Any, examples: Callable[[int], Sequence[Any]]) -> Run:
        if self.data_only:  # what a data worker does: read, mask, pack and hand over
            return lambda step: pickle.loads(pickle.dumps(task.collate(examples(step)), 5)).pairs
        stepper = Stepper(task, self.recipe.train.in_steps(1))

        def run(step: int) -> int:
            update = stepper.update(step, [task.collate(examples(step))])
            if not update.applied:
                raise RuntimeError("the step was skipped, so its time would mean nothing")
            return update.pairs

        return run

    def _in_order(self, size: int) -> Callable[[int], list[Draw]]:
        return lambda step: [Draw(0, step * size + i) for i in range(size)]
