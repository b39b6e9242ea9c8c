"""Train the scene-graph parser."""

from pathlib import Path

import click

from ernie_vil.cli.main import run
from ernie_vil.cli.training import takes_recipe
from ernie_vil.core.settings import validate
from ernie_vil.engine.recipes import recipe_values
from ernie_vil.tasks.parser.recipe import train_parser
from ernie_vil.tasks.parser.settings import ParserRecipe


@click.command()
@takes_recipe
def main(config: Path, overrides: tuple[str, ...]) -> None:
    """Train as CONFIG says, and print the file that `ernie-vil parse --model` takes.

    The same command again resumes.
    """
    recipe = validate(ParserRecipe, recipe_values(config, overrides), config)
    click.echo(train_parser(recipe))


if __name__ == "__main__":
    run(main)
