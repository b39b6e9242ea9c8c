import json

import pytest

from ernie_vil.app.index import Index
from ernie_vil.app.web.guard import Limits
from ernie_vil.app.web.library import Library
from tests.app.support import write_model
from tests.app.web.support import CAPTIONS, NAMES, serving
from tests.vision.support import save_photos


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """An index, its model `finder`, and `expert` for questions and grounding."""
    home = tmp_path_factory.mktemp("served")
    rows = ({"image": name, "caption": text} for name, text in zip(NAMES, CAPTIONS, strict=True))
    (home / "captions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    write_model(home / "expert", ["vqa", "refcoco", "words"], seed=1)
    model = write_model(home / "finder", ["match", "contrast", "words"])
    photos = save_photos(home / "photos", NAMES)
    Index.build(home / "index", photos, model, captions=home / "captions.jsonl")
    save_photos(home, ["outside.png", "photos/unindexed.png"], first_seed=20)
    return home


@pytest.fixture(scope="session")
def client(home):
    library = Library.open(home / "index", [home / "expert"], Limits())
    with serving(library, ["photos.example"]) as client:
        yield client
