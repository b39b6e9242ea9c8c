"""The worst errors of the tasks that learn from captions: retrieval and pretraining."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ernie_vil.app.report.findings import Figure, Findings, Mistake, Mistakes, one_a_photo
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.masking import Kind
from ernie_vil.data.packing import PackedBatch, Texts
from ernie_vil.engine.predicting import predict_all
from ernie_vil.metrics.recall import image_ranks, recall, text_ranks
from ernie_vil.model.network import ErnieVil
from ernie_vil.tasks import workflows
from ernie_vil.tasks.caption_vectors import pack_images
from ernie_vil.tasks.captioned import load_on_captions
from ernie_vil.tasks.pretraining.cloze import TOP, cloze_hits, fill_masks
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.retrieval.ranking import rank
from ernie_vil.tasks.retrieval.task import RetrievalRecipe

CLOZE_NODES = 500
"""Of each kind: a tenth of the paper's test, which `ernie-vil cloze` runs."""


def retrieval(recipe: Recipe, path: Path, split: str, count: int) -> Findings:
    shortlist = recipe.retrieval.shortlist if isinstance(recipe, RetrievalRecipe) else 0
    heads = ["contrast" if shortlist == 0 else "match"]
    model, corpus = load_on_captions(recipe, path, heads, split)
    scores = rank(model, corpus, shortlist).scores
    positions, _, photo_of = corpus.photos
    photo_ranks, caption_ranks = image_ranks(scores, photo_of), text_ranks(scores, photo_of)

    def figure(photo: int, label: str = "") -> Figure:
        return Figure.of(corpus.features.read(int(positions[photo])), label)

    def lost_photo(caption: int) -> Mistake:
        own = photo_of[caption]
        rival = np.where(np.arange(len(positions)) == own, -np.inf, scores[caption]).argmax()
        facts = {"Rank of its photo": f"{photo_ranks[caption]:,} of {len(positions):,}"}
        figures = [figure(own, "Its photo"), figure(int(rival), "Ranked first")]
        return Mistake(corpus.text(caption), facts, figures, corpus.place(caption))

    def lost_caption(photo: int) -> Mistake:
        own = int(np.where(photo_of == photo, scores[:, photo], -np.inf).argmax())
        rival = int(np.where(photo_of == photo, -np.inf, scores[:, photo]).argmax())
        facts = {
            "Rank of this caption": f"{caption_ranks[photo]:,} of {len(corpus):,}",
            "Ranked first": corpus.text(rival),
        }
        return Mistake(corpus.text(own), facts, [figure(photo)], corpus.place(own))

    captions = one_a_photo(((c, photo_of[c]) for c in _worst_first(photo_ranks)), count)
    photos = _worst_first(caption_ranks)[:count]
    return Findings(
        {**recall(scores, photo_of), "captions": len(corpus), "photos": len(positions)},
        [
            Mistakes(
                "Text to photo",
                "The captions whose photo ranked lowest.",
                list(map(lost_photo, captions)),
            ),
            Mistakes(
                "Photo to text",
                "The photos whose best caption ranked lowest.",
                list(map(lost_caption, photos)),
            ),
        ],
    )


def pretraining(recipe: Recipe, path: Path, split: str, count: int) -> Findings:
    losses = workflows.evaluate(recipe, path, split)
    model, corpus = load_on_captions(recipe, path, ["words"], split, graphs=True)
    losses = {"losses": {k: v for k, v in losses.items() if k not in ("split", "captions")}}
    losses["captions"] = len(corpus)
    if len(corpus.photos.positions) < 2 or not any(
        len(corpus.nodes(c)) for c in range(len(corpus))
    ):
        return Findings(losses)  # the cloze test needs nodes, and a wrong photo
    hits = cloze_hits(recipe, path, split, per_kind=CLOZE_NODES)
    cloze = {
        kind: {
            "nodes": found["nodes"],
            "top1": found["top1"]["right_photo"]["accuracy"],
            f"top{TOP}": found[f"top{TOP}"]["right_photo"]["accuracy"],
            "top1_with_a_wrong_photo": found["top1"]["wrong_photo"]["accuracy"],
        }
        for kind, found in hits.report().items()
    }
    missed = ~hits.hits()
    nodes, photos = hits.nodes[missed], hits.photos[missed]
    guesses = _guesses(model, corpus, nodes)

    def spell(tokens: np.ndarray) -> str:
        return model.tokenizer.spell(tokens.tolist()).strip()

    def mistake(row: int) -> Mistake:
        (caption, kind, start, end), (guess, chance) = nodes[row].tolist(), guesses[row]
        text = corpus.text(caption)
        pieces = model.tokenizer.split([text])[0].spans
        first, last = pieces[start - 1][0], pieces[end - 2][1]
        facts = {
            f"Hidden {Kind(kind).name.lower()}": text[first:last],
            "Predicted": f"{spell(guess)} ({chance:.0%})",
        }
        figure = Figure.of(corpus.features.read(int(corpus.positions[caption])))
        return Mistake(f"{text[:first]}___{text[last:]}", facts, [figure], corpus.place(caption))

    surest = sorted(range(len(nodes)), key=lambda row: -guesses[row][1])
    worst = list(map(mistake, one_a_photo(((row, photos[row]) for row in surest), count)))
    order = "The wrong predictions of a hidden node that the model was surest of."
    return Findings({**losses, "cloze": cloze}, [Mistakes("Cloze", order, worst)])


def _worst_first(ranks: np.ndarray) -> list[int]:
    return np.argsort(-ranks, kind="stable")[: int((ranks > 1).sum())].tolist()


def _guesses(model: ErnieVil, corpus: Corpus, nodes: np.ndarray) -> list[tuple[np.ndarray, float]]:
    def collate(items: range) -> PackedBatch:
        texts = [corpus.tokens(caption) for caption in nodes[items, 0]]
        for tokens, (start, end) in zip(texts, nodes[items, 2:], strict=True):
            tokens[start:end] = model.tokenizer.mask
        images = pack_images(corpus, corpus.positions[nodes[items, 0]])
        return PackedBatch.one_to_one(Texts.pack(texts), images)

    def predict(batch: PackedBatch) -> Iterator[tuple[np.ndarray, float]]:
        return ((tokens[0], float(chances[0])) for tokens, chances in fill_masks(model, batch, 1))

    return predict_all(len(nodes), collate, predict)
