"""What the API takes and gives."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ernie_vil.app.index import RERANK
from ernie_vil.app.results import Answer, Filling, Grounding

Text = Annotated[str, Field(max_length=2000)]
Top = Annotated[int, Field(ge=1, le=100)]
Rerank = Annotated[int, Field(ge=0, le=1000, description="Candidates that the co-layers score.")]
Unread = Annotated[str, Field(description="The end of a text that is too long for the model.")]
PartKind = Literal["caption", "object", "attribute", "relation"]
Width = Annotated[int, Field(ge=200, le=4000, description="Pixels that the picture should fit.")]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Texts(_Request):
    texts: Annotated[list[Text], Field(max_length=1000)]


class OneText(_Request):
    text: Text


class Graph(OneText):
    width: Width = 720


class Search(OneText):
    top: Top = 10
    rerank: Rerank = RERANK
    min_probability: Annotated[float, Field(ge=0, le=1)] = 0


class WithPhoto(_Request):
    photo: Text | None = Field(None, description="The name of a photo in the index.")
    photo_id: Text | None = Field(None, description="The `id` of an upload or a search result.")

    @model_validator(mode="after")
    def _one_photo(self) -> "WithPhoto":
        if (self.photo is None) == (self.photo_id is None):
            raise ValueError("give either photo or photo_id")
        return self


class Similar(WithPhoto):
    top: Top = 10


class CaptionSearch(Similar):
    rerank: Rerank = RERANK


class AboutPhoto(WithPhoto, OneText):
    model: Text | None = Field(None, description="By default, the first that has the head.")


class Question(AboutPhoto):
    top: Top = 5


class Attend(AboutPhoto):
    words: Annotated[list[Text], Field(max_length=100)] = []
    width: Width = 780


class Match(OneText):
    photo_ids: Annotated[list[Text], Field(min_length=1, max_length=100)]
    model: Text | None = Field(None, description="By default, the index's.")


class Chart(WithPhoto):
    max_tokens: Annotated[int, Field(ge=1, le=2048)] = 512


class Problem(BaseModel):
    error: str
    remedy: str | None = None


class PhotoDetails(BaseModel):
    id: str
    name: str
    taken: datetime | None = Field(description="From the photo's EXIF, in the camera's time.")


class PhotoHit(PhotoDetails):
    score: float
    probability: float | None = Field(description="Null unless the model is calibrated.")


class CaptionHit(BaseModel):
    text: str
    score: float
    probability: float | None
    photo: str


class Upload(BaseModel):
    id: str
    width: int
    height: int


class Status(BaseModel):
    version: str
    photos: int
    captions: int
    photo_files: bool = Field(description="Whether the index has the photos, or only features.")
    uploads: bool = Field(description="Whether a model can describe a new photo.")
    similar: bool = Field(description="Whether the index can find photos like a photo.")
    charts: bool = Field(description="Whether it reads the tables of charts.")
    models: dict[str, list[str]] = Field(description="The models that can do each job.")
    limits: dict[str, int | float]


class Activity(BaseModel):
    activity: str | None = Field(description="Why requests take longer than usual just now.")


class Graphs(BaseModel):
    graphs: list[dict[str, Any]]


class Photos(BaseModel):
    photos: list[PhotoDetails]


class PhotoHits(BaseModel):
    photos: list[PhotoHit]
    unread: Unread = ""


class CaptionHits(BaseModel):
    captions: list[CaptionHit]


class FromModel(BaseModel):
    model: str
    unread: Unread


class Part(BaseModel):
    kind: PartKind
    name: str = Field(description="The node's own words.")
    text: str = Field(description="What the model was given.")
    score: float
    probability: float | None = Field(description="Null unless the model is calibrated.")
    found: bool | None = Field(description="Null unless the model is calibrated.")


class Matches(FromModel):
    photos: list[list[Part]] = Field(description="For each photo: the whole text, then its parts.")


class Answers(FromModel):
    answers: list[Answer]


class Boxes(FromModel):
    width: float
    height: float
    boxes: list[Grounding]


class ChartTable(BaseModel):
    table: str = Field(description="As the model wrote it.")
    complete: bool = Field(description="False if `max_tokens` cut it short.")
    tokens: int
    title: str | None
    rows: list[list[str]] = Field(description="The header, then the data.")
    uneven_rows: list[int] = Field(description="Rows, from 1, whose cells do not fit the header.")
    csv: str


class Fillings(FromModel):
    fillings: list[Filling]
