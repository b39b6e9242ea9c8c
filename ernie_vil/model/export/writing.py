"""Write a model's export."""

from pathlib import Path

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import atomic_path, file_digest, write_json
from ernie_vil.core.model_folder import CARD
from ernie_vil.core.progress import progress_bar
from ernie_vil.data import training_record
from ernie_vil.model.building import load_model
from ernie_vil.model.export.graphs import graphs_of
from ernie_vil.model.export.int8 import quantise_join
from ernie_vil.model.export.running import ExportedModel, Manifest, read_manifest
from ernie_vil.model.export.translation import translate
from ernie_vil.model.network import ErnieVil, TrainableModel
from ernie_vil.model.saved import EXPORT, VOCABULARY, read_card, save_description


def export_model(
    model: ErnieVil,
    out: Path,
    *,
    int8: bool = False,
    trained_on: training_record.TrainingRecord | None = None,
) -> None:
    if isinstance(model, ExportedModel):
        remedy = "Give the model that it was exported from."
        raise InputError("this is already an export", model.folder, remedy=remedy)
    assert isinstance(model, TrainableModel)
    if not model.config.has_joint_part:
        remedy = "Export a model that was trained on them. The towers already run on ONNX Runtime."
        raise InputError("the towers alone have nothing to export", remedy=remedy)
    _require_replaceable(out)
    model.eval()
    weights, digests = dict(model.named_parameters()), {}
    with atomic_path(out) as folder:
        folder.mkdir()
        for name, graph in progress_bar(graphs_of(model).items(), "Exporting"):
            translated = translate(name, graph, weights)
            # The others run once for each text or image, or on one row of a pair. In float32
            # they cost little, and the shortlist loses nothing.
            if int8 and name == "join":
                quantise_join(translated, model)
            file = folder / f"{name}.onnx"
            file.write_bytes(translated.serialise())
            digests[name] = file_digest(file)
        for head, part in model.parts.items():
            export_model(load_model(part), folder / head, int8=int8)
        save_description(model, folder)
        if trained_on:
            trained_on.write(folder)
        manifest = Manifest(precision="int8" if int8 else "float32", graphs=digests)
        write_json(folder / EXPORT, manifest.model_dump())


def _require_replaceable(out: Path) -> None:
    """Only an earlier export may be overwritten, and only if nothing was put beside it."""
    if not out.exists():
        return
    others = {path.name for path in out.iterdir()}
    if EXPORT in others:
        others -= {EXPORT, CARD, VOCABULARY, training_record.FILE, *read_card(out).parts}
        others -= {f"{graph}.onnx" for graph in read_manifest(out).graphs}
    if others:
        problem = f"exporting would replace this folder, which holds {list_some(sorted(others))}"
        raise InputError(problem, out, remedy="Give a new or empty folder as --out.")
