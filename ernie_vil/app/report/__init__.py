"""One self-contained HTML file about a run: its settings, curves, metrics and worst errors."""

import ernie_vil.nn  # noqa: F401  (tunes the process before anything here imports Paddle)
