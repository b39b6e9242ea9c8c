"""`ernie-vil parse`: captions in, one JSON graph a line out."""

import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import click

from ernie_vil.cli.shards import shard_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True), default="-")
@click.option("--column", metavar="NAME", help="Parse this column of a CSV, TSV or JSONL file.")
@click.option("--corpus", is_flag=True, help="FILE is a data set's captions, as for pretraining.")
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), help="Write to this file.")
@click.option(
    "--svg",
    type=click.Path(path_type=Path, file_okay=False),
    help="Also draw each graph in this folder, as 1.svg, 2.svg and so on.",
)
@shard_option("The parts' outputs, joined in order, are the whole.")
@click.option("--model", type=click.Path(path_type=Path), help="A parser that you have trained.")
def parse(
    file: Path,
    column: str | None,
    corpus: bool,
    out: Path | None,
    svg: Path | None,
    shard: tuple[int, int],
    model: Path | None,
) -> None:
    """Find the objects, attributes and relations in captions.

    FILE has one caption a line, or is a table with a column `caption` or `text`. Without it,
    captions come from standard input. Each gives one line of JSON, in the same order.
    """
    from ernie_vil.core.errors import InputError
    from ernie_vil.core.files import STANDARD_INPUT, atomic_path, write_text
    from ernie_vil.core.progress import progress_bar
    from ernie_vil.formats.captions import read_captions
    from ernie_vil.scene_graph.drawing import graph_svg
    from ernie_vil.scene_graph.model import BUNDLED
    from ernie_vil.scene_graph.parser import parse_captions
    from ernie_vil.scene_graph.sources import read_texts

    if column and corpus:
        raise click.UsageError("give --column or --corpus, not both")
    if (corpus or shard[1] > 1) and (file == STANDARD_INPUT or file.is_fifo()):
        remedy = "Save the captions to a file, and name it."
        raise InputError("--shard and --corpus read their input twice", file, remedy=remedy)
    if out and out.exists() and file.exists() and out.samefile(file):
        raise InputError("--out would replace the captions", out, remedy="Choose another name.")

    def texts() -> Iterator[str]:
        return (row.text for row in read_captions(file)) if corpus else read_texts(file, column)

    start, end = 0, None
    if shard[1] > 1:
        total = sum(1 for _ in texts())
        start, end = (total * part // shard[1] for part in (shard[0], shard[0] + 1))
    part = islice(texts(), start, end)
    typed = file == STANDARD_INPUT and sys.stdin.isatty()
    with ExitStack() as stack:
        lines = sys.stdout.buffer
        if out:
            lines = stack.enter_context(stack.enter_context(atomic_path(out)).open("wb"))
        runs = ([text] for text in part) if typed else [part]  # answer a person line by line
        graphs = (graph for run in runs for graph in parse_captions(run, model or BUNDLED))
        quiet = typed or lines.isatty()
        shown = progress_bar(graphs, "Parsing", end and end - start, unit="captions", hidden=quiet)
        for number, graph in enumerate(shown, start + 1):
            line = json.dumps(graph.to_record(), ensure_ascii=False)
            lines.write(line.encode(errors="backslashreplace") + b"\n")  # a JSON escape too
            lines.flush()
            if svg:
                write_text(svg / f"{number}.svg", graph_svg(graph))
