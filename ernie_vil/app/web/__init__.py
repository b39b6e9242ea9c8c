"""`ernie-vil serve`: a page and a JSON API over an index and some models."""
