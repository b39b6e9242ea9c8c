import io
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import ernie_vil
from ernie_vil.app.web.guard import Limits
from ernie_vil.app.web.library import Library
from ernie_vil.app.web.photos import id_of
from ernie_vil.app.web.server import listen
from ernie_vil.vision.extractor import Extractor, ExtractorSettings
from tests.app.support import write_model
from tests.app.web.support import MARKUP, NAMES, Client, serving
from tests.support import ROOT, run
from tests.vision.support import TINY, noise, save_photos


def plain(results):
    return [{k: list(v) if k == "box" else v for k, v in asdict(it).items()} for it in results]


def test_it_offers_what_the_heads_allow(client):
    status = client.api("status")
    assert (status["photos"], status["captions"], status["uploads"]) == (5, 5, True)
    both = ["expert", "finder"]
    assert status["models"] == {
        "match": ["finder"], "ask": ["expert"], "ground": ["expert"],
        "cloze": both, "attention": both,
    }  # fmt: skip
    assert "/api/ground" in client.send("/openapi.json").json["paths"]


def test_answers_are_those_of_the_python_api(client, home):
    index, expert = ernie_vil.Index(home / "index"), ernie_vil.load(home / "expert")
    found = client.api("search", {"text": "a red bus", "top": 3})["photos"]
    expected = index.search("a red bus", top=3)
    assert [(it["name"], it["score"]) for it in found] == [(h.photo, h.score) for h in expected]

    upload = client.api("uploads", (home / "outside.png").read_bytes())
    assert (upload["width"], upload["height"]) == (60, 40)
    for photo, image in [
        ({"photo": NAMES[3]}, index.regions(NAMES[3])),
        ({"photo_id": found[0]["id"]}, index.regions(found[0]["name"])),
        ({"photo_id": upload["id"]}, home / "outside.png"),
    ]:
        captions = [(it["text"], it["score"]) for it in client.api("captions", photo)["captions"]]
        assert captions == [(hit.caption, hit.score) for hit in index.search_captions(image)]
        asked = {"text": "the ___ bus", **photo}
        assert client.api("ask", asked)["answers"] == plain(expert.answer("the ___ bus", image))
        assert client.api("ground", asked)["boxes"] == plain(expert.ground("the ___ bus", image))
        for name, model in (("expert", expert), ("finder", index.model)):
            fillings = client.api("cloze", {**asked, "model": name})["fillings"]
            assert fillings == plain(model.fill("the ___ bus", image))

    texts = ["a brown dog on a bench", "", MARKUP]
    graphs = [graph.to_record() for graph in ernie_vil.parse(texts)]
    assert client.api("parse", {"texts": texts})["graphs"] == graphs


def test_eight_clients_at_once_get_the_answers_that_one_would(client):
    def session(number):
        file = io.BytesIO()
        Image.fromarray(noise(100 + number)).save(file, "PNG")
        own = {"photo_id": client.api("uploads", file.getvalue())["id"]}
        text = " ".join(["a ___", *["red", "dog", "bus", "man"][: 1 + number % 4]])
        requests = [
            ("/api/search", {"text": text}),
            ("/api/parse", {"texts": [text]}),
            ("/api/captions", own),
            ("/api/ask", {"text": text, **own}),
            ("/api/ground", {"text": text, "photo": NAMES[number % 5]}),
            ("/api/cloze", {"text": text, **own}),
            ("/api/draw/attention", {"text": text, **own}),
            (f"/api/photos/{id_of(NAMES[number % 5])}?side={30 + number}", None),
        ]
        random.Random(number).shuffle(requests)
        replies = [client.send(*request) for request in requests]
        assert {reply.status for reply in replies} == {200}
        return [reply.body for reply in replies]

    with ThreadPoolExecutor(8) as clients:
        together = list(clients.map(session, range(8)))
    assert together == list(map(session, range(8)))
    assert len({frozenset(bodies) for bodies in together}) == 8


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_manuals_example_runs(client, tmp_path):
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/serve.md").read_text(), re.DOTALL)
    script, folder = script.replace(":8000", f":{client.port}"), save_photos(tmp_path, ["dog.jpg"])
    printed = run("sh", "-ec", script, cwd=folder, env={"no_proxy": "127.0.0.1"}).stdout
    assert printed.startswith('{"photos":[{') and '"answers":[{' in printed


