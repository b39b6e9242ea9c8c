import subprocess
import sys

import pytest

from ernie_vil import InputError
from ernie_vil.app.web import server
from tests.app.support import command

_LOADS_NO_PADDLE = """
import sys
from ernie_vil.cli.main import main
try:
    main()
finally:
    assert "paddle" not in sys.modules
"""


def test_a_wrong_path_is_reported_before_anything_loads(home):
    arguments = ["serve", home / "index", "--charts", "--model", home / "finder", "--model", "typo"]
    done = subprocess.run(
        [sys.executable, "-c", _LOADS_NO_PADDLE, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.splitlines()[0]) == (
        2,
        "error: typo: no such model folder",
    )


def test_a_folder_that_cannot_be_served(tmp_path, home):
    for path, problem in [
        (tmp_path / "typo", "no such folder"),
        (home / "outside.png", "not a folder"),
        (tmp_path, "holds neither photos nor an index"),
    ]:
        with pytest.raises(InputError, match=problem):
            command("serve", path, "--port=0")


def test_a_browser_opens_only_when_wanted(monkeypatch):
    opened = []
    monkeypatch.setattr("click.launch", opened.append)
    monkeypatch.setattr(server, "serve_until_stopped", lambda *_: None)
    command("serve", "--port=0")
    assert command("serve", "--port=0", "--open") == opened
