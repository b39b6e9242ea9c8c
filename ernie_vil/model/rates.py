"""Per-parameter multipliers of the learning rate: layer decay, and those that a recipe names."""

import math
import re
from pathlib import Path

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.core.files import read_lines
from ernie_vil.model.building import ModelSettings
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.original import original_names


def rate_scales(model: ErnieVil, settings: ModelSettings) -> dict[str, float]:
    config = model.config
    names = [name for name, _ in model.named_parameters()]
    scales = dict.fromkeys(names, 1.0)
    if settings.layer_decay_rate:
        lone_layers, top = settings.text_init_layers, settings.n_layers
        if lone_layers is None:
            lone_layers = config.t_biattention_id[0]
        if top is None:
            top = config.t_biattention_id[-1] + 1 + len(config.t_biattention_id)
        for name in names:
            if (depth := _depth(name, lone_layers)) is not None:
                scales[name] = settings.layer_decay_rate ** (top - depth)

    file = settings.rate_multipliers_file
    multipliers = {**(_read_multipliers(file) if file else {}), **settings.rate_multipliers}
    ours = {theirs: name for name, theirs in original_names(config).items()}
    lone = tuple(f"encoder.text_layers.{i}." for i in range(config.t_biattention_id[0]))
    for given, multiplier in multipliers.items():
        prefixes = lone if given == "text_prefix" else f"{ours.get(given, given)}."
        matches = [name for name in names if f"{name}.".startswith(prefixes)]
        if not matches:
            source = "model.rate_multipliers" if given in settings.rate_multipliers else file
            known = [*names, *(theirs for theirs, name in ours.items() if name in scales)]
            raise InputError(f"no parameter is named {given}", source, remedy=suggest(given, known))
        for name in matches:
            scales[name] *= multiplier
    return scales


def _depth(name: str, lone_layers: int) -> int | None:
    """The original's numbering, in which co-layers alternate with the layers above them."""
    if re.match(r"encoder\.(words|positions|segments)\.", name):
        return -1
    if re.match(r"encoder\.(feature|location)\.", name):
        return lone_layers - 1
    if not (block := re.match(r"encoder\.(\w+)_layers\.(\d+)\.", name)):
        return None
    stack, i = block[1], int(block[2])
    if stack == "text":
        return i if i < lone_layers else lone_layers + 2 * (i - lone_layers) + 1
    return lone_layers + 2 * i + (stack == "region")


def _read_multipliers(path: Path) -> dict[str, float]:
    multipliers = {}
    for line, text in read_lines(path):
        if not text.strip():
            continue
        try:
            name, number = re.split(r"[\s,;]+", text.strip())
            multipliers[name] = float(number)
            if not 0 <= multipliers[name] < math.inf:
                raise ValueError
        except ValueError:
            remedy = "Write each row as tensor<TAB>multiplier, with no header."
            raise InputError(f"cannot read {text[:80]!r}", path, line, remedy) from None
    if not multipliers:
        raise InputError("lists no tensors", path, remedy="Add some, or do not name the file.")
    return multipliers
