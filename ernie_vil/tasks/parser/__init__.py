"""Training the scene-graph parser."""

import ernie_vil.nn  # noqa: F401  (tunes the process before anything here imports Paddle)
