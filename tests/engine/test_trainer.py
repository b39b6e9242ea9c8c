import json
import os
import resource
import signal
import struct
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboardX.proto.event_pb2 import Event

from ernie_vil.core.errors import InputError
from ernie_vil.engine import run_folder
from ernie_vil.engine.checkpoints import saved_steps
from ernie_vil.engine.curves import curves_svg
from ernie_vil.engine.history import read_metrics, read_validations
from tests.engine.toy import Toy, fit, losses, outcome


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    fit(folder)
    return folder


def test_the_run_folder(unbroken):
    rows = read_metrics(unbroken)
    assert [row["step"] for row in rows] == list(range(8))
    assert [row["learning_rate"] for row in rows[:3]] == [0, 0.005, 0.01]
    assert "even" in rows[0] and "odd" not in rows[0]
    for row in rows:
        assert row["loss"] == pytest.approx(sum(row.get(name, 0) for name in Toy.loss_names))
    assert yaml.safe_load((unbroken / "settings.yaml").read_text())["train"]["steps"] == 8
    assert {os.readlink(unbroken / name) for name in ("best", "last")} == {"step_8"}
    assert len({file.stat().st_mode for file in (unbroken / "last").iterdir()}) == 1
    titles = set(ElementTree.parse(unbroken / "curves.svg").getroot().itertext())
    assert {"loss", "rare", "learning rate", "validation"} <= titles


def test_events_hold_the_losses(unbroken):
    content, events = next((unbroken / "events").iterdir()).read_bytes(), []
    while content:  # a record is a length, its checksum, an event and its checksum
        (size,) = struct.unpack("<Q", content[:8])
        events.append(Event.FromString(content[12 : 12 + size]))
        content = content[16 + size :]
    values = [value for event in events for value in event.summary.value]
    found = [value.simple_value for value in values if value.tag == "train/loss"]
    assert found == pytest.approx(losses(unbroken))
    assert {"speed/data_wait_percent", "validation/recall/r1"} <= {value.tag for value in values}


@settings(max_examples=30)
@given(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=6), st.sampled_from([1, 100_000]))
def test_any_losses_can_be_drawn(tmp_path_factory, values, stride):
    folder = tmp_path_factory.mktemp("curves")
    rows = [{"step": index * stride, "<b>": value} for index, value in enumerate(values)]
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert "<b>" in ElementTree.fromstring(curves_svg(folder)).itertext()


@pytest.mark.parametrize("options", [{"accumulation": 4}, {"accumulation": 9}, {"workers": 3}])
def test_splitting_changes_nothing(options, unbroken, tmp_path):
    fit(tmp_path, **options)
    assert losses(tmp_path) == pytest.approx(losses(unbroken), abs=1e-4)


def test_long_runs_log_means(tmp_path):
    fit(tmp_path / "each", steps=100)
    fit(tmp_path / "some", steps=102, log_steps=50)
    assert [row["step"] for row in read_metrics(tmp_path / "some")] == [0, 50, 100, 101]
    assert losses(tmp_path / "some")[1] == pytest.approx(np.mean(losses(tmp_path / "each")[1:51]))


def test_the_newest_and_the_best_are_kept(tmp_path):
    toy = {"scores": [1, 5, float("nan"), 5]}
    fit(tmp_path, toy, save_steps=1, validate_steps=2, keep_checkpoints=2)
    assert saved_steps(tmp_path) == [4, 7, 8]
    assert os.readlink(tmp_path / "best") == "step_4"
    assert [row["score"] for row in read_validations(tmp_path)] == [1, 5, None, 5]


def test_saving_by_the_clock(tmp_path):
    fit(tmp_path, save_minutes=1e-9, keep_checkpoints=0)
    assert saved_steps(tmp_path) == list(range(1, 9))


def test_a_finished_run_only_loads_its_weights(tmp_path):
    trained, before = fit(tmp_path), outcome(tmp_path)
    again = fit(tmp_path)
    assert again.step is None and again.validations == 0
    np.testing.assert_equal(again.weights(), trained.weights())
    assert outcome(tmp_path) == before


