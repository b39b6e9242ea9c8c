"""What people do with a trained model: the Python API, search, reports and the web page."""

import ernie_vil.nn  # noqa: F401  (tunes the process before anything here imports Paddle)
