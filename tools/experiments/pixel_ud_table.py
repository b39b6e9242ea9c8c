"""A PIXEL tagger beside a most-frequent-tag lookup, on clean text and with look-alike letters.

    python tools/experiments/pixel_ud_table.py MODEL TRAIN.conllu TEST.conllu

The lookup tries a word as written, then in lower case, and else gives the tag that is most
frequent among the words seen once. Both read the same respelled text.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import click
import numpy as np

from ernie_vil import pixel
from ernie_vil.cli.main import run
from ernie_vil.metrics.intervals import difference_interval
from ernie_vil.pixel.formats.conll import Sentence, read_sentences
from ernie_vil.pixel.lookalikes import respell

SHARE = 0.1


def lookup(sentences: Sequence[Sentence]) -> Callable[[str], str]:
    pairs = [pair for x in sentences for pair in zip(x.words, x.tags or (), strict=True)]
    exact: dict[str, Counter[str]] = defaultdict(Counter)
    lowered: dict[str, Counter[str]] = defaultdict(Counter)
    for word, tag in pairs:
        exact[word][tag] += 1
        lowered[word.lower()][tag] += 1
    rare = Counter(tag for word, tag in pairs if exact[word].total() == 1) or exact[pairs[0][0]]
    return lambda word: (exact.get(word) or lowered.get(word.lower(), rare)).most_common(1)[0][0]


@click.command(help=__doc__)
@click.argument("folder", metavar="MODEL")
@click.argument("train", type=click.Path(path_type=Path))
@click.argument("test", type=click.Path(path_type=Path))
def main(folder: str, train: Path, test: Path) -> None:
    model, known, sentences = pixel.load(folder), read_sentences(train), read_sentences(test)
    guess, chance = lookup(known), random.Random(0)
    clean = [sentence.words for sentence in sentences]
    swapped = [[respell(word, SHARE, chance) for word in words] for words in clean]
    gold = np.concatenate([sentence.tags or () for sentence in sentences])
    groups = np.repeat(np.arange(len(clean)), list(map(len, clean)))
    unseen = ~np.isin(np.concatenate(clean), np.concatenate([x.words for x in known]))

    def hits(texts: Sequence[Sequence[str]]) -> np.ndarray:
        ours = np.concatenate([result.tags for result in model.tag(texts)])
        return 100 * (np.array([ours, [guess(word) for words in texts for word in words]]) == gold)

    on_clean, every = hits(clean), np.ones(len(gold), bool)
    click.echo("| Text | Words | PIXEL | Lookup | Difference, with its 95% interval |")
    click.echo("|---|---|---|---|---|")
    for name, found, chosen in [
        ("Clean", on_clean, every),
        ("Clean, words not in the training file", on_clean, unseen),
        (f"{SHARE:.0%} of Latin letters swapped", hits(swapped), every),
    ]:
        if chosen.any():
            ours, theirs = found[:, chosen]
            gap = "{:+.1f} ({:+.1f} to {:+.1f})".format(
                *difference_interval(ours, theirs, groups[chosen])
            )
            click.echo(
                f"| {name} | {len(ours):,} | {ours.mean():.1f} | {theirs.mean():.1f} | {gap} |"
            )


if __name__ == "__main__":
    run(main)
