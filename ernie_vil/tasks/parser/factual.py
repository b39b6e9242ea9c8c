"""FACTUAL's files (Li et al., ACL Findings 2023), and the F1 of graphs against them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.formats.tables import read_table
from ernie_vil.scene_graph.comparison import agreement
from ernie_vil.scene_graph.graph import Fact, SceneGraph


@dataclass(frozen=True)
class Annotated:
    caption: str
    facts: list[Fact]


def read_factual(path: Path) -> list[Annotated]:
    """A CSV file whose `scene_graph` column reads `( girl , on , bed ) , ( girl , is , young )`."""
    rows = []
    for row in read_table(path, {"caption": (), "scene_graph": ()}):
        graph = row.text("scene_graph")
        facts = [
            tuple(part.strip() for part in fact.split(","))
            for fact in re.findall(r"\(([^()]*)\)", graph.lower())
        ]
        if not facts or any(len(fact) > 3 or not all(fact) for fact in facts):
            remedy = "Write facts as ( girl , on , bed ) , ( girl , is , young ) or ( girl )."
            raise row.error(f"cannot read the graph {graph!r}", remedy)
        facts = [fact[::2] if fact[1:2] == ("is",) else fact for fact in facts]
        rows.append(Annotated(row.text("caption"), facts))
    if not rows:
        raise InputError("holds no captions", path, remedy="Check that this is the right file.")
    return rows


def facts_of(graph: SceneGraph) -> list[Fact]:
    """What the graph states, by name. FACTUAL has no way to write a denial."""
    names = [node.name for node in graph.objects]
    return [
        *((node.name,) for node in graph.objects if not node.negated),
        *((names[a.object], a.name) for a in graph.attributes if not a.negated),
        *((names[r.subject], r.name, names[r.object]) for r in graph.relations if not r.negated),
    ]


def score(rows: Iterable[Annotated], parsed: Iterable[list[Fact]]) -> dict[str, float]:
    """SPICE's F1 with exact matching, averaged over captions, and the share wholly right."""
    sets = [(_tuples(row.facts), _tuples(facts)) for row, facts in zip(rows, parsed, strict=True)]
    f1 = sum(agreement(found, gold).f1 for gold, found in sets)
    exact = sum(gold == found for gold, found in sets)
    return {"f1": round(100 * f1 / len(sets), 2), "set_match": round(100 * exact / len(sets), 2)}


def _tuples(facts: list[Fact]) -> set[Fact]:
    return {*facts, *((name,) for fact in facts for name in fact[::2])}
