"""Time a LiLT training step at base size beside Transformers', on the same forms and weights.

    python tools/benchmarks/benchmark_lilt.py
        FUNSD/training_data --peer-python PYTHON [--batch 4] [--steps 3]

PYTHON is an interpreter with torch and transformers. The text stream is roberta-base and the layout
stream is random. A step is forward with dropout, backward, clipping and AdamW, in float32.
Transformers gets batches padded to their longest window, and the fused optimiser. The sides take
turns after one step of warm-up, and each also gives the first batch's loss before training.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

TEXT_MODEL = "FacebookAI/roberta-base"
TAGS = ["O", "B-answer", "I-answer", "B-header", "I-header", "B-question", "I-question"]
RATE = 1e-5


def serve_as_peer(folder: Path) -> None:
    """Save the model, then take a step for each line of standard input."""
    import torch
    import transformers as hf

    text = hf.RobertaModel.from_pretrained(TEXT_MODEL, add_pooling_layer=False)
    same = ("vocab_size", "max_position_embeddings", "type_vocab_size", "layer_norm_eps")
    sizes = {key: getattr(text.config, key) for key in (*same, "pad_token_id")}
    torch.manual_seed(0)
    model = hf.LiltForTokenClassification(hf.LiltConfig(**sizes, id2label=dict(enumerate(TAGS))))
    model.lilt.load_state_dict(text.state_dict(), strict=False)
    model.save_pretrained(folder)
    hf.AutoTokenizer.from_pretrained(TEXT_MODEL).save_pretrained(folder)
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    print(0, flush=True)
    for line in sys.stdin:
        lists = pickle.loads((folder / "batch.pickle").read_bytes())
        batch = {
            name: torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, padding)
            for name, (rows, padding) in lists.items()
        }
        if line.strip() == "loss":
            with torch.no_grad():
                print(model.eval()(**batch).loss.item(), flush=True)
            continue
        start = time.perf_counter()
        model.train()(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        print(time.perf_counter() - start, flush=True)


def for_peer(inputs: Any) -> dict[str, tuple[list[Any], int]]:
    """Each input's rows, and what to pad them with."""
    import numpy as np

    windows = inputs.windows
    labels = np.full(len(windows.ids), -100)
    labels[inputs.word_rows] = inputs.tags
    arrays = {
        "input_ids": (windows.ids, 1),
        "bbox": (windows.boxes, 0),
        "attention_mask": (np.ones_like(labels), 0),
        "labels": (labels, -100),
    }
    cuts = np.cumsum(windows.lengths)[:-1]
    return {
        name: ([rows.tolist() for rows in np.split(array, cuts)], padding)
        for name, (array, padding) in arrays.items()
    }


def compare(options: argparse.Namespace, folder: Path, ask: Callable[[str, Any], float]) -> None:
    from ernie_vil.core.settings import validate
    from ernie_vil.engine.stepper import Stepper
    from ernie_vil.engine.task import Peers
    from ernie_vil.lilt.recipe import Recipe
    from ernie_vil.lilt.training import build_task

    values = {
        "task": "forms",
        "model": {"init": str(folder)},
        "data": {"train": options.forms},
        "forms": {"links": None},
        "train": {"output": folder, "steps": 1, "batch_size": options.batch, "learning_rate": RATE},
    }
    recipe = validate(Recipe, values, None)
    task = build_task(recipe)
    batches = [task.collate(task.plan(step)) for step in range(options.steps + 1)]
    task.model.eval()
    loss = float(task.losses(batches[0].inputs, Peers())["tags"]) / batches[0].counts["tags"]
    losses = {"ours": loss, "transformers": ask("loss", batches[0].inputs)}
    stepper = Stepper(task, recipe.train.in_steps(task.steps_per_epoch))
    ours, theirs = [], []
    for step, batch in enumerate(batches):
        start = time.perf_counter()
        stepper.update(step, [batch])
        ours.append(time.perf_counter() - start)
        theirs.append(ask("step", batch.inputs))
    lengths = [batch.inputs.windows.lengths for batch in batches[1:]]
    result = {
        "seconds_a_step": {
            "ours": round(sum(ours[1:]) / options.steps, 2),
            "transformers": round(sum(theirs[1:]) / options.steps, 2),
        },
        "ratio": round(sum(theirs[1:]) / sum(ours[1:]), 2),
        "tokens": int(sum(x.sum() for x in lengths)),
        "tokens_with_padding": int(sum(x.max() * len(x) for x in lengths)),
        "first_loss": losses,
    }
    print(json.dumps(result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        return serve_as_peer(options.forms)
    with tempfile.TemporaryDirectory() as name:
        command = [options.peer_python, __file__, name, "--as-peer"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as peer:
            assert peer.stdin and peer.stdout
            answers = peer.stdout

            def ask(request: str, inputs: Any) -> float:
                (Path(name) / "batch.pickle").write_bytes(pickle.dumps(for_peer(inputs)))
                print(request, file=peer.stdin, flush=True)
                return float(answers.readline())

            if not answers.readline():
                sys.exit("error: the peer did not start. Give --peer-python.")
            compare(options, Path(name), ask)


if __name__ == "__main__":
    main()
