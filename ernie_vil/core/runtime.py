"""Thread, BLAS and allocator set-up. Paddle's defaults use about a quarter of a CPU."""

import ctypes
import math
import os
import platform
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

KEEP_MEMORY = "ERNIE_VIL_KEEP_MEMORY"
"""Commands set this to 1. A program that only calls the library keeps its own allocator."""
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_CGROUP = Path("/sys/fs/cgroup")
_MKL_KERNELS = {
    "7": {"avx512f", "avx512cd", "avx512dq", "avx512bw", "avx512vl"},
    "5": {"avx2", "fma"},
}


def core_count() -> int:
    """Cores that this process may run on, and that its container's quota pays for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_cpu_quotas()])


def _cpu_quotas() -> Iterator[int]:
    """In whole cores, under version 2 of Linux's control groups and under version 1."""
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # absent, or "max"
            words = [word for name in files for word in (_CGROUP / name).read_text().split()]
            quota, period = map(int, words)
            if quota > 0:
                yield math.ceil(quota / period)


def thread_count() -> int:
    """Compute threads: OMP_NUM_THREADS, or this process's share of the machine's cores."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return int(asked)
    return max(1, core_count() // int(os.environ.get("PADDLE_LOCAL_SIZE", "1")))


@contextmanager
def tuned_start() -> Iterator[int]:
    """Surround the first import of Paddle. Yields the number of threads that it should use."""
    threads = thread_count()
    if kernels := _mkl_kernels_for_amd():
        # Paddle's MKL otherwise takes a generic path on AMD, at half the speed or less.
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", kernels)
    # Idle threads spin for 200 ms by default, which starves data workers and other processes.
    os.environ.setdefault("KMP_BLOCKTIME", "1")
    os.environ.setdefault("GLOG_minloglevel", "2")
    if os.environ.get(KEEP_MEMORY) == "1":
        keep_freed_memory()
    # Paddle warns about any value but 1, and leaves its own behind for child processes.
    asked = os.environ.pop("OMP_NUM_THREADS", None)
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        yield threads
    finally:
        # Paddle takes SIGTERM over, and reports it as a crash.
        if on_sigterm is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)
        os.environ.pop("OMP_NUM_THREADS", None)
        if asked is not None:
            os.environ["OMP_NUM_THREADS"] = asked


def _mkl_kernels_for_amd() -> str | None:
    """MKL's number for the widest instructions of an AMD processor. It finds Intel's by itself."""
    cpuinfo = Path("/proc/cpuinfo")
    words = set(cpuinfo.read_text().split()) if cpuinfo.exists() else set()
    if "AuthenticAMD" not in words:
        return None
    return next((number for number, needs in _MKL_KERNELS.items() if needs <= words), None)


def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back, only to fault them in again for the next op."""
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    if "MALLOC_MMAP_MAX_" not in os.environ:
        mallopt(_M_MMAP_MAX, 0)
    if "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
