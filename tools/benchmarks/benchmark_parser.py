"""Accuracy, coverage and speed of `ernie-vil parse`, beside SceneGraphParser."""

import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ernie_vil.cli.main import run
from ernie_vil.scene_graph.graph import SceneGraph
from ernie_vil.tasks.parser.checks import read_checks
from ernie_vil.tasks.parser.factual import facts_of, read_factual, score
from ernie_vil.tasks.parser.labels import PLACES, QUANTITIES
from ernie_vil.tasks.parser.recipe import captions_of, load_pipeline

PEER_CAPTIONS = 1000
PEER = """
import json, sys, time, sng_parser
texts = open(sys.argv[1], encoding="utf-8").read().splitlines()
sng_parser.parse(texts[0])
start = time.perf_counter()
for text in texts:
    sng_parser.parse(text)
print(json.dumps(len(texts) / (time.perf_counter() - start)))
"""


@click.command()
@click.option("--factual", type=Path, multiple=True, help="Graphs in FACTUAL's layout: report F1.")
@click.option("--checks", type=Path, help="Captions with checks: report how many pass.")
@click.option("--captions", type=Path, help="A caption file: report the speed on all of it.")
@click.option("--images", type=Path, help="Report coverage on the captions of these images.")
@click.option("--spacy", "pipeline", default="en_core_web_sm", help="Finds the noun chunks.")
@click.option("--peer", type=Path, help="A Python that has SceneGraphParser, to time as well.")
@click.option("--model", type=Path, help="A parser other than the bundled one.")
def main(
    factual: Sequence[Path],
    checks: Path | None,
    captions: Path | None,
    images: Path | None,
    pipeline: str,
    peer: Path | None,
    model: Path | None,
) -> None:
    """Print one JSON line for each measurement. Our times include starting the command."""
    if not (factual or checks or captions):
        raise click.UsageError("give --factual, --checks or --captions")
    if (images or peer) and not captions:
        raise click.UsageError("--images and --peer need --captions")
    command = [sys.executable, "-m", "ernie_vil", "parse", *(["--model", model] if model else [])]
    for path in factual:
        rows = read_factual(path)
        graphs, _ = parse(command, [row.caption for row in rows])
        report("factual", file=str(path), captions=len(rows), **score(rows, map(facts_of, graphs)))
    if checks:
        cases = read_checks(checks)
        graphs, _ = parse(command, [case.caption for case in cases])
        failed = Counter(c.kind for c, graph in zip(cases, graphs, strict=True) if c.faults(graph))
        for kind, count in Counter(case.kind for case in cases).items():
            report("checks", kind=kind, captions=count, passed=count - failed[kind])
    if captions:
        texts = captions_of(captions, None)
        report("speed", captions=len(texts), **parse(command, texts)[1])
        if peer:
            lines = "\n".join(texts[:PEER_CAPTIONS])
            output = subprocess.check_output([peer, "-c", PEER, "/dev/stdin"], input=lines.encode())
            report("SceneGraphParser", captions_per_second=round(json.loads(output)))
    if captions and images:
        report("coverage", **coverage(parse(command, captions_of(captions, images))[0], pipeline))


def report(name: str, **figures: Any) -> None:
    click.echo(json.dumps({"measure": name, **figures}))


def parse(command: list[Any], texts: Sequence[str]) -> tuple[list[SceneGraph], dict[str, float]]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(" ".join(text.split()) + "\n" for text in texts)
        file.flush()
        start = time.perf_counter()
        with subprocess.Popen([*command, file.name], stdout=subprocess.PIPE) as process:
            assert process.stdout
            lines = [process.stdout.readline()]
            first = time.perf_counter() - start
            lines += process.stdout.read().splitlines()
        rate = len(texts) / (time.perf_counter() - start)
    if process.returncode:
        sys.exit(process.returncode)
    graphs = [SceneGraph.from_record(json.loads(line)) for line in lines]
    return graphs, {"captions_per_second": round(rate), "first_result_seconds": round(first, 2)}


def coverage(graphs: Sequence[SceneGraph], pipeline: str) -> dict[str, float]:
    """The share of noun chunks, pronouns aside, whose head word lies in a node's span.

    `things` leaves out the chunks of "in front of" and "a group of", which name nothing.
    """
    docs = load_pipeline(pipeline).pipe(graph.text for graph in graphs)
    found: dict[str, list[bool]] = {
        "things_as_objects": [],
        "chunks_as_objects": [],
        "chunks_as_nodes": [],
    }
    for graph, doc in zip(graphs, docs, strict=True):
        for head in (chunk.root for chunk in doc.noun_chunks if chunk.root.pos_ != "PRON"):
            as_object = covers(graph.objects, head.idx)
            found["chunks_as_objects"].append(as_object)
            found["chunks_as_nodes"].append(
                as_object or covers(graph.attributes + graph.relations, head.idx)
            )
            before_of = doc[head.i + 1 : head.i + 2].text.lower() == "of"
            if not (before_of and head.lower_ in PLACES | QUANTITIES):
                found["things_as_objects"].append(as_object)
    shares = {name: round(100 * sum(hits) / len(hits), 2) for name, hits in found.items()}
    objects = sum(len(graph.objects) for graph in graphs) / len(graphs)
    return {"captions": len(graphs), **shares, "objects_per_caption": round(objects, 2)}


def covers(nodes: Sequence[Any], offset: int) -> bool:
    return any(node.span and node.span[0] <= offset < node.span[1] for node in nodes)


if __name__ == "__main__":
    run(main)
