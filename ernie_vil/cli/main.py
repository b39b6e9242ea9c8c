"""The `ernie-vil` command."""

import logging
import os
import sys
from pathlib import Path

import click

from ernie_vil import __version__
from ernie_vil.core.errors import InputError, printable
from ernie_vil.core.outputs import replacing
from ernie_vil.core.runtime import KEEP_MEMORY, keep_freed_memory
from ernie_vil.core.stopping import exit_cleanly_on_signals

# Command name -> module in this package, whose attribute of that name (with _ for -) it runs.
COMMANDS: dict[str, str] = {
    "demo": "demo",
    "parse": "parse",
    "compare": "compare",
    "generate": "generate",
    "extract": "extract",
    "import-features": "import_features",
    "check": "training",
    "pretrain": "training",
    "finetune": "training",
    "evaluate": "training",
    "mine": "training",
    "train-photos": "train_photos",
    "index": "search",
    "search": "search",
    "score": "bulk",
    "embed": "bulk",
    "ask": "questions",
    "ground": "questions",
    "cloze": "cloze",
    "draw": "draw",
    "report": "report",
    "serve": "serve",
    "run-finetuning": "original",
    "run-inference": "original",
    "export": "export",
    "doctor": "doctor",
    "chart": "chart",
    "pix2struct": "pix2struct",
    "pixel": "pixel",
    "lilt": "lilt",
}

_OUTPUTS = {"out", "result_file", "draw"}
_ADD_TO_THEIR_OUTPUT = {"extract", "import-features", "ask"}  # each checks that the file is its own


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = __import__(f"ernie_vil.cli.{COMMANDS[cmd_name]}", fromlist=["*"])
        return _guard_outputs(getattr(module, cmd_name.replace("-", "_")))


def _guard_outputs(command: click.Command) -> click.Command:
    """No command may replace its own input, so none has to check for that."""
    for inner in getattr(command, "commands", {}).values():
        _guard_outputs(inner)
    for parameter in command.params:
        if parameter.name in _OUTPUTS and command.name not in _ADD_TO_THEIR_OUTPUT:
            parameter.callback = parameter.callback or _mark_as_output
    return command


def _mark_as_output(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    if isinstance(path, Path):
        context.with_resource(replacing(path))
    return path


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Scene-graph vision-language pretraining, fine-tuning and search."""


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def run(command: click.Command) -> None:
    """Run a command: messages go to standard error, and a user's mistake exits with status 2."""
    logger = logging.getLogger("ernie_vil")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.handlers[0].setFormatter(_PrintableFormatter())
    logger.setLevel(logging.INFO if os.environ.get("PADDLE_TRAINER_ID", "0") == "0" else "ERROR")
    if os.environ.setdefault(KEEP_MEMORY, "1") == "1" and "paddle" in sys.modules:
        keep_freed_memory()  # otherwise when Paddle starts
    try:
        with exit_cleanly_on_signals():
            command()
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _fail(f"{place}{error.strerror or error}\nCheck the path, its permissions and free space.")


def main() -> None:
    run(cli)


def _fail(message: str) -> None:
    click.echo(f"error: {printable(message)}", err=True)
    sys.exit(2)
