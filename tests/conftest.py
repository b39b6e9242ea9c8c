import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import ernie_vil.nn  # noqa: F401  (starts Paddle as the product does, before any test imports it)
from ernie_vil.app.scenes import write_scenes
from tests.support import REFERENCE, SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("shared") and not SHARED.is_dir():
            item.add_marker(pytest.mark.skip(reason="the real data sets are not in ../shared"))
        if item.get_closest_marker("download") and not os.environ.get("ERNIE_VIL_TEST_DOWNLOADS"):
            reason = "downloads a model; set ERNIE_VIL_TEST_DOWNLOADS=1 to run it"
            item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True, scope="session")
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ERNIE_VIL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def reference(tmp_path, monkeypatch) -> Path:
    """A writable copy of the original's reference run, as the working directory."""
    folder = shutil.copytree(REFERENCE, tmp_path / "reference")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Generated photos, features and captions. Tests must not change them."""
    folder = tmp_path_factory.mktemp("corpus") / "scenes"
    write_scenes(folder, 24, 8)
    return folder


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time, and workers must agree on the names of tests."""
    return argname if isinstance(val, bytes) else None
