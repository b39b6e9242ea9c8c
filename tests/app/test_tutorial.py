import re
import shlex
import shutil
from pathlib import Path

from ernie_vil.app import ready
from ernie_vil.app.web import server
from tests.app.support import command, write_model
from tests.app.test_own_photos import SHORT
from tests.support import ROOT
from tests.towers.support import TOWERS
from tests.vision.support import TINY_OPTIONS, save_photos

PAGE = (ROOT / "docs/tutorial.md").read_text("utf-8")
# Tiny networks that need no download, and any free port.
ADDED = {
    "train-photos": [f"extract:encoder={TOWERS}", *SHORT],
    "extract": [*TINY_OPTIONS, f"--encoder={TOWERS}"],
    "finetune": ["train.workers=0"],
    "serve": ["--port=0"],
}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    more = [f"more/{number}.jpg" for number in range(10)]
    save_photos(Path("photos"), ["dogs/1.jpg", "cats/1.jpg", *more])
    shutil.copy("photos/dogs/1.jpg", "dog.jpg")
    captions, questions, phrases = blocks("csv")
    Path("captions.csv").write_text(captions + "".join(f"{name},a red dog\n" for name in more))
    Path("questions.csv").write_text(questions + "cats/1.jpg,Is it a dog?,no\n")
    Path("phrases.csv").write_text(phrases.replace("32,40,200,180", "3,4,20,18"))
    monkeypatch.setattr(ready, "FOLDER", write_model(tmp_path / "ready"))
    served = []
    monkeypatch.setattr(server, "serve_until_stopped", lambda app, listener: served.append(app))

    printed = {}
    for line in "".join(blocks("sh")).replace("\\\n", "").splitlines():
        program, name, *arguments = shlex.split(line)
        assert program == "ernie-vil"
        printed.setdefault(name, []).append(command(name, *arguments, *ADDED.get(name, ())))
    exec("".join(blocks("python")), {})

    photos, similar, texts = ([row.split("\t")[1] for row in rows] for rows in printed["search"])
    assert len(photos) == 3 and all(Path("photos", name).is_file() for name in photos)
    assert Path(similar[0]).read_bytes() == Path("dog.jpg").read_bytes()
    assert len(texts) == 3 and all(text in captions + "a red dog" for text in texts)
    assert {row.split("\t")[1] for row in printed["ask"][1]} == {"shaking", "no"}
    for name in re.findall(r"[\w/]+\.(?:png|svg|html)", PAGE):
        assert Path(name).stat().st_size > 500
    assert served and printed["serve"][0][0].startswith("http://127.0.0.1:")
    assert capsys.readouterr().out.count(".jpg") == 3
