"""`ernie-vil chart`, and what it shares with `ernie-vil pix2struct`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ernie_vil.cli.chart_ask import ask
from ernie_vil.cli.options import option_group
from ernie_vil.cli.training import PATH
from ernie_vil.core.errors import InputError, list_some, printable

if TYPE_CHECKING:
    from ernie_vil.pix2struct.reader import Generated

_SUFFIXES = {"csv": ".csv", "markdown": ".md", "jsonl": ".jsonl"}

decoding_options = option_group(
    click.option("--fast", is_flag=True, help="Use int8 on a CPU, or bf16 on a GPU."),
    click.option(
        "--max-patches", type=click.IntRange(1, 8192),
        help="Patches that an image is scaled to fill.  [default: the model's]",
    ),
    click.option(
        "--max-tokens", type=click.IntRange(1, 8192), default=512, show_default=True,
        help="The longest text to write.",
    ),
)  # fmt: skip


def find_images(given: Sequence[Path]) -> list[tuple[str, Path]]:
    """(name, file) for each file, and for the images in each folder. Names are distinct."""
    from ernie_vil.core.files import require_file
    from ernie_vil.formats.photos import find_photos

    found: dict[Path, str] = {}
    for path in given:
        if path.is_dir():
            loose = {Path(x.path): x.id for x in find_photos(path) if x.member is None}
            if not loose:
                raise InputError("holds images only in .tar files", path, remedy="Unpack them.")
            found |= loose
        else:
            found[require_file(path)] = path.name
    distinct = len(set(found.values())) == len(found)
    return [(name if distinct else str(path), path) for path, name in found.items()]


def reported(
    names: Sequence[str], results: Iterable["Generated | InputError"]
) -> Iterator[tuple[str, "Generated"]]:
    """The good results. An image that cannot be read is named, and fails the command at its end."""
    from ernie_vil.core.progress import progress_bar

    failed, quiet = 0, len(names) == 1
    with progress_bar(None, "Reading", len(names), unit="images", hidden=quiet) as bar:
        for name, result in zip(names, results, strict=True):
            if isinstance(result, InputError) and len(names) == 1:
                raise result
            with bar.external_write_mode():
                if isinstance(result, InputError):
                    failed += 1
                    click.echo(f"error: {result}", err=True)
                else:
                    yield name, result
                    if not result.complete:
                        problem = f"cut short after {result.tokens} tokens; raise --max-tokens"
                        click.echo(printable(f"warning: {name}: {problem}"), err=True)
            bar.update()
    if failed:
        raise InputError(f"{failed} of {len(names)} images could not be read")


@click.group()
def chart() -> None:
    """Read charts: their tables, and answers about them."""


@chart.command()
@click.argument("images", nargs=-1, required=True, type=PATH, metavar="IMAGE...")
@click.option(
    "--format", "form", type=click.Choice(list(_SUFFIXES)), default="csv", show_default=True
)
@click.option("--out", type=PATH, help="A folder for one file a chart. Those there are skipped.")
@click.option("--model", default="google/deplot", show_default=True, help="A hub name or a folder.")
@decoding_options
def table(
    images: tuple[Path, ...],
    form: str,
    out: Path | None,
    model: str,
    fast: bool,
    max_patches: int | None,
    max_tokens: int,
) -> None:
    """Print the table behind each chart. An IMAGE may be a folder."""
    from ernie_vil.core.files import write_text

    charts = dict(find_images(images))
    files = _files_for(charts, out, _SUFFIXES[form]) if out else {}
    if done := [name for name, file in files.items() if file.exists()]:
        click.echo(f"{len(done)} of {len(charts)} tables are already in {out}", err=True)
        charts = {name: charts[name] for name, file in files.items() if not file.exists()}
    if not charts:
        return
    from ernie_vil.pix2struct.reader import Pix2Struct

    reader = Pix2Struct.load(model, fast=fast, max_patches=max_patches)
    for name, result in reported([*charts], reader.tables(charts.values(), max_tokens=max_tokens)):
        text = _formatted(name, result, form, named=len(charts) > 1 and not out)
        if uneven := result.complete and result.as_table().uneven_rows:
            problem = f"rows that do not fit the header: {list_some(uneven)}"
            click.echo(
                printable(f"warning: {name}: {problem}. Check their columns on the chart."),
                err=True,
            )
        if not out:
            click.echo(text, nl=False)
            continue
        # These two are never taken for a whole table.
        cut, unfit = (files[name].with_suffix(x + _SUFFIXES[form]) for x in (".cut", ".uneven"))
        file = unfit if uneven else files[name] if result.complete else cut
        write_text(file, text)
        click.echo(click.format_filename(file))
        if result.complete:
            cut.unlink(missing_ok=True)
        if file == files[name]:
            unfit.unlink(missing_ok=True)


def _files_for(charts: dict[str, Path], out: Path, suffix: str) -> dict[str, Path]:
    files = {name: out / Path(name).with_suffix(suffix) for name in charts}
    outside = any(Path(name).is_absolute() or ".." in Path(name).parts for name in charts)
    if outside or len(set(files.values())) < len(files):
        remedy = "Rename one, or give the folder that holds both."
        raise InputError("two charts have one name, and would share a file", out, remedy=remedy)
    return files


def _formatted(name: str, result: "Generated", form: str, *, named: bool) -> str:
    from ernie_vil.pix2struct.chart_text import Table
    from ernie_vil.pix2struct.table_formats import as_csv, as_markdown, escape_markdown

    if form == "jsonl":
        record = {"chart": name, "table": result.text, "complete": result.complete}
        uneven = result.as_table().uneven_rows
        return json.dumps(record | {"uneven_rows": uneven} if uneven else record) + "\n"
    name = click.format_filename(name)
    if form == "markdown":
        text = as_markdown(result.as_table())
        return f"## {escape_markdown(name)}\n\n{text}\n" if named else text
    text = as_csv(result.as_table())
    return f"{as_csv(Table([[name]]))}{text}\n" if named else text


chart.add_command(decoding_options(ask))
