"""A scene graph as SVG: objects in a row, attributes below them, relations as arcs above."""

import re
import textwrap
from html import escape

from ernie_vil.scene_graph.graph import SceneGraph

_LETTER, _BOX, _GAP, _MARGIN = 8, 26, 14, 16  # pixels; 13 px monospace is under 8 wide
_LEVEL, _LINE = _BOX + _GAP, 18
COLOURS = {"object": "#fde0dd", "attribute": "#deebf7", "relation": "#e0f3db"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def graph_svg(graph: SceneGraph) -> str:
    """A self-contained drawing with the caption on top."""
    attributes: list[list[str]] = [[] for _ in graph.objects]
    for attribute in graph.attributes:
        attributes[attribute.object].append(attribute.name)
    # Any relation's label fits between two neighbours.
    least = max((label_width(relation.name) + 2 * _GAP for relation in graph.relations), default=0)
    centres, right = [], _MARGIN
    for node, names in zip(graph.objects, attributes, strict=True):
        column = max(least, *map(label_width, [node.name, *names])) + _GAP
        centres.append(right + column // 2)
        right += column
    width = max(right + _MARGIN, 480)
    caption = textwrap.wrap(graph.text, (width - 2 * _MARGIN) // _LETTER)
    levels = _levels(graph)
    row = _MARGIN + _LINE * len(caption) + _LEVEL * (max(levels, default=0) + 1) - _BOX // 2

    lines, boxes = [], []
    for relation, level in zip(graph.relations, levels, strict=True):
        start, end, y = centres[relation.subject], centres[relation.object], row - level * _LEVEL
        # Higher arcs stand nearer the middle of a box, so that nested ones do not cross.
        inset = max(1, 16 - 4 * level) * (1 if start < end else -1)
        start, end = start + inset, end - inset
        top = row - _BOX // 2
        lines.append(f"M{start} {top}V{y}H{end}V{top}m-4 -7l4 7l4 -7")
        boxes.append(_box("relation", relation.name, (start + end) // 2, y))
    for node, names, x in zip(graph.objects, attributes, centres, strict=True):
        lines.append(f"M{x} {row}v{_LEVEL * len(names)}")
        boxes.append(_box("object", node.name, x, row))
        boxes += [_box("attribute", name, x, row + _LEVEL * n) for n, name in enumerate(names, 1)]
    height = row + _LEVEL * max(map(len, attributes), default=0) + _BOX // 2 + _MARGIN
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="13">',
        f"<title>{xml_text(graph.text)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *(
            f'<text x="{_MARGIN}" y="{_MARGIN + _LINE * n + 8}">{xml_text(line)}</text>'
            for n, line in enumerate(caption)
        ),
        f'<path d="{"".join(lines)}" fill="none" stroke="#555"/>',
        *boxes,
        "</svg>\n",
    ])  # fmt: skip


def _levels(graph: SceneGraph) -> list[int]:
    """How high each arc goes: above every shorter one that it passes over."""
    ends = [sorted((relation.subject, relation.object)) for relation in graph.relations]
    heights = [0] * (2 * len(graph.objects))  # over each object, then over the gap after it
    levels = [0] * len(ends)
    for place in sorted(range(len(ends)), key=lambda place: ends[place][1] - ends[place][0]):
        left, right = ends[place]
        covered = range(2 * left + 1, 2 * right) or range(max(0, 2 * left - 1), 2 * left + 2)
        levels[place] = 1 + max(heights[at] for at in covered)
        for at in covered:
            heights[at] = levels[place]
    return levels


def label_width(name: str) -> int:
    wide = sum(ord(letter) >= 0x2E80 for letter in name)  # CJK and emoji take two cells
    return _LETTER * (len(name) + wide) + _GAP


def _box(kind: str, name: str, x: int, y: int) -> str:
    return (
        f'<g class="{kind}"><rect x="{x - label_width(name) // 2}" y="{y - _BOX // 2}" rx="6" '
        f'width="{label_width(name)}" height="{_BOX}" fill="{COLOURS[kind]}" stroke="#555"/>'
        f'<text x="{x}" y="{y + 4}" text-anchor="middle">{xml_text(name)}</text></g>'
    )


def xml_text(text: str) -> str:
    return escape(_NOT_IN_XML.sub("\ufffd", text))
