"""Captions with facts that their graphs must, and must never, hold.

A fact is written "dog", "dog;brown" or "dog;sit on;mat", after "not " if it is denied.
"twice:dog" says that two objects have that name. A check is a regular expression for a whole fact.
"""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ernie_vil.formats.tables import read_table
from ernie_vil.scene_graph.graph import SceneGraph


@dataclass(frozen=True)
class Check:
    kind: str
    caption: str
    must: list[str]
    never: list[str]

    def faults(self, graph: SceneGraph) -> list[str]:
        names = [node.name for node in graph.objects]
        nodes = [
            *((node.negated, node.name) for node in graph.objects),
            *((a.negated, f"{names[a.object]};{a.name}") for a in graph.attributes),
            *(
                (r.negated, f"{names[r.subject]};{r.name};{names[r.object]}")
                for r in graph.relations
            ),
        ]
        stated = [fact for negated, fact in nodes if not negated]
        stated += [f"twice:{name}" for name, count in Counter(names).items() if count > 1]
        denied = [f"not {fact}" for negated, fact in nodes if negated]
        lacking = [each for each in self.must if not _matching(each, stated + denied)]
        wrong = [fact for each in self.never for fact in _matching(each, stated)]
        if self.kind != "negation":
            wrong += denied
        return [*(f"lacks {each}" for each in lacking), *(f"has {fact}" for fact in wrong)]


def read_checks(path: Path) -> list[Check]:
    """A table with the columns kind, caption, must and never. A comma and a space part checks."""
    return [
        Check(
            row.text("kind"),
            row.text("caption"),
            *(list(filter(None, row.text(name, "").split(", "))) for name in ("must", "never")),
        )
        for row in read_table(path, {"kind": (), "caption": (), "must": (), "never": ()})
    ]


def _matching(pattern: str, facts: list[str]) -> list[str]:
    return [fact for fact in facts if re.fullmatch(pattern, fact)]
