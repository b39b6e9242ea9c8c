"""Named weights as NumPy arrays: reading safetensors, and converting other people's names."""

import json
import logging
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import safetensors

from ernie_vil.core.errors import InputError, list_some
from ernie_vil.core.files import require_file

logger = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]

_DTYPES = {
    "F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?",
    "I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1",
    "U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "u1",
}  # fmt: skip
_BUFFERS = ("*position_ids", "*num_batches_tracked")  # PyTorch saves them, but they are no weights


def map_safetensors(path: Path) -> Arrays:
    """Read-only views of the file, which is read as they are used. bfloat16 becomes float32."""
    try:
        with safetensors.safe_open(require_file(path), "numpy"):
            pass  # opening checks the header, and that the tensors fill the file
    except safetensors.SafetensorError as error:
        remedy = "Download or copy it again."
        raise InputError(f"cannot read the weights ({error})", path, remedy=remedy) from None
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int(content[:8].view("<u8")[0])
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    arrays = {}
    for name, entry in header.items():
        if entry["dtype"] not in _DTYPES:
            remedy = "Use weights in float32, float16 or bfloat16."
            raise InputError(f"{name} is stored as {entry['dtype']}", path, remedy=remedy)
        first, last = entry["data_offsets"]
        values = content[start + first : start + last].view(_DTYPES[entry["dtype"]])
        if entry["dtype"] == "BF16":
            values = widen_bfloat16(values)
        arrays[name] = values.reshape(entry["shape"])
    return arrays


def read_safetensors(path: Path) -> Arrays:
    """The arrays in memory of their own."""
    return {name: array.copy() for name, array in map_safetensors(path).items()}


def widen_bfloat16(bits: np.ndarray) -> np.ndarray:
    """NumPy lacks bfloat16, which is the upper half of a float32."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


class Weights(dict[str, np.ndarray]):
    """The arrays of one checkpoint. `weights[name]` is float32, and an error if it is absent.

    It remembers which were taken, so that `report_unused` can list the others.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray], path: Path) -> None:
        super().__init__(arrays)
        self.path = path
        self._taken: set[str] = set()

    def __getitem__(self, name: str) -> np.ndarray:
        return self.mapped(name).astype(np.float32, copy=False)

    def mapped(self, name: str) -> np.ndarray:
        """In its stored precision, for a table of which only some rows are read."""
        if name not in self:
            remedy = "Check that config.json belongs to these weights, or download them again."
            raise InputError(f"has no weight {name}", self.path, remedy=remedy)
        array = super().__getitem__(name)
        if array.dtype.kind != "f":
            remedy = "Use weights that were saved in float32 or float16."
            raise InputError(f"{name} is stored as {array.dtype}", self.path, remedy=remedy)
        self._taken.add(name)
        return array

    def renamed(self, rename: Callable[[str], str]) -> "Weights":
        return Weights({rename(name): array for name, array in self.items()}, self.path)

    def linear(self, name: str, *, bias: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """A layer's weight as it is stored, and its bias. A layer without `bias` gets zeros."""
        weight = self[f"{name}.weight"]
        return weight, self[f"{name}.bias"] if bias else np.zeros(len(weight), np.float32)

    def layers(self, names: Mapping[str, str], *, transposed: bool = True) -> Arrays:
        """Weights and biases of linear layers and norms, by a table of {our name: their name}.

        Our matrices are [inputs, outputs]; PyTorch's are `transposed`.
        """
        arrays = {}
        for ours, theirs in names.items():
            weight, arrays[f"{ours}.bias"] = self.linear(theirs)
            arrays[f"{ours}.weight"] = weight.T if transposed else weight
        return arrays

    def report_unused(self, *expected: str) -> None:
        """Log the tensors that nothing took, except those that match an `expected` pattern."""
        unused = [
            name
            for name in self
            if name not in self._taken
            and not any(fnmatchcase(name, pattern) for pattern in (*_BUFFERS, *expected))
        ]
        if unused:
            logger.info(f"{self.path}: tensors that are not used: {list_some(unused, 10)}")
