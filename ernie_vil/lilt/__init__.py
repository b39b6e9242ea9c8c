"""LiLT: a layout stream beside any BERT- or RoBERTa-shaped text model, to read forms."""

import ernie_vil.nn  # noqa: F401  (starts Paddle with tuned settings)
from ernie_vil.lilt.api import Model, join, load, read_pages, train
from ernie_vil.lilt.formats.pages import Page
from ernie_vil.lilt.results import Category, Entity, Form, Pair

__all__ = [
    "Category", "Entity", "Form", "Model", "Page", "Pair", "join", "load", "read_pages", "train",
]  # fmt: skip
