"""The parser's weights while they are trained."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import paddle
import paddle.nn.functional as F

from ernie_vil.core.errors import InputError
from ernie_vil.nn.dropout import dropout
from ernie_vil.nn.kernels import linear, take_rows
from ernie_vil.scene_graph.model import Lexicon, ParserModel
from ernie_vil.scene_graph.network import Operations, Reading, weight_shapes
from ernie_vil.tasks.parser.lstm import Lstm
from ernie_vil.tasks.parser.settings import NetworkSettings


class TrainedWeights(paddle.nn.Layer):
    """The network's weights, and the piece vectors: pretrained ones, projected and adjusted."""

    def __init__(
        self,
        settings: NetworkSettings,
        lexicon: Lexicon,
        pretrained: np.ndarray,
        tuned: Sequence[int],
        seed: int,
    ) -> None:
        super().__init__()
        self.settings, random = settings, np.random.default_rng(seed)
        centred = pretrained - pretrained.mean(0)
        self.pretrained = centred / centred.std()
        self.adjustment_of = np.zeros(len(pretrained), np.int64)  # row 0 is never used
        self.adjustment_of[list(tuned)] = np.arange(1, len(tuned) + 1)
        sizes = settings.word_width, settings.hidden, settings.layers
        shapes = weight_shapes(*sizes, len(lexicon.verbs), len(lexicon.links))
        self.network = {name: self._add(name, shape, random) for name, shape in shapes.items()}
        self._add("projection", (pretrained.shape[1], settings.word_width), random)
        self._add("adjustments", (len(tuned) + 1, settings.word_width), random)

    def _add(self, name: str, shape: tuple[int, ...], random: np.random.Generator) -> paddle.Tensor:
        values = random.normal(0, shape[0] ** -0.5 if len(shape) == 2 else 0, shape)
        start = paddle.nn.initializer.Assign(values.astype(np.float32))
        parameter = self.create_parameter(list(shape), default_initializer=start)
        return self.add_parameter(name.replace(".", "_"), parameter)

    def start_from(self, parser: ParserModel, lexicon: Lexicon) -> None:
        """Take over a trained parser's weights. The heads and names that it lacks stay new."""
        given = dict(parser.weights)
        for head, old, new in (
            ("name.verb", parser.lexicon.verbs, lexicon.verbs),
            ("name.link", parser.lexicon.links, lexicon.links),
        ):
            columns = [old.index(name) if name in old else -1 for name in new]
            for name in (f"{head}.weight", f"{head}.bias"):
                given[name] = given[name][..., columns] * (np.array(columns) >= 0)
        shapes = {name: tuple(weight.shape) for name, weight in self.network.items()}
        layers = [{name for name in each if name.startswith("lstm.")} for each in (given, shapes)]
        fits = layers[0] == layers[1] and all(shapes[name] == given[name].shape for name in given)
        if not fits or parser.lexicon.pieces != lexicon.pieces:
            problem = "has other sizes or word vectors than the recipe's network"
            remedy = "Set network.* as they were when it was trained."
            raise InputError(problem, self.settings.start, remedy=remedy)
        for name, values in given.items():
            self.network[name].set_value(values.astype(np.float32))
        # Its table is a projection but for the tuned pieces, so the rest give the projection back.
        tuned = self.adjustment_of > 0
        fitted = ~tuned if (~tuned).sum() > self.pretrained.shape[1] else slice(None)
        projection = np.linalg.lstsq(self.pretrained[fitted], parser.table[fitted], rcond=1e-4)[0]
        adjustments = np.zeros(self.adjustments.shape, np.float32)
        adjustments[self.adjustment_of[tuned]] = (parser.table - self.pretrained @ projection)[
            tuned
        ]
        self.projection.set_value(projection.astype(np.float32))
        self.adjustments.set_value(adjustments)

    def table(self, pieces: np.ndarray, withheld: float) -> paddle.Tensor:
        """The vectors of these pieces. A share go without adjustment, as unseen words will."""
        rows = self.adjustment_of[pieces]
        kept = paddle.to_tensor((rows > 0).astype(np.float32)[:, None])
        kept = dropout(kept, withheld).sign()
        adjustments = take_rows(self.adjustments, paddle.to_tensor(rows)) * kept
        return paddle.to_tensor(self.pretrained[pieces]) @ self.projection + adjustments

    def read(self, pieces: np.ndarray, cases: np.ndarray) -> Reading:
        distinct, rows = np.unique(pieces, return_inverse=True)
        rate = self.settings.dropout if self.training else 0
        operations = Operations(
            linear=linear,
            take=lambda x, rows: take_rows(x, paddle.to_tensor(np.ascontiguousarray(rows))),
            tanh=paddle.tanh,
            lstm=Lstm.apply,
            relu=F.relu,
            concat=paddle.concat,
            dropout=partial(dropout, rate=rate),
        )
        table = self.table(distinct, rate)
        return Reading(self.network, operations, table, rows.reshape(pieces.shape), cases)
