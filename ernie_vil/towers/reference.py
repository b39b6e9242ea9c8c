"""How a model names its frozen towers, which it does not copy."""

from pathlib import Path

from pydantic import PositiveInt

from ernie_vil.core import hub
from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json
from ernie_vil.core.model_folder import CARD, find_model
from ernie_vil.core.settings import Settings
from ernie_vil.towers.siglip import MODEL_TYPE, Towers, open_towers


class TowerReference(Settings):
    name: str
    """A hub name with its revision, or a folder."""
    digest: str
    """Of the towers' weights."""
    width: PositiveInt
    """Width of the vectors that the towers give."""
    word_width: PositiveInt
    """Width of the text tower's word table."""

    @classmethod
    def of(cls, towers: Towers) -> "TowerReference":
        sizes = {"width": towers.width, "word_width": towers.word_width}
        return cls(name=towers.name, digest=towers.digest, **sizes)

    def open(self, model: Path | None = None) -> Towers:
        towers = open_towers(self.name)
        if towers.digest != self.digest:
            problem = f"was trained on other towers than those now in {self.name}"
            remedy = "Put them back, or correct network.towers.name in its model.json."
            raise InputError(problem, model, remedy=remedy)
        return towers


def is_towers(model: Path) -> bool:
    """Whether a folder or a hub name is SigLIP itself, rather than a model of ours."""
    folder = find_model(model) if hub.is_name(str(model)) else model
    if (folder / CARD).exists() or not (folder / "config.json").is_file():
        return False
    config = read_json(folder / "config.json", max_bytes=16 << 20)
    return isinstance(config, dict) and str(config.get("model_type")).startswith(MODEL_TYPE)
