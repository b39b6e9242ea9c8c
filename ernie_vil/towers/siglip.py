"""A SigLIP or SigLIP 2 checkpoint, ready to embed texts and photos."""

import logging
import math
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
from filelock import FileLock
from PIL import Image

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, cache_folder, read_json
from ernie_vil.core.onnx_session import open_session
from ernie_vil.data.array_cache import content_digest, key_of
from ernie_vil.formats.checkpoint import Checkpoint, weight_files
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.towers import tokenizer
from ernie_vil.towers.network import Tower, read_tower

logger = logging.getLogger(__name__)

DEFAULT = "google/siglip2-base-patch16-224"
MODEL_TYPE = "siglip"
Side = Literal["text", "vision"]
_PREPROCESSOR = "preprocessor_config.json"
_PRECISIONS = ("int8", "float32", "float16")
_GRAPH_VERSION = 2  # change it whenever `int8.py` would write another graph
_TRAINING_BATCH = 32_768  # from both papers
_OUTSIDE_BOX = 1e-12
# Transformers leaves out of config.json whatever has these values.
_DEFAULTS = {
    "hidden_act": "gelu_pytorch_tanh",
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "layer_norm_eps": 1e-6,
}


_opened: dict[tuple[object, ...], "Towers"] = {}


def open_towers(name: str = DEFAULT) -> "Towers":
    """One copy for each process, however many models and extractors use it."""
    towers = Towers(name)
    return _opened.setdefault((towers.name, towers.digest, towers.precision), towers)


