"""Visual question answering: a classifier over a list of answers."""
