"""From a run's folder to the page."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import paddle
import yaml

from ernie_vil import __version__
from ernie_vil.app.pictures.boxes import boxes_picture
from ernie_vil.app.report import captions, questions, table_tasks
from ernie_vil.app.report.findings import Figure, Findings
from ernie_vil.app.report.tables import grid, tables
from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import write_text
from ernie_vil.core.model_folder import TWO_STREAM, family_of, find_model, is_ours
from ernie_vil.core.settings import read_yaml
from ernie_vil.data.image_names import NameIndex
from ernie_vil.data.shard import encode
from ernie_vil.engine import devices, processes
from ernie_vil.engine.curves import curves_svg
from ernie_vil.engine.history import read_metrics, read_validations
from ernie_vil.engine.run_folder import SETTINGS_FILE
from ernie_vil.formats.photos import Photo, decode_photo, find_photos
from ernie_vil.tasks import workflows
from ernie_vil.tasks.base import Metrics
from ernie_vil.tasks.overlap import marks_for
from ernie_vil.tasks.recipe import Recipe
from ernie_vil.tasks.registry import find_task, is_task_name, workflow_of

logger = logging.getLogger(__name__)

_EXAMINERS: dict[str, Callable[[Any, Path, str, int], Findings]] = {
    "pretrain": captions.pretraining,
    "align": captions.retrieval,
    "retrieval": captions.retrieval,
    "vqa": questions.vqa,
    "refcoco": questions.refcoco,
    "vcr": questions.vcr,
}
"""These also find the worst errors. For any other task, the report shows what `evaluate` gives."""
_SIDE = 300


def write_report(
    run: Path,
    out: Path | None = None,
    overrides: Sequence[str] = (),
    *,
    split: str | None = None,
    photos: Path | None = None,
    errors: int = 12,
    evaluate: bool = True,
) -> Path:
    """Evaluate the run's best checkpoint, or else its last, and write the page."""
    out = out or run / "report.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError("not the name of a page", out, remedy="End the name with .html.")
    if not (run / SETTINGS_FILE).is_file():
        remedy = "Give a run's folder: the train.output of a recipe."
        if inside := sorted(path.parent for path in run.glob(f"*/{SETTINGS_FILE}")):
            remedy = f"Give one of the runs in it: {list_some(inside)}."
        raise InputError(f"holds no {SETTINGS_FILE}", run, remedy=remedy)
    settings, album = read_yaml(run / SETTINGS_FILE), photos and _Album(photos)
    checkpoint, findings = find_model(run).resolve(), None
    if not evaluate:
        note = "The run was not evaluated for this report."
    elif not is_task_name(settings.get("task")) or _is_sibling(checkpoint):
        note = "Runs of this task are evaluated by their own command."
    elif not is_ours(checkpoint):
        note = "The run has no checkpoint to evaluate yet."
    else:
        recipe = workflows.make_recipe(settings, overrides, run / SETTINGS_FILE)
        note = "The recipe has no held-out split. Name one with --split."
        if split := split or _held_out_split(recipe):
            findings, marks = _examine(recipe, checkpoint, split, errors)
            note = _describe(recipe, checkpoint, split, marks, overrides)
    logger.info(note)
    if processes.rank() > 0:  # it has done its share of the evaluation
        return out

    def picture(figure: Figure) -> str:
        photo = album.photo(figure.photo) if album and figure.photo else None
        if photo is None and not figure.marks:
            return ""
        return boxes_picture(photo, figure.frame, figure.marks, _SIDE).svg()

    rows, validations = read_metrics(run), read_validations(run)
    page = _template().render(
        name=run.resolve().name,
        task=settings.get("task"),
        steps=rows[-1]["step"] + 1 if rows else 0,
        planned=settings.get("train", {}).get("steps"),
        note=note,
        tables=list(tables(findings.metrics)) if findings else [],
        validation=grid("", {f"step {r['step']:,}": r["metrics"] for r in validations}),
        curves=curves_svg(run),
        groups=findings.mistakes if findings else [],
        picture=picture,
        settings=yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
        version=__version__,
    )
    if album and album.faults:
        logger.warning(f"warning: photos left out of the report: {list_some(album.faults)}")
    write_text(out, page.encode(errors="replace").decode())  # file names need not be UTF-8
    return out


def _is_sibling(checkpoint: Path) -> bool:
    """LiLT and PIXEL also have tasks named `pretrain` and `classify`."""
    return is_ours(checkpoint) and family_of(checkpoint) != TWO_STREAM


def _held_out_split(recipe: Recipe) -> str | None:
    """Test splits come last: they often have no labels, and should be looked at rarely."""
    data, trained_on = recipe.data, workflow_of(recipe.task).training_splits(recipe)

    def is_there(split: str) -> bool:
        return any(s.under(data.root).path.exists() for s in data.splits.get(split, ()))

    others = [name for name in data.splits if name not in trained_on]
    if any(map(is_there, trained_on)):  # so the data has not moved, and the rest was never given
        others = list(filter(is_there, others))
    return data.validation or min(others, key=lambda name: "test" in name, default=None)


def _examine(recipe: Recipe, checkpoint: Path, split: str, errors: int) -> tuple[Findings, Metrics]:
    examine = _EXAMINERS.get(recipe.task, questions.metrics_only)
    try:
        marks = marks_for(workflow_of(recipe.task), recipe, checkpoint, split)
        with paddle.no_grad(), devices.autocast(recipe.train.precision):
            if isinstance(task := find_task(recipe.task), type):
                examine = partial(table_tasks.examine, task)
            return examine(recipe, checkpoint, split, errors), marks
    except InputError as error:
        remedy = (
            f"{error.remedy or ''}\nIf the data has moved, add data.root=FOLDER. "
            "With --no-evaluate, a report needs no data."
        )
        raise InputError(error.problem, error.path, error.line, remedy.strip()) from None


def _describe(
    recipe: Recipe, checkpoint: Path, split: str, marks: Metrics, overrides: Sequence[str]
) -> str:
    note = f"Checkpoint {checkpoint.name} on the split {split}"
    if "trained_on" in marks:
        note += f", though it was trained on {marks['trained_on']}"
    elif split == recipe.data.validation:
        note += ", which also picked the best checkpoint"
    return f"{note}, with {' '.join(overrides)}." if overrides else f"{note}."


class _Album:
    """A folder's photos, by the names that annotations and features give them."""

    def __init__(self, folder: Path) -> None:
        self._files = files = find_photos(folder)
        self._names = NameIndex(lambda: (encode(file.id) for file in files))
        self.faults: list[str] = []

    def photo(self, name: str) -> Photo | None:
        try:
            if (at := self._names.find([name], lambda row: self._files[row].id)[0]) < 0:
                raise InputError("not in the folder")
            return decode_photo(self._files[at].read(), name, shrink_to=2 * _SIDE)
        except InputError as error:
            self.faults.append(f"{name} ({error.problem})")
            return None


def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    ).get_template("report.html")
