"""The functions that an export holds. They only call the model's own layers.

A function's parameters are its graph's inputs, and the keys of its result are the outputs.
Texts and images lie end to end without padding, and `lengths` says where each ends.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import paddle
from paddle import Tensor
from paddle.static import InputSpec

from ernie_vil.model.encoder import Encoded, Route
from ernie_vil.model.network import TrainableModel
from ernie_vil.nn.sequences import MASKED, Sequences
from ernie_vil.towers.inputs import REGION_HINTS, TEXT_HINTS

Outputs = dict[str, Tensor]


@dataclass(frozen=True)
class Traceable:
    function: Callable[..., Outputs]
    inputs: list[InputSpec]


def graphs_of(model: TrainableModel) -> dict[str, Traceable]:
    encoder, config = model.encoder, model.config

    def text(tokens: Tensor, segments: Tensor, text_lengths: Tensor) -> Outputs:
        return {"text_states": encoder.text_prefix(tokens, segments, _sequences(text_lengths))}

    def tower_text(words: Tensor, segments: Tensor, text_lengths: Tensor) -> Outputs:
        return {"text_states": encoder.text_prefix(words, segments, _sequences(text_lengths))}

    def image(features: Tensor, locations: Tensor, image_lengths: Tensor) -> Outputs:
        states = encoder.region_prefix(features, locations, _sequences(image_lengths))
        return {"image_states": states}

    def join(
        text_states: Tensor,
        text_lengths: Tensor,
        image_states: Tensor,
        image_lengths: Tensor,
        pairs: Tensor,
        text_slots: Tensor,
        image_slots: Tensor,
        text_hints: Tensor | None = None,
        image_hints: Tensor | None = None,
    ) -> Outputs:
        text_route = _route(text_lengths, pairs[:, 0], text_slots)
        image_route = _route(image_lengths, pairs[:, 1], image_slots)
        hints = (text_hints, image_hints) if config.towers else ()
        result = encoder.co_layers(text_states, text_route, image_states, image_route, *hints)
        return {"text_final": result.text, "image_final": result.regions}

    def pool(text_final: Tensor, image_final: Tensor) -> Outputs:
        first_slots = Encoded(text_final, image_final)
        text, image = encoder.pool(first_slots)
        return {"text_pooled": text, "image_pooled": image, "fused": encoder.fuse(first_slots)}

    def text_vectors(text_states: Tensor, text_lengths: Tensor) -> Outputs:
        return {"vectors": model.summarise("text", text_states, _sequences(text_lengths))}

    def image_vectors(image_states: Tensor, image_lengths: Tensor) -> Outputs:
        return {"vectors": model.summarise("image", image_states, _sequences(image_lengths))}

    def adapted(side: Literal["text", "image"]) -> Callable[..., Outputs]:
        def vectors(tower_vectors: Tensor) -> Outputs:
            return {"vectors": model.summarise(side, tower_vectors)}

        return vectors

    def answers(fused_and_vectors: Tensor) -> Outputs:
        return {"logits": model.heads["vqa"](fused_and_vectors)}

    def words(text_final: Tensor) -> Outputs:
        return {"logits": model.word_logits(text_final)}

    def head(layer: paddle.nn.Layer, reads_regions: bool) -> Callable[..., Outputs]:
        def on_regions(image_final: Tensor) -> Outputs:
            return {"logits": layer(image_final)}

        def on_pairs(fused: Tensor) -> Outputs:
            return {"logits": layer(fused)}

        return on_regions if reads_regions else on_pairs

    functions: list[Callable[..., Outputs]] = [text, image, join, pool]
    functions += [text_vectors, image_vectors] * ("contrast" in model.heads)
    functions += [words] * ("words" in model.heads)
    named = {function.__name__: function for function in functions} | {
        name: head(layer, name in ("regions", "refcoco"))
        for name, layer in model.heads.items()
        if name not in ("contrast", "reference", "words")
    }
    widths = {
        "features": config.feature_size,
        "locations": 5,
        "fused": config.co_hidden_size,
        **dict.fromkeys(("text_states", "text_final"), config.hidden_size),
        **dict.fromkeys(("image_states", "image_final"), config.v_hidden_size),
    }

    unused = {"text_hints", "image_hints"}
    if towers := config.towers:
        own: dict[str, Callable[..., Outputs]] = {"text": tower_text, "vqa": answers}
        own |= {"text_vectors": adapted("text"), "image_vectors": adapted("image")}
        named, unused = {name: own.get(name, function) for name, function in named.items()}, set()
        widths |= {
            "words": towers.width + towers.word_width,
            "tower_vectors": towers.width,
            "fused_and_vectors": config.co_hidden_size + 2 * towers.width,
            "text_hints": TEXT_HINTS,
            "image_hints": REGION_HINTS,
        }

    def spec(name: str) -> InputSpec:
        if name in widths:
            return InputSpec([None, widths[name]], "float32", name)
        shapes: dict[str, list] = {"pairs": [None, 2], "text_slots": [], "image_slots": []}
        return InputSpec(shapes.get(name, [None]), "int64", name)

    return {
        name: Traceable(
            function, [spec(x) for x in inspect.signature(function).parameters if x not in unused]
        )
        for name, function in named.items()
    }


def _route(lengths: Tensor, choice: Tensor, slots: Tensor) -> Route:
    """`Route.plan` inside the graph. The last layer computes each pair's first `slots` rows."""
    own = paddle.gather(lengths, choice)
    distinct = _sequences(own, paddle.gather(_starts(lengths), choice))
    read = _sequences(paddle.minimum(own, slots))
    return Route(distinct, _sequences(own), _rows(read, _starts(own)), read)


def _sequences(lengths: Tensor, shared_starts: Tensor | None = None) -> Sequences:
    """`Sequences.of` inside the graph, so that a caller gives only lengths."""
    starts = _starts(lengths) if shared_starts is None else shared_starts
    places = paddle.arange(lengths.max())
    real = (places < lengths.unsqueeze(1)).astype("int64")
    found = paddle.nonzero(real)
    rows, mask = starts.unsqueeze(1) + places * real, (1 - real.astype("float32")) * MASKED
    sequences = Sequences(rows, mask, found[:, 0], found[:, 1])
    if shared_starts is None:
        return sequences
    return replace(sequences, origin=_rows(sequences, starts))


def _starts(lengths: Tensor) -> Tensor:
    return paddle.cumsum(lengths, 0) - lengths


def _rows(sequences: Sequences, starts: Tensor) -> Tensor:
    return paddle.gather(starts, sequences.owner) + sequences.position