def test_pictures_keep_markup_as_text(client):
    for path, photo in (("graph", {}), ("attention", {"photo": "a.jpg"})):
        reply = client.send(f"/api/draw/{path}", {"text": f"a dog {MARKUP}", **photo})
        svg = ElementTree.fromstring(reply.body)
        assert MARKUP in "".join(svg.itertext())
        assert not [element for element in svg.iter() if "onerror" in element.attrib]


def test_each_id_gives_its_own_photo(client):
    listed = client.api("photos")["photos"]
    assert sorted(photo["name"] for photo in listed) == sorted(NAMES)
    assert client.api("photos?start=3&count=1")["photos"] == listed[3:4]
    for photo in listed:
        shown = np.asarray(Image.open(io.BytesIO(client.send(f"/api/photos/{photo['id']}").body)))
        assert np.abs(shown - noise(NAMES.index(photo["name"])).astype(float)).mean() < 10


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("search", {"text": " "}, 422, "the query is empty"),
        ("search", {"text": "a", "top": 0}, 422, "top: Input should be greater"),
        ("search", {"text": "a" * 2001}, 422, "at most 2000 characters"),
        ("search", {"text": "a", "topk": 2}, 422, "topk: Extra inputs"),
        ("search", b'{"text": "\\ud800"}', 422, "text: "),
        ("search", b'{"text": "a", "top": NaN}', 422, "top: "),
        ("search", b"", 422, "body: Field required"),
        ("search", None, 405, "Method Not Allowed"),
        ("ask", {"text": "what?"}, 422, "give either photo or photo_id"),
        ("ask", {"text": "", "photo": "a.jpg"}, 422, "the text is empty"),
        ("ask", {"text": "a", "photo": "a.jpg", "model": "finder"}, 404, "no model finder for ask"),
        ("ask", {"text": "a", "photo_id": "f" * 64}, 404, "no photo with that id"),
        ("cloze", {"text": "a dog", "photo": "a.jpg"}, 422, "the caption has no blank"),
        ("draw/attention", {"text": "a", "photo": "a.jpg", "words": ["b"]}, 422, "no word 'b'"),
        ("uploads", b"<svg onload=alert(1)>", 422, "not a photo in a known format"),
        ("uploads", b"", 422, "the file is empty"),
    ],
)
def test_mistakes_are_explained(client, path, body, status, message):
    reply = client.send(f"/api/{path}", body)
    assert (reply.status, set(reply.json)) == (status, {"error", "remedy"})
    assert message in reply.json["error"]


def test_other_features_odd_names_and_a_deleted_photo(home, tmp_path):
    photos = save_photos(tmp_path / "photos", ["gone.png", os.fsdecode(b"latin\xe9.png")])
    index = ernie_vil.Index.build(tmp_path / "index", photos, home / "finder")
    features = Extractor(ExtractorSettings(**{**TINY, "size": 56})).identity
    other = ernie_vil.load(write_model(tmp_path / "finder", ["vqa"], features=features))
    with serving(Library(index, [other], Limits())) as client:
        assert client.api("status")["models"]["attention"] == ["finder", "finder-2"]
        found = client.api("search", {"text": "a dog"})["photos"]
        ids = {photo["name"]: photo["id"] for photo in found}
        answers = client.api("ask", {"text": "what?", "photo_id": ids["latin?.png"]})["answers"]
        assert answers == plain(other.answer("what?", next(photos.glob("latin*"))))
        (photos / "gone.png").unlink()
        assert client.send(f"/api/photos/{ids['gone.png']}").status == 404
        assert (
            "on referring expressions"
            in client.send("/api/ground", {"text": "a", "photo": "x"}).json["remedy"]
        )


def test_the_command_alone_parses_on_loopback_and_stops_quietly():
    command = [sys.executable, "-m", "ernie_vil", "serve", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as it:
        try:
            host, _, port = it.stdout.readline().strip("/\n").rpartition(":")
            assert host == "http://127.0.0.1"
            client = Client(int(port))
            assert client.api("parse", {"texts": ["a dog"]})["graphs"][0]["objects"]
            assert client.send("/api/search", {"text": "a dog"}).status == 404
            with pytest.raises(ernie_vil.InputError, match="Choose another --port"):
                listen("127.0.0.1", int(port))
            it.send_signal(signal.SIGINT)
            assert (it.wait(60), it.stderr.read()) == (0, "")
        finally:
            it.kill()
