"""The device in use, its precision, and whether the right Paddle build is installed."""

import functools
import importlib.metadata
import logging
import os
import shutil
import subprocess
from contextlib import AbstractContextManager, nullcontext

import paddle

from ernie_vil.core.errors import InputError
from ernie_vil.engine.settings import Precision

logger = logging.getLogger(__name__)


def gpu_count() -> int:
    """GPUs that Paddle can use."""
    return paddle.device.cuda.device_count() if paddle.is_compiled_with_cuda() else 0


def on_gpu() -> bool:
    return paddle.get_device().startswith("gpu")


def resolve_precision(precision: Precision) -> Precision:
    """Replace `auto`. Tensor cores have fp16 from compute capability 7, and bf16 from 8."""
    if not on_gpu():
        return "float32" if precision == "auto" else precision
    capability = paddle.device.cuda.get_device_capability()[0]
    if precision == "auto":
        return "bf16" if capability >= 8 else "fp16" if capability == 7 else "float32"
    if precision == "bf16" and capability < 8:
        raise InputError("this GPU has no bf16", remedy="Set train.precision=auto.")
    return precision


def autocast(precision: Precision) -> AbstractContextManager[object]:
    """Mixed precision for a forward pass. Weights stay float32, and so does all work on a CPU."""
    precision = resolve_precision(precision)
    if precision == "float32" or not on_gpu():
        return nullcontext()
    return paddle.amp.auto_cast(level="O1", dtype="bfloat16" if precision == "bf16" else "float16")


def nvidia_gpus() -> list[str]:
    """Name, memory and driver of each GPU in the machine, whatever Paddle can use."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return answer.stdout.strip().splitlines()


def build_problem() -> str | None:
    """Why this installation would leave a GPU idle, with the remedy."""
    remedy = "Run `sh scripts/install_gpu.sh`."
    builds = ("paddlepaddle", "paddlepaddle-gpu")
    if all(any(importlib.metadata.distributions(name=name)) for name in builds):
        both = "paddlepaddle and paddlepaddle-gpu are both installed"
        return f"{both}, and overwrite each other's files. {remedy}"
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or gpu_count() or not nvidia_gpus():
        return None
    if paddle.is_compiled_with_cuda():
        return "Paddle cannot use this machine's GPU. Check the driver and CUDA_VISIBLE_DEVICES."
    return f"This machine has an NVIDIA GPU, but Paddle's CPU build is installed. {remedy}"


@functools.cache
def warn_of_wrong_build() -> None:
    if problem := build_problem():
        logger.warning("warning: %s", problem)
