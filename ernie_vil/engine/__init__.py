"""The one trainer: optimiser, checkpoints, processes and logs."""

import ernie_vil.nn  # noqa: F401  (tunes the process before anything here imports Paddle)
