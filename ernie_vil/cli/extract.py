"""`ernie-vil extract`: photos in, region features out."""

import logging
from pathlib import Path

import click

from ernie_vil.cli.shards import shard_option

logger = logging.getLogger(__name__)
_SKIPPED_SHOWN = 10


@click.command()
@click.argument("photos", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), metavar="STORE.h5", help="The store."
)
@click.option(
    "--boxes",
    type=click.Path(path_type=Path),
    help="Describe these boxes instead: CSV, JSONL, COCO or MAttNet JSON, or VCR's image folder.",
)
@click.option(
    "--detector",
    metavar="NAME",
    help="A DETR checkpoint or folder, or none for a grid.  [default: facebook/detr-resnet-50]",
)
@click.option(
    "--encoder",
    metavar="NAME",
    help="A DINOv2, SigLIP or SigLIP 2 checkpoint or folder.  [default: facebook/dinov2-small]",
)
@click.option("--size", type=int, help="Working size, a multiple of 14 pixels.  [default: 224]")
@click.option("--min-regions", type=int, help="Fewest regions of a photo.  [default: 10]")
@click.option("--max-regions", type=int, help="Most regions of a photo.  [default: 36]")
@click.option("--threshold", type=float, help="Score that a box must pass.  [default: 0.2]")
@click.option("--crops", is_flag=True, help="With SigLIP, embed each box as a photo of its own.")
@shard_option("The parts may run at once, with the same --out.")
@click.option("--float32", is_flag=True, help="Store float32 instead of float16.")
@click.option("--strict", is_flag=True, help="Stop at a photo that would be skipped.")
@click.option("--prune", is_flag=True, help="Drop missing photos even if they are most of a store.")
def extract(
    photos: Path,
    out: Path,
    boxes: Path | None,
    shard: tuple[int, int],
    float32: bool,
    strict: bool,
    prune: bool,
    **options: object,
) -> None:
    """Turn photos into boxes, features and classes.

    PHOTOS is a folder, which may hold other folders and tar shards. Run the same command again
    to continue after an interruption, or to follow changes in the folder.
    """
    from ernie_vil.core.settings import validate
    from ernie_vil.vision.collection import extract_photos
    from ernie_vil.vision.extractor import ExtractorSettings

    given = {name: value for name, value in options.items() if value is not None}
    summary = extract_photos(
        photos,
        out,
        validate(ExtractorSettings, given, None),
        boxes=boxes,
        shard=shard,
        dtype="float32" if float32 else "float16",
        strict=strict,
        prune=prune,
    )
    part = f".{shard[0]}-of-{shard[1]}" if shard[1] > 1 else ""
    list_skipped(summary.skipped, out.with_name(f"{out.name}{part}.skipped.csv"))
    click.echo(
        f"{click.format_filename(out)}: {summary.extracted:,} extracted, "
        f"{summary.unchanged:,} unchanged, {summary.removed:,} removed, "
        f"{len(summary.skipped):,} skipped"
    )


def list_skipped(skipped: dict[str, str], path: Path) -> None:
    from ernie_vil.formats.tables import write_csv

    if not skipped:
        path.unlink(missing_ok=True)
        return
    rows = [(click.format_filename(name), reason) for name, reason in skipped.items()]
    write_csv(path, ("photo", "reason"), rows)
    shown = "".join(f"\n  {name}: {reason}" for name, reason in rows[:_SKIPPED_SHOWN])
    logger.warning("Skipped %s, all listed in %s:%s", f"{len(rows):,}", path, shown)
