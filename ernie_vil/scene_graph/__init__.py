"""Scene graphs and the parser that finds them in captions."""
