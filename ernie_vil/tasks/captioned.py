"""What the tasks that learn from captioned photos share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor

from ernie_vil.data.corpus import Corpus
from ernie_vil.data.epochs import Draw
from ernie_vil.data.packing import PackedBatch
from ernie_vil.data.training_record import Digests
from ernie_vil.engine.task import Inputs, Peers
from ernie_vil.model.building import load_model, read_tokenizer, require_features, start_model
from ernie_vil.model.encoder import Stream
from ernie_vil.model.network import ErnieVil
from ernie_vil.nn.sequences import MASKED
from ernie_vil.nn.upload import upload
from ernie_vil.scene_graph.parser import parser_identity
from ernie_vil.tasks.base import Metrics, TwoStreamTask, require_length
from ernie_vil.tasks.calibrating import calibrate
from ernie_vil.tasks.caption_vectors import caption_vectors
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.towers.tokenizer import TowerTokenizer

REFERENCE_CAPTIONS = 8192
FEWEST_REFERENCE_CAPTIONS = 1000  # fewer add more noise than they remove
_CAPTIONS_TO_COUNT_WORDS_IN = 200_000


class CaptionTask(TwoStreamTask[Draw, Inputs]):
    """An example is a caption."""

    def __init__(self, model: ErnieVil, recipe: Recipe, corpus: Corpus) -> None:
        super().__init__(model, recipe)
        self.corpus, self.data_key = corpus, corpus.key
        self.shuffle(len(corpus), recipe.train)
        self.held_out: Corpus | None = None

    def identity(self) -> Mapping[str, Any]:
        facts = dict(super().identity())
        if self.corpus.has_graphs:  # 0.1.0's digest of these also covered its parser's output
            facts["training captions"] = facts.pop("training data")
            facts["parser"] = parser_identity()
        return facts

    def tolerated_changes(self) -> Mapping[str, str]:
        notice = (
            "this run began with another scene-graph parser. It goes on with the present one, "
            "so its graphs, and the words that are masked, may change from this step on."
        )
        return {"parser": notice} if self.corpus.has_graphs else {}

    def read_with_rows(
        self, batch: PackedBatch, true_pairs: np.ndarray, photos: np.ndarray
    ) -> tuple[Stream, Stream, Tensor | None]:
        """Both streams before the co-layers, and the true pairs' `contrast_rows` if they count."""
        model = self.model
        texts, images = (
            model.encoder.read_texts(batch.texts),
            model.encoder.read_images(batch.images),
        )
        if not self.shares_rows:
            return texts, images, None
        text_vectors = model.text_vectors(texts.choose(true_pairs[:, 0]))
        image_vectors = model.image_vectors(images.choose(true_pairs[:, 1]))
        return texts, images, contrast_rows(text_vectors, image_vectors, photos)

    def conclude(self) -> None:
        model = self.model
        # Towers fit their training photos little better than others. Other models do.
        corpus = self.held_out or (self.corpus if model.config.towers else None)
        if "reference" in model.heads:
            kept = model.heads["reference"].vectors
            count, size = kept.shape
            chosen = np.random.default_rng(self.seed).choice(len(self.corpus), count, False)
            kept.set_value(caption_vectors(model, self.corpus, chosen)[:, :size].copy())
        if corpus and len(corpus.photos.positions) > 1:
            calibrate(model, corpus)

    def describe(self, example: Draw) -> str:
        return f"{self.corpus.place(example.item)} ({self.corpus.image_name(example.item)})"


def start_on_captions(
    recipe: Recipe,
    heads: Sequence[str],
    *,
    graphs: bool = False,
    reference_captions: int | None = None,
    **options: Any,
) -> tuple[ErnieVil, Corpus]:
    """The model to train and its training corpus. `options` go to `start_model`."""
    corpus = training_corpus(recipe, graphs=graphs)
    return start_on_corpus(recipe, corpus, heads, reference_captions, **options), corpus


def training_corpus(recipe: Recipe, *, graphs: bool = False) -> Corpus:
    data = recipe.data
    return Corpus(data, data.train, read_tokenizer(recipe.model), training=True, graphs=graphs)


