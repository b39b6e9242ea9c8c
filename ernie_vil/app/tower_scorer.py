"""Scoring with a model on towers, all on ONNX Runtime, so that a search never waits for Paddle."""

import logging
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from ernie_vil import __version__
from ernie_vil.app.images import ImageReader
from ernie_vil.app.ready import or_ready
from ernie_vil.app.scorer import Scorer, ScorerFacts
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import cache_folder, read_json
from ernie_vil.core.model_folder import (
    CARD,
    WEIGHTS,
    find_model,
    is_ours,
    read_card_values,
    require_format,
)
from ernie_vil.core.onnx_session import open_session
from ernie_vil.core.settings import validate
from ernie_vil.data.array_cache import content_digest, key_of
from ernie_vil.data.identity import FeatureIdentity
from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.towers.inputs import TowerInputs, hints
from ernie_vil.towers.reference import TowerReference, is_towers
from ernie_vil.towers.siglip import Towers, open_towers
from ernie_vil.vision.extractor import Extractor, tower_cells

logger = logging.getLogger(__name__)

_EXPORT, _FORMAT_VERSION = "export.json", 2
_SCORING_HEADS = ("contrast", "reference", "match")
_PAIRS_AT_ONCE = 256


def open_scorer(model: Path | None) -> Scorer:
    """A model for search and scoring alone: by default, the ready model."""
    path = or_ready(model)
    if is_towers(path):
        return TowersAlone(open_towers(str(path)))
    values = read_card_values(folder) if is_ours(folder := find_model(path)) else None
    if isinstance(values, dict) and values.get("network", {}).get("towers"):
        return TowersAndJointPart(path, values)
    from ernie_vil.app.api import load

    return load(path)


def tower_model_digest(path: Path, towers: Towers) -> str:
    """From the files, so that it is the same on either runtime."""
    if is_towers(path):
        return towers.digest
    folder = find_model(path)
    weights = folder / (_EXPORT if (folder / _EXPORT).exists() else WEIGHTS)
    return key_of(towers.digest, content_digest(weights))


def cell_features(towers: Towers) -> FeatureIdentity:
    return Extractor(tower_cells(towers.name)).identity


class TowersAlone(Scorer):
    def __init__(self, towers: Towers) -> None:
        facts = ScorerFacts(
            most_pieces=towers.text_length - 1,
            whole_pieces=towers.text_length - 1,
            vector_width=towers.width,
            has_hub_column=False,
            temperature=1 / towers.scale,
            calibration=towers.calibration,
        )
        path = Path(towers.name)
        reader = ImageReader(cell_features(towers), towers.width, path)
        super().__init__(path, towers.tokenizer, reader, facts)
        self._inputs = TowerInputs(towers)

    @property
    def heads(self) -> tuple[str, ...]:
        return ("contrast", "match")

    @property
    def digest(self) -> str:
        return self._inputs.towers.digest

    def require(self, *heads: str) -> None:
        """The towers both embed and score."""

    def _text_vectors(self, texts: Texts) -> np.ndarray:
        return self._inputs.texts(texts)[1].first

    def _image_vectors(self, images: Images) -> np.ndarray:
        return self._inputs.images(images)[1].first

    def _scores(self, batch: PackedBatch) -> np.ndarray:
        vectors = self._text_vectors(batch.texts), self._image_vectors(batch.images)
        return _cosines(*vectors, batch.pairs) / self.facts.temperature


