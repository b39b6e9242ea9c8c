"""Scene graphs, and their form as one JSON object a line."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import parse_json, read_lines

Span = tuple[int, int]
"""Character offsets [start, end) into the caption."""

Fact = tuple[str, ...]
"""(object,), (object, attribute) or (subject, relation, object)."""

_FIELDS = {
    "objects": ("name", "span"),
    "attributes": ("object", "name", "span"),
    "relations": ("subject", "name", "object", "span"),
}
_REMEDY = "Write each graph on one line, as `ernie-vil parse` does."


@dataclass(frozen=True, slots=True)
class SceneObject:
    name: str
    span: Span | None
    """None, here and below, for a node that no words express."""
    negated: bool = False
    """The caption says that it is absent. Its attributes and relations are then negated too."""
    lemma: str = ""
    """The name in its base form: "dog" for "dogs". By default, the name."""
    mentions: tuple[Span, ...] = ()
    """The later nouns and pronouns that stand for it. `span` is its first mention."""

    def __post_init__(self) -> None:
        if not self.lemma:
            object.__setattr__(self, "lemma", self.name)


@dataclass(frozen=True, slots=True)
class Attribute:
    object: int
    """An index into the graph's objects, as are both ends of a relation."""
    name: str
    span: Span | None
    negated: bool = False
    """The caption denies it, here and below."""
    lemma: str = ""
    """The name in its base form: "sleep" for "sleeping". By default, the name."""

    def __post_init__(self) -> None:
        if not self.lemma:
            object.__setattr__(self, "lemma", self.name)


@dataclass(frozen=True, slots=True)
class Relation:
    subject: int
    name: str
    """Its verb is already in the base form."""
    object: int
    span: Span | None
    negated: bool = False


@dataclass(frozen=True, slots=True)
class SceneGraph:
    text: str
    objects: tuple[SceneObject, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    relations: tuple[Relation, ...] = ()

    def tuples(self) -> set[Fact]:
        """The graph's facts as lemmas, which is how SPICE compares captions.

        What the caption denies begins with "not", as in ("door", "not open") and ("not boat",).
        """

        def said(word: str, negated: bool = False) -> str:
            word = unicodedata.normalize("NFC", word)  # an accent may be a character of its own
            return f"not {word}" if negated else word

        lemmas = [said(node.lemma) for node in self.objects]
        return {
            *((said(node.lemma, node.negated),) for node in self.objects),
            *((lemmas[a.object], said(a.lemma, a.negated)) for a in self.attributes),
            *(
                (lemmas[r.subject], said(r.name, r.negated), lemmas[r.object])
                for r in self.relations
            ),
        }

    def to_record(self) -> dict[str, Any]:
        nodes = {kind: [_node_record(n, kind) for n in getattr(self, kind)] for kind in _FIELDS}
        return {"text": self.text, **nodes}

    @classmethod
    def from_record(cls, record: Any) -> "SceneGraph":
        """The inverse of `to_record`. Raises ValueError, naming the node, if it is no graph."""
        if not isinstance(record, dict) or not isinstance(record.get("text"), str):
            raise ValueError('expected a JSON object with the caption under "text"')
        for kind in _FIELDS:
            if not isinstance(record.get(kind), list):
                raise ValueError(f'expected a list, which may be empty, under "{kind}"')
        nodes = {
            kind: [_node_fields(record, kind, place) for place in range(len(record[kind]))]
            for kind in _FIELDS
        }
        return cls(
            record["text"],
            tuple(SceneObject(**fields) for fields in nodes["objects"]),
            tuple(Attribute(**fields) for fields in nodes["attributes"]),
            tuple(Relation(**fields) for fields in nodes["relations"]),
        )


def read_graphs(path: Path) -> Iterator[SceneGraph]:
    """Stream a JSONL file of graphs, checking that spans fit the text and edges join objects."""
    for number, line in read_lines(path):
        if line.strip():
            try:
                yield SceneGraph.from_record(parse_json(line, path, number))
            except ValueError as error:
                raise InputError(str(error), path, number, _REMEDY) from None


def _node_record(node: Any, kind: str) -> dict[str, Any]:
    record = {field: getattr(node, field) for field in _FIELDS[kind]}
    record["span"] = list(node.span) if node.span else None
    if kind != "relations":
        record["lemma"] = node.lemma
    if kind == "objects" and node.mentions:
        record["mentions"] = list(map(list, node.mentions))
    if node.negated:
        record["negated"] = True
    return record


def _node_fields(record: dict[str, Any], kind: str, place: int) -> dict[str, Any]:
    node, where = record[kind][place], f"{kind}[{place}]"
    if not isinstance(node, dict):
        raise ValueError(f"{where} is not a JSON object")
    for field in _FIELDS[kind]:
        if field not in node:
            raise ValueError(f'{where} has no "{field}"')
    fields = {field: node[field] for field in _FIELDS[kind]}
    if kind != "relations":
        fields["lemma"] = node.get("lemma", "")
    for field in ("name", "lemma"):
        if not isinstance(fields.get(field, ""), str):
            raise ValueError(f"{where} has a {field} that is not text")
    fields["negated"] = node.get("negated", False)
    if not isinstance(fields["negated"], bool):
        raise ValueError(f'{where}: "negated" is {node["negated"]!r}, not true or false')
    for end in ("subject", "object"):
        count = len(record["objects"])
        if end in fields and not (type(node[end]) is int and 0 <= node[end] < count):
            problem = f"{end} {node[end]!r} is not one of the {count} objects, counted from 0"
            raise ValueError(f"{where}: {problem}")
    length = len(record["text"])
    if kind == "objects":
        if not isinstance(mentions := node.get("mentions", []), list):
            raise ValueError(f'{where}: "mentions" is not a list of spans')
        fields["mentions"] = tuple(_span(span, length, where) for span in mentions)
    return fields | {"span": None if node["span"] is None else _span(node["span"], length, where)}


def _span(span: Any, length: int, where: str) -> Span:
    is_pair = isinstance(span, list) and [type(offset) for offset in span] == [int, int]
    if not (is_pair and 0 <= span[0] < span[1] <= length):
        problem = f"span {span!r} is neither null nor [start, end) within {length} characters"
        raise ValueError(f"{where}: {problem}")
    return span[0], span[1]
