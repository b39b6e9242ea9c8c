"""Other people's pickles, read without running their code: plain data and NumPy arrays only.

NumPy's own unpickling trusts what it is given, so arrays are rebuilt here from checked parts.
"""

import gzip
import io
import pickle
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import open_bytes

# Python 2 has one type for text and bytes. This decoding suits text and can be undone for bytes.
_PYTHON_2_TEXT = ("utf-8", "surrogateescape")

Builders = Mapping[str, Callable[..., Any]]
PERSISTENT = "persistent id"


def is_pickle(path: Path) -> bool:
    return path.suffix.lower() in (".p", ".pkl", ".pickle")


def load_pickle(path: Path) -> Any:
    with open_bytes(path) as file:
        return _load(file, path, "")


def loads(content: bytes, path: Path, place: str, builders: Builders | None = None) -> Any:
    """Unpickle one record of the file `path`. `place` names it in messages, as in `key 17`.

    `builders` stand in for further names. The one under `PERSISTENT` resolves persistent ids.
    """
    return _load(io.BytesIO(content), path, f"{place}: " if place else "", builders)


def _load(file: BinaryIO, path: Path, place: str, builders: Builders | None = None) -> Any:
    unpickler = _Unpickler(file, encoding=_PYTHON_2_TEXT[0], errors=_PYTHON_2_TEXT[1])
    unpickler.builders = {**_ALLOWED, **builders} if builders else _ALLOWED
    try:
        value = unpickler.load()
        return _with_arrays(value, {}) if unpickler.met_numpy else value
    except _ForbiddenNameError as name:
        problem = f"{place}the pickle names {name}, which is neither plain data nor an array"
        remedy = "It was not run. Save it again as lists, dicts, strings, numbers and NumPy arrays."
        raise InputError(problem, path, remedy=remedy) from None
    except Exception as error:  # a damaged pickle can raise nearly any type
        if isinstance(error, OSError) and not isinstance(error, gzip.BadGzipFile):
            raise
        problem = f"{place}not a whole pickle ({str(error)[:200] or type(error).__name__})"
        raise InputError(problem, path, remedy="Download or copy the file again.") from None


class _ForbiddenNameError(Exception):
    pass


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufcSUO]\d+", code):
            raise _ForbiddenNameError(f"the NumPy type {code}")
        self.value = np.dtype("O" if code[0] == "O" else code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.value = self.value.newbyteorder(state[1])


class _Array:
    """Stands for an array until loading ends, since a pickle fills an array after making it."""

    def __init__(self, *_: object) -> None:
        self.value = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, column_major, content = state[-4:]
        self.value = _from_buffer(content, dtype, shape, "F" if column_major else "C")


def _from_buffer(
    content: Any, dtype: _Dtype, shape: Any, order: Any, axes: Any = None
) -> np.ndarray:
    if dtype.value.hasobject:
        return np.fromiter(content, object).reshape(shape)
    if isinstance(content, str):
        content = content.encode(*_PYTHON_2_TEXT)
    values = np.frombuffer(content, dtype.value).copy()
    if axes is not None:
        return values.reshape(shape).transpose(axes)
    return values.reshape(shape, order=order)


def _scalar(dtype: _Dtype, content: Any) -> Any:
    return _from_buffer(content, dtype, (), "C")[()] if content else dtype.value.type()


def _bytes(text: str = "", _encoding: str = "latin1") -> bytes:
    """How Python 3 writes bytes at protocols up to 2."""
    return text.encode("latin1")


_ALLOWED: dict[str, Callable[..., Any]] = {
    "_codecs.encode": _bytes,
    "builtins.bytes": _bytes,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "collections.OrderedDict": dict,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
}


class _Unpickler(pickle.Unpickler):
    met_numpy = False
    builders: Builders

    def persistent_load(self, reference: Any) -> Any:
        if PERSISTENT not in self.builders:
            raise _ForbiddenNameError("an object outside the file")
        return self.builders[PERSISTENT](reference)

    def find_class(self, module: str, name: str) -> Any:
        spelling = module.replace("__builtin__", "builtins").replace("numpy._core", "numpy.core")
        build = self.builders.get(f"{spelling}.{name}")
        if build is None:
            raise _ForbiddenNameError(f"{module}.{name}")
        self.met_numpy |= module.startswith("numpy")
        return lambda *arguments: build(*arguments)  # a pickle can set attributes on what it gets


def _with_arrays(value: Any, done: dict[int, Any]) -> Any:
    """`value` with each stand-in replaced. `done` keeps shared parts from being walked twice."""
    if isinstance(value, _Array | _Dtype):
        return _with_arrays(value.value, done)
    if id(value) in done:
        return done[id(value)]
    result: Any
    if isinstance(value, dict):
        result = {key: _with_arrays(item, done) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        result = type(value)(_with_arrays(item, done) for item in value)
    elif isinstance(value, np.ndarray) and value.dtype.hasobject:
        items = (_with_arrays(item, done) for item in value.flat)
        result = np.fromiter(items, object).reshape(value.shape)
    else:
        return value
    done[id(value)] = result
    return result
