"""A state dict written by `torch.save`, read without PyTorch and without running its code.

The file is a zip archive: a pickle, whose tensors are views of flat storages, and one member for
each storage.
"""

import math
import zipfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core.errors import InputError
from ernie_vil.core.files import require_file
from ernie_vil.formats import safe_pickle
from ernie_vil.formats.weights import widen_bfloat16

_BFLOAT16 = "<u2"  # NumPy lacks the type, and PyTorch has no storage of unsigned 16-bit integers
_STORAGES = {
    "Float": "<f4", "Half": "<f2", "Double": "<f8", "BFloat16": _BFLOAT16,
    "Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?",
}  # fmt: skip
_REMEDY = "Download it again, or load it with Transformers and call save_pretrained."


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    """The tensors by name, read-only. Those in bfloat16 become float32."""
    try:
        with zipfile.ZipFile(require_file(path)) as archive:
            values = _unpickle(archive, path)
    except zipfile.BadZipFile:
        problem = "not a zip archive as PyTorch 1.6 and later write: it is cut short, or older"
        raise InputError(problem, path, remedy=_REMEDY) from None
    items = values.items() if isinstance(values, dict) else ()
    arrays = {str(name): value for name, value in items if isinstance(value, np.ndarray)}
    if not arrays:
        raise InputError("holds no tensors by name", path, remedy="Save the model's state_dict().")
    return arrays


def _unpickle(archive: zipfile.ZipFile, path: Path) -> Any:
    pickled = next((name for name in archive.namelist() if name.endswith("/data.pkl")), None)
    if pickled is None:
        raise InputError("a zip archive, but not one of torch.save", path, remedy=_REMEDY)
    # PyTorch does not compress, so this only stops an archive that would fill the memory.
    if sum(member.file_size for member in archive.infolist()) > 100 * path.stat().st_size:
        raise InputError("unpacks to over 100 times its size", path, remedy=_REMEDY)

    @cache  # tied weights share a storage
    def storage(key: str, dtype: str) -> np.ndarray:
        values = np.frombuffer(archive.read(f"{pickled.removesuffix('.pkl')}/{key}"), dtype)
        return widen_bfloat16(values) if dtype == _BFLOAT16 else values

    builders: safe_pickle.Builders = {
        **{f"torch.{kind}Storage": partial(str, dtype) for kind, dtype in _STORAGES.items()},
        "torch._utils._rebuild_tensor_v2": _view,
        "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
        "collections.OrderedDict": _StateDict,
        safe_pickle.PERSISTENT: lambda reference: storage(reference[2], reference[1]()),
    }
    return safe_pickle.loads(archive.read(pickled), path, "", builders)


def _view(storage: np.ndarray, offset: int, shape: Any, strides: Any, *_: object) -> np.ndarray:
    """The constructor checks that the view lies inside its storage."""
    if math.prod(shape) > max(storage.size, 1 << 24):
        raise ValueError("a tensor is larger than its storage")
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [x * size for x in strides])


class _StateDict(dict[Any, Any]):
    def __setstate__(self, _versions_of_layers: object) -> None:
        pass
