"""`ernie-vil import-features`."""

from pathlib import Path

import click

_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=_PATH)
@click.option(
    "--out", metavar="STORE.h5", required=True, type=_PATH, help="Store to make or add to."
)
@click.option("--only", metavar="FILE", type=_PATH, help="Import just these images, one a line.")
@click.option("--extractor", metavar="NAME", help="Record what made the features.")
@click.option("--float32", is_flag=True, help="Keep full precision, at twice the size.")
@click.option("--skip-bad", is_flag=True, help="Leave out, count and list rows that are damaged.")
@click.option("--replace", is_flag=True, help="Overwrite images that the store already has.")
def import_features(
    sources: tuple[Path, ...],
    out: Path,
    only: Path | None,
    extractor: str | None,
    float32: bool,
    skip_bad: bool,
    replace: bool,
) -> None:
    """Convert published region features into a store.

    A SOURCE is a TSV file in Anderson's, ViLBERT's, LXMERT's or VOLTA's layout (gzipped or not),
    a .filelist of them, an LMDB or another store.
    """
    from ernie_vil.data import feature_import

    report = feature_import.import_features(
        sources,
        out,
        only=only,
        extractor=extractor,
        dtype="float32" if float32 else "float16",
        skip_bad=skip_bad,
        replace=replace,
    )
    click.echo(
        f"{out}: {report.imported:,} images imported, {report.repeated:,} already there, "
        f"{len(report.skipped):,} skipped"
    )
