"""`ernie-vil serve`: a page and a JSON API over an index and some models."""

import ernie_vil.nn  # noqa: F401  (tunes the process before anything here imports Paddle)
