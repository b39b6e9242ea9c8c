"""The paper's cloze test: hide one scene-graph node of a held-out caption, and predict it.

All of a node's pieces are hidden and predicted together. It is a top-k hit if the whole of it is
among the k likeliest ways to fill those places.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import paddle

from ernie_vil.core.errors import InputError
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.masking import Kind
from ernie_vil.data.packing import PackedBatch, Texts, distinct
from ernie_vil.data.ragged import rows_of
from ernie_vil.engine import devices
from ernie_vil.engine.predicting import predict_all
from ernie_vil.metrics.intervals import percent_report
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.kernels import log_softmax
from ernie_vil.tasks.base import Metrics
from ernie_vil.tasks.caption_vectors import pack_images
from ernie_vil.tasks.captioned import load_on_captions
from ernie_vil.tasks.recipe import Recipe

KINDS = {"objects": Kind.OBJECT, "attributes": Kind.ATTRIBUTE, "relations": Kind.RELATION}
NODES_PER_KIND = 5000  # from the paper
TOP = 5


@dataclass(frozen=True)
class ClozeHits:
    """One row for each node. Models with one vocabulary get the same rows from one seed."""

    nodes: np.ndarray
    """[N, 4]: the caption's index, the node's `Kind`, and its tokens [start, end)."""
    photos: np.ndarray
    """The caption's own photo: the groups to resample."""
    right_ranks: np.ndarray
    """The truth's place among the predictions, from 1, given that photo. `TOP + 1` is a miss."""
    wrong_ranks: np.ndarray
    """The same, given another photo of the split."""

    def of_kind(self, name: str) -> np.ndarray:
        """True at the rows of one of `KINDS`, or everywhere for `overall`."""
        return np.isin(self.nodes[:, 1], list(KINDS.values()) if name == "overall" else KINDS[name])

    def hits(self, top: int = 1, *, right_photo: bool = True) -> np.ndarray:
        return (self.right_ranks if right_photo else self.wrong_ranks) <= top

    def report(self) -> Metrics:
        """Accuracy in percent with 95% intervals, for each kind that the captions have."""
        kinds = {name: self.of_kind(name) for name in (*KINDS, "overall")}
        return {name: self._report(rows) for name, rows in kinds.items() if rows.any()}

    def _report(self, rows: np.ndarray) -> Metrics:
        found: Metrics = {"nodes": int(rows.sum())}
        for top in (1, TOP):
            right, wrong = (self.hits(top, right_photo=it)[rows] * 1.0 for it in (True, False))
            cases = {"right_photo": right, "wrong_photo": wrong, "difference": right - wrong}
            found[f"top{top}"] = {
                case: percent_report(hits, self.photos[rows].tolist())
                for case, hits in cases.items()
            }
        return found


def cloze_hits(
    recipe: Recipe, model_path: Path, split: str, *, per_kind: int = NODES_PER_KIND, seed: int = 0
) -> ClozeHits:
    """Test a model on up to `per_kind` nodes of each kind. Every process calls it."""
    if recipe.task not in ("pretrain", "align", "retrieval"):
        problem = f"the cloze test reads captions, and this recipe's task is {recipe.task}"
        raise InputError(problem, remedy="Give a recipe for pretraining or retrieval.")
    model, corpus = load_on_captions(recipe, model_path, ["words"], split, graphs=True)
    positions, _, photo_of = corpus.photos
    random = np.random.default_rng(seed)
    nodes = choose_nodes(corpus, per_kind, random)
    if not len(nodes) or len(positions) < 2:
        problem = f"the split {split} has {len(nodes):,} nodes and {len(positions):,} photos"
        raise InputError(problem, remedy="Give English captions of at least two photos.")
    # One wrong photo for each photo, so that a caption's nodes share the work on it.
    others = np.arange(len(positions)) + random.integers(1, len(positions), len(positions))
    photos = photo_of[nodes[:, 0]]
    shown = positions[np.column_stack([photos, others[photos] % len(positions)])]

    def collate(items: range) -> tuple[PackedBatch, list[list[int]]]:
        texts, truths = [], []
        for caption, _, start, end in nodes[items]:
            texts.append(corpus.tokens(caption))
            truths += 2 * [texts[-1][start:end].tolist()]
            texts[-1][start:end] = model.tokenizer.mask
        images, image_of = distinct(shown[items].ravel())
        pairs = np.column_stack([np.arange(len(texts)).repeat(2), image_of])
        return PackedBatch(Texts.pack(texts), pack_images(corpus, images), pairs), truths

    def predict(collated: tuple[PackedBatch, list[list[int]]]) -> Iterator[int]:
        for (fillings, _), truth in zip(fill_masks(model, collated[0]), collated[1], strict=True):
            yield [*fillings.tolist(), *[None] * (TOP - len(fillings)), truth].index(truth) + 1

    with devices.autocast(recipe.train.precision):
        ranks = np.array(predict_all(len(nodes), collate, predict)).reshape(-1, 2)
    return ClozeHits(nodes, photos, *ranks.T)


def choose_nodes(corpus: Corpus, per_kind: int, random: np.random.Generator) -> np.ndarray:
    """Rows of `ClozeHits.nodes`, in the captions' order. Words that nodes share count once."""
    nodes = np.array(
        [
            (caption, kind, start, end)
            for caption in range(len(corpus))
            for kind, start, end in dict.fromkeys(map(tuple, corpus.nodes(caption)[:, :3].tolist()))
            if end < corpus.max_length  # else the caption was cut within it
        ],
        np.int64,
    ).reshape(-1, 4)
    of_kinds = (np.flatnonzero(nodes[:, 1] == kind) for kind in KINDS.values())
    return nodes[np.sort(np.concatenate([random.permutation(of)[:per_kind] for of in of_kinds]))]


@paddle.no_grad()
def fill_masks(
    model: ErnieVil, batch: PackedBatch, top: int = TOP
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each pair, the likeliest tokens at its masks [top, masks], and their probabilities."""
    tokenizer, lengths = model.tokenizer, batch.texts.lengths
    masked = batch.texts.tokens[rows_of(lengths, batch.pairs[:, 0])] == tokenizer.mask
    logits = model.word_logits(model.encoder(batch, masked, "none").text)
    ordinary = paddle.to_tensor(model.word_columns(tokenizer.ordinary_ids))
    best = log_softmax(logits).index_select(ordinary, axis=1).topk(min(top, len(ordinary)))
    log_probs, tokens = best[0].numpy(), tokenizer.ordinary_ids[best[1].numpy()]
    ends = masked.cumsum()[lengths[batch.pairs[:, 0]].cumsum() - 1][:-1]
    return list(map(best_sequences, np.split(tokens, ends), np.split(log_probs, ends)))


def best_sequences(tokens: np.ndarray, log_probs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From each place's k likeliest tokens [places, k], the k likeliest sequences, best first."""
    top = tokens.shape[1]
    sequences, totals = np.empty((1, 0), np.int64), np.zeros(1)
    for choices, scores in zip(tokens, log_probs, strict=True):
        extended = np.add.outer(totals, scores).ravel()
        kept = np.argsort(-extended, kind="stable")[:top]
        sequences = np.column_stack([sequences[kept // top], choices[kept % top]])
        totals = extended[kept]
    return sequences, np.exp(totals)
