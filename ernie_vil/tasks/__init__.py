"""What the trainer trains. Each task owns its examples, loss and predictions."""

import ernie_vil.nn  # noqa: F401  (tunes the process before anything here imports Paddle)
