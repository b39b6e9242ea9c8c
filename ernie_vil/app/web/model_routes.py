"""The routes that run a network."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from fastapi import FastAPI, Response
from fastapi.concurrency import run_in_threadpool

from ernie_vil.app.api import Model
from ernie_vil.app.index import Hit
from ernie_vil.app.pictures.attention import attention_picture, word_attention
from ernie_vil.app.web import messages as m
from ernie_vil.app.web.guard import Refusal
from ernie_vil.app.web.lanes import Lane
from ernie_vil.app.web.library import Library
from ernie_vil.app.web.matching import match_parts
from ernie_vil.app.web.photos import printable
from ernie_vil.core.errors import InputError
from ernie_vil.formats.regions import Regions

T = TypeVar("T")
_PANEL, _PANEL_GAP = 220, 18  # pixels of each word's picture: the least, and what lies around it


class Svg(Response):
    media_type = "image/svg+xml"


def add_model_routes(app: FastAPI, library: Library) -> None:
    # A network uses every core. One thread runs them all, a request at a time and in order, so
    # neither memory nor any answer depends on what other clients are doing.
    networks = Lane()
    _add_search_routes(app, library, networks)
    _add_question_routes(app, library, networks)
    _add_chart_route(app, library)


def _add_search_routes(app: FastAPI, library: Library, networks: Lane) -> None:
    photos = library.photos

    def described(hits: Sequence[Hit]) -> list[m.PhotoHit]:
        return [
            m.PhotoHit(**dict(photos.described(h.photo)), score=h.score, probability=h.probability)
            for h in hits
        ]

    @app.post("/api/search")
    async def search(request: m.Search) -> m.PhotoHits:
        """The photos that best fit a text."""
        index, options = library.index, request.model_dump(exclude={"text"})

        def work() -> tuple[list[Hit], str]:
            with library.first_use("search"):
                return index.search(request.text, **options), index.scorer.unread(request.text)

        hits, unread = await networks.run(work)
        return m.PhotoHits(photos=await run_in_threadpool(described, hits), unread=unread)

    @app.post("/api/similar")
    async def similar(request: m.Similar) -> m.PhotoHits:
        """The photos most like a photo. Their score is a cosine."""

        def work() -> list[Hit]:
            photo_id, index = photos.id_in(request), library.index
            image = photos.indexed_name(photo_id) or library.regions(photo_id, index.model)
            return index.search_similar(image, top=request.top)

        return m.PhotoHits(photos=await run_in_threadpool(described, await networks.run(work)))

    @app.post("/api/captions")
    async def captions(request: m.CaptionSearch) -> m.CaptionHits:
        """The index's captions that best fit a photo."""

        def work() -> list[m.CaptionHit]:
            regions = library.regions(photos.id_in(request), library.index.model)
            hits = library.index.search_captions(regions, top=request.top, rerank=request.rerank)
            return [
                m.CaptionHit(
                    text=hit.caption or "",
                    score=hit.score,
                    probability=hit.probability,
                    photo=printable(hit.photo),
                )
                for hit in hits
            ]

        return m.CaptionHits(captions=await networks.run(work))


def _add_question_routes(app: FastAPI, library: Library, networks: Lane) -> None:
    photos = library.photos

    async def with_model(
        job: str, request: m.AboutPhoto | m.Match, work: Callable[[Model, m.FromModel], T]
    ) -> T:
        def in_turn() -> T:
            name, model = library.model(job, request.model)
            return work(model, m.FromModel(model=name, unread=model.unread(request.text)))

        if not request.text.strip():
            raise InputError("the text is empty", remedy="Write a few words.")
        return await networks.run(in_turn)

    def regions_in(request: m.WithPhoto, model: Model) -> Regions:
        return library.regions(photos.id_in(request), model)

    @app.post("/api/match")
    async def match(request: m.Match) -> m.Matches:
        """How well a text, and each of its objects, attributes and relations, fits some photos."""

        def work(model: Model, source: m.FromModel) -> m.Matches:
            regions = [library.regions(photo_id, model) for photo_id in request.photo_ids]
            return m.Matches(**dict(source), photos=match_parts(model, request.text, regions))

        return await with_model("match", request, work)

    @app.post("/api/ask")
    async def ask(request: m.Question) -> m.Answers:
        """Answers to a question about a photo."""

        def work(model: Model, source: m.FromModel) -> m.Answers:
            answers = model.answer(request.text, regions_in(request, model), top=request.top)
            return m.Answers(**dict(source), answers=answers)

        return await with_model("ask", request, work)

    @app.post("/api/ground")
    async def ground(request: m.Question) -> m.Boxes:
        """The boxes that a phrase most likely means, in a frame of `width` x `height`."""

        def work(model: Model, source: m.FromModel) -> m.Boxes:
            regions = library.objects(photos.id_in(request), model)
            boxes = model.ground(request.text, regions, top=request.top)
            return m.Boxes(**dict(source), width=regions.width, height=regions.height, boxes=boxes)

        return await with_model("ground", request, work)

    @app.post("/api/cloze")
    async def cloze(request: m.Question) -> m.Fillings:
        """Words for the blank, written ___, in a photo's caption."""

        def work(model: Model, source: m.FromModel) -> m.Fillings:
            fillings = model.fill(request.text, regions_in(request, model), top=request.top)
            return m.Fillings(**dict(source), fillings=fillings)

        return await with_model("cloze", request, work)

    @app.post("/api/draw/attention", response_class=Svg)
    async def draw_attention(request: m.Attend) -> Svg:
        """A picture of the regions that `words`, or else the caption's objects, attend to."""

        def work(model: Model, source: m.FromModel) -> Svg:
            regions, photo_id = regions_in(request, model), photos.id_in(request)
            attended = word_attention(model, request.text, regions, request.words)
            columns = max(1, min(len(attended), request.width // (_PANEL + _PANEL_GAP)))
            side = min(2 * _PANEL, request.width // columns - _PANEL_GAP)
            pixels = photos.pixels(photo_id, 2 * side) if photos.has_pixels(photo_id) else None
            caption = request.text
            if source.unread:
                read = caption.strip().removesuffix(source.unread)
                caption = f"{read} [Too long. The model did not read: {source.unread}]"
            return Svg(attention_picture(pixels, regions, caption, attended, side, columns).svg())

        return await with_model("attention", request, work)


def _add_chart_route(app: FastAPI, library: Library) -> None:
    charts = Lane()  # a chart takes many seconds, which no search should have to wait

    @app.post("/api/chart/table")
    async def chart_table(request: m.Chart) -> m.ChartTable:
        """The table behind a chart."""
        if (reader := library.charts) is None:
            raise Refusal(404, "this server reads no charts", "Start it with --charts.")
        photo_id = library.photos.id_in(request)
        return await charts.run(lambda: reader.table(photo_id, request.max_tokens))
