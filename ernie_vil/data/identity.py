"""What kind of features a file holds, or a model was trained on."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt, field_validator

from ernie_vil.core.errors import InputError
from ernie_vil.core.settings import Settings

TOWER_METHOD = "siglip-regions-1"
"""Change the number whenever the same settings and weights would give other features."""


class FeatureIdentity(Settings):
    extractor: dict[str, Any] | None = None
    """The networks and settings that made the features. None where the source does not say."""
    feature_size: PositiveInt
    """Values per region."""
    class_size: NonNegativeInt = 0
    """Classes that the detector tells apart. 0 where regions have none."""
    class_target: Literal["distribution", "top", "none"] = "none"
    """What is known of a region's class."""
    class_names: tuple[str, ...] | None = None
    """The classes' names by id, where known."""

    @field_validator("extractor")
    @classmethod
    def _as_saved(cls, extractor: dict[str, Any] | None) -> Any:
        return json.loads(json.dumps(extractor))  # so that a tuple equals the list it is saved as

    @property
    def from_tower(self) -> bool:
        """Whether a vision tower made the features. Then each photo also has a vector."""
        return (self.extractor or {}).get("method") == TOWER_METHOD

    def unnamed(self) -> "FeatureIdentity":
        """Without where the extractor's weights came from: their digests say which they are."""
        extractor = self.extractor and {k: v for k, v in self.extractor.items() if k != "names"}
        return self.model_copy(update={"extractor": extractor})

    def require_compatible(self, other: "FeatureIdentity", path: str | Path | None) -> None:
        """Refuse the features `other`, found at `path`, if they are known to differ from these."""
        remedy = "Use features from one extractor, with the same settings, throughout."
        if other.feature_size != self.feature_size:
            problem = f"features have {other.feature_size} values, expected {self.feature_size}"
            raise InputError(problem, path, remedy=remedy)
        ours, theirs = self.unnamed().extractor, other.unnamed().extractor
        if ours and theirs and self.from_tower and other.from_tower:
            # Cells and boxes are all embedded in the tower's one space.
            ours, theirs = ({"encoder_sha256": one["encoder_sha256"]} for one in (ours, theirs))
        if ours and theirs and ours != theirs:
            changes = differences(ours, theirs)
            problem = f"features come from another detector or extractor: {changes}"
            raise InputError(problem, path, remedy=remedy)


def require_readable_features(
    trained_on: FeatureIdentity | None, size: int, features: FeatureIdentity, path: Path
) -> None:
    """Refuse features that a model cannot read, or that come from another detector."""
    if trained_on is not None:
        trained_on.require_compatible(features, path)
    if features.feature_size != size:
        problem = f"features are {features.feature_size} wide; the model reads {size}"
        raise InputError(problem, path, remedy="Use the features that the model was trained on.")
    if trained_on is not None and trained_on.from_tower and not features.from_tower:
        remedy = "Make them with `ernie-vil extract --encoder` and the model's towers."
        raise InputError("these features are not from a vision tower", path, remedy=remedy)


def differences(expected: dict[str, Any], found: dict[str, Any]) -> str:
    return "; ".join(
        f"{key} is {found.get(key)!r:.200}, expected {expected.get(key)!r:.200}"
        for key in {**expected, **found}
        if found.get(key) != expected.get(key)
    )


def common_identity(parts: Sequence[tuple[Path, FeatureIdentity]]) -> FeatureIdentity:
    """What holds for all of several files: of their classes, as much as each one knows."""
    named = next((identity for _, identity in parts if identity.extractor), parts[0][1])
    for path, identity in parts:
        named.require_compatible(identity, path)
    if any(identity.class_size != named.class_size for _, identity in parts):
        return FeatureIdentity(extractor=named.extractor, feature_size=named.feature_size)
    if any(identity.class_target == "top" for _, identity in parts):
        return named.model_copy(update={"class_target": "top"})
    return named
