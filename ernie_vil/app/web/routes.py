"""The API's routes, and the page's files."""

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

import paddle
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from ernie_vil import __version__
from ernie_vil.app.api import Model
from ernie_vil.app.pictures.attention import attention_picture, word_attention
from ernie_vil.app.web import messages as m
from ernie_vil.app.web.guard import UPLOADS, Guard, Refusal, error_response
from ernie_vil.app.web.library import JOBS, Library, printable
from ernie_vil.core.errors import InputError
from ernie_vil.core.runtime import thread_count
from ernie_vil.formats.regions import Regions
from ernie_vil.pix2struct.table_formats import as_csv, rectangle
from ernie_vil.scene_graph.drawing import graph_svg
from ernie_vil.scene_graph.parser import parse

T = TypeVar("T")
_STATIC = Path(__file__).with_name("static")
_PHOTO_BODY = {"requestBody": {"required": True, "content": {"image/*": {}}}}
_PANEL = 240


class Jpeg(Response):
    media_type = "image/jpeg"


class Svg(Response):
    media_type = "image/svg+xml"


def create_app(library: Library, hosts: Collection[str] = ()) -> FastAPI:
    """`hosts` are names that the server answers to, besides loopback and its own address."""
    app = FastAPI(
        title="ernie-vil",
        version=__version__,
        docs_url=None,  # both of FastAPI's viewers load their scripts from other hosts
        redoc_url=None,
        responses={"4XX": {"model": m.Problem}},
    )
    app.add_middleware(Guard, hosts=hosts, limits=library.limits)
    for kind in (InputError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    app.mount("/static", StaticFiles(directory=_STATIC))
    _add_plain_routes(app, library)
    _add_model_routes(app, library)
    return app


def _add_plain_routes(app: FastAPI, library: Library) -> None:
    """Those that run no network, and so never wait for one."""

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/api/status")
    def status() -> m.Status:
        """What this server offers."""
        index = library.index if library.has_index else None
        return m.Status(
            version=__version__,
            photos=len(index) if index else 0,
            captions=len(index.captions) if index else 0,
            photo_files=bool(index and index.photo_folder),
            uploads=library.takes_uploads,
            charts=library.charts is not None,
            models={job: library.able(job) for job in JOBS},
            limits=asdict(library.limits),
        )

    @app.post("/api/parse")
    def parse_texts(request: m.Texts) -> m.Graphs:
        """Each caption's scene graph, as `ernie-vil parse` writes it."""
        return m.Graphs(graphs=[graph.to_record() for graph in parse(request.texts)])

    @app.post("/api/draw/graph", response_class=Svg)
    def draw_graph(request: m.OneText) -> Svg:
        """A caption's scene graph as a picture."""
        return Svg(graph_svg(parse(request.text)))

    @app.get("/api/photos")
    def list_photos(
        start: Annotated[int, Query(ge=0)] = 0, count: Annotated[int, Query(ge=1, le=1000)] = 24
    ) -> m.Photos:
        """The index's photos, in its order."""
        rows = range(len(library.index))[start : start + count]
        return m.Photos(photos=list(map(library.at, rows)))

    @app.get("/api/photos/{photo_id}", response_class=Jpeg)
    def photo(photo_id: str, side: Annotated[int, Query(ge=16, le=2048)] = 1024) -> Jpeg:
        """An upright copy of an indexed or uploaded photo, no longer than `side`."""
        return Jpeg(library.preview(photo_id, side))

    @app.post(UPLOADS, openapi_extra=_PHOTO_BODY)
    async def upload(request: Request) -> m.Upload:
        """Keep a photo in memory for later requests. The body is the file itself."""
        return await run_in_threadpool(library.upload, await request.body())


def _add_model_routes(app: FastAPI, library: Library) -> None:
    # A network uses every core. One thread runs them all, a request at a time and in order, so
    # neither memory nor any answer depends on what other clients are doing.
    set_threads = paddle.base.core.set_num_threads  # OpenMP keeps a count for each thread
    worker = ThreadPoolExecutor(1, initializer=set_threads, initargs=(thread_count(),))

    async def in_turn(work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(worker.submit(work))

    async def about_photo(
        job: str, request: m.AboutPhoto, work: Callable[[str, Model, Regions], T]
    ) -> T:
        name, model = library.model(job, request.model)
        if not request.text.strip():
            raise InputError("the text is empty", remedy="Write a few words.")
        return await in_turn(
            lambda: work(name, model, library.regions(library.photo_id(request), model))
        )

    @app.post("/api/search")
    async def search(request: m.Search) -> m.PhotoHits:
        """The photos that best fit a text."""

        def work() -> list[m.PhotoHit]:
            hits = library.index.search(request.text, top=request.top, rerank=request.rerank)
            return [m.PhotoHit(**dict(library.named(h.photo)), score=h.score) for h in hits]

        return m.PhotoHits(photos=await in_turn(work))

    @app.post("/api/captions")
    async def captions(request: m.CaptionSearch) -> m.CaptionHits:
        """The index's captions that best fit a photo."""

        def work() -> list[m.CaptionHit]:
            regions = library.regions(library.photo_id(request), library.index.model)
            hits = library.index.search_captions(regions, top=request.top, rerank=request.rerank)
            return [
                m.CaptionHit(text=hit.caption or "", score=hit.score, photo=printable(hit.photo))
                for hit in hits
            ]

        return m.CaptionHits(captions=await in_turn(work))

    @app.post("/api/ask")
    async def ask(request: m.Question) -> m.Answers:
        """Answers to a question about a photo."""

        def work(name: str, model: Model, regions: Regions) -> m.Answers:
            answers = model.answer(request.text, regions, top=request.top)
            return m.Answers(model=name, answers=answers)

        return await about_photo("ask", request, work)

    @app.post("/api/ground")
    async def ground(request: m.Question) -> m.Boxes:
        """The boxes that a phrase most likely means, in a frame of `width` x `height`."""

        def work(name: str, model: Model, regions: Regions) -> m.Boxes:
            boxes = model.ground(request.text, regions, top=request.top)
            return m.Boxes(model=name, width=regions.width, height=regions.height, boxes=boxes)

        return await about_photo("ground", request, work)

    @app.post("/api/cloze")
    async def cloze(request: m.Question) -> m.Fillings:
        """Words for the blank, written ___, in a photo's caption."""

        def work(name: str, model: Model, regions: Regions) -> m.Fillings:
            fillings = model.fill(request.text, regions, top=request.top)
            return m.Fillings(model=name, fillings=fillings)

        return await about_photo("cloze", request, work)

    @app.post("/api/chart/table")
    async def chart_table(request: m.Chart) -> m.ChartTable:
        """The table behind a chart."""
        found = await in_turn(lambda: library.table(library.photo_id(request), request.max_tokens))
        table = found.as_table()
        return m.ChartTable(
            table=found.text,
            complete=found.complete,
            title=table.title,
            rows=rectangle(table),
            csv=as_csv(table),
        )

    @app.post("/api/draw/attention", response_class=Svg)
    async def draw_attention(request: m.Attend) -> Svg:
        """A picture of the regions that `words`, or else the caption's objects, attend to."""

        def work(name: str, model: Model, regions: Regions) -> Svg:
            attended = word_attention(model, request.text, regions, request.words)
            photo_id = library.photo_id(request)
            pixels = library.pixels(photo_id, 2 * _PANEL) if library.has_pixels(photo_id) else None
            return Svg(attention_picture(pixels, regions, request.text, attended, _PANEL).svg())

        return await about_photo("attention", request, work)


def _explain(request: Request, error: Any) -> Response:
    """Every mistake has one form, which never repeats the request's body or a file's path."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:] or first["loc"]))
        error = InputError(f"{place:.100}: {first['msg']}", remedy="See /openapi.json.")
    elif isinstance(error, HTTPException):
        error = Refusal(error.status_code, error.detail, "See /openapi.json.")
    return error_response(error)
