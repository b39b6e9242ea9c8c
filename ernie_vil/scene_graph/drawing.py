"""A scene graph as SVG, which wraps to a given width so that its text is never shrunk.

Each connected part is a row of objects, with attributes below and relations as arcs above. If a
part is too wide for that, the graph is drawn as an outline, with a line for each relation.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import NamedTuple

from ernie_vil.scene_graph.graph import Relation, SceneGraph

_LETTER, _BOX, _GAP, _MARGIN = 8, 26, 14, 16  # pixels; 13 px monospace is under 8 wide
_LEVEL, _LINE, _INDENT = _BOX + _GAP, 18, 28
_OUTLINE_STEP = _BOX + 6
_LEAST_WIDTH = 480
COLOURS = {"object": "#fde0dd", "attribute": "#deebf7", "relation": "#e0f3db"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Label(NamedTuple):
    kind: str
    text: str
    negated: bool = False

    @property
    def width(self) -> int:
        return label_width(self.text)


@dataclass
class _Sheet:
    """What is drawn so far, and how far it reaches."""

    right: int = 0
    bottom: int = 0
    lines: list[str] = field(default_factory=list)
    boxes: list[str] = field(default_factory=list)

    def put(self, label: _Label, x: int, y: int) -> None:
        """Draw a box round its centre."""
        left, top = x - label.width // 2, y - _BOX // 2
        outline = '"#b2182b" stroke-width="2" stroke-dasharray="5 3"' if label.negated else '"#555"'
        self.boxes.append(
            f'<g class="{label.kind}{" negated" * label.negated}">'
            f'<rect x="{left}" y="{top}" rx="6" width="{label.width}" height="{_BOX}" '
            f'fill="{COLOURS.get(label.kind, "white")}" stroke={outline}/>'
            f'<text x="{x}" y="{y + 4}" text-anchor="middle">{xml_text(label.text)}</text></g>'
        )
        self.right, self.bottom = max(self.right, left + label.width), max(self.bottom, top + _BOX)

    def flow(self, labels: list[_Label], x: int, y: int, limit: int, joined: bool) -> None:
        """Draw boxes from `x` on, going on to further lines at `limit`."""
        start, before = x, None
        for number, label in enumerate(labels):
            # An object wraps with its attributes, so that they never hang from a relation.
            together = labels[number:] if joined and label.kind == "object" else [label]
            if before and x + sum(each.width + _GAP for each in together) - _GAP > limit:
                x, y = start + _INDENT * joined, y + _OUTLINE_STEP
                if joined:
                    self.lines.append(f"M{x - _GAP} {y - _OUTLINE_STEP}V{y}")
                    start = x if label.kind == "object" else start
            if before and joined:
                arrow = "m-7 -4l7 4l-7 4" if before.kind == "relation" else ""
                self.lines.append(f"M{x - _GAP} {y}H{x}{arrow}")
            self.put(label, x + label.width // 2, y)
            x, before = x + label.width + _GAP, label


def graph_svg(graph: SceneGraph, width: int = 760) -> str:
    """A self-contained drawing with the caption on top and a legend below.

    It is at most `width` pixels wide, unless a single name is too long for that.
    """
    columns, parts = _columns(graph), list(_connected_parts(graph))
    sizes = [_column_widths(columns, *part) for part in parts]
    room = width - 2 * _MARGIN
    as_arcs = all(sum(widths) <= room for widths in sizes)
    if as_arcs:
        width = min(width, max(_LEAST_WIDTH, sum(map(sum, sizes)) + 2 * _MARGIN))
    caption = textwrap.wrap(graph.text, max(1, (width - 2 * _MARGIN) // _LETTER))
    sheet, limit = _Sheet(bottom=_MARGIN + _LINE * len(caption)), width - _MARGIN
    if as_arcs:
        left, top = _MARGIN, sheet.bottom
        for (objects, relations), widths in zip(parts, sizes, strict=True):
            if left + sum(widths) > limit:
                left, top = _MARGIN, sheet.bottom + _GAP
            _draw_arcs(sheet, {at: columns[at] for at in objects}, relations, widths, left, top)
            left += sum(widths)
    else:
        _draw_outline(sheet, columns, graph.relations, limit)

    legend, keys = _Sheet(), [_Label(kind, kind) for kind in COLOURS]
    kinds = graph.objects, graph.attributes, graph.relations
    if any(node.negated for nodes in kinds for node in nodes):
        keys.append(_Label("key", "denied", True))
    legend.flow(keys, _MARGIN, sheet.bottom + _LEVEL, limit, joined=False)
    width, height = max(width, max(sheet.right, legend.right) + _MARGIN), legend.bottom + _MARGIN
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="13">',
        f"<title>{xml_text(graph.text)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *(
            f'<text x="{_MARGIN}" y="{_MARGIN + _LINE * n + 8}">{xml_text(line)}</text>'
            for n, line in enumerate(caption)
        ),
        f'<path d="{"".join(sheet.lines)}" fill="none" stroke="#555"/>',
        *sheet.boxes,
        f'<g class="legend"><path d="M{_MARGIN} {sheet.bottom + _GAP + 2}H{width - _MARGIN}" '
        f'stroke="#ccc"/>{"".join(legend.boxes)}</g>',
        "</svg>\n",
    ])  # fmt: skip


def _label(kind: str, name: str, negated: bool) -> _Label:
    denial = "no " if kind == "object" else "not "
    return _Label(kind, denial * negated + name, negated)


def _columns(graph: SceneGraph) -> list[list[_Label]]:
    """Each object's label, followed by those of its attributes."""
    columns = [[_label("object", node.name, node.negated)] for node in graph.objects]
    for edge in graph.attributes:
        columns[edge.object].append(_label("attribute", edge.name, edge.negated))
    return columns


