"""Pretrained models by Hugging Face name or local folder."""

from collections.abc import Sequence
from pathlib import Path

from ernie_vil.core.errors import InputError


def fetch(name: str, patterns: Sequence[str]) -> Path:
    """The folder that holds a model's files, downloading those that match `patterns` once."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download  # slow to import, and folders do not need it

    try:
        return Path(snapshot_download(name, allow_patterns=list(patterns)))
    except Exception as error:  # the hub raises its own, its HTTP client's and built-in types
        raise InputError(
            f"not a folder, and the Hugging Face hub did not serve it ({type(error).__name__})",
            name,
            remedy="Check the name and the connection, or give a folder with the model's files.",
        ) from None
