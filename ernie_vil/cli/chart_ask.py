"""`ernie-vil chart ask`: a question about a chart, or a file of them."""

import json
import logging
import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from ernie_vil.cli.training import PATH
from ernie_vil.core.errors import InputError

logger = logging.getLogger(__name__)
_option = partial(click.option, show_default=True)


@click.command()
@click.argument("image", type=PATH, required=False)
@click.argument("question", required=False)
@_option(
    "--server", metavar="URL", help="An OpenAI-compatible API, such as http://localhost:8080/v1."
)
@_option("--llm", metavar="NAME", help="The server's model, if it has several.")
@_option("--key-variable", metavar="NAME", help="The environment variable that holds its API key.")
@_option(
    "--method",
    type=click.Choice(["cot", "pot", "both"]),
    default="both",
    help="Chain of thought, program of thought, or a vote of both.",
)
@_option(
    "--samples", type=click.IntRange(1, 100), default=1, help="Replies of each method that vote."
)
@_option(
    "--temperature",
    type=click.FloatRange(0, 2),
    default=0.4,
    help="For the replies after the first.",
)
@_option("--reply-tokens", type=click.IntRange(1), default=512, help="Longest reply.")
@_option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    default=120,
    help="Seconds for a reply.",
)
@_option(
    "--model",
    metavar="NAME",
    help="Reads the table: google/deplot by default. Without --server, it answers by itself.",
)
@_option("--tables", type=PATH, help="Use the tables in these JSON lines of `chart table`.")
@_option("--json", "as_json", is_flag=True, help="Print the table, replies and votes too.")
@_option(
    "--questions",
    type=PATH,
    multiple=True,
    help="Answer a ChartQA, JSONL or CSV file, and print the scores. May be repeated.",
)
@_option("--images", type=PATH, help="The folder of its charts, if they are not beside it.")
@_option("--out", type=PATH, help="JSON lines for the answers to --questions.")
@_option("--limit", type=click.IntRange(1), help="Only the first questions of each file.")
@_option(
    "--parallel", type=click.IntRange(1, 64), default=1, help="Questions at the server at once."
)
def ask(
    image: Path | None,
    question: str | None,
    server: str | None,
    llm: str | None,
    key_variable: str | None,
    reply_tokens: int,
    timeout: float,
    tables: Path | None,
    as_json: bool,
    questions: tuple[Path, ...],
    images: Path | None,
    out: Path | None,
    limit: int | None,
    parallel: int,
    **options: Any,
) -> None:
    """Answer a question about a chart.

    The chart's table and the question go to the language model at --server. Without one, nothing
    leaves this machine, and --model must answer by itself, as google/matcha-chartqa does.
    With --questions, the same command again continues after an interruption.
    """
    from ernie_vil.pix2struct.pairs import read_pairs
    from ernie_vil.pix2struct.reasoning.asker import ChartAsker
    from ernie_vil.pix2struct.reasoning.question_files import answer_all, read_tables
    from ernie_vil.pix2struct.reasoning.server import LanguageModel

    one = image and question is not None and not (questions or out)
    many = questions and out and not image
    if not (one or many):
        raise click.UsageError("Give IMAGE and QUESTION, or else --questions and --out.")
    if not server and (llm or key_variable or tables):
        raise click.UsageError("--llm, --key-variable and --tables need --server.")
    language_model = None
    if server:
        key = _api_key(key_variable)
        language_model = LanguageModel(
            server, llm, api_key=key, timeout=timeout, max_tokens=reply_tokens
        )
        click.get_current_context().call_on_close(language_model.close)
    asker, known = ChartAsker(language_model, **options), read_tables(tables) if tables else {}

    if out:
        pairs = [pair for path in questions for pair in read_pairs(path, images=images)[:limit]]
        report = answer_all(asker, pairs, out, tables=known, parallel=parallel)
        click.echo(json.dumps(report, indent=2))
        if count := report["unreadable"]:
            problem = f"{count:,} questions have an image that cannot be read, and count as wrong"
            raise InputError(problem, remedy="Mend the images above, and run this command again.")
        return

    assert image and question is not None
    settings = asker.settings()  # finds a wrong address before the chart is read
    answer = asker.ask(image, question, table=known.get(image.name))
    if not answer.complete:
        logger.warning("%s: the reading was cut short. Raise --max-tokens.", image)
    if as_json:
        fields = asdict(answer)
        click.echo(json.dumps({"answer": fields.pop("text"), **fields, "settings": settings}))
    if not answer.text:
        remedy = "See the table and replies with --json. Try more --samples or --reply-tokens."
        raise InputError(f"no answer: {answer.problem}", image, remedy=remedy)
    if not as_json:
        click.echo(answer.text)


def _api_key(variable: str | None) -> str | None:
    if variable and not os.environ.get(variable):  # not quoted, in case it is the key itself
        remedy = "Give the variable's name, as in --key-variable OPENAI_API_KEY, and export it."
        raise InputError("the variable of --key-variable is not set", remedy=remedy)
    return os.environ[variable] if variable else None
