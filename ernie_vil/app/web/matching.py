"""Which objects, attributes and relations of a text a model finds in photos."""

from collections.abc import Sequence
from typing import NamedTuple

from ernie_vil.app.scorer import Scorer
from ernie_vil.app.web.messages import Part, PartKind
from ernie_vil.formats.regions import Regions
from ernie_vil.scene_graph.graph import Attribute, Relation, SceneGraph, SceneObject
from ernie_vil.scene_graph.parser import parse

FOUND = 0.5
"""The least probability at which a part counts as found."""


class _Claim(NamedTuple):
    kind: PartKind
    name: str
    text: str
    about: tuple[int, ...] = ()
    """The claims of the objects that it adds to."""


def match_parts(model: Scorer, text: str, photos: Sequence[Regions]) -> list[list[Part]]:
    """For each photo: the whole text, and then each node of its scene graph as a short text."""
    claims = _claims(parse(text))
    texts = [claim.text for claim in claims]
    scores = model.score_all(texts, photos).T
    chances = model.probabilities_of(scores, texts)

    def part(photo: int, at: int) -> Part:
        (kind, name, words, about), score = claims[at], float(scores[photo, at])
        chance = found = None
        if chances is not None:
            chance = float(chances[photo, at])
            # "red shirt" fits a blue one fairly well, but less well than "shirt" alone does.
            found = chance >= FOUND and all(
                score >= scores[photo, other] and chances[photo, other] >= FOUND for other in about
            )
        return Part(kind=kind, name=name, text=words, score=score, probability=chance, found=found)

    return [[part(photo, at) for at in range(len(claims))] for photo in range(len(photos))]


def _claims(graph: SceneGraph) -> list[_Claim]:
    """In the text's own words. What it denies is left out."""

    def words(node: SceneObject | Attribute | Relation) -> str:
        return graph.text[slice(*node.span)] if node.span else node.name

    claims, place = [_Claim("caption", graph.text, graph.text)], {}
    names = list(map(words, graph.objects))
    for number, node in enumerate(graph.objects):
        if not node.negated:
            place[number] = len(claims)
            claims.append(_Claim("object", names[number], names[number]))
    for attribute in graph.attributes:
        if not attribute.negated and attribute.object in place:
            text = f"{words(attribute)} {names[attribute.object]}"
            claims.append(_Claim("attribute", words(attribute), text, (place[attribute.object],)))
    for link in graph.relations:
        if not link.negated and link.subject in place and link.object in place:
            text = f"{names[link.subject]} {words(link)} {names[link.object]}"
            ends = place[link.subject], place[link.object]
            claims.append(_Claim("relation", words(link), text, ends))
    return claims
