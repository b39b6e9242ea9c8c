"""The checkpoints in a run folder. Each `step_N` is a model folder plus the trainer's state."""

import logging
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import PARTIAL_SUFFIX, atomic_path, read_json, write_json
from ernie_vil.engine import processes
from ernie_vil.engine.stepper import Stepper

FORMAT_VERSION = 1
STATE_FILE = "trainer.json"

logger = logging.getLogger(__name__)


def path_of(run: Path, step: int) -> Path:
    return run / f"step_{step}"


def saved_steps(run: Path) -> list[int]:
    """Oldest first. A checkpoint has its name only once it is whole."""
    names = (re.fullmatch(r"step_(0|[1-9][0-9]*)", path.name) for path in run.glob("step_*"))
    return sorted(int(name[1]) for name in names if name)


def save(stepper: Stepper, folder: Path, state: Mapping[str, Any]) -> None:
    """Every process calls this, and process 0 writes."""
    if processes.rank() > 0:
        stepper.optimizer.save(None)
        return
    own = {"loss_scale": stepper.loss_scale, "updates": stepper.optimizer.update_counts()}
    try:
        with atomic_path(folder) as partial:
            partial.mkdir()
            stepper.task.save(partial)
            stepper.task.trained_on.write(partial)
            stepper.optimizer.save(partial)
            write_json(partial / STATE_FILE, {"format_version": FORMAT_VERSION, **state, **own})
            with suppress(OSError):  # safetensors ignores the umask, which locks colleagues out
                for file in partial.glob("*.safetensors"):
                    shutil.copymode(partial / STATE_FILE, file)
    except (OSError, SafetensorError) as error:
        remedy = "Earlier checkpoints are intact. Free some space, then run the same command."
        problem = f"cannot write the checkpoint: {getattr(error, 'strerror', None) or error}"
        raise InputError(problem, folder, remedy=remedy) from None


def read_state(folder: Path) -> dict[str, Any]:
    if not (folder / STATE_FILE).is_file():
        remedy = "Choose another train.output. With several nodes, it must be a shared folder."
        raise InputError(f"cannot resume without {STATE_FILE}", folder, remedy=remedy)
    state = read_json(folder / STATE_FILE)
    with _refusing_damage(folder):
        if state["format_version"] > FORMAT_VERSION:
            problem = f"has format {state['format_version']}, newer than {FORMAT_VERSION}"
            raise InputError(problem, folder, remedy="Upgrade ernie-vil.")
        return {key: state[key] for key in ("recipe", "identity", "log", "loss_scale", "updates")}


def restore(stepper: Stepper, folder: Path, state: Mapping[str, Any]) -> None:
    with _refusing_damage(folder):
        stepper.task.restore(folder)
        stepper.optimizer.restore(folder, state["updates"])
    if stepper.precision == "fp16" and state["loss_scale"] > 1:
        stepper.loss_scale = state["loss_scale"]


def tidy(run: Path, scores: Mapping[int, float], keep: int) -> None:
    """Point `last` and `best` at their checkpoints, and remove those that are not kept."""
    steps = saved_steps(run)
    if steps:
        best = max((step for step in steps if step in scores), key=scores.__getitem__, default=None)
        _link(run / "last", path_of(run, steps[-1]))
        _link(run / "best", path_of(run, steps[-1] if best is None else best))
        # Renamed first, so that a kill never leaves half a checkpoint under a checkpoint's name.
        for step in steps[:-keep]:
            if step != best:
                path_of(run, step).rename(run / f".step_{step}{PARTIAL_SUFFIX}")
    for leftover in run.glob(f".step_*{PARTIAL_SUFFIX}"):
        shutil.rmtree(leftover, ignore_errors=True)


def _link(link: Path, target: Path) -> None:
    if link.is_symlink() and link.readlink().name == target.name:
        return
    partial = link.with_name(f".{link.name}{PARTIAL_SUFFIX}")
    try:
        partial.unlink(missing_ok=True)
        partial.symlink_to(target.name)
        partial.replace(link)
    except OSError as error:  # no links on this file system, or a copy turned one into a folder
        logger.warning("warning: %s should name %s: %s", link, target.name, error.strerror)


@contextmanager
def _refusing_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, SafetensorError) as error:
        remedy = "Copy it again, or delete it to resume from the one before."
        raise InputError(f"damaged checkpoint ({error})", folder, remedy=remedy) from None
