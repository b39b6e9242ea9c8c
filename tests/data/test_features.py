import gzip
import multiprocessing
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import FeatureIdentity, open_features
from ernie_vil.data.store import StoreWriter
from tests.feature_files import assert_same, regions, tsv_row, write_lmdb, write_tsv
from tests.support import run

IMAGES = [regions(str(number)) for number in range(8)]


def write_mix(folder, images=IMAGES):
    folder.mkdir(exist_ok=True)
    identity = FeatureIdentity(extractor={"name": "x"}, feature_size=8)
    with StoreWriter(folder / "a.h5", identity, dtype="float32") as writer:
        for image in images[:2]:
            writer.add(image)
    write_tsv(folder / "b.tsv", images[2:4], columns=10)
    (folder / "c.tsv.gz").write_bytes(gzip.compress("\n".join(map(tsv_row, images[4:6])).encode()))
    write_lmdb(folder / "d.lmdb", images[6:])
    (folder / "all.filelist").write_text("a.h5\nb.tsv\nc.tsv.gz\nd.lmdb\na.h5\n")
    return [folder / "all.filelist"]


def check(source):
    for image, position in zip(IMAGES, source.find([one.image_id for one in IMAGES]), strict=True):
        assert source.image_id(position) == image.image_id
        assert_same(source.read(position), image)
        assert source.read(position).class_ids is None


def test_a_mix_is_one_source_that_writes_nothing_beside_its_files(tmp_path):
    paths = write_mix(tmp_path)
    (tmp_path / "d.lmdb/lock.mdb").unlink()
    before = {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.rglob("*")]}
    source = open_features(paths)
    check(source)
    assert len(source) == 8 and source.fingerprint
    assert source.identity == FeatureIdentity(extractor={"name": "x"}, feature_size=8)
    assert {path: path.stat().st_mtime_ns for path in before} == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_forks_and_other_processes(tmp_path):
    source = open_features(write_mix(tmp_path))
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(check, [source] * 8))
    child = multiprocessing.get_context("fork").Process(target=check, args=[source])
    child.start()
    child.join()
    assert child.exitcode == 0
    check(source)
    check(pickle.loads(pickle.dumps(source)))
    (tmp_path / "pickled").write_bytes(pickle.dumps(source))
    code = (
        "import pickle as p; s = p.load(open('pickled', 'rb')); print(s.read(*s.find('7')).width)"
    )
    assert run(sys.executable, "-c", code, cwd=tmp_path).stdout == "640.0\n"


def test_fingerprint_follows_content_and_order_but_not_place(tmp_path):
    fingerprint = open_features(write_mix(tmp_path / "a")).fingerprint
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    assert open_features([tmp_path / "b/all.filelist"]).fingerprint == fingerprint
    for number in range(0, 8, 2):
        edited, swapped = list(IMAGES), list(IMAGES)
        edited[number] = regions(str(number), features=IMAGES[number].features + 1)
        swapped[number : number + 2] = IMAGES[number + 1], IMAGES[number]
        for name, images in (f"edited{number}", edited), (f"swapped{number}", swapped):
            assert open_features(write_mix(tmp_path / name, images)).fingerprint != fingerprint


def test_a_repeated_id_must_be_a_copy(tmp_path):
    first = write_tsv(tmp_path / "a.tsv", IMAGES[:2])
    second = write_tsv(tmp_path / "b.tsv", [IMAGES[0], regions("1", seed=1)])
    source = open_features([first, second])
    assert source.find(["0"]).tolist() == [0]
    with pytest.raises(InputError, match=r"1 is ambiguous: .*a.tsv:2, .*b.tsv:2"):
        source.find(["1"])


def test_compatibility(tmp_path):
    ours = FeatureIdentity(extractor={"detector": "a", "size": (1, 2)}, feature_size=8)
    ours.require_compatible(FeatureIdentity.model_validate_json(ours.model_dump_json()), tmp_path)
    ours.require_compatible(FeatureIdentity(feature_size=8), tmp_path)
    other = FeatureIdentity(extractor={"detector": "b", "size": (1, 2)}, feature_size=8)
    with pytest.raises(InputError, match="detector is 'b', expected 'a'\n"):
        ours.require_compatible(other, tmp_path)
    narrow = write_tsv(tmp_path / "narrow", [regions("a", feature_size=4)])
    with pytest.raises(InputError, match="narrow: features have 4 values, expected 8"):
        open_features([write_tsv(tmp_path / "wide", IMAGES), narrow])


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "no such"), (".", "a folder"), ("a.tsv", "no images"), ("a.h5", "not a whole")],
)
def test_paths_without_features(tmp_path, name, message):
    (tmp_path / "a.tsv").touch()
    (tmp_path / "a.h5").touch()
    with pytest.raises(InputError, match=message):
        open_features([tmp_path / name])
