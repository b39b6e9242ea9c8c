"""The Python interface: a model that reads images and writes text."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ernie_vil.core.errors import InputError
from ernie_vil.data.training_record import TrainingRecord
from ernie_vil.engine import devices
from ernie_vil.pix2struct.chart_text import Table, parse_table
from ernie_vil.pix2struct.config import MAX_TOKENS, ModelCard
from ernie_vil.pix2struct.decoding import Backend, write_all
from ernie_vil.pix2struct.header import Box, with_choices
from ernie_vil.pix2struct.onnx_backend import OnnxBackend
from ernie_vil.pix2struct.paddle_backend import PaddleBackend
from ernie_vil.pix2struct.patches import Patches, Picture, Request, open_picture
from ernie_vil.pix2struct.saved import Description, read_model

__all__ = ["Generated", "Pix2Struct", "Request"]

DEPLOT = "google/deplot"
VERDICT_TOKENS = 8
_MEMORY_VALUES, _MAX_BATCH = 320_000_000, 32  # eight images for the base size: 1.2 GB


@dataclass(frozen=True)
class Generated:
    text: str
    complete: bool
    """False if the text was cut short by `max_tokens`."""
    tokens: int
    log_probability: float

    def as_table(self) -> Table:
        return parse_table(self.text)


class Pix2Struct:
    """Pix2Struct, MatCha or DePlot. Threads may share one."""

    def __init__(self, description: Description, backend: Backend, batch_size: int) -> None:
        self.description, self.backend, self.batch_size = description, backend, batch_size
        self.trained_on = TrainingRecord()

    @classmethod
    def load(
        cls,
        model: str | os.PathLike = DEPLOT,
        *,
        fast: bool = False,
        max_patches: int | None = None,
        batch_size: int | None = None,
    ) -> "Pix2Struct":
        """A hub name, a model's folder or a run's. `fast` uses int8 on a CPU, bf16 on a GPU."""
        if batch_size is not None and batch_size < 1:
            raise InputError(f"batch_size is {batch_size}", remedy="Choose 1 or more.")
        description, weights = read_model(model)
        description = description.changed(max_patches=max_patches)
        backend: Backend
        if devices.on_gpu():  # T5's activations overflow float16
            half = fast and devices.resolve_precision("auto") == "bf16"
            backend = PaddleBackend(description.network(weights), "bf16" if half else "float32")
        else:
            backend = OnnxBackend(description.card.network, weights, int8=fast)
        reader = cls(description, backend, batch_size or _fitting_batch(description.card, fast))
        reader.trained_on = TrainingRecord.read(model)
        return reader

    def generate(
        self,
        image: Picture,
        prompt: str = "",
        *,
        choices: Sequence[str] = (),
        box: Box | None = None,
        max_tokens: int = 512,
    ) -> Generated:
        """The prompt and its choices are drawn above the image, and the box on it."""
        request = Request(image, with_choices(prompt, choices), box)
        return next(or_raise(self.generate_all([request], max_tokens=max_tokens)))

    def generate_all(
        self, requests: Iterable[Request], *, max_tokens: int = 512
    ) -> Iterator[Generated | InputError]:
        """Results in order, as they come. An image that cannot be read yields its error."""
        if not 1 <= max_tokens <= MAX_TOKENS:
            remedy = f"Choose a number from 1 to {MAX_TOKENS}."
            raise InputError(f"max_tokens is {max_tokens}", remedy=remedy)
        for result in write_all(
            self.backend,
            map(self._patches, requests),
            max_patches=self.description.card.max_patches,
            max_tokens=max_tokens,
            batch_size=self.batch_size,
        ):
            if isinstance(result, InputError):
                yield result
            else:
                text = self.description.tokenizer.decode(result.tokens)
                yield Generated(text, result.complete, len(result.tokens), result.log_probability)

    def table(self, chart: Picture, *, max_tokens: int = 512) -> Generated:
        return next(or_raise(self.tables([chart], max_tokens=max_tokens)))

    def tables(
        self, charts: Iterable[Picture], *, max_tokens: int = 512
    ) -> Iterator[Generated | InputError]:
        requests = (Request(chart, self.description.card.table_prompt) for chart in charts)
        return self.generate_all(requests, max_tokens=max_tokens)

    def rank_boxes(self, image: Picture, expression: str, boxes: Sequence[Box]) -> list[float]:
        """How well the expression fits each box: the chance of "true", or minus that of "false"."""
        picture = open_picture(image)
        requests = (Request(picture, expression, box) for box in boxes)
        return [
            verdict(x) for x in or_raise(self.generate_all(requests, max_tokens=VERDICT_TOKENS))
        ]

    def _patches(self, request: Request) -> Patches | InputError:
        try:
            return self.description.patches(request)
        except InputError as error:
            return error


def _fitting_batch(card: ModelCard, fast: bool) -> int:
    config = card.network
    values = 2 * config.decoder_layers * config.heads * config.head_size * card.max_patches
    return max(1, min(_MEMORY_VALUES * (2 if fast else 1) // values, _MAX_BATCH))


def verdict(answer: Generated) -> float:
    sign = {"true": 1, "false": -1}.get(answer.text.strip().lower())
    return sign * math.exp(answer.log_probability) if sign else -1.0


def or_raise(results: Iterable[Generated | InputError]) -> Iterator[Generated]:
    for result in results:
        if isinstance(result, InputError):
            raise result
        yield result
