"""The `conf/` folder, which is installed with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def shipped_or_local(path: Path) -> Path:
    """`conf/...` means the shipped file unless the working directory has its own."""
    if not path.exists() and path.parts[:1] == ("conf",) and (_PACKAGE / path).exists():
        return _PACKAGE / path
    return path
