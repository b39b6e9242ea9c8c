"""Paddle 1.x ("Fluid") tensor files, as in the `params/` folder of the original's releases.

Little-endian: uint32 0; uint64 count of LoD levels; uint32 0; int32 n; n bytes of protobuf with
the data type (field 1) and the dimensions (field 2); the raw values.
"""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ernie_vil.core.errors import InputError

_HEADER = struct.Struct("<IQIi")
_TYPES = {4: "<f2", 5: "<f4", 6: "<f8"}
_TYPE_TAG, _DIMENSION_TAG = 1 << 3, 2 << 3
_REMEDY = "Download or unpack the checkpoint again."


def read_tensor(path: Path) -> np.ndarray:
    content = path.read_bytes()
    try:
        version, levels, tensor_version, size = _HEADER.unpack_from(content)
        if version or levels or tensor_version or not 0 < size < 256:
            raise ValueError
        start = _HEADER.size + size
        numbers = list(_varints(content[_HEADER.size : start]))
        fields = list(zip(numbers[::2], numbers[1::2], strict=True))
        dtype = np.dtype(_TYPES[dict(fields)[_TYPE_TAG]])
    except (struct.error, ValueError, KeyError):
        raise InputError("not a Fluid file of weights", path, remedy=_REMEDY) from None
    shape = [value for tag, value in fields if tag == _DIMENSION_TAG]
    expected, found = math.prod(shape) * dtype.itemsize, len(content) - start
    if found != expected:
        problem = f"a tensor of shape {shape} needs {expected:,} bytes, found {found:,}"
        raise InputError(problem, path, remedy=_REMEDY)
    return np.frombuffer(content, dtype, offset=start).reshape(shape)


def _varints(message: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in message:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0
