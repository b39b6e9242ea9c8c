"""Pretrained models by local folder, or by Hugging Face name: `owner/name[@revision]`.

Files lie in the hub's own cache, which Transformers shares. What is there is used without
asking the hub, and without importing its client, which takes half a second.
"""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import cache_folder, read_json, write_json, write_text

logger = logging.getLogger(__name__)

TIMEOUT = 15
"""Seconds for the hub to list a model's files. Downloads follow HF_HUB_DOWNLOAD_TIMEOUT."""
_LONGEST_WAIT = 20 * 24 * 3600  # seconds: `poll` takes at most 2**31 milliseconds

PINNED = {
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google-bert/bert-large-uncased": "6da4b6a26a1877e173fca3225479512db81a5e5b",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "FacebookAI/xlm-roberta-base": "e73636d4f797dec63c3081bb6ed5c7b0bb3f2089",
    "google/deplot": "6e76d62430da16986be3426bae32301fb9115397",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
    ),
}
"""The commits that defaults and recipes were tested with. `name@main` asks for the newest."""

_WORD = r"\w[\w.-]*"
_NAME = re.compile(rf"(?P<repo>(?:{_WORD}/)?{_WORD})(?:@(?P<revision>{_WORD}(?:/{_WORD})*))?")
_LOCAL_FOLDERS = ("conf", "data", "models", "output", "runs")  # those that recipes name
_COMMIT = re.compile(r"[0-9a-f]{40}")


def is_name(name: str) -> bool:
    """Whether this reads as `owner/name[@revision]`, rather than as a mistyped local path."""
    parts = _NAME.fullmatch(name)
    if not parts or "/" not in parts["repo"] or Path(name).exists():
        return False
    owner = parts["repo"].partition("/")[0]
    is_local = owner in _LOCAL_FOLDERS or Path(owner).exists()
    return parts["repo"] in PINNED or bool(parts["revision"]) or not is_local


def fetch(name: str, patterns: Sequence[str]) -> Path:
    """The folder that holds a model's files, downloading those that match `patterns` once."""
    if Path(name).is_dir():
        return Path(name)
    parts = _NAME.fullmatch(name)
    if not parts:
        remedy = "Give a folder, or a name on the Hugging Face hub: owner/name[@revision]."
        raise InputError("no such model folder", name, remedy=remedy)
    repo = _Repository(parts["repo"])
    revision = parts["revision"] or PINNED.get(repo.name, "main")
    commit = repo.cached_commit(revision)
    files = repo.cached_listing(commit) if commit else None
    if commit and files is not None and not repo.missing(commit, files, patterns):
        return repo.snapshot(commit)
    try:
        return repo.download(revision, commit, patterns)
    except Exception as error:  # the hub raises its own, its HTTP client's and built-in types
        if commit and files is None and repo.snapshot(commit).is_dir():
            return repo.snapshot(commit)  # another program's download; readers name what it lacks
        raise _explained(error, name) from None


@dataclass(frozen=True)
class _Repository:
    name: str

    @property
    def folder(self) -> Path:
        return _hub_cache() / f"models--{self.name.replace('/', '--')}"

    def snapshot(self, commit: str) -> Path:
        return self.folder / "snapshots" / commit

    def cached_commit(self, revision: str) -> str | None:
        if _COMMIT.fullmatch(revision):
            return revision
        reference = self.folder / "refs" / revision
        return reference.read_text().strip() if reference.is_file() else None

    def cached_listing(self, commit: str) -> list[str] | None:
        """All files of a commit. They tell a file that does not exist from one not yet fetched."""
        with suppress(InputError, OSError, KeyError, TypeError):  # newer clients keep one too
            return list(read_json(self.folder / "trees" / f"{commit}.json")["files"])
        with suppress(InputError, OSError):
            return read_json(cache_folder("hub") / f"{commit}.json")
        return None

    def missing(self, commit: str, files: Iterable[str], patterns: Sequence[str]) -> list[str]:
        wanted = (file for file in files if any(fnmatchcase(file, x) for x in patterns))
        return [file for file in wanted if not (self.snapshot(commit) / file).is_file()]

    def download(self, revision: str, commit: str | None, patterns: Sequence[str]) -> Path:
        """Files that are fetched later come from the same commit as those fetched before."""
        import huggingface_hub as client
        from huggingface_hub import constants

        for name in ("httpx", "httpx2"):  # Paddle turns the root logger up; they log each request
            logging.getLogger(name).setLevel(logging.WARNING)
        # A huge value is how people ask for no limit, but it overflows in the client's sockets.
        for limit in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
            setattr(constants, limit, min(getattr(constants, limit), _LONGEST_WAIT))
        info = client.HfApi().model_info(self.name, revision=commit or revision, timeout=TIMEOUT)
        commit, files = str(info.sha), [file.rfilename for file in info.siblings or ()]
        write_json(cache_folder("hub") / f"{commit}.json", files)
        if missing := self.missing(commit, files, patterns):
            urls = (client.hf_hub_url(self.name, file, revision=commit) for file in missing)
            patience = constants.HF_HUB_DOWNLOAD_TIMEOUT
            size = sum(client.get_hf_file_metadata(x, timeout=patience).size or 0 for x in urls)
            # A warning, so that it also shows in programs that have not set up logging.
            logger.warning(
                f"Downloading {self.name} ({_readable(size)}: {', '.join(missing)}) "
                f"to {_hub_cache()}. This happens once."
            )
        for file in missing:  # each with the client's progress bar
            client.hf_hub_download(self.name, file, revision=commit, cache_dir=_hub_cache())
        if self.cached_commit(revision) is None:
            write_text(self.folder / "refs" / revision, commit)
        return self.snapshot(commit)


def _hub_cache() -> Path:
    """Where huggingface_hub's documented variables put it."""
    environ = os.environ
    home = environ.get("HF_HOME") or f"{environ.get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = environ.get("HF_HUB_CACHE") or environ.get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
    return Path(os.path.expandvars(cache)).expanduser()


def _readable(size: int) -> str:
    unit, scale = ("GB", 1e9) if size >= 1e9 else ("MB", 1e6) if size >= 1e6 else ("kB", 1e3)
    return f"{size / scale:.1f} {unit}"


def _explained(error: Exception, name: str) -> InputError:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        problem = f"not a folder, and the Hugging Face hub did not serve it (status {status})"
        remedy = "Check the name and the revision. For a private model, run `hf auth login`."
    elif isinstance(error, OSError) and error.errno is not None:
        problem = f"cannot be saved in {_hub_cache()} ({error.strerror})"
        remedy = "Make room there, or set HF_HUB_CACHE to another folder."
    else:
        problem = f"not a folder, and the Hugging Face hub did not answer ({type(error).__name__})"
        remedy = (
            "Check the connection and try again, or set HF_ENDPOINT to a mirror. Offline, run "
            "`hf download NAME --local-dir FOLDER` on another machine and give that folder."
        )
    return InputError(problem, name, remedy=remedy)
