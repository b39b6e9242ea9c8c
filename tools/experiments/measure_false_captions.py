"""Can the words alone tell a generated false caption from its true twin?

    python tools/experiments/measure_false_captions.py
        Flickr8k.token.txt --images Flickr_8k.trainImages.txt

A logistic classifier over the words, pairs and triples of words in a caption learns on four
fifths of the photos and picks the true one of each pair on the rest. Chance is 50.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import expit

from ernie_vil.cli.main import run
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.id_lists import read_ids
from ernie_vil.scene_graph.graph import SceneGraph
from ernie_vil.scene_graph.words import split_words
from ernie_vil.supervision import FALSE_KINDS, Generator, parse_by_photo

_COLUMNS = 1 << 20


def grams(texts: Sequence[str]) -> csr_matrix:
    rows = []
    for text in texts:
        words = ["<", *split_words(text), ">"]
        runs = (words[i : i + n] for n in (1, 2, 3) for i in range(len(words) - n + 1))
        rows.append([zlib.crc32(" ".join(run).encode()) % _COLUMNS for run in runs])
    columns = np.concatenate(rows)
    starts = np.cumsum([0, *map(len, rows)])
    return csr_matrix((np.ones(len(columns)), columns, starts), (len(rows), _COLUMNS))


def blind_accuracy(true: Sequence[str], false: Sequence[str], held_out: np.ndarray) -> float:
    gaps = grams(true) - grams(false)
    gaps = gaps[:, np.unique(gaps.indices)]
    train = gaps[~held_out]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = train @ weights
        return np.logaddexp(0, -scores).sum() + weights @ weights, 2 * weights - train.T @ expit(
            -scores
        )

    weights = minimize(
        loss, np.zeros(gaps.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 60}
    ).x
    return float(50 + 50 * np.sign(gaps[held_out] @ weights).mean())


def measure(generator: Generator, photos: Sequence[Sequence[SceneGraph]]) -> None:
    pairs: dict[str, list[tuple[str, str, bool]]] = {kind: [] for kind in FALSE_KINDS}
    for number, graphs in enumerate(photos):
        signal = generator.photo(graphs)
        for place, graph in enumerate(graphs):
            for false in signal.false_captions(place):
                if false.twin != graph.text or not false.kind.startswith("add"):
                    pairs[false.kind].append((false.twin, false.text, number % 5 == 0))
    print("| Kind | Pairs for 100 captions | Blind accuracy | Pairs tested |\n|---|---|---|---|")
    for kind, found in pairs.items():
        if len({is_held_out for *_, is_held_out in found}) < 2:
            print(f"| `{kind}` | too few | | |")
            continue
        true, false_texts, held_out = zip(*found, strict=True)
        accuracy = blind_accuracy(true, false_texts, np.array(held_out))
        share = 100 * len(found) / sum(map(len, photos))
        print(f"| `{kind}` | {share:.0f} | {accuracy:.0f} | {sum(held_out):,} |")


@click.command(help=__doc__)
@click.argument("captions", type=click.Path(path_type=Path))
@click.option("--images", type=click.Path(path_type=Path), help="Use only the photos listed here.")
@click.option("--unbalanced", is_flag=True, help="Choose among the candidates at random.")
def main(captions: Path, images: Path | None, unbalanced: bool) -> None:
    texts: dict[str, list[str]] = {}
    for row in read_captions(captions):
        texts.setdefault(row.image, []).append(row.text)
    wanted = set(read_ids(images) if images else texts)
    photos = parse_by_photo([own for name, own in texts.items() if name in wanted])
    measure(Generator(photos, balance_captions=0) if unbalanced else Generator(photos), photos)


if __name__ == "__main__":
    run(main)
