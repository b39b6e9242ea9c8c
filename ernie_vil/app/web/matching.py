"""Which objects, attributes and relations of a text a model finds in photos."""

from collections.abc import Sequence

from ernie_vil.app.api import Model
from ernie_vil.app.web.messages import Part
from ernie_vil.formats.regions import Regions
from ernie_vil.scene_graph.parser import parse


def match_parts(model: Model, text: str, photos: Sequence[Regions]) -> list[list[Part]]:
    """For each photo: the whole text, and then each node of its scene graph as a short text."""
    graph = parse(text)
    names = [node.name for node in graph.objects]
    parts = [
        ("caption", text, text),
        *(("object", name, name) for name in names),
        *(("attribute", it.name, f"{it.name} {names[it.object]}") for it in graph.attributes),
        *(
            ("relation", it.name, f"{names[it.subject]} {it.name} {names[it.object]}")
            for it in graph.relations
        ),
    ]
    scores = model.score_all([words for *_, words in parts], photos)
    return [
        [
            Part(kind=kind, name=name, text=words, score=score, probability=None, found=None)
            for (kind, name, words), score in zip(parts, own, strict=True)
        ]
        for own in scores.T.tolist()
    ]
