import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

from ernie_vil import InputError
from ernie_vil.pixel import Renderer
from ernie_vil.pixel.corpus import read_rows
from ernie_vil.pixel.formats.conll import Sentence, read_sentences, write_sentences
from ernie_vil.pixel.formats.glue import read_labelled
from ernie_vil.pixel.formats.squad import read_questions
from ernie_vil.pixel.metrics.attachment import attachment_scores
from ernie_vil.pixel.metrics.glue import label_scores, value_scores
from ernie_vil.pixel.metrics.squad import squad_scores
from ernie_vil.pixel.trees import best_tree
from tests.support import SHARED

CONLLU = """# text = Don't go
1-2\tDon't\t_\t_\t_\t_\t_\t_\t_\t_
1\tDo\tdo\tAUX\tVB\t_\t3\taux\t3:aux\t_
2\tn't\tnot\tPART\tRB\t_\t3\tadvmod\t_\t_
3\tgo\tgo\tVERB\tVB\t_\t0\troot\t_\t_
3.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t_\t_

1\t10 000\t_\tNUM\tCD\t_\t0\troot\t_\t_
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, name="data.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("text", [CONLLU, "\ufeff\n" + CONLLU.replace("\n", "\r\n") + "\r\n\r\n"])
def test_conllu_gives_words_without_ranges_or_empty_nodes(saved, text):
    first, second = read_sentences(saved(text))
    assert (first.words, first.tags) == (("Do", "n't", "go"), ("AUX", "PART", "VERB"))
    assert second.words == ("10 000",)
    assert read_sentences(saved(text), "XPOS")[0].tags == ("VB", "RB", "VB")
    assert read_sentences(saved(text), "feats")[0].tags is None
    tree = read_sentences(saved(text), trees=True)[0]
    assert (tree.heads, tree.tags) == ((3, 3, 0), ("aux", "advmod", "root"))


def test_written_conllu_changes_only_the_predicted_columns(saved, tmp_path):
    first, second = read_sentences(saved(CONLLU), trees=True)
    changed = [replace(first, heads=(2, 3, 0), tags=("dep", "advmod", "root")), second]
    write_sentences(saved(CONLLU), tmp_path / "out", changed)
    assert (tmp_path / "out").read_text() == CONLLU.replace("3\taux\t3:aux", "2\tdep\t_")


def test_conll_columns(saved, tmp_path):
    path = saved("-DOCSTART- -X- O\n\n# id 7 domain=en\n#tag NN O\nEU  NNP B-ORG \n\n# # O\n")
    first, second = read_sentences(path)
    assert (first.words, first.tags, second.words) == (("#tag", "EU"), ("O", "B-ORG"), ("#",))
    assert read_sentences(path, "2")[0].tags == ("NN", "NNP")
    write_sentences(path, tmp_path / "out", [first, second])
    assert "\nEU  NNP B-ORG B-ORG\n" in (tmp_path / "out").read_text()
    assert read_sentences(saved("Token\tLabel\nNew York\tB-LOC\n"))[0].words == ("New York",)
    assert read_sentences(saved("only\nwords\n"))[0].tags is None


@pytest.mark.parametrize(
    "text",
    [
        'Hi\tX\n,\tP\n\t\n"\tP\n',
        'Hi,X\n",",P\n,\n"""",P\n',
        'Tag;Word;Note\nX;Hi;ok\nP;,;ok\n;;\nP;"""";ok\n',
        '"Hi"\t"X"\n","\t"P"\n\n""""\t"P"\n',
    ],
)
def test_columns_as_a_spreadsheet_saves_them(saved, text):
    found = [(x.words, x.tags) for x in read_sentences(saved(text))]
    assert found == [(("Hi", ","), ("X", "P")), (('"',), ("P",))]
    with pytest.raises(InputError, match=r":1: expected . fields"):
        read_sentences(saved("My data\n\n" + text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONLLU.replace("\t3\taux", "\t9\taux"), ":3: word 1 has the head 9"),
        (CONLLU.replace("\n\n", "\n"), ":7: expected word 4, found 1"),
        (CONLLU.replace("\t", " "), ":2: expected 10 tab-separated"),
        ("a O\nb O\n", "not a CoNLL-U file"),
    ],
)
def test_a_broken_treebank_names_its_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_sentences(saved(text), trees=True)


