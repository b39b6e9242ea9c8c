"""What the commands of several model families share: options, and printing JSON."""

import json
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

Decorator = Callable[[Any], Any]

model_option = click.option(
    "--model", required=True, help="A model folder, a run's folder or a name on the hub."
)


def option_group(*options: Decorator) -> Decorator:
    """One decorator that adds these options, in this order."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


def print_json(value: object, indent: int | None = None) -> None:
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    click.echo(text.encode(errors="backslashreplace"))  # a text may hold half an emoji
