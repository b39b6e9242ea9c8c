import subprocess

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.formats.model_conf import read_model_conf, read_task_file

AS_PEOPLE_WRITE_IT = """#!/bin/bash
# a comment

a="6;9"   # decays
export b=1e-3
  c='two words, $5'
d=
e=out#1
f=1;
g="x # y"
h=1
h=2
i=~/runs
j=""
"""


def values(path):
    return {key: entry.value for key, entry in read_model_conf(path).items()}


@pytest.mark.parametrize(("bom", "ending"), [("", "\n"), ("", "\r"), ("\ufeff", "\r\n")])
def test_values_are_what_a_shell_would_read(tmp_path, bom, ending):
    keys = "abcdefghij"
    show = "".join(f'printf "%s\\n" "${key}"\n' for key in keys)
    shell = subprocess.run(["sh", "-c", AS_PEOPLE_WRITE_IT + show], capture_output=True, text=True)
    (path := tmp_path / "conf").write_bytes(
        (bom + AS_PEOPLE_WRITE_IT.replace("\n", ending)).encode()
    )
    assert values(path) == dict(zip(keys, shell.stdout.splitlines(), strict=True))


@pytest.mark.parametrize(
    "line", ["a=$(touch ran)", "a=`touch`", 'a="$HOME/x"', "touch ran", "a=1 touch ran", 'a="open']
)
def test_shell_code_is_refused_with_its_line(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "conf").write_text(f"b=1\n{line}\n")
    with pytest.raises(InputError) as caught:
        read_model_conf(path)
    assert (caught.value.path, caught.value.line) == (path, 2)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("text", ["[]", "[1]", '"x"', '[{"a": 1},]'])
def test_a_task_file_must_list_groups(tmp_path, text):
    (path := tmp_path / "task.json").write_text(text)
    with pytest.raises(InputError, match=r"task\.json"):
        read_task_file(path)
