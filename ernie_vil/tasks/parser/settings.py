"""Settings of the parser's recipe."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from ernie_vil.core.settings import Settings
from ernie_vil.engine.settings import TrainSettings

Topic = Literal["negation", "description", "alt_text", "names", "verbs"]


class NetworkSettings(Settings):
    word_vectors: str = "sentence-transformers/all-MiniLM-L6-v2"
    """An uncased BERT-shaped model, by hub name or folder. Only its piece vectors are used."""
    word_width: PositiveInt = 128
    hidden: PositiveInt = 160
    """Size of the LSTM in each direction. It decides the parser's speed."""
    layers: PositiveInt = 2
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.2
    start: Path | None = None
    """A parser of these sizes and word vectors to go on from, instead of random weights."""


class DataSettings(Settings):
    train: Path
    """A CSV file with the columns `caption` and `scene_graph`, as FACTUAL's."""
    dev: Path
    """The same, to report on."""
    repeats: PositiveInt = 2
    """Times that an epoch shows each caption of `train`; the others it shows once."""
    joined: NonNegativeInt = 6000
    """Long captions to make by joining those of `train`."""
    descriptions: Path | None = None
    """A CSV file like `train` whose captions have several sentences, as DiscoSG's."""
    descriptions_dev: Path | None = None
    """The same, to report on."""
    description_repeats: PositiveInt = 4
    """Times that an epoch shows each description. All but the first have some words swapped."""
    generated: dict[Topic, NonNegativeInt] = Field(default_factory=dict)
    """Sentences to make from each topic's templates."""
    unlabelled: Path | None = None
    """A data set's caption file, for the teacher to label."""
    unlabelled_images: Path | None = None
    """A list of images. If given, only their captions are used."""
    teacher: str = "en_core_web_md"
    """A spaCy pipeline with a dependency parser, by name or folder."""
    dictionary: Path | None = None
    """English words, one a line. With it, the parser mends misspellings of common words."""


class ParserRecipe(Settings):
    data: DataSettings
    network: NetworkSettings = NetworkSettings()
    train: TrainSettings
    """Here `batch_size` counts words."""
