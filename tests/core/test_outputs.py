"""Writing a result loses nothing: not an input, a link, a pipe or the run so far."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import atomic_path, write_text
from ernie_vil.core.outputs import replacing
from ernie_vil.core.stopping import exit_cleanly_on_signals
from ernie_vil.data.array_cache import cached_arrays
from tests.app.support import command
from tests.scenes import values_for
from tests.support import run


def test_an_output_cannot_be_read_by_any_name(tmp_path):
    (out := tmp_path / "out").write_text("kept")
    (tmp_path / "soft").symlink_to(out)
    os.link(out, tmp_path / "hard")
    with replacing(out):
        for name in ("out", "soft", "hard"):
            with pytest.raises(InputError, match="its output would replace it"):
                (tmp_path / name).read_text()
        write_text(out, "new")
        assert out.read_text() == "new"
    assert (tmp_path / "hard").read_text() == "kept"


@pytest.mark.parametrize("name", ["features.h5", "train.tsv", "dev.tsv", "vocab.txt", "recipe"])
def test_a_command_refuses_to_replace_a_file_of_its_recipe(name, scenes, tmp_path):
    config = tmp_path / "recipe.yaml"
    config.write_text(yaml.safe_dump(values_for("retrieval", scenes, tmp_path)))
    with pytest.raises(InputError, match="its output would replace it"):
        command("mine", config, "--out", config if name == "recipe" else scenes / name)


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("real")
    for text in ("first", "second"):
        write_text(tmp_path / "link", text)
        assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == text


def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_text(pipe, "a dog")
    assert pipe.is_fifo() and os.read(reader, 99) == b"a dog"
    os.close(reader)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_command_leaves_no_litter(number, tmp_path):
    before = signal.signal(number, signal.SIG_DFL)
    with pytest.raises(SystemExit), exit_cleanly_on_signals(), atomic_path(tmp_path / "e") as new:
        new.mkdir()
        signal.raise_signal(number)
    signal.signal(number, before)
    assert not list(tmp_path.iterdir())


def test_nohup_is_respected_and_paddle_leaves_sigterm_to_the_program():
    program = """if True:
        import signal
        from ernie_vil.core.stopping import exit_cleanly_on_signals
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        with exit_cleanly_on_signals():
            import ernie_vil.nn
            signal.raise_signal(signal.SIGHUP)
            signal.raise_signal(signal.SIGTERM)
    """
    assert "SIGTERM" not in run(sys.executable, "-c", program, status=128 + signal.SIGTERM).stderr


@pytest.mark.parametrize("name", ["values", "arrays.json"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: os.truncate(path, 9)])
def test_a_damaged_cache_is_made_again(name, harm, tmp_path, monkeypatch):
    monkeypatch.setenv("ERNIE_VIL_CACHE", str(tmp_path))
    cached_arrays("kind", "key", lambda: [{"values": np.arange(50)}])
    harm(next(tmp_path.glob(f"kind/*/{name}")))
    again = cached_arrays("kind", "key", lambda: [{"values": np.arange(50)}])
    assert again["values"].tolist() == list(range(50))
