"""Pretrained models by Hugging Face name or local folder."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ernie_vil.core.errors import InputError


class _LateBar(tqdm):
    """Shown on a terminal, and only if something has to be downloaded."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options.pop("name", None)
        options.update(delay=2, disable=None)
        super().__init__(*arguments, **options)


def fetch(name: str, patterns: Sequence[str]) -> Path:
    """The folder that holds a model's files, downloading those that match `patterns` once."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download  # slow to import, and folders do not need it

    for client in ("httpx", "httpx2"):  # Paddle turns the root logger up, and they log each request
        logging.getLogger(client).setLevel(logging.WARNING)
    try:
        return Path(snapshot_download(name, allow_patterns=list(patterns), tqdm_class=_LateBar))
    except Exception as error:  # the hub raises its own, its HTTP client's and built-in types
        raise InputError(
            f"not a folder, and the Hugging Face hub did not serve it ({type(error).__name__})",
            name,
            remedy="Check the name and the connection, or give a folder with the model's files.",
        ) from None
