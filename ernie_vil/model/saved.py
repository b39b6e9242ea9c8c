"""Model folders: ours, in and out, and the original's releases, in."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import write_text
from ernie_vil.core.model_folder import CARD, TWO_STREAM, WEIGHTS, BaseCard, find_model
from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.tokenizer import Tokenizer, WordPiece
from ernie_vil.formats.weights import read_safetensors
from ernie_vil.metrics.calibration import Calibration
from ernie_vil.model.config import NetworkConfig, read_config
from ernie_vil.model.network import ErnieVil
from ernie_vil.model.original import read_params
from ernie_vil.nn.pretrained import Pretrained
from ernie_vil.nn.weights import write_safetensors
from ernie_vil.towers.reference import TowerReference, is_towers
from ernie_vil.towers.siglip import Towers, open_towers

FORMAT_VERSION = 2  # 2 adds towers, calibrations and parts
VOCABULARY, EXPORT = "vocab.txt", "export.json"


class ModelCard(BaseCard):
    """The content of `model.json`."""

    format_version: int = FORMAT_VERSION
    family: str = TWO_STREAM
    network: NetworkConfig
    heads: tuple[str, ...]
    features: FeatureIdentity | None = None
    answers: tuple[str, ...] | None = None
    calibrations: dict[str, Calibration] = Field(default_factory=dict)
    """By head: what turns its scores into probabilities."""
    parts: tuple[Literal["vqa", "refcoco"], ...] = ()
    """Heads that another model provides, from the folder of that name inside this one."""


Saved = Pretrained[ModelCard, Tokenizer]
"""An export has no weights here: its graphs hold them."""


def is_export(folder: Path) -> bool:
    return (folder / EXPORT).exists()


def save_model(model: ErnieVil, folder: Path) -> None:
    write_safetensors(model, folder / WEIGHTS)
    save_description(model, folder)


def save_description(model: ErnieVil, folder: Path) -> None:
    """Everything but the weights."""
    card = ModelCard(
        network=model.config,
        heads=tuple(model.heads),
        features=model.features,
        answers=None if model.answers is None else tuple(model.answers),
        calibrations=model.calibrations,
        parts=tuple(model.parts),  # type: ignore[arg-type]
    )
    if isinstance(model.tokenizer, WordPiece):  # towers bring their own
        write_text(folder / VOCABULARY, model.tokenizer.as_text())
    card.write(folder)


def read_card(folder: Path) -> ModelCard:
    return ModelCard.read(folder)


def read_saved(path: Path, config: str | Path | None = None, vocab: Path | None = None) -> Saved:
    """Read a model. `config` and `vocab` are needed only for a bare `params/` folder."""
    if is_towers(path):
        return _towers_alone(open_towers(str(path)))
    folder = find_model(path)
    if (folder / CARD).exists():
        card, tokenizer = _describe_ours(folder, config, vocab)
        weights = {} if is_export(folder) else read_safetensors(folder / WEIGHTS)
        return Saved(folder, card, tokenizer, weights)
    params, network, tokenizer = _describe_release(folder, config, vocab)
    weights, network = read_params(params, network)
    heads = dict.fromkeys(name.split(".")[1] for name in weights if name.startswith("heads."))
    return Saved(params, ModelCard(network=network, heads=tuple(heads)), tokenizer, weights)


def read_saved_tokenizer(path: Path, config: str | Path | None, vocab: Path | None) -> Tokenizer:
    """That of `read_saved`, without reading the weights."""
    if is_towers(path):
        return open_towers(str(path)).tokenizer
    folder = find_model(path)
    if (folder / CARD).exists():
        card, tokenizer = _describe_ours(folder, config, vocab)
        network = card.network
    else:
        _, network, tokenizer = _describe_release(folder, config, vocab)
    return tokenizer.for_positions(network.max_position_embeddings)


def on_towers(config: NetworkConfig, towers: Towers) -> NetworkConfig:
    """The configuration with all that the towers decide."""
    return config.changed(
        towers=TowerReference.of(towers).model_dump(),
        vocab_size=towers.tokenizer.size,
        feature_size=towers.width,
        contrast_temperature=1 / towers.scale,
    )


def _towers_alone(towers: Towers) -> Saved:
    network = on_towers(read_config("joint"), towers).changed(
        t_biattention_id=(), v_biattention_id=(), max_position_embeddings=towers.text_length + 1
    )
    calibrations = {"match": towers.calibration}
    card = ModelCard(network=network, heads=("contrast",), calibrations=calibrations)
    return Saved(Path(towers.name), card, towers.tokenizer, {})


def _describe_release(
    folder: Path, config: str | Path | None, vocab: Path | None
) -> tuple[Path, NetworkConfig, Tokenizer]:
    params = folder / "params" if (folder / "params").is_dir() else folder
    if not any((params / name).exists() for name in ("word_embedding", "image_emb.w_0")):
        problem = f"holds neither {CARD} nor the original's weight files"
        raise InputError(problem, folder, remedy="Give a step_N folder or an unpacked release.")
    # The large releases call theirs ernie_vil.large.json.
    pattern = "*config*.json" if any(params.parent.glob("*config*.json")) else "*.json"
    network = read_config(config or _only(params.parent, pattern, "model.config"))
    vocab = vocab or _only(params.parent, VOCABULARY, "model.vocab")
    return params, network, WordPiece.read(vocab, lower_case=network.lower_case)


def _describe_ours(
    folder: Path, config: str | Path | None, vocab: Path | None
) -> tuple[ModelCard, Tokenizer]:
    card = read_card(folder)
    if card.network.towers:
        return card, card.network.towers.open(folder).tokenizer.predicting(card.network.words)
    lower_case = card.network.lower_case
    tokenizer = WordPiece.read(folder / VOCABULARY, lower_case=lower_case)
    if vocab and WordPiece.read(vocab, lower_case=lower_case).digest != tokenizer.digest:
        problem = f"not the vocabulary that {folder} was trained with"
        raise InputError(problem, vocab, remedy=f"Use {folder / VOCABULARY}.")
    if config:  # the folder knows its own sizes
        rates = {"hidden_dropout_prob", "attention_probs_dropout_prob"}
        given = read_config(config).model_dump(include=rates, exclude_unset=True)
        card = card.model_copy(update={"network": card.network.changed(config, **given)})
    return card, tokenizer


def _only(folder: Path, pattern: str, setting: str) -> Path:
    found = sorted(folder.glob(pattern))
    if len(found) != 1:
        problem = f"expected one {pattern} beside the weights, found {len(found)}"
        raise InputError(problem, folder, remedy=f"Name the file with {setting}=FILE.")
    return found[0]
