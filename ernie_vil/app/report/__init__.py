"""One self-contained HTML file about a run: its settings, curves, metrics and worst errors."""
