"""Write a model for other people: what they need to run it, and nothing about this machine."""

import shutil
from pathlib import Path

import yaml

from ernie_vil import __version__
from ernie_vil.core import hub
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import new_folder, read_json, write_json, write_text
from ernie_vil.core.model_folder import BUNDLED, CARD
from ernie_vil.formats.checkpoint import weight_files
from ernie_vil.model.building import load_model
from ernie_vil.model.export.running import ExportedModel, read_manifest
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.saved import EXPORT, save_description, save_model

_BESIDE_WEIGHTS = (
    "config.json", "preprocessor_config.json", "processor_config.json", "*.index.json",
    "tokenizer.json", "tokenizer_config.json", "*.model",
)  # fmt: skip
_USES = {
    "match": 'model.score("a dog on a bench", "photo.jpg")',
    "contrast": 'model.embed_images("photo.jpg")',
    "vqa": 'model.answer("what colour is the bench?", "photo.jpg")',
    "refcoco": 'model.ground("the dog on the left", "photo.jpg")',
    "words": 'model.fill("a ___ on a bench", "photo.jpg")',
    "classify": 'model.classify("a dog on a bench", {photos})',
    "table": 'model.predict("a dog on a bench", {photos})',
}
_README = """\
---
{metadata}---

# {name}

An ERNIE-ViL model with {size}, saved by ernie-vil {version}. It runs on PaddlePaddle.

```python
import ernie_vil

model = ernie_vil.load("{name}")  # this folder, or its name on the hub
{uses}
```

{facts}

## Training data, results and licence

The author has not described these yet.
"""


def share_model(model: ErnieVil, out: Path) -> None:
    if not model.config.has_joint_part:
        raise InputError("the towers alone have nothing to save", remedy="Share their hub name.")
    with new_folder(out) as folder:
        bundled: dict[str, str] = {}
        _write(model, folder, bundled)
        for source, place in bundled.items():
            _copy_checkpoint(Path(source), folder / place)
        write_text(folder / "README.md", _model_card(model, out.resolve().name))


def _write(model: ErnieVil, folder: Path, bundled: dict[str, str], top: str = ".") -> None:
    """`bundled` collects the local checkpoints that the card names, each with its new place."""
    folder.mkdir(exist_ok=True)
    if isinstance(model, ExportedModel):
        for name in (EXPORT, *(f"{graph}.onnx" for graph in read_manifest(model.folder).graphs)):
            shutil.copyfile(model.folder / Path(name).name, folder / Path(name).name)
        save_description(model, folder)
    else:
        save_model(model, folder)

    def portable(name: str) -> str:
        if not Path(name).is_absolute():
            return name
        return f"{top}/{bundled.setdefault(name, f'{BUNDLED}/{len(bundled)}')}"

    card = read_json(folder / CARD)
    if towers := card["network"]["towers"]:
        towers["name"] = portable(towers["name"])
    names = ((card["features"] or {}).get("extractor") or {}).get("names", {})
    names.update({role: portable(name) for role, name in names.items()})
    write_json(folder / CARD, card)
    for head, part in model.parts.items():
        _write(load_model(part), folder / head, bundled, "..")


def _copy_checkpoint(source: Path, folder: Path) -> None:
    if not source.is_dir():
        remedy = "Put it back, or correct its name in the model's model.json."
        raise InputError("the model needs this folder, which is gone", source, remedy=remedy)
    folder.mkdir(parents=True)
    for file in (
        *weight_files(source),
        *(x for name in _BESIDE_WEIGHTS for x in source.glob(name)),
    ):
        shutil.copyfile(file, folder / file.name)
        if file.name.endswith("config.json"):
            write_json(folder / file.name, _without_paths(read_json(file)))


def _without_paths(values: object) -> object:
    """Transformers notes where it loaded a model or tokenizer from."""
    if not isinstance(values, dict):
        return values
    kept = (key for key in values if not key.endswith(("name_or_path", "_file")))
    return {key: _without_paths(values[key]) for key in kept}


def _model_card(model: ErnieVil, name: str) -> str:
    """The README.md that the Hugging Face hub shows."""
    heads, towers = [*model.heads, *model.parts], model.config.towers
    extractor = (model.features and model.features.extractor) or {}
    networks = [*([towers.name] if towers else []), *extractor.get("names", {}).values()]
    on_hub = list(dict.fromkeys(x.partition("@")[0] for x in networks if hub.is_name(x)))
    metadata: dict[str, object] = {
        "library_name": "ernie-vil",
        "tags": ["vision-language", "paddlepaddle"],
    }
    if towers and hub.is_name(towers.name):
        metadata["base_model"] = on_hub[0]
    photos = ", ".join(['"photo.jpg"'] * model.config.photos_per_text)
    facts = [f"Heads: {', '.join(heads)}."]
    if model.answers:
        facts.append(f"Outputs: {list_some(model.answers, 20)}.")
    if on_hub:
        facts.append(f"Downloads on first use: {', '.join(on_hub)}.")
    if "names" not in extractor:
        facts.append("It reads stored features, not photos: pass `features=` to `load`.")
    count = sum(int(weight.size) for weight in model.parameters())
    return _README.format(
        metadata=yaml.safe_dump(metadata, sort_keys=False),
        name=name,
        size="ONNX graphs" if isinstance(model, ExportedModel) else f"{count:,} weights of its own",
        version=__version__,
        uses="\n".join(use.format(photos=photos) for head, use in _USES.items() if head in heads),
        facts="\n".join(f"- {fact}" for fact in facts),
    )