def _connected_parts(graph: SceneGraph) -> Iterator[tuple[list[int], list[Relation]]]:
    """The objects and the relations of each part, in the caption's order."""
    touching: list[list[Relation]] = [[] for _ in graph.objects]
    for relation in graph.relations:
        touching[relation.subject].append(relation)
        touching[relation.object].append(relation)
    seen = set()
    for first in range(len(graph.objects)):
        if first in seen:
            continue
        members = [first]
        seen.add(first)
        for member in members:
            found = {end for link in touching[member] for end in (link.subject, link.object)} - seen
            members += found
            seen |= found
        members.sort()
        own = (link for at in members for link in touching[at] if link.subject == at)
        yield members, list(dict.fromkeys(own))


def _column_widths(
    columns: list[list[_Label]], objects: list[int], relations: list[Relation]
) -> list[int]:
    """Any relation's label fits between two neighbours."""
    labels = (_label("relation", link.name, link.negated) for link in relations)
    least = max((label.width + 2 * _GAP for label in labels), default=0)
    return [max(least, *(label.width for label in columns[at])) + _GAP for at in objects]


def _draw_arcs(
    sheet: _Sheet,
    columns: dict[int, list[_Label]],
    relations: list[Relation],
    widths: list[int],
    left: int,
    top: int,
) -> None:
    order = {place: number for number, place in enumerate(columns)}
    centres = [left + sum(widths[:number]) + width // 2 for number, width in enumerate(widths)]
    ends = [(order[link.subject], order[link.object]) for link in relations]
    levels = _levels(ends, len(columns))
    row = top + _LEVEL * (max(levels, default=0) + 1) - _BOX // 2
    for link, (subject, target), level in zip(relations, ends, levels, strict=True):
        start, end, y = centres[subject], centres[target], row - level * _LEVEL
        # Higher arcs stand nearer the middle of a box, so that nested ones do not cross.
        inset = max(1, 16 - 4 * level) * (1 if start < end else -1)
        start, end, edge = start + inset, end - inset, row - _BOX // 2
        sheet.lines.append(f"M{start} {edge}V{y}H{end}V{edge}m-4 -7l4 7l4 -7")
        sheet.put(_label("relation", link.name, link.negated), (start + end) // 2, y)
    for labels, x in zip(columns.values(), centres, strict=True):
        sheet.lines.append(f"M{x} {row}v{_LEVEL * (len(labels) - 1)}")
        for number, label in enumerate(labels):
            sheet.put(label, x, row + _LEVEL * number)


def _levels(ends: list[tuple[int, int]], count: int) -> list[int]:
    """How high each arc goes: above every shorter one that it passes over."""
    heights = [0] * (2 * count)  # over each object, then over the gap after it
    levels = [0] * len(ends)
    for place in sorted(range(len(ends)), key=lambda place: abs(ends[place][1] - ends[place][0])):
        left, right = sorted(ends[place])
        covered = range(2 * left + 1, 2 * right) or range(max(0, 2 * left - 1), 2 * left + 2)
        levels[place] = 1 + max(heights[at] for at in covered)
        for at in covered:
            heights[at] = levels[place]
    return levels


def _draw_outline(
    sheet: _Sheet, columns: list[list[_Label]], relations: Sequence[Relation], limit: int
) -> None:
    """Each subject heads its relations. An object may be drawn twice, so namesakes get numbers."""
    names, numbers = Counter(column[0].text for column in columns), Counter[str]()
    for column in columns:
        if names[name := column[0].text] > 1:
            numbers[name] += 1
            column[0] = column[0]._replace(text=f"{name} ({numbers[name]})")
    outgoing: list[list[Relation]] = [[] for _ in columns]
    for link in relations:
        outgoing[link.subject].append(link)
    targets, described = {link.object for link in relations}, set()
    for place, links in enumerate(outgoing):
        if place in targets and not links:
            continue
        head = sheet.bottom + _GAP + _BOX // 2
        sheet.flow(columns[place], _MARGIN, head, limit, joined=True)
        for link in links:
            is_new = not outgoing[link.object] and link.object not in described
            described.add(link.object)
            target = columns[link.object][: None if is_new else 1]
            x, y = _MARGIN + _INDENT, sheet.bottom + _OUTLINE_STEP - _BOX // 2
            sheet.lines.append(f"M{_MARGIN + _GAP // 2} {head}V{y}H{x}")
            labels = [_label("relation", link.name, link.negated), *target]
            sheet.flow(labels, x, y, limit, joined=True)


def label_width(name: str) -> int:
    wide = sum(ord(letter) >= 0x2E80 for letter in name)  # CJK and emoji take two cells
    return _LETTER * (len(name) + wide) + _GAP


def xml_text(text: str) -> str:
    return escape(_NOT_IN_XML.sub("\ufffd", text))
