import re
import sys

import pytest

from ernie_vil.core import progress
from ernie_vil.core.progress import progress_bar


@pytest.fixture
def lines(monkeypatch):
    logged = []
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    monkeypatch.setattr(progress.logger, "info", lambda form, *x: logged.append(form % x))
    return logged


def test_a_log_file_gets_plain_lines(lines, capsys):
    assert list(progress_bar("abcd", "Parsing", unit="captions")) == list("abcd")
    assert re.fullmatch(r"Parsing: 2 of 4 captions \(50%\) in [\d:]+, [\d:?]+ left", lines[2])
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("total", [None, 1])
def test_a_total_may_be_unknown_or_too_low(lines, total):
    with progress_bar(None, "Reading", total) as bar:
        bar.update(3)
    assert lines[-1].startswith("Reading: 3 ")


def test_a_quick_stage_logs_nothing(lines, monkeypatch):
    monkeypatch.setattr(progress, "LINE_SECONDS", 3600)
    assert len(list(progress_bar(range(9), "Mining"))) == 9
    assert not lines


def test_a_terminal_or_a_hidden_bar_logs_nothing(lines, monkeypatch):
    list(progress_bar(range(9), "Mining", hidden=True))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress_bar(range(9), "Mining") as bar:
        assert not bar.disable
        list(bar)
    assert not lines