class Towers:
    """Each tower is loaded when first needed. Threads may share them."""

    def __init__(self, name: str = DEFAULT, precision: str | None = None) -> None:
        self._checkpoint = Checkpoint.fetch(name, MODEL_TYPE)
        folder = self._checkpoint.folder
        # The hub's folders are named after their commits.
        pinned = f"{name.partition('@')[0]}@{folder.name}"
        self.name = str(folder.resolve()) if Path(name).is_dir() else pinned
        self._weights = weights = self._checkpoint.weights()
        self._table = weights.mapped("text_model.embeddings.token_embedding.weight")
        self.width, self.word_width = len(weights["text_model.head.bias"]), self._table.shape[1]
        self.text_length = len(weights["text_model.embeddings.position_embedding.weight"])
        self.patch = weights["vision_model.embeddings.patch_embedding.weight"].shape[2]
        self.side = round(len(weights["vision_model.embeddings.position_embedding.weight"]) ** 0.5)
        self.size = self._settings("vision").get("image_size", 224)
        self.scale = math.exp(weights["logit_scale"].item())
        # The learned bias suits one true pair among a training batch's. Ours is for even odds.
        bias = weights["logit_bias"].item() + math.log(_TRAINING_BATCH)
        self.calibration = Calibration(offset=bias)
        self.precision = precision or _default_precision()
        self._networks: dict[Side, Callable[..., np.ndarray]] = {}
        self._loading = threading.Lock()

    @cached_property
    def digest(self) -> str:
        return key_of([content_digest(path) for path in weight_files(self._checkpoint.folder)])

    @cached_property
    def tokenizer(self) -> tokenizer.TowerTokenizer:
        folder = hub.fetch(self.name, [tokenizer.SETTINGS, tokenizer.SENTENCEPIECE])
        if not (folder / tokenizer.SENTENCEPIECE).is_file():
            folder = hub.fetch(self.name, [tokenizer.SETTINGS, tokenizer.JSON])
        return tokenizer.TowerTokenizer(folder, len(self._table), self.digest)

    def word_rows(self, ids: np.ndarray) -> np.ndarray:
        """float32 [..., word_width]. Only these rows are read. [CLS] and [MASK] have zeros."""
        rows = self._table[np.minimum(ids, len(self._table) - 1)].astype(np.float32)
        rows[ids >= len(self._table)] = 0
        return rows

    def encode_texts(self, texts: Sequence[Sequence[int] | np.ndarray]) -> np.ndarray:
        """[texts, text_length, width], from pieces with no framing. The last row is the vector."""
        # The tower was trained on this padding, with no attention mask.
        ids = np.full((len(texts), self.text_length), self.tokenizer.pad)
        for row, pieces in zip(ids, texts, strict=True):
            count = min(len(pieces), self.text_length - 1)
            row[:count], row[count] = pieces[:count], self.tokenizer.sep
        run, size = self.network("text"), 8 if self.precision == "int8" else 256
        batches = (ids[start : start + size] for start in range(0, len(ids), size))
        return np.concatenate([run(self.word_rows(batch)) for batch in batches])

    def resize(self, photo: Image.Image, box: tuple[float, ...] | None = None) -> np.ndarray:
        """uint8 [size, size, 3]: the photo or a part of it, squeezed as in the tower's training."""
        resample = self._preprocessor.get("resample", Image.Resampling.BICUBIC)
        return np.asarray(photo.resize((self.size, self.size), resample, box))  # type: ignore[arg-type]

    def encode_photos(self, pixels: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """[photos, 1 + boxes, width]: each photo's vector, and then one for each box.

        `pixels` are stacked results of `resize`. `shares` [photos, boxes, patches] say how much
        of each box lies on each patch.
        """
        count, side, patch = len(pixels), self.side, self.patch
        mean, deviation = (
            255 * np.array(self._preprocessor.get(key, 0.5), np.float32)
            for key in ("image_mean", "image_std")
        )
        values = (pixels[:, : side * patch, : side * patch] - mean) / deviation
        patches = values.reshape(count, side, patch, side, -1).swapaxes(2, 3)
        masks = np.zeros((count, 1, side * side), np.float32)
        if shares is not None:
            masks = np.concatenate([masks, np.log(shares + _OUTSIDE_BOX)], 1, dtype=np.float32)
        focus = np.zeros((*masks.shape[:2], 1), np.float32)
        focus[:, 0] = 1  # within a box, the plain average names the object more often
        patches = patches.reshape(count, side * side, -1)
        return self.network("vision")(patches, masks[:, None], focus)

    def network(self, side: Side) -> Callable[..., np.ndarray]:
        with self._loading:
            if side not in self._networks:
                self._networks[side] = self._load(side)
            return self._networks[side]

    def _load(self, side: Side) -> Callable[..., np.ndarray]:
        if self.precision != "int8":
            from ernie_vil.towers.paddle_runtime import PaddleTower

            return PaddleTower(self._read(side), self.precision)
        folder = cache_folder("towers") / key_of(self.digest, side, _GRAPH_VERSION)
        with FileLock(folder.with_suffix(".lock")):
            if folder.exists():
                try:
                    return _run_graph(folder, side)
                except Exception:  # ONNX Runtime's errors have no common base
                    shutil.rmtree(folder)
            from ernie_vil.towers import int8

            logger.info(f"Converting the {side} tower of {self.name} to int8. This is done once.")
            graph = (int8.text_graph if side == "text" else int8.vision_graph)(self._read(side))
            with atomic_path(folder) as partial:
                partial.mkdir()
                graph.write(partial / "tower.onnx")
            return _run_graph(folder, side)

    def _read(self, side: Side) -> Tower:
        settings = self._settings(side)
        if settings["hidden_act"] != _DEFAULTS["hidden_act"]:
            problem = f"hidden_act = {settings['hidden_act']} is not supported"
            remedy = f"Choose a checkpoint with {_DEFAULTS['hidden_act']}."
            raise InputError(problem, self._checkpoint.folder / "config.json", remedy=remedy)
        sizes = (settings[key] for key in list(_DEFAULTS)[1:])
        tower = read_tower(self._weights, side, *sizes)
        self._weights.report_unused("vision_model.*" if side == "text" else "text_model.*")
        return tower

    def _settings(self, side: Side) -> dict[str, Any]:
        return _DEFAULTS | (self._checkpoint.config.get(f"{side}_config") or {})

    @cached_property
    def _preprocessor(self) -> dict[str, Any]:
        folder = hub.fetch(self.name, [_PREPROCESSOR, "processor_config.json"])
        if (folder / _PREPROCESSOR).is_file():
            return read_json(folder / _PREPROCESSOR, max_bytes=1 << 20)
        # Where Transformers 5 saves it.
        return read_json(folder / "processor_config.json", max_bytes=1 << 20)["image_processor"]


def _run_graph(folder: Path, side: Side) -> Callable[..., np.ndarray]:
    # Photos come in bulk, and one photo on each core beats all cores on one photo.
    session = open_session(folder / "tower.onnx", threads=1 if side == "vision" else None)
    names = [slot.name for slot in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]


def _default_precision() -> str:
    if asked := os.environ.get("ERNIE_VIL_TOWER_PRECISION"):
        if asked not in _PRECISIONS:
            remedy = f"Unset it, or choose from {', '.join(_PRECISIONS)}."
            raise InputError(f"ERNIE_VIL_TOWER_PRECISION is {asked!r}", remedy=remedy)
        return asked
    # Asking Paddle would cost seconds, so only a build that can use a GPU is asked.
    spec = find_spec("paddle")
    installed = Path(spec.origin).parents[1] if spec and spec.origin else Path()
    if any(installed.glob("paddlepaddle_gpu-*")):
        from ernie_vil.towers.paddle_runtime import has_gpu

        return "float16" if has_gpu() else "int8"
    return "int8"
