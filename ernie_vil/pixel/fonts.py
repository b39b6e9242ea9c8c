"""Font files, in the order in which they are tried. The system's fonts are never searched."""

import hashlib
import importlib.util
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated

import uharfbuzz as hb
from pydantic import Field, NonNegativeInt

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import require_file
from ernie_vil.core.settings import Settings

FOLDER = "fonts"
MAX_BYTES = 256 << 20
CJK_REMEDY = 'For Chinese, Japanese and Korean, run pip install ".[cjk]" in the clone.'

_NOTO_SCRIPTS = (
    *("", "Arabic", "Hebrew", "Devanagari", "Bengali", "Tamil", "Telugu", "Thai", "Ethiopic"),
    *("Coptic", "Math", "Symbols", "Symbols2"),
)
_CJK_PACKAGE = "noto_cjk_sans_otc"
_CJK_FACES = {"cjk-jp": 0, "cjk-kr": 1, "cjk": 2, "cjk-tc": 3, "cjk-hk": 4}


class FontRecord(Settings):
    """A font as a model's card names it."""

    name: str
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    face: NonNegativeInt = 0


class Font:
    """One face of a TrueType or OpenType file, held in memory so that it cannot change."""

    def __init__(self, path: Path, face: int = 0) -> None:
        remedy = f"Give a .ttf, .otf or .ttc file, or one of noto, {', '.join(_CJK_FACES)}."
        if require_file(path, remedy).stat().st_size > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes", path, remedy=remedy)
        self.content, self.index = path.read_bytes(), face
        blob = hb.Blob(self.content)
        if face and face >= (count := hb.Face(blob).count):
            problem = f"has no face {face}: it holds {count}"
            raise InputError(problem, path, remedy="Faces count from 0.")
        self.face = hb.Face(blob, face)
        self.characters = self.face.unicodes
        if not self.characters:
            raise InputError("not a font that maps Unicode characters", path, remedy=remedy)
        self.name = self.face.get_name(hb.OTNameIdPredefined.FULL_NAME) or path.stem
        colors = self.face.has_color_png, self.face.has_color_layers, self.face.has_color_paint
        self.has_color = any(colors)

    @cached_property
    def record(self) -> FontRecord:
        digest = hashlib.sha256(self.content).hexdigest()
        return FontRecord(name=self.name, sha256=digest, face=self.index)


def find_fonts(names: Iterable[str | PathLike[str] | Font] | None = None) -> list[Font]:
    """Each name is `noto`, `cjk` or one of its regions, a file, or `FILE#N` for a collection.

    Without names: `noto`, then `cjk` if it is installed.
    """
    if names is None:
        names = ["noto", "cjk"] if importlib.util.find_spec(_CJK_PACKAGE) else ["noto"]
    if isinstance(names, str | PathLike):
        names = [names]
    return [
        font for name in names for font in ([name] if isinstance(name, Font) else _named(str(name)))
    ]


def save_fonts(fonts: Sequence[Font], folder: Path) -> None:
    (folder / FOLDER).mkdir(exist_ok=True)
    for font in fonts:
        (folder / FOLDER / font.record.sha256).write_bytes(font.content)


def saved_fonts(records: Sequence[FontRecord], folder: Path) -> list[Font]:
    """The very fonts that a model was trained with."""
    fonts = []
    for record in records:
        path = folder / FOLDER / record.sha256
        remedy = f"Copy the model again: it needs {record.name}, exactly as it was trained with."
        fonts.append(Font(require_file(path, remedy), record.face))
        if fonts[-1].record.sha256 != record.sha256:
            raise InputError("the font has changed since the model was saved", path, remedy=remedy)
    return fonts


def _named(name: str) -> list[Font]:
    if name == "noto":
        folder = Path(__file__).with_name("noto")
        return [Font(folder / f"NotoSans{script}-Regular.ttf") for script in _NOTO_SCRIPTS]
    if name in _CJK_FACES:
        package = importlib.util.find_spec(_CJK_PACKAGE)
        if not package or not package.origin:
            raise InputError(f"the font {name} is not installed", remedy=CJK_REMEDY)
        return [Font(Path(package.origin).with_name("NotoSansCJK-Regular.ttc"), _CJK_FACES[name])]
    if numbered := re.fullmatch(r"(.+)#(\d{1,4})", name):
        return [Font(Path(numbered[1]).expanduser(), int(numbered[2]))]
    return [Font(Path(name).expanduser())]
