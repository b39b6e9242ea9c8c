"""The network's sizes, under the names of the original's configuration files."""

from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import read_json
from ernie_vil.core.settings import MAX_BYTES, Settings, Share, validate
from ernie_vil.core.shipped import shipped_or_local
from ernie_vil.towers.reference import TowerReference

# The released files carry these, and nothing reads them.
_INERT_KEYS = ("class_attr_size", "co_intermediate_size", "task_type_vocab_size", "type_vocab_size")


class NetworkConfig(Settings):
    towers: TowerReference | None = None
    """The frozen SigLIP towers below both streams. `model.towers` sets it."""
    words: tuple[int, ...] = ()
    """With towers, the word pieces that masked-word prediction chooses among."""
    vocab_size: PositiveInt
    """Rows of the word table. A new model takes it from its vocabulary."""
    max_position_embeddings: PositiveInt = 512
    """The most tokens in a text."""
    sent_type_vocab_size: PositiveInt = 4
    """Rows of the segment table."""
    hidden_size: PositiveInt
    """Width of the text stream. Its feed-forward layers are four times as wide."""
    num_hidden_layers: PositiveInt
    """Text layers. As in the original, the last that runs is the last `t_biattention_id`."""
    num_attention_heads: PositiveInt
    """Heads of a text layer."""
    hidden_act: Literal["gelu", "relu"] = "gelu"
    text_norm_epsilon: PositiveFloat = 1e-5
    """LayerNorm epsilon of the text stream, taken from the model that it started from."""
    lower_case: bool = True
    """Whether text loses its capitals and accents."""

    feature_size: PositiveInt = 2048
    """Values of a region's feature. A new model takes it from its features."""
    v_hidden_size: PositiveInt
    """Width of the region stream."""
    v_num_attention_heads: PositiveInt
    """Heads of a region layer."""
    v_intermediate_size: PositiveInt
    """Width of the region stream's feed-forward layers."""

    co_hidden_size: PositiveInt
    """Width of a co-layer's attention, and of the pooled vectors."""
    co_num_attention_heads: PositiveInt
    """Heads of a co-layer."""
    t_biattention_id: tuple[int, ...]
    """Co-layer i runs just before text layer `t_biattention_id[i]`."""
    v_biattention_id: tuple[int, ...]
    """Co-layer i runs just before region layer `v_biattention_id[i]`."""

    hidden_dropout_prob: Share = 0.1
    """Dropout on embeddings and on each block's two outputs."""
    attention_probs_dropout_prob: Share = 0.1
    """Dropout on attention weights."""
    initializer_range: PositiveFloat = 0.02
    """The standard deviation of new weight matrices."""

    class_size: PositiveInt = 1601
    """Outputs of the masked-region head: the detector's classes, or else the feature's size."""
    answer_count: PositiveInt = 3129
    """Outputs of the VQA head, or of a table task's."""
    answer_hidden_size: PositiveInt = 2048
    """Width of the VQA head's hidden layer."""
    photos_per_text: PositiveInt = 1
    """Photos that a table task's head judges together. `table.photos` sets it."""
    fusion: Literal["mul", "sum"] = "mul"
    """How the two pooled vectors are joined."""
    contrast_size: PositiveInt = 512
    """Width of the contrastive heads' vectors. With towers, the rank of their adapters."""
    contrast_temperature: PositiveFloat = 0.05
    """What the cosine of a caption's and a photo's vectors is divided by."""
    match_weight: PositiveFloat = 1.0
    """With contrastive heads, a score is similarity / temperature + match_weight * logit."""
    match_limit: PositiveFloat | None = None
    """When predicting, the most that the co-layers may add to a score. Pretraining with false
    captions teaches them to raise clearly wrong pairs to one level, which would hide how wrong."""
    region_slots: PositiveInt | None = None
    """The `data.max_regions` of training. VQA and referring expressions set it."""
    boxes_compete: bool = False
    """Whether boxes are scored by a softmax. `refcoco.loss` sets it."""
    reference_captions: NonNegativeInt = 0
    """Caption vectors that the model keeps. Retrieval fine-tuning sets it."""

    @model_validator(mode="before")
    @classmethod
    def _drop_inert_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if key not in _INERT_KEYS}

    @model_validator(mode="after")
    def _check_shape(self) -> "NetworkConfig":
        for prefix in ("", "v_", "co_"):
            if getattr(self, f"{prefix}hidden_size") % getattr(
                self, f"{prefix}num_attention_heads"
            ):
                raise ValueError(f"{prefix}num_attention_heads must divide {prefix}hidden_size")
        meetings = self.t_biattention_id, self.v_biattention_id
        if not (meetings[0] or self.towers) or len(meetings[0]) != len(meetings[1]):
            raise ValueError("t_biattention_id and v_biattention_id must be equally long")
        if any(a > b for ids in meetings for a, b in pairwise((0, *ids))):
            raise ValueError("t_biattention_id and v_biattention_id must count up from 0")
        return self

    @property
    def has_joint_part(self) -> bool:
        """False for the towers alone, which have no co-layers."""
        return bool(self.t_biattention_id)

    @property
    def vector_width(self) -> int:
        """Width of the vectors that the contrastive heads give."""
        return self.towers.width if self.towers else self.contrast_size

    def changed(self, source: str | Path | None = None, **changes: Any) -> "NetworkConfig":
        return validate(NetworkConfig, {**self.model_dump(), **changes}, source)


def read_config(name: str | Path) -> NetworkConfig:
    """A JSON file, or the name of a shipped size: tiny, small, base, large or joint."""
    path = Path(name)
    if not path.suffix and len(path.parts) == 1:
        path = shipped_or_local(Path(f"conf/ernie_vil_{name}.json"))
    if not path.is_file():
        remedy = "Give a JSON file, or one of tiny, small, base, large and joint."
        raise InputError("no such network configuration", name, remedy=remedy)
    return validate(NetworkConfig, read_json(path, max_bytes=MAX_BYTES), path)
