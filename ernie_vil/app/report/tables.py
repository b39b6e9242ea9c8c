"""Metrics of any shape, as tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Mapping[str, Sequence[str]]


def tables(metrics: Mapping[str, Any], title: str = "") -> Iterator[Table]:
    """Groups that have the same figures share a table, with a row each."""
    alike: dict[tuple[str, ...], dict[str, Any]] = {}
    single = {}
    for name, value in metrics.items():
        if not isinstance(value, Mapping):
            single[name] = value
        elif name != "features" and value:
            alike.setdefault(tuple(value), {})[name] = value
    for groups in alike.values():
        if len(groups) > 1:
            yield grid(title, groups)
    if single:
        yield Table(title, [], {_words(name): [_shown(value)] for name, value in single.items()})
    for groups in alike.values():
        if len(groups) == 1:
            ((name, group),) = groups.items()
            yield from tables(group, f"{title} {_words(name)}".strip())


def grid(title: str, rows: Mapping[str, Mapping[str, Any]]) -> Table:
    rows = {name: _flat(row) for name, row in rows.items()}
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    cells = {_words(name): [_shown(row.get(c)) for c in columns] for name, row in rows.items()}
    return Table(title, list(map(_words, columns)), cells)


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            _flat(value, f"{prefix}{key} ") if isinstance(value, Mapping) else {prefix + key: value}
        )
    return flat


def _words(name: str) -> str:
    return name.replace("_", " ")


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " to ".join(map(_shown, value))
    if isinstance(value, float):
        return f"{value:,.2f}" if abs(value) >= 1 or not value else f"{value:.3g}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
