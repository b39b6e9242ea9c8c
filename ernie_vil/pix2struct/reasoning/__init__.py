"""Questions about a chart: its table goes to a language model, whose replies vote."""
