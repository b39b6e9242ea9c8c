"""The option `--shard I/N`, which splits a job among machines."""

import re
from collections.abc import Callable

import click

Command = Callable[..., None]


def shard_option(note: str) -> Callable[[Command], Command]:
    explained = f"Do part I (from 0) of N. {note}"
    return click.option("--shard", default="0/1", metavar="I/N", callback=_read, help=explained)


def _read(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise click.BadParameter("write I/N with I from 0 to N-1, such as 0/8")
    return int(match[1]), int(match[2])
