"""Layers over packed rows. Matrices start at zero: `nn.weights` loads or draws their values."""

import paddle
from paddle import Tensor
from paddle.nn.initializer import Constant

from ernie_vil.nn import kernels


class Linear(paddle.nn.Layer):
    def __init__(self, inputs: int, outputs: int, *, bias: bool = True) -> None:
        super().__init__()
        self.weight = self.create_parameter([inputs, outputs], default_initializer=Constant(0))
        self.bias = self.create_parameter([outputs], is_bias=True) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        return paddle.matmul(x, weight) if bias is None else kernels.linear(x, weight, bias)


class Scores(Linear):
    """A head's last layer. It predicts in float32: with bf16's eight bits, scores would tie."""

    def forward(self, x: Tensor) -> Tensor:
        is_half = x.dtype in (paddle.bfloat16, paddle.float16)
        if self.training or not (is_half or paddle.is_autocast_enabled()):
            return super().forward(x)
        with paddle.amp.auto_cast(enable=False):
            return super().forward(x.astype("float32"))


class LayerNorm(paddle.nn.Layer):
    def __init__(self, width: int, epsilon: float = 1e-5) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.weight = self.create_parameter([width], default_initializer=Constant(1))
        self.bias = self.create_parameter([width], is_bias=True)

    def forward(self, x: Tensor) -> Tensor:
        return kernels.layer_norm(x, self.weight, self.bias, self.epsilon)


class RMSNorm(paddle.nn.Layer):
    def __init__(self, width: int, epsilon: float = 1e-6) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.weight = self.create_parameter([width], default_initializer=Constant(1))

    def forward(self, x: Tensor) -> Tensor:
        return kernels.rms_norm(x, self.weight, self.epsilon)


class Embedding(paddle.nn.Layer):
    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.weight = self.create_parameter([count, width], default_initializer=Constant(0))

    def forward(self, ids: Tensor) -> Tensor:
        return paddle.nn.functional.embedding(ids, self.weight)


class MaskedWordHead(paddle.nn.Layer):
    """BERT's: states [N, inputs] to logits over the vocabulary, through the word embeddings."""

    def __init__(self, inputs: int, width: int, vocab_size: int, epsilon: float) -> None:
        super().__init__()
        self.transform = Linear(inputs, width)
        self.norm = LayerNorm(width, epsilon)
        self.bias = self.create_parameter([vocab_size], is_bias=True)

    def forward(self, states: Tensor, table: Tensor) -> Tensor:
        rows = self.norm(paddle.nn.functional.gelu(self.transform(states)))
        return kernels.linear(rows, table, self.bias, transposed=True)
