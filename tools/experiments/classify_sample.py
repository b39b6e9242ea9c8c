"""Write train.csv and dev.csv for `task: classify` from Flickr8k: does a caption fit a photo?

Each photo's first caption appears once with it and once with the photo whose caption is nearest in
words, so the text alone says nothing. Every fifth photo is held out.
"""

from collections import Counter
from pathlib import Path

import click
import numpy as np

from ernie_vil.cli.main import run
from ernie_vil.formats.captions import read_captions
from ernie_vil.formats.id_lists import read_ids
from ernie_vil.formats.tables import write_csv


@click.command(help=__doc__)
@click.argument("flickr8k", type=Path)
@click.argument("out", type=Path)
@click.option("--photos", default=1500, show_default=True, help="The first so many of train.")
def main(flickr8k: Path, out: Path, photos: int) -> None:
    captions: dict[str, str] = {}
    for row in read_captions(flickr8k / "Flickr8k.token.txt"):
        captions.setdefault(row.image, row.text)
    names = list(read_ids(flickr8k / "Flickr_8k.trainImages.txt"))[:photos]
    for split, own in (("train", set(names) - set(names[::5])), ("dev", set(names[::5]))):
        images = sorted(own)
        texts = [captions[image] for image in images]
        rows = [
            (images[photo], text, label)
            for number, (text, other) in enumerate(zip(texts, _nearest(texts), strict=True))
            for photo, label in ((number, "fits"), (other, "wrong"))
        ]
        write_csv(out / f"{split}.csv", ("image", "text", "label"), rows)


def _nearest(texts: list[str]) -> list[int]:
    """Another text for each, none used twice, so that the photo alone says nothing either."""
    from scipy.optimize import linear_sum_assignment

    words = [set(text.lower().split()) for text in texts]
    vocabulary = list(Counter(word for own in words for word in sorted(own)))
    present = np.array([[word in own for word in vocabulary] for own in words], np.float32)
    present /= np.linalg.norm(present, axis=1, keepdims=True)
    likeness = present @ present.T
    np.fill_diagonal(likeness, -np.inf)
    return linear_sum_assignment(likeness, maximize=True)[1].tolist()


if __name__ == "__main__":
    run(main)