def start_on_corpus(
    recipe: Recipe,
    corpus: Corpus,
    heads: Sequence[str],
    reference_captions: int | None = None,
    **options: Any,
) -> ErnieVil:
    """Without `reference_captions`, only a model on towers keeps any."""
    data, identity = recipe.data, corpus.features.identity
    if "regions" in heads:
        options["class_size"] = identity.class_size or identity.feature_size
    if reference_captions is None:
        reference_captions = REFERENCE_CAPTIONS * isinstance(corpus.tokenizer, TowerTokenizer)
    if (count := min(reference_captions, len(corpus))) >= FEWEST_REFERENCE_CAPTIONS:
        options["reference_captions"] = count
    sample = range(0, len(corpus), 1 + len(corpus) // _CAPTIONS_TO_COUNT_WORDS_IN)
    model = start_model(
        recipe.model,
        heads,
        identity,
        data.feature_paths(data.sources(*data.train))[0],
        recipe.train.seed,
        texts=lambda: map(corpus.tokens, sample),
        **options,
    )
    corpus.tokenizer = model.tokenizer  # the same, but it knows the words to predict
    corpus.report_cuts()
    return model


def held_out(model: ErnieVil, recipe: Recipe, split: str, *, graphs: bool = False) -> Corpus:
    """A split to evaluate this model on."""
    data = recipe.data
    require_length(model, data.max_length)
    corpus = Corpus(data, [split], model.tokenizer, training=False, graphs=graphs)
    require_features(model, corpus.features.identity, data.feature_paths(data.sources(split))[0])
    corpus.report_cuts()
    return corpus


def load_on_captions(
    recipe: Recipe, path: Path, heads: Sequence[str], split: str, *, graphs: bool = False
) -> tuple[ErnieVil, Corpus]:
    model = load_model(path, heads, recipe.model)
    return model, held_out(model, recipe, split, graphs=graphs)


def check_captions(recipe: Recipe, split: str) -> Metrics:
    training = split in recipe.data.train
    corpus = Corpus(recipe.data, [split], read_tokenizer(recipe.model), training=training)
    return {
        **corpus.summary(),
        "features": corpus.features.identity.model_dump(exclude={"class_names"}),
    }


def caption_digests(recipe: Recipe, split: str, training: bool) -> Digests:
    return Corpus(recipe.data, [split], read_tokenizer(recipe.model), training=training).digests()


def contrast_rows(text_vectors: Tensor, image_vectors: Tensor, photos: np.ndarray) -> Tensor:
    """[examples, 2 * size + 2]: what an example shows to the rest of the global batch."""
    # float32 holds integers only up to 2^24, so a photo's number takes two columns.
    numbers = upload(np.column_stack(np.divmod(photos, 1 << 16)).astype(np.float32))
    return paddle.concat([text_vectors, image_vectors, numbers], axis=1)


def contrast_loss(own_rows: Tensor, peers: Peers, temperature: float) -> Tensor:
    """InfoNCE both ways over the global batch, as a sum over this batch's examples.

    Each micro-batch takes the gradient of the whole loss, but only through its own rows, so their
    gradients add up to that of the unsplit batch. Its value is this batch's share of the whole.
    """
    rows = peers.around(own_rows)
    count, size = rows.shape[0], rows.shape[1] // 2 - 1
    texts, images, numbers = paddle.split(rows, [size, size, 2], axis=1)
    # Another caption of the same photo is no negative.
    same = [column.unsqueeze(0) == column.unsqueeze(1) for column in numbers.detach().unbind(1)]
    hidden = ((same[0] & same[1]).astype("float32") - paddle.eye(count)) * MASKED

    def one_way(queries: Tensor, answers: Tensor) -> Tensor:
        scores = paddle.matmul(queries, answers, transpose_y=True) / temperature + hidden
        return F.cross_entropy(scores, paddle.arange(count), reduction="sum")

    with paddle.amp.auto_cast(enable=False):
        total = (one_way(texts, images) + one_way(images, texts)) / 2
    return total - total.detach() * (1 - own_rows.shape[0] / count)
