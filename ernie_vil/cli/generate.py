"""`ernie-vil generate`: the training signal that one caption gives."""

import json
from pathlib import Path
from typing import Any

import click

from ernie_vil.core.errors import InputError

_LONGEST = 5_000
_NO_CORPUS = (
    "Without --corpus, no object or attribute is replaced or added, and nothing checks that a "
    "false caption reads naturally."
)


@click.command()
@click.argument("caption")
@click.argument("others", nargs=-1, metavar="[OTHER CAPTION]...")
@click.option("--corpus", type=click.Path(path_type=Path), help="Captions to learn wording from.")
@click.option(
    "--photos",
    type=click.IntRange(min=1),
    default=2000,
    show_default=True,
    help="Learn from this many of the corpus's photos.",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the random choices.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with the spans.")
def generate(
    caption: str,
    others: tuple[str, ...],
    corpus: Path | None,
    photos: int,
    seed: int,
    as_json: bool,
) -> None:
    """Show the false captions, rewordings, questions and phrases made from a caption.

    Any further captions describe the same photo, and what they say is never used as false.
    For a caption of the corpus, its photo's other captions are found there.
    """
    texts = [text.encode(errors="replace").decode().strip() for text in (caption, *others)]
    if not all(0 < len(text) <= _LONGEST for text in texts):
        problem = f"a caption is empty, or longer than {_LONGEST:,} characters"
        raise InputError(problem, remedy="Give each caption in its own quotes.")
    learnt, siblings = _read_corpus(corpus, photos, texts[0]) if corpus else ([], [])

    from ernie_vil.supervision import Generator, graph_parts, parse_by_photo, referring_phrases

    graphs, *corpus_graphs = parse_by_photo([list(dict.fromkeys(texts + siblings)), *learnt])
    signal = Generator(corpus_graphs).photo(graphs)
    found: dict[str, list[Any]] = {
        "false_captions": signal.false_captions(0, seed, always=not corpus),
        "true_captions": signal.true_captions(0, seed),
        "questions": signal.questions(0, seed),
        "referring_phrases": referring_phrases(graphs[0]),
        "parts": graph_parts(graphs[0]),
    }
    if as_json:
        records = {name: [item._asdict() for item in items] for name, items in found.items()}
        click.echo(json.dumps({"text": texts[0], **records}, ensure_ascii=False))
    else:
        _show(texts[0], found)
    if not corpus:
        click.echo(_NO_CORPUS, err=True)


def _read_corpus(path: Path, most: int, caption: str) -> tuple[list[list[str]], list[str]]:
    """The captions of the first photos, and those of the photo that has `caption`."""
    from ernie_vil.formats.captions import read_captions

    photos: dict[str, list[str]] = {}
    for row in read_captions(path):
        photos.setdefault(row.image, []).append(row.text)
    own = next((texts for texts in photos.values() if caption in texts), [])
    learnt = [texts for texts in photos.values() if texts is not own][: most - bool(own)]
    return [*learnt, own] if own else learnt, own


def _show(caption: str, found: dict[str, list[Any]]) -> None:
    for name, items in found.items():
        click.secho(name.replace("_", " ").capitalize(), bold=True)
        for item in items:
            if name.endswith("captions"):
                click.echo(f"  {item.kind:<18} {_bracketed(item.text, item.spans)}")
                if item.twin != caption:
                    click.echo(f"  {'  against':<18} {item.twin}")
            elif name == "questions":
                click.echo(f"  {item.kind:<18} {item.text}  {item.answer}")
            else:
                click.echo(f"  {item.kind if name == 'parts' else item.noun:<18} {item.text}")
        if not items:
            click.echo("  none")


def _bracketed(text: str, spans: tuple[tuple[int, int], ...]) -> str:
    for start, end in reversed(spans):
        text = f"{text[:start]}[{text[start:end]}]{text[end:]}"
    return text