@pytest.mark.shared
def test_the_english_treebank_has_its_published_size():
    sentences = read_sentences(SHARED / "data/ud-english-ewt/en_ewt-ud-test.conllu", trees=True)
    assert (len(sentences), sum(len(x.words) for x in sentences)) == (2077, 25094)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('gj04\t1\t\t"Hi, she said.\n', ('"Hi, she said.', None, "1")),
        ("index\tsentence\n0\tA.\n", ("A.", None, None)),
        ("sentence\tlabel\nfine film \t1\n", ("fine film", None, "1")),
        ('\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n1\t7\t8\t"A\tB"\n', ('"A', 'B"', "1")),
        ("id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n0\t1\t2\tA\t\t0\n", ("A", "", "0")),
        ("index\tgenre\tsentence1\tsentence2\tscore\n0\tx\tA\tB\t3.800\n", ("A", "B", "3.800")),
        ("index\tsentence1\tsentence2\tlabel1\tgold_label\n0\tA\tB\tx\ty\n", ("A", "B", "y")),
        ("index\tquestion\tsentence\tlabel\n0\tQ\tS\tentailment\n", ("Q", "S", "entailment")),
        ('{"premise": "A", "hypothesis": "B", "label": -1}\n', ("A", "B", None)),
        ('{"question": "Q", "sentence": "S", "label": true}\n', ("Q", "S", "true")),
        ('Reviews\n\nText;Label\n"a; ""b""";1.0\n', ('a; "b"', None, "1")),
    ],
)
def test_glue_files_and_tables(saved, text, wanted):
    [found] = read_labelled(saved(text))
    assert (found.text, found.second, found.label) == wanted


@pytest.mark.parametrize(
    "text",
    [
        "sentence_id,words,labels\n0,Ada,X\n0,left,O\n1,Rome,Y\n",
        "text,label\nAda,X\nleft,O\n\nRome,Y\n",
        "word,entity\nAda,X\nleft,O\n\nRome,Y\n",
        "Ada, X\nleft, O\n\nRome, Y\n",
    ],
)
def test_columns_with_sentence_numbers_other_headers_or_typed_commas(saved, text):
    found = [(x.words, x.tags) for x in read_sentences(saved(text))]
    assert found == [(("Ada", "left"), ("X", "O")), (("Rome",), ("Y",))]


def test_a_header_names_the_written_column(saved, tmp_path):
    path = saved("token,tag\nAda,X\n")
    write_sentences(path, tmp_path / "out", [replace(read_sentences(path)[0], tags=("Y",))])
    assert read_sentences(tmp_path / "out", "predicted")[0].tags == ("Y",)


def test_a_missing_label_names_its_line(saved):
    with pytest.raises(InputError, match=":3: label is empty"):
        read_labelled(saved("text,label\na,x\nb,\n"))
    with pytest.raises(InputError, match=":3: the label 'Pos' is spelled 'pos'"):
        read_labelled(saved("text,label\na,pos\nb,Pos\n"))


@pytest.mark.parametrize("indent", [None, 2])
def test_squad_in_its_own_layout_and_as_rows(saved, indent):
    context = " Ada met Bob. Bob left."
    qas = [
        {"id": "a", "question": "Who left?", "answers": [{"text": "Bob", "answer_start": 13}]},
        {"id": "b", "question": "Why?", "answers": [], "is_impossible": True},
    ]
    document = {"version": "2", "data": [{"paragraphs": [{"context": context, "qas": qas}]}]}
    first, second = read_questions(saved(json.dumps(document, indent=indent)))
    assert (first.span, first.answers, second.span, second.answers) == (
        (14, 17),
        ("Bob",),
        None,
        (),
    )
    row = {**qas[0], "context": context, "answers": {"text": ["Bob"], "answer_start": [14]}}
    assert read_questions(saved(json.dumps(row))) == [first]
    assert read_questions(saved("question,context,answer\nWho?,Ada met Bob,Bob\n"))[0].span == (
        8,
        11,
    )
    with pytest.raises(InputError, match=":2: the answer 'Eve'"):
        read_questions(saved("question,context,answer\nWho?,Ada met Bob,Eve\n"))


