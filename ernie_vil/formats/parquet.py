"""The rows of a Parquet file, as img2dataset and Hugging Face's Datasets write it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ernie_vil.core.errors import InputError
from ernie_vil.core.extras import import_extra

_ROWS_AT_ONCE = 8192


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(5)
    return start[:4] == b"PAR1" and not start[4:].decode("latin-1").isprintable()


def column_names(path: Path) -> list[str]:
    with _opened(path) as file:
        return file.schema_arrow.names


def read_columns(path: Path, names: list[str]) -> Iterator[dict[str, Any]]:
    """Stream these columns. Of a picture that is stored in the file, only its `path` is read."""
    with _opened(path) as file:
        stored = {column.path for column in file.schema}
        pictures = [name for name in names if {f"{name}.bytes", f"{name}.path"} <= stored]
        wanted = [f"{name}.path" if name in pictures else name for name in names]
        for batch in file.iter_batches(_ROWS_AT_ONCE, columns=wanted):
            for record in batch.to_pylist():
                yield record | {name: (record[name] or {}).get("path") for name in pictures}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    parquet = import_extra("pyarrow.parquet", "parquet", path, "Or save the table as CSV.")
    from pyarrow import ArrowException

    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (ArrowException, OSError, UnicodeDecodeError) as error:
        remedy = "Download or copy it again."
        raise InputError(f"damaged Parquet file ({error})", path, remedy=remedy) from None
