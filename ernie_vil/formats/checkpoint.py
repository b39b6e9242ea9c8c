"""A pretrained model as Transformers saves it: `config.json`, and weights whole or in shards."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import file_digest, read_json, require_file
from ernie_vil.formats.torch_file import read_torch_file
from ernie_vil.formats.weights import Arrays, Weights, map_safetensors

_REMEDY = "Give a hub name, a run that has a checkpoint, or a folder from save_pretrained."
_FORMS = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: dict[str, Any]

    @classmethod
    def fetch(cls, name: str, *model_types: str) -> "Checkpoint":
        """A folder or a hub name, whose `model_type` is one of those given."""
        folder = hub.fetch(name, ["config.json", *_patterns(_FORMS[0])])
        config = read_json(require_file(folder / "config.json", _REMEDY), max_bytes=16 << 20)
        found = config.get("model_type") if isinstance(config, dict) else None
        if found not in model_types:
            wanted = " or ".join(model_types)
            remedy = f"Choose a checkpoint whose config.json has the model_type {wanted}."
            raise InputError(f"is a {found} model, not {wanted}", name, remedy=remedy)
        if not _first_weight_file(folder):  # many repositories hold both forms; one is enough
            folder = hub.fetch(name, ["config.json", *_patterns(_FORMS[1])])
        weight_files(folder)
        return cls(folder, config)

    @cached_property
    def digest(self) -> str:
        digests = [file_digest(path) for path in weight_files(self.folder)]
        joined = hashlib.sha256("".join(digests).encode()).hexdigest()
        return digests[0] if len(digests) == 1 else joined

    def weights(self, *, strip: str = "") -> Weights:
        """The mapped arrays, without the prefix that another head adds to their names."""
        arrays = {
            name.removeprefix(strip): array
            for path in weight_files(self.folder)
            for name, array in read_weight_file(path).items()
        }
        return Weights(arrays, _first_weight_file(self.folder) or self.folder)

    def option(self, key: str, default: Any, *others: Any) -> Any:
        """A setting of which only `default` and `others` are implemented."""
        value = self.config.get(key, default)
        if value not in (default, *others):
            remedy = f"Choose a checkpoint with {' or '.join(map(str, (default, *others)))}."
            path = self.folder / "config.json"
            raise InputError(f"{key} = {value} is not supported", path, remedy=remedy)
        return value


def read_weight_file(path: Path) -> Arrays:
    """A safetensors file, or what `torch.save` wrote."""
    return map_safetensors(path) if path.suffix == ".safetensors" else read_torch_file(path)


def weight_files(folder: Path) -> list[Path]:
    """The one file of weights, or the shards that an index lists."""
    first = _first_weight_file(folder)
    if first is None:
        raise InputError(f"holds neither {' nor '.join(_FORMS)}", folder, remedy=_REMEDY)
    if first.suffix != ".json":
        return [first]
    index = read_json(first, max_bytes=16 << 20)
    places = index.get("weight_map") if isinstance(index, dict) else None
    names = sorted({str(name) for name in places.values()}) if isinstance(places, dict) else []
    if not names or any(Path(name).name != name for name in names):
        raise InputError("its weight_map does not list files beside it", first, remedy=_REMEDY)
    return [require_file(folder / name, "Download or copy every shard.") for name in names]


def _first_weight_file(folder: Path) -> Path | None:
    paths = (folder / name for form in _FORMS for name in _patterns(form)[:2])
    return next((path for path in paths if path.is_file()), None)


def _patterns(form: str) -> list[str]:
    """The whole file, the index of its shards, and the shards."""
    return [form, f"{form}.index.json", form.replace(".", "-*-of-*.")]
