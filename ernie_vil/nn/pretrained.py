"""Reading and writing a whole model of any family: its card, its weights and its processor."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import paddle

from ernie_vil.core.model_folder import WEIGHTS, BaseCard, find_model, is_ours
from ernie_vil.formats.weights import Arrays, map_safetensors
from ernie_vil.nn.weights import load_weights, write_safetensors

Card = TypeVar("Card", bound=BaseCard)
Processor = TypeVar("Processor")
Network = TypeVar("Network", bound=paddle.nn.Layer)


@dataclass(frozen=True)
class Pretrained(Generic[Card, Processor]):
    """A model as it was read, before a network is built for it."""

    folder: Path
    card: Card
    processor: Processor
    """What prepares its inputs, such as a tokenizer or fonts."""
    weights: Arrays
    """Under our names, with matrices as [inputs, outputs]."""

    def load_into(self, network: Network) -> Network:
        """The network, with these weights and in eval mode."""
        load_weights(network, self.weights, self.folder)
        network.eval()
        return network


def read_pretrained(
    name: str | os.PathLike,
    card_type: type[Card],
    read_processor: Callable[[Card, Path], Processor],
    convert: Callable[[str], Pretrained[Card, Processor]],
) -> Pretrained[Card, Processor]:
    """A model folder, a run's folder or a hub name. `convert` reads what others published."""
    if not is_ours(folder := find_model(name)):
        return convert(os.fspath(name))
    card = card_type.read(folder)
    return Pretrained(folder, card, read_processor(card, folder), map_safetensors(folder / WEIGHTS))


def save_pretrained(network: paddle.nn.Layer, card: BaseCard, folder: Path) -> None:
    """The weights and the card. A family adds its processor's files."""
    write_safetensors(network, folder / WEIGHTS)
    card.write(folder)
