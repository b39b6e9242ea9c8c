"""Writes `two_stream/`. Run it with release 0.1.0, from a folder that is not a checkout:

python write_two_stream.py OUT
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import ernie_vil
from ernie_vil.app.scenes import write_scenes

NETWORK = {
    "vocab_size": 32, "max_position_embeddings": 48, "contrast_size": 8, "initializer_range": 0.2,
    "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2,
    "v_hidden_size": 8, "v_intermediate_size": 8, "v_num_attention_heads": 2,
    "co_hidden_size": 8, "co_num_attention_heads": 2,
    "t_biattention_id": [1], "v_biattention_id": [0],
}  # fmt: skip
RECIPE = """\
task: {task}
model: {{config: network.json, vocab: vocab.txt, dropout: 0}}
data: {{features: features.h5, max_length: 48, splits: {{train: train.tsv, dev: dev.tsv}}}}
train: {{output: {task}, steps: 4, batch_size: 6, learning_rate: 0.01, save_steps: 2, workers: 0}}
"""
TEXTS = ["a red ball above a blue box", "a small green kite next to a ring"]


def command(*words):
    subprocess.run([sys.executable, "-m", "ernie_vil", *words], check=True)


def keep_first_half(run):
    """Leave the run as it was after step 2, and return the losses of all four steps."""
    rows = (run / "metrics.jsonl").read_text().splitlines(keepends=True)
    (run / "metrics.jsonl").write_text("".join(rows[:2]))
    shutil.rmtree(run / "step_4")
    shutil.rmtree(run / "events")  # their names hold the host's
    for name in ("last", "best", "curves.svg", ".lock"):
        (run / name).unlink(missing_ok=True)
    return [json.loads(row)["loss"] for row in rows]


def make_relative(index):
    """The index names its model, store and captions by absolute path."""
    from dataclasses import replace

    from ernie_vil.app.index_file import read_index, write_index

    contents = read_index(index)
    paths = {"model": "model", "store": "../features.h5", "captions": "dev.tsv"}
    card = contents.card.model_copy(update={key: Path(path) for key, path in paths.items()})
    write_index(index, replace(contents, card=card))
    (index / ".index.lock").unlink(missing_ok=True)


def main(out):
    assert ernie_vil.__version__ == "0.1.0"
    write_scenes(out, 6, 2)
    os.chdir(out)
    shutil.rmtree("photos")
    Path("network.json").write_text(json.dumps(NETWORK) + "\n")
    Path("pretrain.yaml").write_text(RECIPE.format(task="pretrain"))
    options = "retrieval: {negatives: [ei, ec], contrast: true}\n"
    Path("retrieval.yaml").write_text(RECIPE.format(task="retrieval") + options)
    command("pretrain", "pretrain.yaml")
    command("finetune", "retrieval.yaml")
    skipped = shutil.ignore_patterns("optimizer_*", "trainer.json")
    shutil.copytree("retrieval/step_4", "model", ignore=skipped)
    command("export", "model", "--out", "export")
    command("index", "features.h5", "--model", "model", "--captions", "dev.tsv", "--out", "index")
    make_relative(Path("index"))

    model, index = ernie_vil.load("model", features="features.h5"), ernie_vil.Index("index")
    photos = ["train_0000.png", "dev_0001.png"]
    regions = model.regions(photos[0])
    expected = {
        "texts": TEXTS,
        "photos": photos,
        "boxes": regions.boxes.tolist(),
        "feature_sums": regions.features.astype(float).sum(1).tolist(),
        "scores": model.score_all(TEXTS, photos).tolist(),
        "text_vectors": model.embed_texts(TEXTS).tolist(),
        "photo_vectors": model.embed_images(photos).tolist(),
        "photo_hits": {hit.photo: hit.score for hit in index.search(TEXTS[0])},
        "caption_hits": {hit.caption: hit.score for hit in index.search_captions(photos[1])},
        "losses": {task: keep_first_half(Path(task)) for task in ("pretrain", "retrieval")},
    }
    Path("expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
