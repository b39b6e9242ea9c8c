"""The parser as a task for the trainer."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F

from ernie_vil.engine.task import Batch, Peers, Task, Validation
from ernie_vil.formats.weights import read_safetensors
from ernie_vil.nn.kernels import take_rows
from ernie_vil.nn.weights import load_weights, to_numpy, write_safetensors
from ernie_vil.scene_graph.decoding import decode
from ernie_vil.scene_graph.model import BUNDLED, Lexicon, ParserModel
from ernie_vil.scene_graph.words import word_pieces
from ernie_vil.tasks.parser.batches import Group, pack, plan_epoch
from ernie_vil.tasks.parser.factual import Annotated, facts_of, score
from ernie_vil.tasks.parser.labels import UNSURE, Labelled
from ernie_vil.tasks.parser.settings import NetworkSettings
from ernie_vil.tasks.parser.weights import TrainedWeights

_LEAST_TO_TUNE = 8  # rarer pieces keep their pretrained vectors, as unseen ones must
_KIND_WEIGHT = 0.3


class ParserTask(Task[int, list[Group]]):
    loss_names = ("roles", "marks", "edges", "pointers", "names")

    def __init__(
        self,
        settings: NetworkSettings,
        captions: Sequence[Labelled],
        lexicon: Lexicon,
        pretrained: np.ndarray,
        dev: Mapping[str, Sequence[Annotated]],
        *,
        words_per_step: int,
        seed: int,
    ) -> None:
        """`dev` holds the sets to report on, by the prefix of their metrics."""
        self.captions, self.lexicon, self.dev = captions, lexicon, dev
        words = Counter(word for caption in captions for word in caption.words)
        self.pieces = {word: word_pieces(word, lexicon.piece_rows) for word in words}
        uses: Counter[int] = Counter()
        for word, count in words.items():
            uses.update(dict.fromkeys(self.pieces[word], count))
        tuned = sorted(piece for piece in uses if uses[piece] >= _LEAST_TO_TUNE)
        self.model = TrainedWeights(settings, lexicon, pretrained, tuned, seed)
        lengths = np.array([len(caption.words) for caption in captions])
        self._epoch = lru_cache(2)(lambda epoch: plan_epoch(lengths, words_per_step, (seed, epoch)))

    def plan(self, step: int) -> list[int]:
        epoch, place = divmod(step, len(self._epoch(0)))
        return self._epoch(epoch)[place].tolist()

    def collate(self, examples: Sequence[int]) -> Batch[list[Group]]:
        by_length = defaultdict(list)
        for example in examples:
            by_length[len(self.captions[example].words)].append(self.captions[example])
        groups = [pack(alike, self.lexicon, self.pieces) for alike in by_length.values()]
        words = sum(len(group.roles) for group in groups)
        return Batch(groups, dict.fromkeys(self.loss_names, words), len(examples))

    def losses(self, inputs: list[Group], peers: Peers) -> Mapping[str, paddle.Tensor]:
        parts = defaultdict(list)
        for group in inputs:
            for name, loss in self._group_losses(group).items():
                parts[name].append(loss)
        return {name: sum(losses[1:], losses[0]) for name, losses in parts.items()}

    def _group_losses(self, group: Group) -> dict[str, paddle.Tensor]:
        reading = self.model.read(group.pieces, group.cases)
        allowed = (F.softmax(reading.roles()) * paddle.to_tensor(group.roles)).sum(1)
        losses = {"roles": -(allowed + 1e-9).log().sum()}
        if not len(group.pairs):
            return losses
        rows, denied, kinds = group.marks.T
        denial, kind_scores = reading.marks(rows)
        losses["marks"] = _binary_entropy(denial, denied) + _KIND_WEIGHT * _cross_entropy(
            kind_scores, kinds
        )
        first, second, kind, joined = group.pairs.T
        pairs = reading.pairs(first, second)
        logits = (reading.edges(pairs) * paddle.to_tensor(np.eye(2, dtype=np.float32)[kind])).sum(1)
        losses["edges"] = _binary_entropy(logits, joined)
        if not len(group.relations):
            return losses
        chosen, verb, link, verb_name, link_name = group.relations.T
        pairs = take_rows(pairs, paddle.to_tensor(chosen.copy()))
        to_verb, to_link = reading.pointers(pairs, first[chosen], second[chosen]).unbind(2)
        losses["pointers"] = _cross_entropy(to_verb, verb) + _cross_entropy(to_link, link)
        count = group.pieces.shape[1]
        caption = first[chosen] % count
        verbs, links = reading.names(pairs, verb * count + caption, link * count + caption)
        losses["names"] = _cross_entropy(verbs, verb_name) + _cross_entropy(links, link_name)
        return losses

    def export(self) -> ParserModel:
        """The parser as it now stands."""
        with paddle.no_grad():
            table = self.model.table(np.arange(len(self.lexicon.pieces)), 0).numpy()
        weights = {name: to_numpy(weight) for name, weight in self.model.network.items()}
        return ParserModel(self.lexicon, table, weights)

    def validate(self) -> Validation:
        parser = self.export()
        metrics: dict[str, float] = {}
        for prefix, rows in self.dev.items():
            found = score(rows, map(facts_of, decode(parser, [row.caption for row in rows])))
            metrics |= {prefix + name: value for name, value in found.items()}
        return Validation(float(np.mean([metrics[f"{prefix}f1"] for prefix in self.dev])), metrics)

    def save(self, folder: Path) -> None:
        write_safetensors(self.model, folder / "model.safetensors")
        self.export().save(folder / BUNDLED.name)

    def restore(self, folder: Path) -> None:
        path = folder / "model.safetensors"
        load_weights(self.model, read_safetensors(path), path)

    def identity(self) -> dict[str, str]:
        return {"captions": hashlib.sha256(repr(self.captions).encode()).hexdigest()}

    def describe(self, example: int) -> str:
        return " ".join(self.captions[example].words)


def _binary_entropy(logits: paddle.Tensor, labels: np.ndarray) -> paddle.Tensor:
    truth = paddle.to_tensor(labels.astype(np.float32))
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="sum")


def _cross_entropy(logits: paddle.Tensor, labels: np.ndarray) -> paddle.Tensor:
    truth = paddle.to_tensor(labels.copy())
    return F.cross_entropy(logits, truth, ignore_index=UNSURE, reduction="sum")
