"""Fine-tuning on referring expressions: each region learns its overlap with the target."""

from collections.abc import Mapping, Sequence

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.epochs import Draw
from ernie_vil.data.packing import PackedBatch
from ernie_vil.engine.task import Batch, Peers
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.sequences import Sequences
from ernie_vil.nn.upload import upload
from ernie_vil.tasks.annotated import AnnotatedTask, Inputs, pack, summed_cross_entropy


class RefcocoTask(AnnotatedTask):
    loss_names = ("region",)

    def collate(self, examples: Sequence[Draw]) -> Batch[Inputs]:
        loaded = [self.examples.load(example.item) for example in examples]
        targets = np.concatenate([e.targets[: self.max_regions] for e in loaded], dtype=np.float32)
        inputs = Inputs(pack(loaded, self.max_regions), targets)
        return Batch(inputs, {"region": len(targets)}, len(loaded))

    def losses(self, inputs: Inputs, peers: Peers) -> Mapping[str, Tensor]:
        total = summed_cross_entropy(self.model.slot_logits(inputs.batch), inputs.targets)
        return {"region": total * self.epochs.batch_size}  # the original's scale


class SoftmaxRefcocoTask(RefcocoTask):
    """A photo's boxes compete. Those that hit share the target in proportion to their overlap."""

    def collate(self, examples: Sequence[Draw]) -> Batch[Inputs]:
        inputs = super().collate(examples).inputs
        lengths = inputs.batch.images.lengths[inputs.batch.pairs[:, 1]]
        targets = np.zeros((len(lengths), lengths.max()), np.float32)
        targets[np.arange(lengths.max()) < lengths[:, None]] = inputs.targets
        totals = targets[:, 1:].sum(1, keepdims=True)
        shares = targets[:, 1:] / np.where(totals > 0, totals, 1)
        return Batch(
            Inputs(inputs.batch, shares), {"region": float((totals > 0).sum())}, len(lengths)
        )

    def losses(self, inputs: Inputs, peers: Peers) -> Mapping[str, Tensor]:
        slots = Sequences.of(inputs.batch.images.lengths[inputs.batch.pairs[:, 1]])
        logits = slots.pad(self.model.slot_logits(inputs.batch).unsqueeze(1)).squeeze(2)
        log_shares = F.log_softmax((logits + slots.mask)[:, 1:])
        return {"region": -(log_shares * upload(inputs.targets)).sum()}


@paddle.no_grad()
def region_logits(model: ErnieVil, batch: PackedBatch) -> list[np.ndarray]:
    """For each pair, a logit for each of its image's boxes. The whole image is no candidate."""
    ends = np.cumsum(batch.images.lengths[batch.pairs[:, 1]])
    return [slots[1:] for slots in np.split(model.slot_logits(batch).numpy(), ends[:-1])]
