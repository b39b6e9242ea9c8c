"""Opening an ONNX graph in ONNX Runtime."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ernie_vil.core.runtime import thread_count

_CUDA = "CUDAExecutionProvider"


def open_session(
    graph: Path | bytes,
    constants: Mapping[str, np.ndarray] | None = None,
    *,
    threads: int | None = None,
    may_use_gpu: bool = False,
) -> Any:
    """A GPU needs the package onnxruntime-gpu. Operators that it lacks still run on the CPU."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it reports to its maker by default
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or thread_count()
    options.enable_mem_pattern = False  # it would plan again for every new shape
    # Each graph has its own threads, which must not spin while the next graph runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if constants:  # the session copies them
        arrays = map(np.ascontiguousarray, constants.values())
        values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays))
        options.add_external_initializers(list(constants), values)
    providers: list[Any] = ["CPUExecutionProvider"]
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if may_use_gpu and not hidden and _CUDA in onnxruntime.get_available_providers():
        own = os.environ.get("FLAGS_selected_gpus", "0")  # noqa: SIM112  (Paddle's, for this worker)
        providers.insert(0, (_CUDA, {"device_id": int(own.split(",")[0])}))
    return onnxruntime.InferenceSession(graph, options, providers)
