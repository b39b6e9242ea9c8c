import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.data.tokenizer import SPECIAL_TOKENS, WordPiece

TOKENS = [*SPECIAL_TOKENS, "dog", '"', "\u2028"]
PLAIN = "".join(f"{token}\n" for token in TOKENS)
NUMBERED = "".join(f"{token}\t{number}\n" for number, token in enumerate(TOKENS))


def read(tmp_path, content):
    (tmp_path / "vocab").write_bytes(content.encode())
    return WordPiece.read(tmp_path / "vocab").vocabulary


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + PLAIN.replace("\n", " \r\n") + "  \r\n",
        PLAIN.replace("\n", "\t\n"),
        NUMBERED.replace("\n", "\t\n\t\n"),
    ],
)
def test_spaces_and_blank_rows_that_move_no_id_are_passed_over(tmp_path, content):
    assert read(tmp_path, content) == {token: number for number, token in enumerate(TOKENS)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("My words\n" + PLAIN, ":1: expected one token"),
        ("Words\n" + NUMBERED, ":1: expected a token and its id"),
        (PLAIN.replace("dog", "\ndog"), ":6: a blank line would shift the ids"),
        (NUMBERED + "cat\t5\n", ":9: cat has the same id as dog"),
    ],
)
def test_what_would_move_ids_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
