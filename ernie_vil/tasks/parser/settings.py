"""Settings of the parser's recipe."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from ernie_vil.core.settings import Settings
from ernie_vil.engine.settings import TrainSettings


class NetworkSettings(Settings):
    word_vectors: str = "sentence-transformers/all-MiniLM-L6-v2"
    """An uncased BERT-shaped model, by hub name or folder. Only its piece vectors are used."""
    word_width: PositiveInt = 128
    hidden: PositiveInt = 160
    """Size of the LSTM in each direction. It decides the parser's speed."""
    layers: PositiveInt = 2
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2


class DataSettings(Settings):
    train: Path
    """A CSV file with the columns `caption` and `scene_graph`, as FACTUAL's."""
    dev: Path
    """The same, to report on."""
    repeats: PositiveInt = 2
    """Times that an epoch shows each caption of `train`; the others it shows once."""
    joined: NonNegativeInt = 6000
    """Long captions to make by joining those of `train`."""
    unlabelled: Path | None = None
    """A data set's caption file, for the teacher to label."""
    unlabelled_images: Path | None = None
    """A list of images. If given, only their captions are used."""
    teacher: str = "en_core_web_md"
    """A spaCy pipeline with a dependency parser, by name or folder."""


class ParserRecipe(Settings):
    data: DataSettings
    network: NetworkSettings = NetworkSettings()
    train: TrainSettings
    """Here `batch_size` counts words."""
