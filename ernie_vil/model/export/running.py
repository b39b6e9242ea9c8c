"""An export behind the methods of `ErnieVil`, so that every command can use one."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import paddle
from paddle import Tensor

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import file_digest
from ernie_vil.core.model_folder import read_format
from ernie_vil.core.onnx_session import open_session
from ernie_vil.core.settings import Settings, validate
from ernie_vil.data.tokenizer import Tokenizer
from ernie_vil.model.config import NetworkConfig
from ernie_vil.model.encoder import BaseEncoder, Encoded, Slots, Stream
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.saved import EXPORT, ModelCard
from ernie_vil.nn.kernels import take_rows
from ernie_vil.nn.weights import to_numpy
from ernie_vil.towers.inputs import TowerInputs

FORMAT_VERSION = 1
_AGAIN = "Copy the folder again, or export the model again."
# What prediction reads outside the graphs, or not at all.
_ADJUSTABLE = (
    "attention_probs_dropout_prob",
    "contrast_temperature",
    "fusion",
    "hidden_dropout_prob",
    "initializer_range",
    "match_limit",
    "match_weight",
)


class Manifest(Settings):
    """The content of `export.json`."""

    format_version: int = FORMAT_VERSION
    precision: Literal["float32", "int8"]
    graphs: dict[str, str]
    """The SHA-256 of each NAME.onnx."""


def read_manifest(folder: Path) -> Manifest:
    values = read_format(folder / EXPORT, "export", FORMAT_VERSION)
    return validate(Manifest, values, folder / EXPORT)


class Graph(paddle.nn.Layer):
    """One ONNX file, opened on first use. Calling it gives its only output."""

    def __init__(self, folder: Path, manifest: Manifest, name: str) -> None:
        super().__init__()
        if name not in manifest.graphs:
            raise InputError(f"lists no {name} graph", folder / EXPORT, remedy=_AGAIN)
        self.path, self.digest = folder / f"{name}.onnx", manifest.graphs[name]
        self.suits_gpu = manifest.precision == "float32"  # the int8 products are a CPU's
        # It stands for the weights, so that `weights_digest` tells exports apart.
        self.fingerprint = self.create_parameter([len(self.digest)], is_bias=True)
        self.fingerprint.set_value(np.array(list(map(ord, self.digest)), np.float32))
        self.fingerprint.stop_gradient = True

    def forward(self, *inputs: Any) -> Tensor:
        return self.run(*inputs)[0]

    def run(self, *inputs: Any) -> list[Tensor]:
        feed = {
            slot.name: to_numpy(x) if isinstance(x, Tensor) else _as_type(x, slot.type)
            for slot, x in zip(self.session.get_inputs(), inputs, strict=True)
        }
        return [paddle.to_tensor(array) for array in self.session.run(None, feed)]

    @cached_property
    def session(self) -> Any:
        if file_digest(self.path) != self.digest:
            raise InputError("not the file that was exported", self.path, remedy=_AGAIN)
        return open_session(self.path, may_use_gpu=self.suits_gpu)


class ExportedEncoder(BaseEncoder):
    def __init__(
        self, config: NetworkConfig, towers: TowerInputs | None, folder: Path, manifest: Manifest
    ) -> None:
        super().__init__(config, towers)
        self.graphs = _graphs(folder, manifest, "text", "image", "join", "pool")

    def _text_states(self, *inputs: np.ndarray) -> Tensor:
        return self.graphs["text"](*inputs)

    def _region_states(self, *inputs: np.ndarray) -> Tensor:
        return self.graphs["image"](*inputs)

    def join(
        self,
        texts: Stream,
        images: Stream,
        pairs: np.ndarray,
        text_slots: Slots = "all",
        region_slots: Slots = "all",
    ) -> Encoded:
        counts = _leading(text_slots, texts), _leading(region_slots, images)
        text, regions = self.graphs["join"].run(
            texts.states,
            texts.lengths,
            images.states,
            images.lengths,
            pairs,
            *counts,
            *self.hints(texts, images, pairs),
        )
        return Encoded(_chosen(text, text_slots), _chosen(regions, region_slots))

    def pool(self, first_slots: Encoded) -> tuple[Tensor, Tensor]:
        text, image, _ = self.graphs["pool"].run(first_slots.text, first_slots.regions)
        return text, image


class ExportedModel(ErnieVil):
    def __init__(
        self,
        folder: Path,
        card: ModelCard,
        config: NetworkConfig,
        tokenizer: Tokenizer,
        towers: TowerInputs | None = None,
    ) -> None:
        manifest, exported = read_manifest(folder), card.network.model_dump()
        for key, value in config.model_dump(exclude=set(_ADJUSTABLE)).items():
            if value != exported[key]:
                problem = f"exported with {key} {exported[key]}, which cannot become {value}"
                raise InputError(problem, folder, remedy="Drop that setting, or export with it.")
        encoder = ExportedEncoder(config, towers, folder, manifest)
        shared = {"contrast": ("text_vectors", "image_vectors"), "reference": ()}
        heads = {
            name: _graphs(folder, manifest, *shared[name])
            if name in shared
            else Graph(folder, manifest, name)
            for name in card.heads
        }
        super().__init__(encoder, heads, tokenizer, card.features, card.answers)
        self.folder = folder
        self.eval()

    def word_logits(self, states: Tensor) -> Tensor:
        return self.heads["words"](states)

    def text_vectors(self, texts: Stream) -> Tensor:
        return self.heads["contrast"]["text_vectors"](*_summary_inputs(texts))

    def image_vectors(self, images: Stream) -> Tensor:
        return self.heads["contrast"]["image_vectors"](*_summary_inputs(images))


def _summary_inputs(stream: Stream) -> tuple[Any, ...]:
    return (stream.towers.first,) if stream.towers else (stream.states, stream.lengths)


def _graphs(folder: Path, manifest: Manifest, *names: str) -> paddle.nn.LayerDict:
    return paddle.nn.LayerDict({name: Graph(folder, manifest, name) for name in names})


def _as_type(values: Any, onnx_type: str) -> np.ndarray:
    return np.asarray(values, np.float32 if onnx_type == "tensor(float)" else np.int64)


def _leading(slots: Slots, stream: Stream) -> int:
    """The graph computes a number of slots from the start of each pair: one, or all."""
    return 1 if isinstance(slots, str) and slots != "all" else stream.lengths.max()


def _chosen(states: Tensor, slots: Slots) -> Tensor | None:
    if isinstance(slots, str):
        return None if slots == "none" else states
    return take_rows(states, paddle.to_tensor(np.flatnonzero(slots))) if slots.any() else None
