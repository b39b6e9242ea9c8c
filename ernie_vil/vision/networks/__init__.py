"""DETR and DINOv2 in Paddle, for inference."""

import ernie_vil.nn  # noqa: F401  (tunes the process before anything here imports Paddle)
