"""Pre-norm transformer layers over packed rows.

S rows hold N places in all, end to end: a class token, then the row's patches.
    x       [N, width]
    sizes   [S]   places in each row
    wanted  [W]   the places whose last states are needed; the last layer computes no others
"""

from itertools import pairwise

import numpy as np
import paddle
from paddle import Tensor

from ernie_vil.data.ragged import rows_of, starts_of
from ernie_vil.nn import kernels
from ernie_vil.nn.attention import Attention
from ernie_vil.nn.block import PreNormBlock
from ernie_vil.nn.layers import LayerNorm
from ernie_vil.nn.sequences import Sequences
from ernie_vil.nn.upload import upload
from ernie_vil.pixel.config import NetworkConfig

_CALL_COST = 60_000  # of one more call to attention on a CPU, in scores of one head


class Groups(list[Sequences]):
    """Rows of about one length, which attention pads together. No two share a row."""

    def split(self, x: Tensor) -> list[Tensor]:
        return paddle.split(x, [own.owner.shape[0] for own in self]) if len(self) > 1 else [x]


def take(x: Tensor, index: np.ndarray) -> Tensor:
    return kernels.take_rows(x, upload(index))


class GroupedAttention(Attention):
    def forward(  # type: ignore[override]
        self, x: Tensor, queries: Groups, source: Tensor, keys: Groups
    ) -> Tensor:
        sources = keys.split(source)
        asking = sources if x is source else queries.split(x)
        attended = list(map(super().forward, asking, queries, sources, keys))
        return paddle.concat(attended) if len(attended) > 1 else attended[0]


class Stack(paddle.nn.Layer):
    def __init__(self, config: NetworkConfig, *, decoder: bool = False) -> None:
        super().__init__()
        width, depth, heads, ffn_width = (
            getattr(config, f"decoder_{name}" if decoder else name)
            for name in (
                "hidden_size",
                "num_hidden_layers",
                "num_attention_heads",
                "intermediate_size",
            )
        )
        self.blocks = paddle.nn.LayerList(
            PreNormBlock(
                GroupedAttention(width, width, width, heads, config.attention_probs_dropout_prob),
                ffn_width,
                config.hidden_dropout_prob,
                epsilon=config.layer_norm_eps,
            )
            for _ in range(depth)
        )
        self.norm = LayerNorm(width, config.decoder_norm_eps if decoder else config.layer_norm_eps)

    def forward(self, x: Tensor, sizes: np.ndarray, wanted: np.ndarray) -> Tensor:
        """[W, width], in the order of `wanted`."""
        order = np.argsort(sizes, kind="stable")
        places = rows_of(sizes, order)
        x, sizes, wanted = take(x, places), sizes[order], np.argsort(places)[wanted]
        cuts = list(pairwise(_cuts(sizes) if kernels.on_cpu(x) else [0, len(sizes)]))
        rows = Groups(Sequences.of(sizes[start:end]) for start, end in cuts)
        *early, last = self.blocks
        for block in early:
            x = block(x, rows, rows)
        kept = np.union1d(wanted, starts_of(sizes))  # with class tokens, no row is empty
        counts = np.diff(np.searchsorted(kept, np.cumsum(sizes)), prepend=0)
        queries = Groups(Sequences.of(counts[start:end]) for start, end in cuts)
        x = last(x, queries, rows, upload(kept))
        return self.norm(take(x, np.searchsorted(kept, wanted)))


def _cuts(sizes: np.ndarray) -> list[int]:
    """Where to divide rising sizes, so that padding and further calls cost least together."""
    costs, starts = np.zeros(len(sizes) + 1), [0]
    for end, size in enumerate(sizes.tolist(), 1):
        options = costs[:end] + np.arange(end, 0, -1) * size**2 + _CALL_COST
        starts.append(int(options.argmin()))
        costs[end] = options[starts[-1]]
    cuts = [len(sizes)]
    while cuts[-1]:
        cuts.append(starts[cuts[-1]])
    return cuts[::-1]
