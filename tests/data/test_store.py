import errno
import itertools
import multiprocessing
import os
import shutil
import signal
from dataclasses import replace
from unittest import mock

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ernie_vil.core.errors import InputError
from ernie_vil.data import shard, store
from ernie_vil.data.features import FeatureIdentity, open_features
from ernie_vil.data.store import StoreWriter
from tests.feature_files import assert_same, regions

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")
IDENTITY = FeatureIdentity(extractor={"detector": "a"}, feature_size=8)


def write(path, names, identity=IDENTITY, **options):
    with StoreWriter(path, identity, **options) as writer:
        for name in names:
            writer.add(regions(name), f"digest of {name}")


def stored(path):
    source = open_features([path])
    for position, name in enumerate(source.image_ids()):
        assert_same(source.read(position), regions(name), "float16")
    return list(source.image_ids())


def visible(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def start(work, *arguments):
    child = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    child.start()
    return child


def test_a_finished_store_is_one_plain_hdf5_file(tmp_path, monkeypatch):
    monkeypatch.setattr(shard, "TEXT_BLOCK_BYTES", 4)
    names = ["a.jpg", "dir/é b.png", "latin\udce9.jpg"]
    write(tmp_path / "s.h5", names, shard_images=1)
    assert visible(tmp_path) == ["s.h5"]
    assert stored(shutil.copy(tmp_path / "s.h5", tmp_path / "copy")) == names
    with h5py.File(tmp_path / "s.h5") as file:
        first, stop = file["offsets"][1:3]
        np.testing.assert_array_equal(file["boxes"][first:stop], regions(names[1]).boxes)
    write(tmp_path / "unsharded.h5", names)
    assert len({open_features([path]).fingerprint for path in tmp_path.glob("*.h5")}) == 1


@settings(max_examples=15)
@given(
    sessions=st.lists(
        st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 2)), max_size=6), max_size=3
    ),
    joined_bytes=st.sampled_from([1, 20_000, 1 << 30]),
)
def test_a_store_acts_as_a_dict(tmp_path_factory, sessions, joined_bytes):
    path, expected = tmp_path_factory.mktemp("store") / "s.h5", {}
    for session in sessions:
        limit = mock.patch.object(store, "MAX_JOINED_BYTES", joined_bytes)
        with limit, StoreWriter(path, IDENTITY, shard_images=2) as writer:
            assert writer.digests == expected
            for name, seed in session:
                expected.pop(name, None)
                if seed:
                    expected[name] = str(seed)
                    writer.add(regions(name, seed), str(seed))
                else:
                    writer.remove(name)
            assert writer.digests == expected
        source = open_features([path])
        assert list(source.image_ids()) == list(expected)
        for position, (name, seed) in enumerate(expected.items()):
            assert_same(source.read(position), regions(name, int(seed)), "float16")


def test_a_kill_at_any_rename_loses_at_most_one_shard(tmp_path):
    def doomed(path, step, added):
        steps = itertools.count()

        def dying(function):
            def call(*arguments, **options):
                if next(steps) == step:
                    os.kill(os.getpid(), signal.SIGKILL)
                return function(*arguments, **options)

            return call

        os.replace, os.rename, os.link = map(dying, (os.replace, os.rename, os.link))
        with StoreWriter(path, IDENTITY, shard_images=2) as writer:
            for name in "cdef":
                added.value += 1
                writer.add(regions(name))

    for step in itertools.count():
        path, added = tmp_path / str(step) / "s.h5", multiprocessing.Value("i", 2)
        write(path, "ab")
        child = start(doomed, path, step, added)
        child.join()
        kept = stored(path)
        assert kept == list("abcdef")[: len(kept)] and len(kept) >= max(2, added.value - 2)
        write(path, "abcdef"[len(kept) :])
        assert stored(path) == list("abcdef") and visible(path.parent) == ["s.h5"]
        if child.exitcode != -signal.SIGKILL:
            break
    assert child.exitcode == 0 and step > 0


def test_several_writers_fill_one_store(tmp_path):
    def fill(letter):
        write(tmp_path / "s.h5", [f"{letter}{number}" for number in range(9)], shard_images=2)

    for child in [start(fill, letter) for letter in "abc"]:
        child.join()
    assert sorted(stored(tmp_path / "s.h5")) == [a + b for a in "abc" for b in "012345678"]
    assert visible(tmp_path) == ["s.h5"]