def test_an_answer_without_an_offset_is_not_found_inside_another_word(saved):
    rows = "question,context,answer\nHow many?,In 2012 he had 2 dogs,2\nWho?,Adam met Ada,Ada\n"
    assert [x.span for x in read_questions(saved(rows))] == [(15, 16), (9, 12)]


def test_a_corpus_is_packed_without_loss_and_not_across_documents(saved):
    renderer = Renderer(["noto"])
    text = "One.\nTwo.\n\nThree.\n" + "long line " * 40 + "\n"
    rows = list(read_rows(saved(text), renderer, 20))
    assert rows[:2] == ["One. Two.", "Three."]
    assert " ".join(rows).split() == text.split()
    assert all(17 < renderer.size(row) <= 20 for row in rows[2:-1])
    with pytest.raises(InputError, match="holds no text"):
        read_rows(saved("\n \n"), renderer, 20)


def test_label_scores_match_scikit_learn():
    """Its values for these labels, from matthews_corrcoef and f1_score."""
    assert label_scores(list("1110100110"), list("1011100011")) == pytest.approx(
        {"accuracy": 60.0, "macro_f1": 58.333333, "matthews": 16.666667, "f1": 66.666667}
    )
    assert label_scores(list("abcabcaabb"), list("abbaccacba")) == pytest.approx(
        {"accuracy": 60.0, "macro_f1": 57.380952, "matthews": 40.004735}
    )
    assert label_scores(["a", "b"], ["a", "a"])["matthews"] == 0


def test_correlations_match_scipy():
    gold, predicted = np.random.default_rng(0).integers(0, 6, (2, 40))
    scores = value_scores(gold, predicted)
    assert scores["pearson"] == pytest.approx(100 * stats.pearsonr(gold, predicted)[0])
    assert scores["spearman"] == pytest.approx(100 * stats.spearmanr(gold, predicted)[0])


@pytest.mark.parametrize(
    ("references", "answer", "exact", "f1"),
    [
        (["The Eiffel Tower"], "eiffel tower!", 100, 100),
        (["in the year 1990", "1990 AD"], "1990", 0, 200 / 3),
        (["to be or not to be"], "be to be be", 0, 60),
        ([], "", 100, 100),
        ([], "Paris", 0, 0),
        (["Paris"], "", 0, 0),
    ],
)
def test_squad_scores(references, answer, exact, f1):
    assert squad_scores([references], [answer]) == pytest.approx({"exact_match": exact, "f1": f1})


def test_attachment_ignores_subtypes():
    gold = Sentence(tuple("abcd"), ("nmod:poss", "root", "obj", "punct"), (2, 0, 2, 2))
    found = Sentence(tuple("abcd"), ("nmod", "root", "iobj", "punct"), (2, 0, 2, 3))
    assert attachment_scores([gold], [found]) == {"las": 50, "uas": 75}


def is_tree(heads):
    nodes = np.arange(len(heads) + 1)
    for _ in heads:
        nodes = np.array([0, *heads])[nodes]
    return not nodes.any() and list(heads).count(0) == 1


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_the_best_tree_is_that_of_an_exhaustive_search(count):
    trees = np.array([x for x in product(range(count + 1), repeat=count) if is_tree(x)])
    for seed in range(100):
        arcs = np.random.default_rng(seed).normal(size=(count, count + 1))
        best = trees[arcs[np.arange(count), trees].sum(1).argmax()]
        np.testing.assert_array_equal(best_tree(arcs), best)
