import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, read_json
from ernie_vil.core.settings import OneOrMore, Settings, read_yaml, validate, with_overrides


class Group(Settings):
    rate: float = 0
    name: str = ""
    sizes: OneOrMore[int] = ()


def test_overrides_keep_text_as_typed_and_leave_the_rest_of_a_group():
    values = with_overrides({"a": {"rate": 1}}, ["a.name=007: no", "a.sizes=[1,2]"])
    assert validate(Group, values["a"], None) == Group(rate=1, name="007: no", sizes=(1, 2))


def test_a_bom_crlf_and_blank_lines_change_nothing(tmp_path):
    (tmp_path / "a.yaml").write_bytes(b"\xef\xbb\xbf\r\nrate: 1e-4\r\n\r\nsizes: 3\r\n")
    assert validate(Group, read_yaml(tmp_path / "a.yaml"), None) == Group(rate=1e-4, sizes=(3,))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Rate: 1", "unknown setting Rate\nDid you mean rate?"),
        ("rate: 1\nrate: 2", "a.yaml:2: .*rate is set twice"),
        ("My settings\nrate: 1", "a.yaml:2: not valid YAML"),
        ("rate=1", "holds no settings"),
        ("rate: .nan", "finite"),
        ("rate: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("rate: " + "[" * 50_000, "nest"),
        ("a: &a [1]\nb: [*a, *a]", "aliases"),
        ("#" * 300_000, "larger than the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_refused_with_its_cause(text, message, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        validate(Group, read_yaml(tmp_path / "a.yaml"), tmp_path / "a.yaml")


def test_deep_json_is_refused(tmp_path):
    (tmp_path / "a.json").write_text("[" * 500_000)
    with pytest.raises(InputError, match="nested too deeply"):
        read_json(tmp_path / "a.json")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_path(tmp_path / "a") as partial:
        partial.write_text("new")
        raise ZeroDivisionError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