def test_a_moved_run_can_be_extended(unbroken, tmp_path):
    fit(tmp_path / "a", steps=3)
    moved = (tmp_path / "a").rename(tmp_path / "b")
    fit(moved, data="elsewhere", workers=1, save_steps=2)
    assert outcome(moved) == outcome(unbroken)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rate": 0.02, "seed": 1}, "seed was 0 and is now 1, train.learning_rate was"),
        ({"toy": {"digest": "b"}}, 'captions was "a" and is now "b"'),
        ({"steps": 9}, "train.steps was 8 and is now 9"),
    ],
)
def test_changes_are_refused_by_name(change, message, tmp_path):
    fit(tmp_path, schedule="linear_warmup_decay")
    before = outcome(tmp_path), (tmp_path / "settings.yaml").read_text()
    with pytest.raises(InputError, match=message):
        fit(tmp_path, schedule="linear_warmup_decay", **change)
    assert (outcome(tmp_path), (tmp_path / "settings.yaml").read_text()) == before


def test_a_second_run_is_refused(tmp_path):
    with run_folder.claim(tmp_path), pytest.raises(InputError, match="another run"):
        fit(tmp_path)


@pytest.mark.parametrize("name", ["settings.yaml", "metrics.jsonl", "step_5/word_embedding"])
def test_other_peoples_files_are_left_alone(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=r"another train\.output"):
        fit(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("trainer.json", '{"format_version": 2}', "Upgrade"),
        ("trainer.json", "[]", "damaged"),
        ("optimizer_0.safetensors", "cut", "damaged"),
        ("optimizer_0.safetensors", None, "damaged"),
    ],
)
def test_unusable_checkpoints_are_named(name, content, message, tmp_path):
    fit(tmp_path, steps=2)
    file = tmp_path / "step_2" / name
    file.write_text(content) if content else file.unlink()
    with pytest.raises(InputError, match=f"(?s)step_2.*{message}"):
        fit(tmp_path)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
@pytest.mark.parametrize(("place", "step"), [("losses", 4), ("losses", 7), ("validate", 7)])
def test_a_signal_saves_and_stops(name, place, step, unbroken, tmp_path):
    with pytest.raises(SystemExit) as stop:
        fit(tmp_path, {"faults": {place: [name, step, 0]}})
    assert stop.value.code == 128 + signal.Signals[name]
    assert saved_steps(tmp_path) == [step + 1] and not read_validations(tmp_path)
    fit(tmp_path)
    assert outcome(tmp_path) == outcome(unbroken)
    assert read_validations(tmp_path) == read_validations(unbroken)


@pytest.mark.parametrize(
    ("place", "what", "message"),
    [
        ("collate", "input", "^captions.tsv:7: no such photo\nAdd it.$"),
        ("collate", "SIGKILL", "a data worker died"),
        ("losses", "memory", "out of memory at step 5\n.*train.accumulation=2"),
    ],
)
def test_a_fault_loses_no_step(place, what, message, unbroken, tmp_path):
    with pytest.raises(InputError, match=message):
        fit(tmp_path, {"faults": {place: [what, 5, 0]}}, workers=2)
    assert saved_steps(tmp_path) == [5]
    fit(tmp_path, accumulation=2)
    assert losses(tmp_path) == pytest.approx(losses(unbroken), abs=1e-4)


def test_a_full_disk_leaves_the_last_checkpoint_good(unbroken, tmp_path):
    fit(tmp_path, steps=4)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))  # the moments no longer fit
    try:
        with pytest.raises(InputError, match="step_5: cannot write the checkpoint"):
            fit(tmp_path, save_steps=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.glob("*step_*")] == ["step_4"]
    fit(tmp_path)
    assert outcome(tmp_path) == outcome(unbroken)


def test_bad_steps_are_skipped_until_they_repeat(tmp_path):
    toy = {"faults": {"nan": [17]}}
    bad = [step for step in range(60) if (step, 17) in Toy().plan(step)]
    with pytest.raises(InputError, match=f"in step {bad[4]} it comes from example 17\n"):
        fit(tmp_path, toy, steps=60)
    task = fit(tmp_path, toy, steps=60, bad_step_limit=50)
    assert [row["step"] for row in read_metrics(tmp_path) if row.get("skipped")] == bad
    assert all(np.isfinite(weight).all() for weight in task.weights().values())
    assert "NaN" not in (tmp_path / "metrics.jsonl").read_text()
