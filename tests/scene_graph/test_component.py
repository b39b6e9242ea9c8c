import spacy
from spacy.tokens import DocBin

import ernie_vil.scene_graph.component  # noqa: F401  (an editable install may lack the entry point)


def test_the_component_marks_spans_and_survives_saving(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("scene_graph")
    nlp.to_disk(tmp_path)
    docs = list(spacy.load(tmp_path).pipe(["Two dogs sitting on a couch.", ""]))
    first, empty = DocBin(docs=docs, store_user_data=True).get_docs(nlp.vocab)
    assert {kind: [(s.text, s.label_) for s in spans] for kind, spans in first.spans.items()} == {
        "objects": [("dogs", "dogs"), ("couch", "couch")],
        "attributes": [("Two", "2")],
        "relations": [("sitting on", "sit on")],
    }
    assert first._.scene_graph == nlp(first.text)._.scene_graph
    assert empty._.scene_graph.objects == ()
