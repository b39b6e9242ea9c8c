import numpy as np
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.retrieval_results import read_scores, truth_path, write_scores

TRUTH = "a.jpg\t0\tone\nb.jpg\t1\ttwo\n"
ROWS = "1\ta\t0\n2\tb\t0\n3\ta\t1\n4\tb\t1\n"


def read(tmp_path, rows, truth=TRUTH):
    (tmp_path / "scores").write_bytes(rows.encode())
    (tmp_path / "captions").write_text(truth)
    return read_scores(tmp_path / "scores", tmp_path / "captions")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scores_and_awkward_ids_come_back_exactly(tmp_path, dtype):
    scores = np.random.default_rng(0).normal(size=(3, 4)).astype(dtype)
    scores[0, 0] = -np.inf
    images, sentences = ["=1+1.jpg", "100%s é", '"q".png', "#4"], ["-1", "a#0", "%d"]
    path = tmp_path / "scores"
    write_scores(path, scores, images, sentences, [2, 0, 0])
    result = read_scores(path)
    np.testing.assert_array_equal(result.scores.astype(dtype), scores)
    assert (result.image_ids, result.sentence_ids) == (images, sentences)
    assert result.true_image.tolist() == [2, 0, 0]
    assert "\t=" not in path.read_text() and "\n=" not in truth_path(path).read_text()


def test_an_id_that_would_break_a_row_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="tab or a line break"):
        write_scores(tmp_path / "scores", np.zeros((1, 1)), ["a\tb"], ["0"], [0])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "rows", [ROWS, "\ufeff" + ROWS.replace("\n", "\r\n\r\n"), "Run 1\nscore\timage\tid\n" + ROWS]
)
def test_messy_saves(tmp_path, rows):
    result = read(tmp_path, rows)
    assert (result.scores.tolist(), result.true_image.tolist()) == ([[1, 2], [3, 4]], [0, 1])


def test_captions_of_other_images_are_left_out_aloud(tmp_path, caplog):
    assert read(tmp_path, ROWS, TRUTH + "c.jpg\t2\tthree\n").sentence_ids == ["0", "1"]
    assert "left out 1 captions" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS.replace("3\ta\t1\n", ""), "1 pairs have no score, such as image a with sentence 1"),
        (ROWS.replace("4\tb", "4\ta"), "more than once, such as image a with sentence 1"),
        (ROWS[:12], r"sentence ids: 1 missing \(1\)"),
        (ROWS + "5\ta\t9\n6\tb\t9\n", r"1 not in the split \(9\)"),
        ("1\ta\t0\n3\ta\t1\n", "no scores for the images b.jpg"),
        (ROWS.replace("3\t", "nan\t"), ":3: the score is NaN"),
        (ROWS.replace("3\ta\t1", "3\ta"), ":3: expected score<TAB>"),
        (ROWS.replace("\t", ","), "Separate them with tabs"),
        ("", "holds no rows"),
    ],
)
def test_bad_results_name_the_cause(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, rows)
