"""SigLIP's two towers (Zhai et al. 2023), written once for every runtime.

B texts or photos, L tokens or patches, D channels, and R boxes in a photo.
    embedded    [B, L, D]           a text's rows of the word table, padded to the tower's length
    patches     [B, L, patch values]
    box_masks   [B, 1, R, L]        the logarithm of the share of each box that lies on each patch
    focus       [B, R, 1]           1 to pool as the tower was trained to, 0 to average the patches
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Protocol, TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Affine:
    """x @ matrix + bias."""

    matrix: np.ndarray
    bias: np.ndarray
    rounding: Literal["8 bits", "16 bits", "none"] = "8 bits"
    """How far a runtime that quantises may go with this layer."""

    def after_norm(self, gain: np.ndarray, shift: np.ndarray) -> "Affine":
        """This layer with the gain and shift of the LayerNorm before it folded in."""
        return Affine(gain[:, None] * self.matrix, self.bias + shift @ self.matrix)

    def reading(self, rotation: np.ndarray) -> "Affine":
        """The same layer for inputs that were multiplied by an orthogonal matrix."""
        return replace(self, matrix=rotation.T @ self.matrix)

    def writing(self, rotation: np.ndarray) -> "Affine":
        return Affine(self.matrix @ rotation, self.bias @ rotation)


class Block(NamedTuple):
    query: Affine
    key: Affine
    value: Affine
    output: Affine
    up: Affine
    down: Affine


@dataclass(frozen=True)
class Tower:
    """A tower's weights. Every LayerNorm's gain and shift are folded into the layers after it."""

    heads: int
    epsilon: float
    embed: Affine | None
    """What comes before the positions are added. Unrotated word rows need none."""
    positions: np.ndarray
    blocks: list[Block]
    head: Affine | Block
    """The text's projection, or the photo's attention pool, whose query reads `focus`."""


class Runtime(Protocol[T]):
    """The operations that the towers are made of, on tensors or on a graph's values."""

    def add(self, x: T, y: T | np.ndarray) -> T: ...

    def norm(self, x: T, width: int, epsilon: float) -> T:
        """LayerNorm with no gain and no shift."""

    def linear(self, x: T, layer: Affine) -> T:
        """A product that must keep the runtime's full precision."""

    def project(self, normed: T, *layers: Affine) -> list[T]:
        """Products with the result of `norm`. This and the next two may be quantised."""

    def attend(self, query: T, key: T, value: T, heads: int, mask: T | None = None) -> T: ...

    def merge_heads(self, attended: T, layer: Affine) -> T: ...

    def gelu_then(self, x: T, layer: Affine) -> T: ...


def text_tower(run: Runtime[T], tower: Tower, embedded: T) -> T:
    """[B, L, output size]. The last position's row is the text's vector."""
    assert isinstance(tower.head, Affine)
    return run.project(_encode(run, tower, embedded), tower.head)[0]


def vision_tower(run: Runtime[T], tower: Tower, patches: T, box_masks: T, focus: T) -> T:
    """[B, R, D]: the attention pool, held to each box. Over all patches it is the photo's."""
    pool = tower.head
    assert isinstance(pool, Block)
    key, value = run.project(_encode(run, tower, patches), pool.key, pool.value)
    query = run.linear(focus, pool.query)
    x = run.linear(run.attend(query, key, value, tower.heads, box_masks), pool.output)
    hidden = run.linear(run.norm(x, len(pool.output.bias), tower.epsilon), pool.up)
    return run.add(x, run.gelu_then(hidden, pool.down))


def _encode(run: Runtime[T], tower: Tower, x: T) -> T:
    width, epsilon = tower.positions.shape[1], tower.epsilon
    x = run.add(run.linear(x, tower.embed) if tower.embed else x, tower.positions)
    for block in tower.blocks:
        query, key, value = run.project(run.norm(x, width, epsilon), *block[:3])
        x = run.add(x, run.merge_heads(run.attend(query, key, value, tower.heads), block.output))
        (hidden,) = run.project(run.norm(x, width, epsilon), block.up)
        x = run.add(x, run.gelu_then(hidden, block.down))
    return run.norm(x, width, epsilon)


def read_tower(
    weights: Mapping[str, np.ndarray], side: str, layers: int, heads: int, epsilon: float
) -> Tower:
    """The `text` or `vision` tower of a checkpoint with Transformers' names."""

    def array(name: str) -> np.ndarray:
        return np.asarray(weights[f"{side}_model.{name}"], np.float32)

    def affine(name: str, norm: str | None = None) -> Affine:
        return normed(Affine(array(f"{name}.weight").T, array(f"{name}.bias")), norm)

    def normed(layer: Affine, norm: str | None) -> Affine:
        return layer.after_norm(array(f"{norm}.weight"), array(f"{norm}.bias")) if norm else layer

    blocks = [
        Block(
            query=affine(f"{at}.self_attn.q_proj", f"{at}.layer_norm1"),
            key=affine(f"{at}.self_attn.k_proj", f"{at}.layer_norm1"),
            value=affine(f"{at}.self_attn.v_proj", f"{at}.layer_norm1"),
            output=affine(f"{at}.self_attn.out_proj"),
            up=affine(f"{at}.mlp.fc1", f"{at}.layer_norm2"),
            down=affine(f"{at}.mlp.fc2"),
        )
        for at in (f"encoder.layers.{number}" for number in range(layers))
    ]
    positions = array("embeddings.position_embedding.weight")
    if side == "text":
        return Tower(heads, epsilon, None, positions, blocks, affine("head", "final_layer_norm"))
    kernel = array("embeddings.patch_embedding.weight").transpose(2, 3, 1, 0)
    embed = Affine(kernel.reshape(-1, kernel.shape[3]), array("embeddings.patch_embedding.bias"))
    matrices, biases = (
        np.split(array(f"head.attention.in_proj_{x}"), 3) for x in ("weight", "bias")
    )
    query, key, value = (Affine(m.T, b) for m, b in zip(matrices, biases, strict=True))
    probe = array("head.probe")[0] @ query.matrix + query.bias
    pool = Block(
        Affine(probe, np.zeros_like(query.bias)),
        normed(key, "post_layernorm"),
        normed(value, "post_layernorm"),
        affine("head.attention.out_proj"),
        affine("head.mlp.fc1", "head.layernorm"),
        affine("head.mlp.fc2"),
    )
    return Tower(heads, epsilon, embed, positions, blocks, pool)
