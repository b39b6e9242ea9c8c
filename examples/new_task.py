"""A task of your own: predict the rating that people gave a caption of a photo.

    ernie-vil finetune examples/new_task.yaml

The tables have the columns image, text and rating. docs/own-tasks.md explains each method.
"""

import numpy as np
import paddle.nn.functional as F

import ernie_vil


class Rating(ernie_vil.TableTask):
    labels = ("rating",)
    lower_is_better = ("mean_error",)

    class Options(ernie_vil.Settings):
        delta: float = 1.0
        """Errors above this count linearly, not squared."""

    def outputs(self, rows):
        return ["rating"]

    def target(self, row):
        return [row.number("rating")]

    def loss(self, logits, targets):
        return F.smooth_l1_loss(logits, targets, reduction="none", delta=self.options.delta)

    def metrics(self, logits, targets, photos):
        return {"mean_error": np.abs(logits - targets).mean()}
