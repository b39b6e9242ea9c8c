"""The application: the page's files, and the routes that run no network."""

from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from ernie_vil import __version__
from ernie_vil.app.web import messages as m
from ernie_vil.app.web.dates import Timeline
from ernie_vil.app.web.guard import UPLOADS, Guard, Refusal, error_response
from ernie_vil.app.web.lanes import Lane
from ernie_vil.app.web.library import JOBS, Library
from ernie_vil.app.web.model_routes import Svg, add_model_routes
from ernie_vil.core.errors import InputError
from ernie_vil.scene_graph.drawing import graph_svg
from ernie_vil.scene_graph.parser import parse

_STATIC = Path(__file__).with_name("static")
_PHOTO_BODY = {"requestBody": {"required": True, "content": {"image/*": {}}}}


class Jpeg(Response):
    media_type = "image/jpeg"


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
    _add_photo_routes(app, library)
    add_model_routes(app, library)
    return app


def _add_plain_routes(app: FastAPI, library: Library) -> None:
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
            similar=bool(index and not index.exact),
            charts=library.charts is not None,
            models={job: library.able(job) for job in JOBS},
            limits=asdict(library.limits),
        )

    @app.get("/api/activity")
    def activity() -> m.Activity:
        """What a slow request is waiting for."""
        return m.Activity(activity=library.activity)

    @app.post("/api/parse")
    def parse_texts(request: m.Texts) -> m.Graphs:
        """Each caption's scene graph, as `ernie-vil parse` writes it."""
        return m.Graphs(graphs=[graph.to_record() for graph in parse(request.texts)])

    @app.post("/api/draw/graph", response_class=Svg)
    def draw_graph(request: m.Graph) -> Svg:
        """A caption's scene graph as a picture."""
        return Svg(graph_svg(parse(request.text), request.width))


def _add_photo_routes(app: FastAPI, library: Library) -> None:
    # A photo at the pixel limit takes 0.5 GB. Uploads never wait behind a page of previews.
    previews, uploads, sorting = Lane(2), Lane(2), Lane()
    photos, timeline = library.photos, Timeline(library.photos)

    @app.get("/api/photos")
    async def list_photos(
        start: Annotated[int, Query(ge=0)] = 0,
        count: Annotated[int, Query(ge=1, le=1000)] = 24,
        order: Literal["index", "newest", "oldest"] = "index",
    ) -> m.Photos:
        """The index's photos, in its order or by the date on which they were taken."""
        rows: Any = range(len(library.index))
        if order != "index":
            rows = await sorting.run(lambda: timeline.rows(newest_first=order == "newest"))
        names = (library.index.features.image_id(int(row)) for row in rows[start : start + count])
        return m.Photos(photos=await run_in_threadpool(lambda: list(map(photos.described, names))))

    @app.get("/api/photos/{photo_id}", response_class=Jpeg)
    async def photo(photo_id: str, side: Annotated[int, Query(ge=16, le=2048)] = 1024) -> Jpeg:
        """An upright copy of an indexed or uploaded photo, no longer than `side`."""
        return Jpeg(await previews.run(lambda: photos.preview(photo_id, side)))

    @app.get("/api/photos/{photo_id}/details")
    def details(photo_id: str) -> m.PhotoDetails:
        """The name and date of a photo that the server holds."""
        return photos.details(photo_id)

    @app.post(UPLOADS, openapi_extra=_PHOTO_BODY)
    async def upload(request: Request) -> m.Upload:
        """Keep a photo in memory for later requests. The body is the file itself."""
        content = await request.body()
        return await uploads.run(lambda: photos.upload(content))


def _explain(request: Request, error: Any) -> Response:
    """Every mistake has one form, which never repeats the request's body or a file's path."""
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:] or first["loc"]))
        error = InputError(f"{place:.100}: {first['msg']}", remedy="See /openapi.json.")
    elif isinstance(error, HTTPException):
        error = Refusal(error.status_code, error.detail, "See /openapi.json.")
    return error_response(error)
