"""Make a model: a saved one to use as it is, or one to train."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import Settings
from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.identity import require_readable_features
from ernie_vil.data.tokenizer import Tokenizer, WordPiece
from ernie_vil.model.config import NetworkConfig, read_config
from ernie_vil.model.export.running import ExportedModel
from ernie_vil.model.heads import RESIDUAL_WEIGHTS
from ernie_vil.model.network import ErnieVil, TrainableModel
from ernie_vil.model.saved import Saved, is_export, on_towers, read_saved, read_saved_tokenizer
from ernie_vil.model.text_start import fit_text_model, read_text_model, read_text_tokenizer
from ernie_vil.nn.weights import initialise, load_weights
from ernie_vil.towers.inputs import TowerInputs
from ernie_vil.towers.reference import is_towers
from ernie_vil.towers.siglip import open_towers
from ernie_vil.towers.tokenizer import TowerTokenizer

logger = logging.getLogger(__name__)

_MOST_WORDS = 4095

_TRAINED_BY = {
    "words": "pretrain",
    "regions": "pretrain",
    "contrast": "pretrain or fine-tune for retrieval with `contrast: true`",
    "match": "pretrain, or fine-tune for retrieval",
    "vcr_qa": "fine-tune on VCR",
    "vcr_qar": "fine-tune on VCR",
    "vqa": "fine-tune on VQA",
    "classify": "fine-tune with `task: classify`",
    "table": "fine-tune on a task of your own",
    "refcoco": "fine-tune on referring expressions",
}


class ModelSettings(Settings):
    init: Path | None = None
    """Start from this model folder, run folder, hub name, unpacked release or `params/` folder."""
    config: str | None = None
    """The network: tiny, small, base, large, joint or a JSON file. Not needed with `init`."""
    vocab: Path | None = None
    """A WordPiece vocabulary. Not needed with `init` or `text_encoder`."""
    text_encoder: str | None = None
    """Without `init`, start the text stream from this BERT-shaped model: a hub name or folder."""
    towers: str | None = None
    """Without `init`, train a joint part on this SigLIP or SigLIP 2: a hub name or folder."""
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    """Replaces both of the network's dropout rates."""
    network: dict[str, Any] = Field(default_factory=dict)
    """Replaces any other value of the network's configuration."""
    frozen_text_layers: NonNegativeInt = 0
    """Leave this many text layers, and the embeddings below them, as they are."""
    layer_decay_rate: Annotated[float, Field(ge=0, le=1)] = 0.0
    """Each layer learns at this share of the rate of the layer above. 0 turns it off."""
    text_init_layers: NonNegativeInt | None = None
    """For layer decay: the text layers below the first co-layer. By default, counted."""
    n_layers: NonNegativeInt | None = None
    """For layer decay: the text layers plus the co-layers. By default, counted."""
    rate_multipliers: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Rate multipliers by the start of a parameter's name, or by the original's tensor name.
    `text_prefix` names the text layers before the first co-layer."""
    rate_multipliers_file: Path | None = None
    """A file of rows `tensor<TAB>rate multiplier` (the original's `lr_decay_dict_file`)."""


def load_model(
    path: Path,
    heads: Sequence[str] = (),
    settings: ModelSettings | None = None,
    **changes: Any,
) -> ErnieVil:
    """A saved model or an export, in eval mode, with all its heads. It must have `heads`."""
    settings = settings or ModelSettings()
    saved = read_saved(path, settings.config, settings.vocab)
    if len(heads) == 1 and heads[0] in saved.card.parts:
        saved = read_saved(saved.folder / heads[0])
    card = saved.card
    if card.network.has_joint_part:
        require_heads(card.heads, heads, path)
    else:  # the towers score pairs and boxes by their cosine
        require_heads([*card.heads, "match", "refcoco"], heads, path)
    config = card.network.changed(**{**changes, **settings.network})
    _check_vocabulary(saved.processor, config, saved.folder)
    towers = _tower_inputs(config)
    model: ErnieVil
    if is_export(saved.folder):
        model = ExportedModel(saved.folder, card, config, saved.processor, towers)
    else:
        known: dict[str, Any] = {"features": card.features, "answers": card.answers}
        model = TrainableModel(config, saved.processor, card.heads, towers=towers, **known)
        load_weights(model, saved.weights, saved.folder)
    model.calibrations = dict(card.calibrations)
    model.parts = {head: saved.folder / head for head in card.parts}
    model.eval()
    return model


def require_heads(present: Sequence[str], needed: Sequence[str], path: Path | None) -> None:
    for head in needed:
        if head not in present:
            problem = f"this model has no trained {head} head"
            raise InputError(problem, path, remedy=f"First {_TRAINED_BY[head]}.")


def require_features(model: ErnieVil, features: FeatureIdentity, path: Path) -> None:
    """Refuse features that the model cannot read, or that come from another detector."""
    towers = model.config.towers
    if towers and (features.extractor or {}).get("encoder_sha256") != towers.digest:
        remedy = f"Make them with `ernie-vil extract PHOTOS --encoder {towers.name}`."
        raise InputError("these features are not from the model's towers", path, remedy=remedy)
    require_readable_features(model.features, model.config.feature_size, features, path)


def start_model(
    settings: ModelSettings,
    heads: Sequence[str],
    features: FeatureIdentity,
    features_path: Path,
    seed: int,
    *,
    kept_heads: Sequence[str] = (),
    answers: Sequence[str] | None = None,
    texts: Callable[[], Iterable[np.ndarray]] = tuple,
    **changes: Any,
) -> TrainableModel:
    """A model to train, with `heads`, and those of `kept_heads` that its start has.

    Other heads are dropped: they would be wrong once the encoder has moved.
    `changes` are values of the network's configuration that the task decides. On towers, a new
    head for masked words predicts the commonest pieces of the framed `texts`.
    """
    changes = {"region_slots": None, **changes, **settings.network}
    settings = _with_towers_as_start(settings)
    if settings.dropout is not None:
        changes["hidden_dropout_prob"] = changes["attention_probs_dropout_prob"] = settings.dropout
    if answers is not None:
        changes["answer_count"] = len(answers)
    if settings.init:
        saved = read_saved(settings.init, settings.config, settings.vocab)
        if is_export(saved.folder):
            remedy = "Set model.init to the model that it was exported from."
            raise InputError(
                "an export only predicts, and cannot be trained", saved.folder, remedy=remedy
            )
        config, tokenizer, trained_on = saved.card.network, saved.processor, saved.card.features
        heads = list(dict.fromkeys([*heads, *(h for h in kept_heads if h in saved.card.heads)]))
    else:
        config, tokenizer, weights = _fresh_start(settings)
        trained_on = None
        if not config.towers:
            config = config.changed(feature_size=features.feature_size)
    if isinstance(tokenizer, TowerTokenizer):
        if "words" in heads and not config.words:
            changes["words"] = _commonest_pieces(texts(), tokenizer)
            tokenizer = tokenizer.predicting(changes["words"])
        if "match" in heads or "contrast" in kept_heads:  # it adds to the towers' similarity
            heads = list(dict.fromkeys([*heads, "contrast"]))
    if "contrast" in heads and changes.get("reference_captions"):
        heads = [*heads, "reference"]
    elif "reference_captions" not in settings.network:
        changes.pop("reference_captions", None)
    config = config.changed("model.network", **changes)
    _check_vocabulary(tokenizer, config, settings.vocab or settings.init)
    model = TrainableModel(
        config, tokenizer, heads, features=trained_on, answers=answers, towers=_tower_inputs(config)
    )
    require_features(model, features, features_path)
    if trained_on is None or features.extractor is not None:
        model.features = features

    names = [name for name, _ in model.named_parameters()]
    if settings.init:
        weights = _without_unfit_heads(saved, model)
        new = [name for name in names if name.startswith("heads.") and name not in weights]
    else:
        new = [name for name in names if name not in weights]
    source = settings.init or settings.text_encoder or ""
    # A text model may be deeper than the text stream.
    may_skip = ("heads.",) if settings.init else ("heads.", "encoder.text_layers.")
    load_weights(model, weights, source, optional=new, may_skip=may_skip)
    derived = [name for name, values in model.named_parameters() if values.stop_gradient]
    zeros = RESIDUAL_WEIGHTS if config.towers else ()
    initialise(model, config.initializer_range, seed, skip={*weights, *derived, *zeros})
    model.trained_heads = {
        name.split(".")[1] for name in names if name.startswith("heads.") and name not in new
    }
    if config.towers and "contrast" in heads:
        model.trained_heads.add("contrast")
    if settings.frozen_text_layers and not config.towers:
        for layer in model.encoder.text_prefix_layers(settings.frozen_text_layers):
            for parameter in layer.parameters():
                parameter.stop_gradient = True
    return model


def read_tokenizer(settings: ModelSettings) -> Tokenizer:
    """The vocabulary that `start_model` would use."""
    settings = _with_towers_as_start(settings)
    if settings.init:
        return read_saved_tokenizer(settings.init, settings.config, settings.vocab)
    if settings.config and settings.text_encoder:
        read_config(settings.config)
        return read_text_tokenizer(settings.text_encoder)
    config, tokenizer, _ = _fresh_start(settings)
    return tokenizer.for_positions(config.max_position_embeddings)


def _with_towers_as_start(settings: ModelSettings) -> ModelSettings:
    """Towers that are given as `init` have no joint part to go on from."""
    if settings.init and is_towers(settings.init):
        return settings.model_copy(
            update={
                "init": None,
                "towers": str(settings.init),
                "config": "joint",
                "vocab": None,
                "text_encoder": None,
            }
        )
    return settings


def _tower_inputs(config: NetworkConfig) -> TowerInputs | None:
    return TowerInputs(config.towers.open(), remember=True) if config.towers else None


def _commonest_pieces(texts: Iterable[np.ndarray], tokenizer: Tokenizer) -> list[int]:
    counts = Counter(piece for text in texts for piece in text[1:-1].tolist())
    counts.pop(tokenizer.sep, None)
    return sorted(piece for piece, _ in counts.most_common(_MOST_WORDS))


def _fresh_start(settings: ModelSettings) -> tuple[NetworkConfig, Tokenizer, dict[str, np.ndarray]]:
    if settings.towers:
        if settings.text_encoder or settings.vocab:
            problem = "model.towers brings its own text model and vocabulary"
            raise InputError(problem, remedy="Set model.text_encoder and model.vocab to null.")
        towers = open_towers(settings.towers)
        return on_towers(read_config(settings.config or "joint"), towers), towers.tokenizer, {}
    remedy = "Set model.init, or model.towers, or model.config with model.text_encoder."
    if not settings.config:
        raise InputError("no model to start from", remedy=remedy)
    config = read_config(settings.config).changed("model.network", **settings.network)
    if settings.text_encoder and settings.vocab:
        problem = "model.vocab is set, but model.text_encoder brings its own vocabulary"
        raise InputError(problem, remedy="Leave out one of them.")
    if settings.text_encoder:
        text = read_text_model(settings.text_encoder)
        weights, config = fit_text_model(text, config)
        return config, text.tokenizer, weights
    if not settings.vocab:
        raise InputError("no vocabulary", remedy="Set model.vocab or model.text_encoder.")
    tokenizer = WordPiece.read(settings.vocab, lower_case=config.lower_case)
    return config.changed(vocab_size=tokenizer.size), tokenizer, {}


def _without_unfit_heads(saved: Saved, model: ErnieVil) -> dict[str, np.ndarray]:
    """A head that is absent, or was trained for other answers or classes, starts afresh."""
    weights = saved.weights
    for head, layer in model.heads.items():
        prefix = f"heads.{head}."
        fits = all(
            prefix + name in weights and list(weights[prefix + name].shape) == list(value.shape)
            for name, value in layer.named_parameters()
        )
        if head in ("vqa", "classify", "table") and saved.card.answers is not None:
            fits = fits and list(saved.card.answers) == list(model.answers or ())
        if not fits and head == "vqa" and model.config.towers:
            # The rest of this head works through the answers' vectors, and so fits any list.
            own = tuple(prefix + name for name in ("output.", "answers", "usual_fit"))
            shapes = {prefix + name: list(x.shape) for name, x in layer.named_parameters()}
            weights = {
                name: array
                for name, array in weights.items()
                if not name.startswith(own) and shapes.get(name, [*array.shape]) == [*array.shape]
            }
        elif not fits and head == "reference":  # it is derived again
            weights = {name: x for name, x in weights.items() if not name.startswith(prefix)}
        elif not fits:
            logger.info(f"The {head} head starts from random weights.")
            weights = {
                name: array for name, array in weights.items() if not name.startswith(prefix)
            }
    return weights


def _check_vocabulary(tokenizer: Tokenizer, config: NetworkConfig, path: Path | None) -> None:
    if tokenizer.size > config.vocab_size:
        problem = f"the vocabulary has {tokenizer.size} tokens, the network {config.vocab_size}"
        raise InputError(problem, path, remedy="Use the vocabulary that came with the model.")
    if tokenizer.lower_case != config.lower_case:  # saved, it would read text unlike in training
        problem = f"the model was made with lower_case={str(tokenizer.lower_case).lower()}"
        raise InputError(problem, path, remedy="Remove model.network.lower_case.")
