"""Train the scene-graph parser."""

from pathlib import Path

import click

from ernie_vil.cli.main import run
from ernie_vil.core.settings import read_yaml, validate, with_overrides
from ernie_vil.tasks.parser.recipe import train_parser
from ernie_vil.tasks.parser.settings import ParserRecipe


@click.command()
@click.argument("config", type=Path)
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
def main(config: Path, overrides: tuple[str, ...]) -> None:
    """Train as CONFIG says, and print the file that `ernie-vil parse --model` takes.

    The same command again resumes.
    """
    recipe = validate(ParserRecipe, with_overrides(read_yaml(config), overrides), config)
    click.echo(train_parser(recipe))


if __name__ == "__main__":
    run(main)