def test_a_writer_that_finishes_leaves_anothers_work_alone(tmp_path):
    with StoreWriter(tmp_path / "s.h5", IDENTITY, shard_images=1, all_or_nothing=True) as slow:
        slow.add(regions("b"))
        write(tmp_path / "s.h5", "a")
    assert stored(tmp_path / "s.h5") == ["a", "b"]


def test_an_open_source_outlives_a_change_of_the_store(tmp_path):
    write(tmp_path / "s.h5", "ab")
    source = open_features([tmp_path / "s.h5"])
    write(tmp_path / "s.h5", "ca")
    assert_same(source.read(0), regions("a"), "float16")


def test_an_interruption_keeps_what_was_added(tmp_path):
    with pytest.raises(KeyboardInterrupt), StoreWriter(tmp_path / "s.h5", IDENTITY) as writer:
        writer.add(regions("a"))
        raise KeyboardInterrupt
    assert stored(tmp_path / "s.h5") == ["a"]


def test_a_full_disk_while_joining_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(shard, "write_merged", mock.Mock(side_effect=OSError(errno.ENOSPC, "full")))
    write(tmp_path / "s.h5", "abc", shard_images=1)  # no error, since the images are all in
    assert (tmp_path / "s.h5.shards").is_dir()
    assert stored(tmp_path / "s.h5") == list("abc")


def test_missing_and_truncated_files_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_JOINED_BYTES", 1)
    path = tmp_path / "s.h5"
    write(path, "ab", shard_images=1)
    last = max((tmp_path / "s.h5.shards").iterdir())
    os.truncate(last, last.stat().st_size - 1)
    with pytest.raises(InputError, match=f"{last.name}: not a whole feature store"):
        open_features([path])
    last.unlink()
    with pytest.raises(InputError, match=f"shards are missing: {last.name}"):
        open_features([path])
    path.rename(tmp_path / "renamed.h5")
    with pytest.raises(InputError, match="shards of a store that is gone"):
        write(path, "c")


def test_other_files_are_never_overwritten(tmp_path):
    path = tmp_path / "s.h5"
    write(path, "a")
    for extractor in {"detector": "b"}, None:
        with pytest.raises(InputError, match=r"(detector|extractor) is "):
            write(path, "b", IDENTITY.model_copy(update={"extractor": extractor}))
    with pytest.raises(InputError, match="dtype is 'float32', expected 'float16'"):
        write(path, "b", dtype="float32")
    assert stored(path) == ["a"]
    with h5py.File(path, "a") as file:
        file.attrs["version"] = 3
    with pytest.raises(InputError, match="has format 3"):
        write(path, "b")
    h5py.File(path, "w").close()
    with pytest.raises(InputError, match="not a feature store"):
        write(path, "b")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": regions("a").features * 1e6}, "float16 ends at 65504"),
        ({"features": regions("a").features * np.nan}, "NaN"),
        ({"features": regions("a").features[1:]}, "features has the shape"),
        ({"width": 0}, "its size"),
        ({"image_id": "a\0"}, "zero byte"),
    ],
)
def test_bad_regions_are_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message), StoreWriter(tmp_path / "s", IDENTITY) as writer:
        writer.add(replace(regions("a"), **change))


@pytest.mark.parametrize("given_classes", [3, 32, 300])
def test_distributions_keep_their_largest_entries(tmp_path, given_classes):
    image = regions("a")
    dense = np.random.default_rng(0).dirichlet([1] * 300, len(image.boxes))
    ids = np.argsort(-dense)[:, :given_classes]
    identity = FeatureIdentity(feature_size=8, class_size=300, class_target="distribution")
    with StoreWriter(tmp_path / "s.h5", identity) as writer:
        writer.add(replace(image, class_ids=ids, class_probs=np.take_along_axis(dense, ids, 1)))
    found, expected = open_features([tmp_path / "s.h5"]).read(0), np.zeros_like(dense)
    np.put_along_axis(expected, ids[:, :32], np.take_along_axis(dense, ids[:, :32], 1), 1)
    rebuilt = np.zeros_like(dense)
    np.put_along_axis(rebuilt, found.class_ids, found.class_probs, 1)
    np.testing.assert_allclose(rebuilt, expected, rtol=1e-3)
