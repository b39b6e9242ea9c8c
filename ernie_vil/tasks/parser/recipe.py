"""From labelled, unlabelled and generated captions to a trained parser."""

import hashlib
import logging
import random
from collections.abc import Iterable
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
from ernie_vil.scene_graph.coreference import PRONOUNS
from ernie_vil.scene_graph.model import BUNDLED, ParserModel
from ernie_vil.scene_graph.words import UNKNOWN
from ernie_vil.tasks.parser.alignment import align, unexplained
from ernie_vil.tasks.parser.conventions import conforming, defer_link_names, open_leading_pronouns
from ernie_vil.tasks.parser.descriptions import align_description
from ernie_vil.tasks.parser.factual import read_factual
from ernie_vil.tasks.parser.generating import generated
from ernie_vil.tasks.parser.joining import joined
from ernie_vil.tasks.parser.labels import Labelled
from ernie_vil.tasks.parser.lexicon import count_lexicon
from ernie_vil.tasks.parser.rewriting import in_present_tense, with_other_words
from ernie_vil.tasks.parser.settings import DataSettings, ParserRecipe
from ernie_vil.tasks.parser.task import ParserTask
from ernie_vil.tasks.parser.teacher import label_trees

logger = logging.getLogger(__name__)

_LONGEST_INSET = 12
_NOT_INSET = {*PRONOUNS, "there", "this"}


def train_parser(recipe: ParserRecipe) -> Path:
    """Train, or go on training. Returns the parser's file, which `parse --model` takes."""
    return train(build_task(recipe), recipe.train, recipe.model_dump(mode="json")) / BUNDLED.name


def build_task(recipe: ParserRecipe) -> ParserTask:
    data, seed = recipe.data, recipe.train.seed
    dev = {"": read_factual(data.dev)}
    if data.descriptions_dev:
        dev["descriptions_"] = read_factual(data.descriptions_dev)
    start = ParserModel.load(recipe.network.start) if recipe.network.start else None
    words = read_lines(data.dictionary) if data.dictionary else ()
    dictionary = {word.strip().lower() for _, word in words}
    pieces, vectors = _piece_vectors(recipe.network.word_vectors)
    captions, named = training_captions(data, seed)
    task = ParserTask(
        recipe.network,
        captions,
        count_lexicon(named, pieces, dictionary),
        vectors,
        dev,
        words_per_step=recipe.train.batch_size,
        seed=seed,
    )
    if start:
        task.model.start_from(start, task.lexicon)
    return task


def training_captions(data: DataSettings, seed: int) -> tuple[list[Labelled], list[Labelled]]:
    """An epoch's captions, and those of them from which names are to be counted."""
    aligned = _short_captions(each for each in map(align, read_factual(data.train)) if each.words)
    taught, described = [], []
    if data.unlabelled:
        texts = captions_of(data.unlabelled, data.unlabelled_images)
        taught = _short_captions(label_trees(_trees(load_pipeline(data.teacher), texts)))
        logger.info("The teacher labelled %d of %d captions", len(taught), len(texts))
    if data.descriptions:
        # One of DiscoSG's descriptions is in it twice.
        dev = read_factual(data.descriptions_dev) if data.descriptions_dev else []
        held_out = {row.caption for row in dev}
        rows = [row for row in read_factual(data.descriptions) if row.caption not in held_out]
        described = list(conforming(each for row in rows for each in align_description(row)))
    plain = [each for each in aligned + taught if _is_plain(each)]
    made = [
        caption
        for topic, count in data.generated.items()
        for caption in generated(topic, count, plain, seed)
    ]
    defer_link_names(taught + made, aligned)
    captions = [*aligned * data.repeats, *joined(aligned, data.joined, seed), *taught, *made]
    captions += filter(None, map(in_present_tense, aligned + taught))
    captions += described
    chance = random.Random(seed)
    for _ in range(data.description_repeats - 1):
        captions += [with_other_words(sentence, chance) for sentence in described]
    return captions, aligned + taught + described


def _short_captions(captions: Iterable[Labelled]) -> list[Labelled]:
    return list(map(open_leading_pronouns, conforming(captions)))


def _is_plain(caption: Labelled) -> bool:
    """Whether it is fit to stand inside a template: short, fully labelled and without pronouns."""
    is_short = len(caption.words) <= _LONGEST_INSET and caption.words[0] not in _NOT_INSET
    return is_short and bool(caption.relations) and not unexplained(caption)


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
