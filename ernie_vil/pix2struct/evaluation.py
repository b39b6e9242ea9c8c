"""A model's answers to a set of pairs, and their scores overall and by kind."""

import json
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, tee
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import write_json, write_text
from ernie_vil.engine import processes
from ernie_vil.engine.predicting import predict_in_shares
from ernie_vil.pix2struct.metrics.generated import score_texts
from ernie_vil.pix2struct.pairs import Pair, pair_digests
from ernie_vil.pix2struct.patches import Request, open_picture
from ernie_vil.pix2struct.reader import Generated, Pix2Struct, verdict


def evaluate(
    model: Pix2Struct,
    pairs: Sequence[Pair],
    metric: str | None = None,
    *,
    shuffle_images: bool = False,
    max_tokens: int = 512,
    out: Path | None = None,
) -> dict[str, Any]:
    """Without `metric`, each pair has its usual one. `shuffle_images` scores mere guessing."""
    pairs = [replace(pair, metric=metric or pair.metric) for pair in pairs]
    scored = [at for at, pair in enumerate(pairs) if pair.targets]
    if not scored and not out:
        raise InputError("no example has a target", remedy="Add targets, or --out for predictions.")
    _scores(pairs, [""] * len(pairs), scored)  # a faulty reference fails before the long part
    shown = _shuffled(pairs) if shuffle_images else pairs
    results = predict_in_shares(shown, lambda own: predict(model, own, max_tokens), "Evaluating")
    errors = [result for result in results if isinstance(result, InputError)]
    answers = [x if isinstance(x, Generated) else Generated("", True, 0, 0) for x in results]
    if out and processes.rank() == 0:
        _write(out, pairs, answers)
    if errors:
        places = list_some(dict.fromkeys(f"{error.path}: {error.problem}" for error in errors), 3)
        raise InputError(
            f"{len(errors)} examples cannot be read: {places}", remedy=errors[0].remedy
        )
    texts = [answer.text.strip() for answer in answers]
    kinds = {
        kind: _scores(pairs, texts, [at for at in scored if pairs[at].kind == kind])
        for kind in sorted({pairs[at].kind for at in scored} - {""})
    }
    cut_short = sum(not answer.complete for answer in answers)
    marks = model.trained_on.overlap(pair_digests(pairs)).marks()
    return {**_scores(pairs, texts, scored), "cut_short": cut_short, "kinds": kinds, **marks}


def predict(
    model: Pix2Struct, pairs: Iterable[Pair], max_tokens: int
) -> Iterator[Generated | InputError]:
    """A referring expression gives "true" if its own box outranks every rival."""
    ahead, pairs = tee(pairs)
    requests = (
        Request(pair.image, pair.prompt, box) for pair in ahead for box in (pair.box, *pair.rivals)
    )
    results = model.generate_all(requests, max_tokens=max_tokens)
    for pair in pairs:
        own = list(islice(results, 1 + len(pair.rivals)))
        answers = [result for result in own if isinstance(result, Generated)]
        if len(answers) < len(own):
            yield next(result for result in own if isinstance(result, InputError))
        elif pair.rivals:
            wins = verdict(answers[0]) > max(map(verdict, answers[1:]))
            yield replace(answers[0], text=str(wins).lower())
        else:
            yield answers[0]


def _scores(pairs: Sequence[Pair], texts: Sequence[str], chosen: list[int]) -> dict[str, Any]:
    scores: dict[str, Any] = {"count": len(chosen)}
    for metric in dict.fromkeys(pairs[at].metric for at in chosen):
        own = [at for at in chosen if pairs[at].metric == metric]
        if metric == "cider" and len(own) == 1 < len(pairs):
            continue  # it is not defined for a kind with one example
        scores |= score_texts(metric, [texts[at] for at in own], [pairs[at].targets for at in own])
    return scores


def _shuffled(pairs: Sequence[Pair]) -> list[Pair]:
    """Each image gives way to another. Boxes stay, and are scaled to fit it."""
    images = list(dict.fromkeys(pair.image for pair in pairs))
    if len(images) < 2:
        raise InputError("one image cannot be shuffled", remedy="Give more examples.")
    random.Random(0).shuffle(images)
    other = dict(zip(images, [*images[1:], images[0]], strict=True))
    return [_moved(pair, other[pair.image]) for pair in pairs]


def _moved(pair: Pair, image: Path) -> Pair:
    if not pair.box:
        return replace(pair, image=image)
    old, new = open_picture(pair.image), open_picture(image)
    x, y = new.width / old.width, new.height / old.height
    box, *rivals = ((b[0] * x, b[1] * y, b[2] * x, b[3] * y) for b in (pair.box, *pair.rivals))
    return replace(pair, image=image, box=box, rivals=tuple(rivals))


def _write(path: Path, pairs: Sequence[Pair], answers: Sequence[Generated]) -> None:
    both = list(zip(pairs, answers, strict=True))
    if path.suffix.lower() == ".json":  # DocVQA's leaderboard
        ids = (int(pair.id) if pair.id.isdecimal() else pair.id for pair in pairs)
        texts = (answer.text.strip() for answer in answers)
        write_json(path, [{"questionId": i, "answer": x} for i, x in zip(ids, texts, strict=True)])
        return
    rows = (
        {
            "id": pair.id, "image": str(pair.image), "prompt": pair.prompt, "kind": pair.kind,
            "targets": pair.targets, "prediction": answer.text, "complete": answer.complete,
        }
        for pair, answer in both
    )  # fmt: skip
    write_text(path, "".join(f"{json.dumps(row)}\n" for row in rows))
