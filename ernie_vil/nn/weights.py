"""A Paddle layer's weights: strict loading, saving and initialisation."""

import hashlib
import logging
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import paddle
import safetensors
import safetensors.numpy

from ernie_vil.core.errors import InputError, list_some

logger = logging.getLogger(__name__)


def write_safetensors(layer: paddle.nn.Layer, path: Path) -> None:
    arrays = {name: to_numpy(weight) for name, weight in layer.named_parameters()}
    try:
        safetensors.numpy.save_file(arrays, path)
    except safetensors.SafetensorError as error:  # it hides a full disk behind its own type
        raise OSError(None, str(error), str(path)) from None


def to_numpy(tensor: paddle.Tensor) -> np.ndarray:
    """The tensor's values, sharing its memory when it is on the CPU."""
    if not tensor.place.is_cpu_place():
        return tensor.numpy()
    view = np.from_dlpack(tensor.detach())
    if view.flags.writeable:
        return view
    # NumPy 1, which PaddleNLP asks for, marks everything from DLPack read-only.
    interface = view.__array_interface__ | {"data": (view.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=view))


def weights_digest(layer: paddle.nn.Layer) -> str:
    digest = hashlib.sha256()
    for weight in layer.parameters():
        digest.update(to_numpy(weight).data)
    return digest.hexdigest()


def load_weights(
    layer: paddle.nn.Layer,
    arrays: Mapping[str, np.ndarray],
    source: str | Path,
    *,
    optional: Collection[str] = (),
    may_skip: tuple[str, ...] = (),
) -> None:
    """Copy `arrays` into the layer, like PyTorch's strict `load_state_dict`.

    Only parameters named in `optional` may be absent, and only arrays whose names start with
    one of `may_skip` may be left over.
    """
    check_weights(layer, arrays, source, optional, may_skip)
    for name, parameter in layer.named_parameters():
        if name in arrays:
            parameter.set_value(np.ascontiguousarray(arrays[name], np.float32))


def check_weights(
    layer: paddle.nn.Layer,
    arrays: Mapping[str, np.ndarray],
    source: str | Path,
    optional: Collection[str] = (),
    may_skip: tuple[str, ...] = (),
) -> None:
    parameters = dict(layer.named_parameters())
    if missing := [name for name in parameters if name not in arrays and name not in optional]:
        remedy = "Check that the configuration belongs to these weights, and that none was lost."
        raise InputError(f"missing weights: {list_some(missing)}", source, remedy=remedy)
    surplus = [name for name in arrays if name not in parameters]
    if unexpected := [name for name in surplus if not name.startswith(may_skip)]:
        problem = f"weights that the network has no place for: {list_some(unexpected)}"
        raise InputError(problem, source, remedy="Use the configuration that they were saved with.")
    if surplus:
        logger.info(f"{source}: tensors that are not used: {list_some(surplus)}")
    for name, parameter in parameters.items():
        if name not in arrays:
            continue
        if list(arrays[name].shape) != list(parameter.shape):
            raise InputError(
                f"{name} has shape {list(arrays[name].shape)}, expected {list(parameter.shape)}",
                source,
                remedy="Use the configuration that these weights were trained with.",
            )


def initialise(
    layer: paddle.nn.Layer, deviation: float, seed: int, *, skip: Collection[str] = ()
) -> None:
    """Draw matrices from a normal cut at two deviations. Each name has its own random stream."""
    for name, parameter in layer.named_parameters():
        if parameter.ndim < 2 or name in skip:
            continue
        random = np.random.default_rng([seed, zlib.crc32(name.encode())])
        values = random.standard_normal(int(np.prod(parameter.shape)), np.float32)
        outside = np.flatnonzero(np.abs(values) > 2)
        while len(outside):
            values[outside] = random.standard_normal(len(outside), np.float32)
            outside = outside[np.abs(values[outside]) > 2]
        values *= deviation
        parameter.set_value(values.reshape(parameter.shape))
