"""A line of text to placed glyphs: direction, then font and script, then HarfBuzz."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, compress

import numpy as np
import uharfbuzz as hb

from ernie_vil.core.errors import InputError
from ernie_vil.pixel import segments
from ernie_vil.pixel.glyphs import PATCH, PHASES, UNITS, Glyphs

MAX_CHARACTERS = 1_000_000

_STEP = UNITS // PHASES
_LONGEST_RUN = 8192  # more than a row holds. HarfBuzz gives up on a very long one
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
        runs, count = self._runs, len(self.text)
        if not runs:
            return np.zeros((0, 2))
        # HarfBuzz names a glyph's cluster by its first character.
        clusters = np.array([run.start + info.cluster for run in runs for info in run.infos], int)
        advances = [at.x_advance / UNITS for run in runs for at in run.positions]
        firsts = np.union1d(clusters, [run.start for run in runs])
        sizes = np.diff(firsts, append=count)
        widths = np.repeat(np.bincount(clusters, advances, count)[firsts] / sizes, sizes)
        ranges = (range(run.start, run.end)[:: -1 if run.backwards else 1] for run in runs)
        visual, rights = np.fromiter(chain.from_iterable(ranges), int), np.empty(count)
        rights[visual] = np.cumsum(widths[visual])
        return np.stack([rights - widths, rights], 1)


class Shaper:
    def __init__(self, fonts: Sequence[Glyphs]) -> None:
        self.fonts = fonts
        self._first_has_ascii = all(code in fonts[0].font.characters for code in range(32, 127))
        # A space would otherwise end a run after every word. An emoji font's is far too wide.
        self._keeps_spaces = [32 in x.font.characters and not x.font.has_color for x in fonts]
        self._style = lru_cache(1 << 16)(self._font_and_script)

    def shape(self, text: str) -> Line:
        if len(text) > MAX_CHARACTERS:
            problem = f"a text has {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}"
            raise InputError(problem, remedy=f"Split the text that begins {text[:40]!r}.")
        if not text.isprintable():
            text = text.translate(_CLEAN)
        if not text:
            return Line(text, [])
        if self._first_has_ascii and text.isascii() and len(text) <= _LONGEST_RUN:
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
            cluster = text[start:end]
            stays = cluster == " " and self._keeps_spaces[run_font]
            font, script = (run_font, None) if stays else self._style(cluster)
            other_script = script and run_script and script != run_script
            if font != run_font or other_script or start - begun >= _LONGEST_RUN:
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
        if needed:
            order = [font for font in order if needed[0] in self.fonts[font].font.characters] or [0]
        has = (all(code in self.fonts[font].font.characters for code in needed) for font in order)
        return next(compress(order, has), order[0]), segments.script_of(cluster[0])


def _shaped(text: str, start: int, end: int, backwards: bool, glyphs: Glyphs) -> _Run:
    buffer = hb.Buffer()
    buffer.add_str(text[start:end])
    buffer.direction = "rtl" if backwards else "ltr"
    buffer.language = "und"  # it would otherwise come from the machine's locale
    buffer.cluster_level = hb.BufferClusterLevel.MONOTONE_CHARACTERS
    buffer.guess_segment_properties()
    try:
        hb.shape(glyphs.scaled, buffer)
    except MemoryError:  # how it reports its limit on work
        problem = f"{glyphs.font.name} cannot shape the text that begins {text[start:end][:20]!r}"
        raise InputError(problem, remedy="Remove its long run of combining marks.") from None
    return _Run(start, end, backwards, glyphs, buffer.glyph_infos, buffer.glyph_positions)
