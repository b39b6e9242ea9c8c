"""Recall in both directions, from a retrieval result file."""

import json
from pathlib import Path

import click

from ernie_vil.cli.main import run
from ernie_vil.formats.retrieval_results import read_scores
from ernie_vil.metrics.recall import recall


@click.command()
@click.argument("result_file", type=Path)
@click.argument("caption_file", type=Path, required=False)
@click.option("--split", help="The split to take, if CAPTION_FILE holds several.")
def get_recall(result_file: Path, caption_file: Path | None, split: str | None) -> None:
    """Print R@1, R@5, R@10 (in percent) and mean rank for rows of score, image and sentence.

    Without CAPTION_FILE, the truth is read from the file that inference wrote beside RESULT_FILE.
    """
    result = read_scores(result_file, caption_file, split)
    counts = {"images": len(result.image_ids), "captions": len(result.sentence_ids)}
    click.echo(json.dumps({**recall(result.scores, result.true_image), **counts}, indent=2))


if __name__ == "__main__":
    run(get_recall)
