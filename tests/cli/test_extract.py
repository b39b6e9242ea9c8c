import csv
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.support import ernie_vil
from tests.vision.support import TINY_OPTIONS, save_photos, stored

# The command itself, with shards short enough for a test to kill it between two.
WITH_SHORT_SHARDS = """
from ernie_vil.cli.main import main
from ernie_vil.vision import collection
collection.SHARD_SECONDS = 0.05
main()
"""


def test_a_read_only_folder_with_dead_photos(tmp_path):
    folder = save_photos(tmp_path / "photos", ["a.jpg", "b.jpg", "cut.jpg"])
    (folder / "cut.jpg").write_bytes((folder / "cut.jpg").read_bytes()[:-200])
    (folder / "=empty.jpg").touch()
    folder.chmod(0o555)
    before = folder.stat().st_mtime_ns  # root ignores the mode, but any write would change this
    result = ernie_vil("extract", folder, "--out", tmp_path / "out/f.h5", *TINY_OPTIONS)
    assert folder.stat().st_mtime_ns == before
    assert result.stdout.endswith("2 extracted, 0 unchanged, 0 removed, 2 skipped\n")
    assert "cut.jpg: damaged photo" in result.stderr
    rows = csv.DictReader((tmp_path / "out/f.h5.skipped.csv").read_text().splitlines())
    assert [row["photo"] for row in rows] == ["'=empty.jpg", "cut.jpg"]
    assert list(stored(tmp_path / "out/f.h5")) == ["a.jpg", "b.jpg"]


def test_a_killed_run_continues_and_equals_one_made_in_two_parts_at_once(tmp_path):
    folder = save_photos(tmp_path / "photos", [f"{number}.png" for number in range(200)])
    killed, parts = tmp_path / "killed.h5", tmp_path / "parts.h5"

    def start(store, *options):
        command = ["extract", folder, "--out", store, *TINY_OPTIONS, *options]
        return subprocess.Popen([sys.executable, "-c", WITH_SHORT_SHARDS, *command])

    with start(killed) as process:
        while process.poll() is None and len(list(tmp_path.glob("killed.h5.shards/*.h5"))) < 2:
            time.sleep(0.005)
        process.kill()
    kept = len(stored(killed))
    assert 0 < kept < 200
    result = ernie_vil("extract", folder, "--out", killed, *TINY_OPTIONS)
    assert f"{200 - kept} extracted, {kept} unchanged" in result.stdout

    with start(parts, "--shard=0/2") as first, start(parts, "--shard=1/2") as second:
        assert (first.wait(), second.wait()) == (0, 0)
    resumed, joined = stored(killed), stored(parts)
    assert len(resumed) == len(joined) == 200
    for name, regions in resumed.items():
        mean, other = (one.features.mean(0, np.float32) for one in (regions, joined[name]))
        np.testing.assert_allclose(mean, other, atol=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no photo could be read: a.jpg (not a photo in a known format)"),
        (["--size=100"], "Use a size such as 112"),
        (["--shard=2/2"], "I from 0 to N-1"),
    ],
)
def test_mistakes_exit_with_status_2(tmp_path, options, message):
    (tmp_path / "a.jpg").write_text("not a photo")
    command = "extract", tmp_path, "--out", tmp_path / "f.h5", *TINY_OPTIONS, *options
    assert message in ernie_vil(*command, status=2).stderr
    assert not (tmp_path / "f.h5").exists()
