"""`ernie-vil export`."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)


@click.command()
@click.argument("model", type=PATH)
@click.argument("overrides", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--out", type=PATH, required=True, help="A new folder, or an export to replace.")
@click.option("--int8", is_flag=True, help="Quantise the layers that read a pair to 8 bits.")
def export(model: Path, overrides: tuple[str, ...], out: Path, int8: bool) -> None:
    """Write a model as ONNX graphs, which run without Paddle or this package.

    Every command that predicts takes the folder in place of the model. Settings are a recipe's,
    such as model.network.fusion=sum. Prints the folder.
    """
    from ernie_vil.core.settings import Settings, validate, with_overrides
    from ernie_vil.data.training_record import TrainingRecord
    from ernie_vil.model.building import ModelSettings, load_model
    from ernie_vil.model.export.writing import export_model

    class Overrides(Settings):
        model: ModelSettings = ModelSettings()

    settings = validate(Overrides, with_overrides({}, overrides), None).model
    network = load_model(model, settings=settings)
    export_model(network, out, int8=int8, trained_on=TrainingRecord.read(model))
    click.echo(out)
