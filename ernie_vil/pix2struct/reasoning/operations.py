"""All that a generated program can call. None of it reaches a file, a module or an attribute.

A call that could turn small arguments into a huge result checks its size first.
"""

import ast
import math
import operator
import re
import statistics
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

MAX_SIZE = 10_000
"""Of one value with all that it holds: items, characters, and bytes of whole numbers."""

Operation = Callable[..., Any]


class ProgramError(Exception):
    """A program failed, went past a limit, or used something that is not offered."""


def require_size(size: float) -> None:
    if size > MAX_SIZE:
        raise ProgramError(f"a value is larger than the limit of {MAX_SIZE:,} items")


def formatted(value: Any, specification: str = "") -> str:
    if re.search(r"\d{3}", specification):
        raise ProgramError("a format asks for more than 99 places")
    return format(value, specification)


def _multiply(left: Any, right: Any) -> Any:
    for sequence, times in ((left, right), (right, left)):
        if isinstance(sequence, str | list | tuple) and isinstance(times, int):
            require_size(len(sequence) * times)
    return left * right


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int):
        require_size(base.bit_length() * exponent // 8)
    return base**exponent


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        raise ProgramError("formatting with % is not offered")
    return left % right


def _round(number: Any, ndigits: int | None = None, *, decimals: int | None = None) -> Any:
    digits = ndigits if decimals is None else decimals  # NumPy's name
    require_size(abs(digits or 0))
    return round(number, digits)


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    require_size(len(numbers))
    return list(numbers)


def _join(separator: str, parts: Any) -> str:
    require_size(len(separator) * len(parts))
    return separator.join(parts)


def _replace(text: str, old: str, new: str) -> str:
    require_size(text.count(old) * len(new))
    return text.replace(old, new)


def _listed(function: Callable[..., Iterable[Any]]) -> Operation:
    """Lazy values would hide their size, so there are none."""
    return lambda *arguments, **options: list(function(*arguments, **options))


def _named(owner: object, names: str) -> dict[str, Operation]:
    return {name: getattr(owner, name) for name in names.split()}


OPERATORS: dict[type[ast.AST], Operation] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _remainder,
    ast.Pow: _power,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
}

FUNCTIONS: dict[str, Operation] = {
    **{f.__name__: f for f in (abs, all, any, divmod, len, max, min, sorted, sum)},
    **{kind.__name__: kind for kind in (bool, dict, float, int, list, set, str, tuple)},
    **{kind.__name__: _listed(kind) for kind in (enumerate, filter, map, reversed, zip)},
    "format": formatted,
    "next": lambda items, *default: next(iter(items), *default),
    "pow": _power,
    "range": _range,
    "round": _round,
}

METHODS: dict[type, dict[str, Operation]] = {
    str: {
        **_named(str, "lower upper title strip lstrip rstrip split splitlines"),
        **_named(str, "startswith endswith isdigit count index find"),
        "join": _join,
        "replace": _replace,
    },
    list: _named(list, "append extend insert pop remove sort reverse copy count index"),
    tuple: _named(tuple, "count index"),
    set: _named(set, "add discard union intersection difference"),
    dict: {
        **_named(dict, "get pop setdefault update copy"),
        **{name: _listed(view) for name, view in _named(dict, "keys values items").items()},
    },
}

MODULES: dict[str, dict[str, Operation]] = {
    "math": _named(math, "ceil floor sqrt exp log log10 fabs fsum pow isclose isnan")
    | {"prod": lambda values: reduce(_multiply, values, 1)},
    "statistics": _named(statistics, "mean median mode multimode stdev pstdev variance"),
    "numpy": {
        **{name: FUNCTIONS[name] for name in ("abs", "max", "min", "round", "sum")},
        "mean": statistics.fmean,
        "average": statistics.fmean,
        "median": statistics.median,
        "argmax": lambda values: values.index(max(values)),
        "argmin": lambda values: values.index(min(values)),
    },
}
