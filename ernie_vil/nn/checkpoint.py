"""A pretrained model as Transformers saves it: `config.json` and `model.safetensors`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import file_digest, read_json, require_file
from ernie_vil.nn.weights import read_safetensors

_REMEDY = "Give a hub name, or a folder written by Transformers' save_pretrained."


class Weights(dict[str, np.ndarray]):
    """Arrays by name. A missing one is the user's problem, and names the file."""

    def __init__(self, arrays: dict[str, np.ndarray], path: Path) -> None:
        super().__init__(arrays)
        self.path = path

    def __missing__(self, name: str) -> np.ndarray:
        raise InputError(f"has no weight {name}", self.path, remedy=_REMEDY)

    def linear(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The [out, in] matrix of a layer, and its bias."""
        matrix = self[f"{name}.weight"]
        return matrix, self.get(f"{name}.bias", np.zeros(len(matrix), np.float32))


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]

    @classmethod
    def fetch(cls, name: str, model_type: str) -> "Checkpoint":
        folder = hub.fetch(name, ["config.json", "model.safetensors"])
        config = read_json(require_file(folder / "config.json", _REMEDY), max_bytes=16 << 20)
        found = config.get("model_type") if isinstance(config, dict) else None
        if found != model_type:
            remedy = f"Choose a checkpoint whose config.json has the model_type {model_type}."
            raise InputError(f"is a {found} model, not {model_type}", name, remedy=remedy)
        require_file(folder / "model.safetensors", _REMEDY)
        return cls(folder, config)

    @cached_property
    def digest(self) -> str:
        return file_digest(self.folder / "model.safetensors")

    def weights(self, *, strip: str) -> Weights:
        """Float32 arrays, without the prefix that a model with another head adds to their names."""
        path = self.folder / "model.safetensors"
        arrays = {
            name.removeprefix(strip): array.astype(np.float32, copy=False)
            for name, array in read_safetensors(path).items()
        }
        return Weights(arrays, path)

    def option(self, key: str, default: Any, *others: Any) -> Any:
        """A setting of which only `default` and `others` are implemented."""
        value = self.config.get(key, default)
        if value not in (default, *others):
            remedy = f"Choose a checkpoint with {' or '.join(map(str, (default, *others)))}."
            path = self.folder / "config.json"
            raise InputError(f"{key} = {value} is not supported", path, remedy=remedy)
        return value