class TowersAndJointPart(Scorer):
    """The joint part is exported into the cache folder when it is first needed."""

    def __init__(self, path: Path, card: dict[str, Any]) -> None:
        network, source = card["network"], find_model(path) / CARD
        require_format(card, source, "model", _FORMAT_VERSION)
        towers = validate(TowerReference, network["towers"], source).open(path)
        calibration = card.get("calibrations", {}).get("match")
        self._heads, self._match_weight = tuple(card["heads"]), network["match_weight"]
        self._match_limit = network["match_limit"] or np.inf
        most_pieces = network["max_position_embeddings"] - 2
        facts = ScorerFacts(
            most_pieces=most_pieces,
            whole_pieces=min(most_pieces, towers.text_length - 1),
            vector_width=towers.width,
            has_hub_column="reference" in self._heads,
            temperature=network["contrast_temperature"],
            calibration=calibration and validate(Calibration, calibration, source),
        )
        features = validate(FeatureIdentity, card["features"], source)
        super().__init__(path, towers.tokenizer, ImageReader(features, towers.width, path), facts)
        self._inputs, self._sessions = TowerInputs(towers), dict[str, Any]()

    @property
    def heads(self) -> tuple[str, ...]:
        return self._heads

    @cached_property
    def digest(self) -> str:
        return tower_model_digest(self.folder, self._inputs.towers)

    def require(self, *heads: str) -> None:
        if "contrast" not in self._heads:
            remedy = "Use a model from pretraining or from fine-tuning for retrieval."
            raise InputError("this model has no trained match head", self.folder, remedy=remedy)

    def _text_vectors(self, texts: Texts) -> np.ndarray:
        return self._run("text_vectors", self._inputs.texts(texts)[1].first)[0]

    def _image_vectors(self, images: Images) -> np.ndarray:
        return self._run("image_vectors", self._inputs.images(images)[1].first)[0]

    def _scores(self, batch: PackedBatch) -> np.ndarray:
        texts, images, run = batch.texts, batch.images, self._run
        (words, text_rows), (features, rows) = (
            self._inputs.texts(texts),
            self._inputs.images(images),
        )
        vectors = run("text_vectors", text_rows.first)[0], run("image_vectors", rows.first)[0]
        scores = _cosines(*vectors, batch.pairs) / self.facts.temperature
        if "match" not in self._heads:
            return scores
        (text_states,) = run("text", words, texts.segments, texts.lengths)
        (image_states,) = run("image", features, images.locations, images.lengths)
        streams, one = (text_states, texts.lengths, image_states, images.lengths), np.array(1)
        for start in range(0, len(scores), _PAIRS_AT_ONCE):
            pairs = batch.pairs[start : start + _PAIRS_AT_ONCE]
            first_slots = run("join", *streams, pairs, one, one, *hints(text_rows, rows, pairs))
            (logits,) = run("match", run("pool", *first_slots)[2])
            added = np.minimum(self._match_weight * logits[:, 0], self._match_limit)
            scores[start : start + len(pairs)] += added
        return scores

    def _run(self, graph: str, *inputs: np.ndarray) -> list[np.ndarray]:
        if graph not in self._sessions:
            self._sessions[graph] = open_session(self._export / f"{graph}.onnx", threads=1)
        session = self._sessions[graph]
        names = (slot.name for slot in session.get_inputs())
        return session.run(None, dict(zip(names, inputs, strict=True)))

    @cached_property
    def _export(self) -> Path:
        if ((source := find_model(self.folder)) / _EXPORT).exists():
            return source
        key = key_of(self.digest, read_json(source / CARD)["network"], __version__)
        folder = cache_folder("joint-parts") / key
        with FileLock(folder.with_suffix(".lock")):
            if not _is_whole(folder):
                from ernie_vil.model.building import load_model
                from ernie_vil.model.export.writing import export_model

                logger.info("Converting the joint part for quick searches. This is done once.")
                shutil.rmtree(folder, ignore_errors=True)
                model = load_model(source)
                for head in set(model.heads) - set(_SCORING_HEADS):
                    del model.heads[head]
                model.parts = {}
                export_model(model, folder)
        return folder


def _is_whole(export: Path) -> bool:
    try:
        graphs = read_json(export / _EXPORT)["graphs"]
        return all(content_digest(export / f"{name}.onnx") == x for name, x in graphs.items())
    except (InputError, KeyError, TypeError):
        return False


def _cosines(texts: np.ndarray, images: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.einsum("pw,pw->p", texts[pairs[:, 0]], images[pairs[:, 1]])
