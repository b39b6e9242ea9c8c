"""A pretrained model as Transformers saves it: `config.json`, and weights whole or in shards."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import file_digest, read_json, require_file
from ernie_vil.formats.safe_pickle import load_pickle
from ernie_vil.formats.torch_file import read_torch_file
from ernie_vil.formats.weights import Arrays, Weights, map_safetensors

_REMEDY = "Give a hub name, a run that has a checkpoint, or a folder from save_pretrained."
FORMS = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]
    forms: Sequence[str] = FORMS

    @classmethod
    def fetch(cls, name: str, *model_types: str) -> "Checkpoint":
        """A folder or a hub name, whose `model_type` is one of those given."""

        def read_config(folder: Path) -> dict[str, Any]:
            config = read_options(require_file(folder / "config.json", _REMEDY))
            if (found := config.get("model_type")) not in model_types:
                wanted = " or ".join(model_types)
                remedy = f"Choose a checkpoint whose config.json has the model_type {wanted}."
                raise InputError(f"is a {found} model, not {wanted}", name, remedy=remedy)
            return config

        return cls.fetch_any(name, read_config, ["config.json"], FORMS)

    @classmethod
    def fetch_any(
        cls,
        name: str,
        read_config: Callable[[Path], dict[str, Any]],
        small_files: Sequence[str],
        forms: Sequence[str],
    ) -> "Checkpoint":
        """With only the first of the `forms` of weights that the repository has."""
        for form in forms:
            folder = hub.fetch(name, [*small_files, *_patterns(form)])
            config = read_config(folder)  # it may refuse the model before more is downloaded
            if first_weight_file(folder, [form]):
                break
        weight_files(folder, forms)
        return cls(folder, config, forms)

    @cached_property
    def digest(self) -> str:
        digests = [file_digest(path) for path in weight_files(self.folder, self.forms)]
        joined = hashlib.sha256("".join(digests).encode()).hexdigest()
        return digests[0] if len(digests) == 1 else joined

    def weights(self, *, strip: str = "") -> Weights:
        """The mapped arrays, without the prefix that another head adds to their names."""
        arrays = {
            name.removeprefix(strip): array
            for path in weight_files(self.folder, self.forms)
            for name, array in read_weight_file(path).items()
        }
        return Weights(arrays, first_weight_file(self.folder, self.forms) or self.folder)

    def option(self, key: str, default: Any, *others: Any) -> Any:
        """A setting of which only `default` and `others` are implemented."""
        value = self.config.get(key, default)
        if value not in (default, *others):
            remedy = f"Choose a checkpoint with {' or '.join(map(str, (default, *others)))}."
            path = self.folder / "config.json"
            raise InputError(f"{key} = {value} is not supported", path, remedy=remedy)
        return value


def read_options(path: Path) -> dict[str, Any]:
    """A file such as `config.json` or `tokenizer_config.json`. An absent one sets nothing."""
    values = read_json(path, max_bytes=64 << 20) if path.exists() else {}
    if not isinstance(values, dict):
        raise InputError("expected a JSON object", path, remedy="Download it again.")
    return values


def label_names(config: dict[str, Any], count: int, prefix: str = "") -> tuple[str, ...]:
    """From `id2label`. An output that it does not name gets `prefix` and its number."""
    names = config.get("id2label") or {}
    return tuple(str(names.get(str(number), f"{prefix}{number}")) for number in range(count))


def read_weight_file(path: Path) -> Arrays:
    """A safetensors file, or what `paddle.save` or `torch.save` wrote."""
    if path.suffix == ".pdparams":
        items = saved.items() if isinstance(saved := load_pickle(path), dict) else ()
        return {str(name): array for name, array in items if isinstance(array, np.ndarray)}
    return map_safetensors(path) if path.suffix == ".safetensors" else read_torch_file(path)


def weight_files(folder: Path, forms: Sequence[str] = FORMS) -> list[Path]:
    """The one file of weights, or the shards that an index lists."""
    first = first_weight_file(folder, forms)
    if first is None:
        raise InputError(f"holds neither {' nor '.join(forms)}", folder, remedy=_REMEDY)
    if first.suffix != ".json":
        return [first]
    places = read_options(first).get("weight_map")
    names = sorted({str(name) for name in places.values()}) if isinstance(places, dict) else []
    if not names or any(Path(name).name != name for name in names):
        raise InputError("its weight_map does not list files beside it", first, remedy=_REMEDY)
    return [require_file(folder / name, "Download or copy every shard.") for name in names]


def first_weight_file(folder: Path, forms: Sequence[str] = FORMS) -> Path | None:
    """The file of weights, or the index of its shards."""
    paths = (folder / name for form in forms for name in _patterns(form)[:2])
    return next((path for path in paths if path.is_file()), None)


def _patterns(form: str) -> list[str]:
    """The whole file, the index of its shards, and the shards."""
    return [form, f"{form}.index.json", form.replace(".", "-*-of-*.")]
