"""A line of text to placed glyphs: direction, then font and script, then HarfBuzz."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import uharfbuzz as hb

from ernie_vil.core.errors import InputError
from ernie_vil.pixel import segments
from ernie_vil.pixel.glyphs import PATCH, PHASES, UNITS, Glyphs

MAX_CHARACTERS = 1_000_000

_STEP = UNITS // PHASES
_EMOJI_FORM = "\ufe0f"
# One character for one, so that offsets stay true. A strip has no second line.
_CLEAN = {
    **dict.fromkeys([*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029], " "),
    **dict.fromkeys(range(0xD800, 0xE000), "\ufffd"),
}


@dataclass(frozen=True)
class _Run:
    """Characters of one font, script and direction."""

    start: int
    end: int
    backwards: bool
    glyphs: Glyphs
    infos: list[hb.GlyphInfo]
    positions: list[hb.GlyphPosition]


class Line:
    def __init__(self, text: str, runs: list[_Run]) -> None:
        self.text, self._runs = text, runs
        self.width = sum(at.x_advance for run in runs for at in run.positions) / UNITS
        """In pixels."""

    def draw(self, canvas: np.ndarray, left: int) -> str:
        """Add the ink to [width, 16, channels]. Returns the characters that no font has."""
        pen, width, missing = left * UNITS + _STEP // 2, len(canvas), ""
        for run in self._runs:
            glyphs = run.glyphs
            for info, at in zip(run.infos, run.positions, strict=True):
                x, phase = divmod((pen + at.x_offset) // _STEP, PHASES)
                pen += at.x_advance
                if not (glyph := info.codepoint):
                    missing += self.text[run.start + info.cluster]
                edge, ink = glyphs[glyph, phase, at.y_offset // _STEP]
                if ink is None:
                    continue
                x += edge
                if x < 0 or x + len(ink) > width:
                    x, ink = max(x, 0), ink[max(-x, 0) : max(width - x, 0)]
                columns = canvas[x : x + len(ink)]
                columns += ink
        return missing

    @cached_property
    def edges(self) -> np.ndarray:
        """[characters, 2]: left and right, in pixels. A ligature's letters share it evenly."""
        edges, pen = np.zeros((len(self.text), 2)), 0.0
        for run in self._runs:
            advances = [at.x_advance / UNITS for at in run.positions]
            # HarfBuzz names a cluster by its first character.
            firsts, cluster = np.unique([info.cluster for info in run.infos], return_inverse=True)
            if not len(firsts):
                edges[run.start : run.end] = pen
                continue
            sizes = np.diff([0, *firsts[1:], run.end - run.start])
            widths = np.repeat(np.bincount(cluster, advances) / sizes, sizes)
            order = slice(None, None, -1 if run.backwards else 1)
            rights = pen + np.cumsum(widths[order])[order]
            edges[run.start : run.end] = np.stack([rights - widths, rights], 1)
            pen += sum(advances)
        return edges


class Shaper:
    def __init__(self, fonts: Sequence[Glyphs]) -> None:
        self.fonts = fonts
        self._first_has_ascii = all(code in fonts[0].font.characters for code in range(32, 127))
        self._style = lru_cache(1 << 16)(self._font_and_script)

    def shape(self, text: str) -> Line:
        if len(text) > MAX_CHARACTERS:
            problem = f"a text has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}"
            raise InputError(problem, remedy=f"Split the text that begins {text[:40]!r}.")
        if not text.isprintable():
            text = text.translate(_CLEAN)
        if not text:
            return Line(text, [])
        if self._first_has_ascii and text.isascii():
            return Line(text, [_shaped(text, 0, len(text), False, self.fonts[0])])
        runs = []
        for start, end, backwards in segments.directed_runs(text):
            own = [
                _shaped(text, start + left, start + right, backwards, self.fonts[font])
                for left, right, font in self._font_runs(text[start:end])
            ]
            runs += own[::-1] if backwards else own
        return Line(text, runs)

    def uncovered(self, character: str) -> bool:
        line = self.shape(character)
        return bool(line.draw(np.zeros((0, PATCH, 3), np.uint16), 0))

    def _font_runs(self, text: str) -> Iterator[tuple[int, int, int]]:
        begun, run_font, run_script = 0, 0, None
        for start, end in segments.clusters(text):
            font, script = self._style(text[start:end])
            if font != run_font or (script and run_script and script != run_script):
                if start:
                    yield begun, start, run_font
                begun, run_font, run_script = start, font, None
            run_script = run_script or script
        yield begun, len(text), run_font

    def _font_and_script(self, cluster: str) -> tuple[int, str | None]:
        """The first font that has the whole cluster, or else the first that has its base."""
        needed = [ord(character) for character in cluster if not segments.is_invisible(character)]
        order = list(range(len(self.fonts)))
        if _EMOJI_FORM in cluster:
            order.sort(key=lambda font: not self.fonts[font].font.has_color)
        covering = (
            font
            for codes in (needed, needed[:1])
            for font in order
            if all(code in self.fonts[font].font.characters for code in codes)
        )
        return next(covering, 0), segments.script_of(cluster[0])


def _shaped(text: str, start: int, end: int, backwards: bool, glyphs: Glyphs) -> _Run:
    buffer = hb.Buffer()
    buffer.add_str(text[start:end])
    buffer.direction = "rtl" if backwards else "ltr"
    buffer.language = "und"  # it would otherwise come from the machine's locale
    buffer.cluster_level = hb.BufferClusterLevel.MONOTONE_CHARACTERS
    buffer.guess_segment_properties()
    hb.shape(glyphs.scaled, buffer)
    return _Run(start, end, backwards, glyphs, buffer.glyph_infos, buffer.glyph_positions)
