import json
import pickle

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.inline_rows import VQA_ROW, InlineRegions
from ernie_vil.formats.splits import has_labels
from ernie_vil.formats.vqa import read_questions
from ernie_vil.formats.vqa_answers import read_answer_list, read_answers, write_answers
from tests.support import REFERENCE

ROWS = REFERENCE / "data/vqa/val_part"
ANSWER_LIST = REFERENCE / "data/vqa/label2ans.pkl"


def save(path, content):
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


@pytest.fixture
def official(tmp_path):
    questions = [{"image_id": 9, "question": "Is it?", "question_id": n} for n in (9000, 9001)]
    annotations = [
        {
            "question_id": n,
            "image_id": 9,
            "question_type": "is",
            "answer_type": "yes/no",
            "answers": [{"answer": answer, "answer_id": i} for i in range(10)],
        }
        for n, answer in [(9001, "no"), (9000, "yes")]
    ]
    return (
        save(tmp_path / "q.json", {"info": {}, "questions": questions}),
        save(tmp_path / "a.json", {"annotations": annotations}),
    )


def test_official_files_are_joined_by_id(official):
    first, second = read_questions(*official)
    assert (first.question_id, first.image, first.text) == ("9000", "9", "Is it?")
    assert (first.answers, second.answers) == (("yes",) * 10, ("no",) * 10)
    assert (first.question_type, first.answer_type) == ("is", "yes/no")
    assert not has_labels(list(read_questions(official[0])), official[0])


def test_annotations_of_another_split(official, tmp_path):
    with pytest.raises(InputError, match="question 9000 is not in"):
        list(read_questions(official[0], save(tmp_path / "other", {"annotations": []})))


@pytest.mark.parametrize(
    "content",
    [
        'image,question,answer\na.jpg,"Red, or not?",red|dark red\nb.jpg,How many?,2\n',
        "\ufeffQuiz\r\nPhoto;Question;Answers\r\na.jpg;Red, or not?;red | dark red\r\n;;\r\n"
        "b.jpg;How many?;2",
        '{"image": "a.jpg", "question": "Red, or not?", "answers": [{"answer": "red"}, "dark red"]}'
        '\n{"image": "b.jpg", "question": "How many?", "answer": 2}',
    ],
)
def test_a_users_questions(tmp_path, content):
    questions = read_questions(save(tmp_path / "questions", content))
    assert [(q.question_id, q.image, q.text, q.answers) for q in questions] == [
        ("0", "a.jpg", "Red, or not?", ("red", "dark red")),
        ("1", "b.jpg", "How many?", ("2",)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,image,question\n1,a,x\n1,b,y\n", "question id 1 is used twice"),
        ("image,question\na,\n", ":2: question is empty"),
        ("image,question,answer\na,x,yes\nb,y,\n", ":3: 1 of 2 examples have no label"),
        ("image,question\n", "holds no questions"),
    ],
)
def test_bad_questions(tmp_path, content, message):
    path = save(tmp_path / "questions", content)
    with pytest.raises(InputError, match=message):
        has_labels(list(read_questions(path)), path)


def test_the_originals_rows(reference):
    path = reference / "conf/vqa/val.filelist"
    question = list(read_questions(path, answer_list=read_answer_list(ANSWER_LIST)))[1]
    assert (question.question_id, question.text) == ("262148001", "Is the dog on the left?")
    assert question.scores == {"red": 0.6, "yes": 0.6, "left": 0.3}
    regions = InlineRegions(path, VQA_ROW).read(int(question.image))
    assert (regions.width, regions.height, len(regions.features)) == (463, 221, 4)
    assert regions.boxes[0].tolist() == pytest.approx([6.5, 75.8, 223, 85.8])


def test_rows_with_no_known_answer_are_labelled_unless_all_are(tmp_path):
    first, second = ROWS.read_text().splitlines(keepends=True)[:2]
    blank, names = first.replace("\t4\t0.3\t", "\t\t\t"), read_answer_list(ANSWER_LIST)
    for name, content, labelled in [("val", blank + second, True), ("test", blank, False)]:
        path = save(tmp_path / name, content)
        assert has_labels(list(read_questions(path, answer_list=names)), path) == labelled


def test_bad_original_rows(tmp_path):
    with pytest.raises(InputError, match="no list names them"):
        list(read_questions(ROWS))
    with pytest.raises(InputError, match=":1: label 4 is not among the 2 answers"):
        list(read_questions(ROWS, answer_list=["yes", "no"]))
    cut = save(tmp_path / "cut", ROWS.read_text().replace("\t414\t", "\t"))
    with pytest.raises(InputError, match=":1: expected 9 tab-separated fields, found 8"):
        list(read_questions(cut, answer_list=["yes"]))
    miscounted = save(tmp_path / "count", ROWS.read_text().replace("\t223\t4\t", "\t223\t2\t"))
    with pytest.raises(InputError, match="boxes holds 16 values, expected 2 x 4"):
        InlineRegions(miscounted, VQA_ROW).read(0)


def test_answer_lists(tmp_path):
    answers = ["yes", "", "2"]
    (tmp_path / "list.pkl").write_bytes(pickle.dumps(answers, 2))
    save(tmp_path / "list.json", answers)
    save(tmp_path / "labels.json", {"2": 2, "yes": 0, "": 1})
    save(tmp_path / "list.txt", "\ufeffyes\r\n\r\n2\r\n\r\n")
    assert [read_answer_list(path) for path in tmp_path.iterdir()] == [answers] * 4
    with pytest.raises(InputError, match="not a list of answers"):
        read_answer_list(save(tmp_path / "numbers.json", [1, 2]))


def test_the_result_file_is_what_the_server_takes(tmp_path):
    path = tmp_path / "result.json"
    write_answers(path, ["12", "7"], ["2", "café"], split_ids=["7", "12"])
    assert json.loads(path.read_text()) == [
        {"question_id": 12, "answer": "2"},
        {"question_id": 7, "answer": "café"},
    ]
    assert read_answers(path, ["7", "12"]) == ["café", "2"]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["1"], r"1 missing \(2\)"),
        (["1", "2", "3"], "not in the split"),
        (["1", "2", "2"], "repeated"),
    ],
)
def test_wrong_ids_write_nothing(tmp_path, ids, message):
    with pytest.raises(InputError, match=message):
        write_answers(tmp_path / "result.json", ids, ["x"] * len(ids), split_ids=["1", "2"])
    assert not list(tmp_path.iterdir())
