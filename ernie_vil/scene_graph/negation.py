"""Marking what a caption denies."""

import re
from dataclasses import replace

from ernie_vil.scene_graph.graph import SceneGraph, Span

_ABSENT = re.compile(r"\b(no|without|neither|nor)\b(?: (?!with|on|in|at|and|is|are)[\w-]+){0,4} $")
_DENIED = re.compile(r"(\bnot|n['’]t|\bnever|\bcannot|\bno longer)(?: (?!but|and)\w+){0,1} $")
_REACH = 60


def mark_negations(graph: SceneGraph) -> SceneGraph:
    def follows(cue: re.Pattern[str], span: Span | None) -> bool:
        return bool(span and cue.search(graph.text[max(0, span[0] - _REACH) : span[0]].lower()))

    absent = [follows(_ABSENT, node.span) for node in graph.objects]
    return SceneGraph(
        graph.text,
        tuple(replace(node, negated=no) for node, no in zip(graph.objects, absent, strict=True)),
        tuple(
            replace(edge, negated=absent[edge.object] or follows(_DENIED, edge.span))
            for edge in graph.attributes
        ),
        tuple(
            replace(
                edge,
                name=edge.name.replace("without", "with"),
                negated=absent[edge.subject] or absent[edge.object] or follows(_DENIED, edge.span),
            )
            for edge in graph.relations
        ),
    )
