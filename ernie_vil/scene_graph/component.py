"""The parser as a spaCy component: `nlp.add_pipe("scene_graph")`."""

import json
from collections.abc import Iterable, Iterator
from itertools import tee

from spacy.language import Language
from spacy.tokens import Doc

from ernie_vil.scene_graph.graph import SceneGraph
from ernie_vil.scene_graph.parser import parse_captions

_KEY = "scene_graph"


def _graph_of(doc: Doc) -> SceneGraph | None:
    return (
        SceneGraph.from_record(json.loads(doc.user_data[_KEY])) if _KEY in doc.user_data else None
    )


class SceneGraphComponent:
    """Sets `doc._.scene_graph`, and the span groups `objects`, `attributes` and `relations`."""

    def __init__(self) -> None:
        Doc.set_extension(_KEY, getter=_graph_of, force=True)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int | None = None) -> Iterator[Doc]:
        docs, ahead = tee(docs)
        for graph, doc in zip(parse_captions(each.text for each in ahead), docs, strict=True):
            record = graph.to_record()
            doc.user_data[_KEY] = json.dumps(record)  # text, which DocBin saves unchanged
            for kind in ("objects", "attributes", "relations"):
                nodes = {
                    (*span, f"not {node['name']}" if node.get("negated") else node["name"])
                    for node in record[kind]
                    for span in (node["span"], *node.get("mentions", ()))
                    if span
                }
                spans = (doc.char_span(*node, alignment_mode="expand") for node in sorted(nodes))
                doc.spans[kind] = [span for span in spans if span is not None]
            yield doc


@Language.factory(_KEY, assigns=["doc._.scene_graph", "doc.spans"])
def make_component(nlp: Language, name: str) -> SceneGraphComponent:
    return SceneGraphComponent()
