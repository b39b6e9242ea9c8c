"""Layers shared by every model. Importing this package starts Paddle with tuned settings."""

import warnings

import numpy  # noqa: F401  (its BLAS must read OMP_NUM_THREADS before that is hidden from Paddle)

from ernie_vil.core import runtime

with runtime.tuned_start() as _threads, warnings.catch_warnings():
    warnings.filterwarnings("ignore", message="No ccache found")
    import paddle

paddle.base.core.set_num_threads(_threads)
