"""Typed settings, read from YAML and `key=value` overrides."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from ernie_vil.core.errors import InputError, suggest
from ernie_vil.core.files import read_text

MAX_BYTES = 1 << 18
MAX_DEPTH = 20

T = TypeVar("T")
S = TypeVar("S", bound=BaseModel)
Share = Annotated[float, Field(ge=0, le=1)]
DropoutRate = Annotated[float, Field(ge=0, lt=1)]
OneOrMore = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


class _UnknownKeyError(ValueError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        super().__init__(key)
        self.key, self.remedy = key, suggest(key, known)


class Settings(BaseModel):
    """Base of every group of settings. Document each field with a string below it."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise _UnknownKeyError(str(key), cls.model_fields)
        return given


def validate(kind: type[S], values: object, source: str | Path | None) -> S:
    """Build settings from plain values, naming `source` and the key when one is wrong."""
    try:
        return kind.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
        place = [str(part) for part in error["loc"]]
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, _UnknownKeyError):
            problem = f"unknown setting {'.'.join([*place, cause.key])}"
            raise InputError(problem, source, remedy=cause.remedy) from None
        key = ".".join(place) or "settings"
        if error["type"] == "missing":
            raise InputError(f"{key} is not set", source, remedy=f"Add {key}.") from None
        problem = f"{key}: {cause or error['msg']}"
        if not isinstance(error["input"], Mapping):
            problem += f", found {error['input']!r}"
        raise InputError(problem, source, remedy=f"Correct {key}.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    values = _parse_yaml(read_text(path, max_bytes=MAX_BYTES), path)
    if not isinstance(values, dict):
        raise InputError("holds no settings", path, remedy="Write one `key: value` a line.")
    return values


def with_overrides(values: Mapping[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    """Apply `train.steps=100` style overrides. Values are YAML, so lists are `[a,b]`."""
    result = dict(values)
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key:
            remedy = "Write each setting as key=value, such as train.steps=100."
            raise InputError(f"cannot read the setting {override!r}", remedy=remedy)
        # Anything but a list, a mapping or null stays text until its field's type converts it.
        structured = text.startswith(("[", "{")) or text == "null"
        value: Any = _parse_yaml(text, override) if structured else text
        for part in reversed(key.split(".")):
            value = {part: value}
        result = merged(result, value)
    return result


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, group by group."""
    result = dict(base)
    for key, value in changes.items():
        both_groups = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both_groups else value
    return result


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str, source: str | Path) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise yaml.YAMLError(f"nested deeper than {MAX_DEPTH} levels")
            if isinstance(event, yaml.AliasEvent):  # a few aliases can expand to gigabytes
                raise yaml.YAMLError("aliases (*name) are not supported")
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"not valid YAML: {getattr(error, 'problem', None) or error}"
        remedy = "Write one `key: value` a line, and indent with spaces."
        raise InputError(problem, source, mark.line + 1 if mark else None, remedy) from None
