"""The two-stream encoder, its heads and its folders."""

import ernie_vil.nn  # noqa: F401  (tunes the process before anything here imports Paddle)
