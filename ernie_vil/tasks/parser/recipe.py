"""From FACTUAL and unlabelled captions to a trained parser."""

import hashlib
import logging
from pathlib import Path

import numpy as np
import spacy
from spacy.tokens import Doc, DocBin
from tqdm import tqdm

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, cache_folder, read_lines
from ernie_vil.engine.trainer import train
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.id_lists import read_ids
from ernie_vil.formats.weights import read_safetensors
from ernie_vil.scene_graph.model import BUNDLED
from ernie_vil.scene_graph.words import UNKNOWN
from ernie_vil.tasks.parser.alignment import align
from ernie_vil.tasks.parser.factual import read_factual
from ernie_vil.tasks.parser.joining import joined
from ernie_vil.tasks.parser.lexicon import count_lexicon
from ernie_vil.tasks.parser.settings import ParserRecipe
from ernie_vil.tasks.parser.task import ParserTask
from ernie_vil.tasks.parser.teacher import label_trees

logger = logging.getLogger(__name__)


def train_parser(recipe: ParserRecipe) -> Path:
    """Train, or go on training. Returns the parser's file, which `parse --model` takes."""
    return train(build_task(recipe), recipe.train, recipe.model_dump(mode="json")) / BUNDLED.name


def build_task(recipe: ParserRecipe) -> ParserTask:
    data, seed = recipe.data, recipe.train.seed
    rows, dev = read_factual(data.train), read_factual(data.dev)
    pieces, vectors = _piece_vectors(recipe.network.word_vectors)
    taught = []
    if data.unlabelled:
        texts = captions_of(data.unlabelled, data.unlabelled_images)
        taught = label_trees(_trees(load_pipeline(data.teacher), texts))
        logger.info("The teacher labelled %d of %d captions", len(taught), len(texts))
    aligned = [caption for caption in map(align, rows) if caption.words]
    return ParserTask(
        recipe.network,
        [*aligned * data.repeats, *taught, *joined(aligned, data.joined, seed)],
        count_lexicon(aligned + taught, pieces),
        vectors,
        dev,
        words_per_step=recipe.train.batch_size,
        seed=seed,
    )


def captions_of(path: Path, images: Path | None) -> list[str]:
    """A caption file's texts: all, or those of the images listed in a second file."""
    wanted = set(read_ids(images)) if images else None
    texts = [row.text for row in read_captions(path) if wanted is None or row.image in wanted]
    if not texts:
        raise InputError(f"lists no image of {path}", images, remedy="Name them as that file does.")
    return texts


def load_pipeline(name: str) -> spacy.Language:
    try:
        return spacy.load(name, exclude=["ner"])
    except OSError:
        remedy = "Install it with `python -m spacy download NAME`, or give its folder."
        raise InputError("no such spaCy pipeline", name, remedy=remedy) from None


def _trees(teacher: spacy.Language, texts: list[str]) -> list[Doc]:
    key = repr([teacher.meta, texts]).encode()
    path = cache_folder("trees") / f"{hashlib.sha256(key).hexdigest()}.spacy"
    if not path.exists():
        docs = tqdm(teacher.pipe(texts, batch_size=256), "Teacher", len(texts), disable=None)
        with atomic_path(path) as partial:
            DocBin(docs=docs).to_disk(partial)
    return list(DocBin().from_disk(path).get_docs(teacher.vocab))


def _piece_vectors(name: str) -> tuple[list[str], np.ndarray]:
    """The word pieces that `word_pieces` can give, with their pretrained vectors."""
    folder = hub.fetch(name, ["vocab.txt", "model.safetensors"])
    arrays = read_safetensors(folder / "model.safetensors")
    tables = [array for key, array in arrays.items() if key.endswith("word_embeddings.weight")]
    rows = {
        piece: number - 1
        for number, piece in read_lines(folder / "vocab.txt")
        if piece == UNKNOWN or (piece.isascii() and piece[:1] + piece[-1:] != "[]")
    }
    if not tables or UNKNOWN not in rows:
        remedy = "Set network.word_vectors to a BERT-shaped model."
        raise InputError("has no WordPiece vectors", name, remedy=remedy)
    return list(rows), tables[0][list(rows.values())].astype(np.float32)
