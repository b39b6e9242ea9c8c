"""One module for each task: its examples, layers, loss, predictions, scores and result file."""

from typing import Any

from ernie_vil.pixel.model.heads.answering import Answerer
from ernie_vil.pixel.model.heads.base import Head
from ernie_vil.pixel.model.heads.classifying import Classifier
from ernie_vil.pixel.model.heads.parsing import Parser
from ernie_vil.pixel.model.heads.reconstructing import Reconstructor
from ernie_vil.pixel.model.heads.tagging import Tagger

HEADS: dict[str, type[Head[Any, Any, Any]]] = {
    "pretrain": Reconstructor,
    "tag": Tagger,
    "classify": Classifier,
    "answer": Answerer,
    "parse": Parser,
}
