import pytest
import spacy
from spacy.tokens import Doc

from ernie_vil.core.errors import InputError
from ernie_vil.scene_graph.model import AS_WRITTEN, NOTHING
from ernie_vil.scene_graph.network import Role
from ernie_vil.tasks.parser.alignment import align
from ernie_vil.tasks.parser.factual import Annotated, read_factual, score
from ernie_vil.tasks.parser.joining import joined
from ernie_vil.tasks.parser.labels import MODIFIER, Wording
from ernie_vil.tasks.parser.lexicon import count_lexicon
from ernie_vil.tasks.parser.teacher import label_trees


def aligned(caption, *facts):
    return align(Annotated(caption, [tuple(fact.split("/")) for fact in facts]))


def tree(text):
    """Words as word/part of speech/dependency/head."""
    words, tags, dependencies, heads = zip(*(word.split("/") for word in text.split()), strict=True)
    vocabulary, heads = spacy.blank("en").vocab, list(map(int, heads))
    return Doc(vocabulary, list(words), pos=list(tags), deps=list(dependencies), heads=heads)


def test_a_relation_finds_its_verb_and_its_whole_preposition():
    caption = aligned("cat sitting on the side of a tub", "cat/sit on side of/tub")
    assert caption.relations == {(0, 7): Wording(1, 5, AS_WRITTEN, AS_WRITTEN)}
    assert caption.start(5) == 2


def test_a_renamed_relation_keeps_the_words_that_express_it():
    caption = aligned("man in his hat", "man/wear/hat", "man/have/beard")
    assert caption.relations == {(0, 3): Wording(None, 2, "wear", NOTHING)}


def test_each_mention_gets_its_own_attribute():
    caption = aligned("black cow following brown cow", "cow/brown", "cow/black", "cow/follow/cow")
    assert caption.attributes == {(1, 0), (4, 3)}
    assert list(caption.relations) == [(1, 4)]


def test_usual_renamings_are_learnt():
    captions = [aligned("two cell phones", "cellphones/2")] * 2 + [aligned("a tabel", "table")]
    lexicon = count_lexicon(captions, [])
    assert (lexicon.objects, lexicon.attributes) == ({"cell phones": "cellphones"}, {"two": "2"})


def test_joined_captions_keep_their_edges_on_the_right_words():
    parts = [
        aligned("old man holding a red cup", "man/old", "cup/red", "man/hold/cup"),
        aligned("a man sits on a bench", "man/sit on/bench"),
    ]
    captions = list(joined(parts, 50, 0))
    for caption in captions:
        words = caption.words
        edges = [(words[s], words[way.verb], words[o]) for (s, o), way in caption.relations.items()]
        assert set(edges) <= {("man", "holding", "cup"), ("man", "sits", "bench")}
        assert len(edges) == words.count("cup") + words.count("bench") >= 2
        assert all(place + 1 == owner for owner, place in caption.attributes)
    assert any("he" in caption.words for caption in captions)


def test_the_teacher_shares_a_verb_among_conjuncts_and_folds_places():
    (caption,) = label_trees([
        tree(
            "tall/ADJ/amod/1 men/NOUN/nsubj/4 and/CCONJ/cc/1 boys/NOUN/conj/1 sit/VERB/ROOT/4 "
            "in/ADP/prep/4 front/NOUN/pobj/5 of/ADP/prep/6 brick/NOUN/compound/9 walls/NOUN/pobj/7"
        )
    ])  # fmt: skip
    assert caption.places(Role.OBJECT) == [1, 3, 9]
    assert caption.attributes == {(1, 0)}
    assert caption.relations == dict.fromkeys([(1, 9), (3, 9)], Wording(4, 7, AS_WRITTEN, None))
    assert (caption.start(7), caption.roles[8]) == (5, MODIFIER)


def test_the_teacher_turns_passives_round_and_drops_a_verb_read_as_a_noun():
    (caption,) = label_trees([
        tree("dog/NOUN/compound/1 chased/NOUN/ROOT/1"),
        tree("cat/NOUN/ROOT/0 chased/VERB/acl/0 by/ADP/agent/1 dog/NOUN/pobj/2"),
    ])  # fmt: skip
    assert caption.relations == {(3, 0): Wording(1, 2, AS_WRITTEN, NOTHING)}


def test_f1_counts_objects_attributes_and_relations(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        'caption,scene_graph\nx,"( girl , on , bed ) , ( girl , is , young )"\ny,( cup )'
    )
    found = [[("girl", "in", "bed")], [("cup",)]]
    assert score(read_factual(path), found) == {"f1": round(50 * (4 / 7 + 1), 2), "set_match": 50}


def test_a_row_without_a_graph_is_named(tmp_path):
    (tmp_path / "a.csv").write_text("caption,scene_graph\na cup,cup\n")
    with pytest.raises(InputError, match=r"a\.csv:2: cannot read the graph"):
        read_factual(tmp_path / "a.csv")


def test_only_slips_that_are_no_word_are_mended():
    captions = [aligned("a chair on a beach", "chair/on/beach")] * 5
    spellings = count_lexicon(captions, [], {"chair", "choir", "beach", "beech"}).spellings
    assert [spellings[slip] for slip in ("chiar", "chaiir", "beoch")] == ["chair", "chair", "beach"]
    assert spellings.keys().isdisjoint(["choir", "beech", "chair", "bach", "echair"])
    assert count_lexicon(captions, []).spellings == {}


def test_the_dictionary_gives_base_forms_that_are_no_piece():
    lexicon = count_lexicon([], ["scattered", "ceiling"], {"scatter", "ceil"})
    forms = ["scattered", "scattering", "ceiling"]
    assert list(map(lexicon.lemma, forms)) == ["scatter", "scatter", "ceiling"]
