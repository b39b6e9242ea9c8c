"""What every request must pass before the API sees it, and the headers of every response."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ernie_vil.core.errors import InputError

UPLOADS = "/api/uploads"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",  # a file may be replaced under its old name
}


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 32 << 20
    upload_pixels: int = 64_000_000  # phones save up to 50 million unless told otherwise
    json_bytes: int = 1 << 20
    json_depth: int = 8
    stall_seconds: float = 20
    """How long a request's body may stop arriving."""


class Refusal(InputError):
    """A mistake with an HTTP status of its own. Any other InputError gets 422."""

    def __init__(self, status: int, problem: str, remedy: str | None = None) -> None:
        super().__init__(problem, remedy=remedy)
        self.status = status


def error_response(error: InputError) -> Response:
    content = json.dumps({"error": error.problem, "remedy": error.remedy})
    status = error.status if isinstance(error, Refusal) else 422
    headers = {"connection": "close"} if status == 408 else None
    return Response(content, status, headers, media_type="application/json")


class Guard:
    def __init__(self, app: ASGIApp, hosts: Collection[str], limits: Limits) -> None:
        self._app, self._limits = app, limits
        self._hosts = {*_LOOPBACK, *(_host_name(host) or host.lower() for host in hosts)}
        # An open page starts afresh when this changes: it may show what an older index held.
        self._headers = {**_HEADERS, "x-server-run": secrets.token_hex(8)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        request = Request(scope, receive)
        try:
            self._check_host(request)
            _check_site(request)
            body = await self._read(request)
        except Refusal as refusal:
            return await error_response(refusal)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return
        await self._answer_unless_gone(scope, body, receive, send_with_headers)

    async def _answer_unless_gone(
        self, scope: Scope, body: bytes, receive: Receive, send: Send
    ) -> None:
        """A client that hangs up cancels its request, which then leaves any queue."""
        messages, begun = asyncio.Queue[Message](), asyncio.Event()
        messages.put_nowait({"type": "http.request", "body": body})

        async def send_answer(message: Message) -> None:
            begun.set()
            await send(message)

        answering = asyncio.ensure_future(self._app(scope, messages.get, send_answer))
        gone = asyncio.ensure_future(receive())  # after the body, only a disconnection comes
        try:
            await asyncio.wait([answering, gone], return_when=asyncio.FIRST_COMPLETED)
            if answering.done() or begun.is_set():
                await answering
        finally:
            answering.cancel()
            gone.cancel()

    def _check_host(self, request: Request) -> None:
        """Else any site could point a name of its own at this address, and read the photos."""
        name, (own_address, _) = _host_name(request.headers.get("host", "")), request["server"]
        if name not in self._hosts and name != own_address:
            remedy = "Use the address that the server printed, or start it with --allow-host NAME."
            raise Refusal(400, "this server does not answer to that Host", remedy)

    async def _read(self, request: Request) -> bytes:
        is_upload = request["path"] == UPLOADS
        limit = self._limits.upload_bytes if is_upload else self._limits.json_bytes
        remedy = "Save a smaller copy." if is_upload else "Send less at a time."
        too_large = Refusal(413, f"larger than the limit of {limit:,} bytes", remedy)
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        body, chunks = bytearray(), request.stream()
        while chunk := await self._next_chunk(chunks):
            body += chunk
            if len(body) > limit:
                raise too_large
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if is_upload and kind == "multipart/form-data":
            remedy = "Send the file itself as the body, as `curl --data-binary @photo.jpg` does."
            raise Refusal(415, "an upload is not a form", remedy)
        if body and not is_upload:
            if kind != "application/json":
                raise Refusal(415, "expected JSON", "Send Content-Type: application/json.")
            _check_json(body, self._limits.json_depth)
        return bytes(body)

    async def _next_chunk(self, chunks: AsyncIterator[bytes]) -> bytes:
        try:
            return await asyncio.wait_for(anext(chunks), self._limits.stall_seconds)
        except asyncio.TimeoutError:
            problem = f"nothing more arrived for {self._limits.stall_seconds:g} seconds"
            raise Refusal(408, problem, "Check the connection, and send it again.") from None


def _host_name(host: str) -> str | None:
    try:
        return None if set(host) & set("@/?#") else urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _check_site(request: Request) -> None:
    """Another site may link to the page, and do nothing else. Programs send neither header."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        foreign = site not in ("same-origin", "none")
    else:  # browsers send only Origin to plain HTTP on another machine
        foreign = origin is not None and origin.partition("://")[2] != request.headers["host"]
    if foreign and (request.method, request["path"]) != ("GET", "/"):
        raise Refusal(403, "requests from other sites are refused", "Use this server's own page.")


def _check_json(body: bytearray, max_depth: int) -> None:
    too_deep = Refusal(413, f"JSON is nested deeper than the limit of {max_depth}", "Flatten it.")
    try:
        level = [json.loads(body)]
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Refusal(400, f"not valid JSON: {error}", "Correct the JSON.") from None
    for _ in range(max_depth):
        groups = (it.values() if isinstance(it, dict) else it for it in level if _nests(it))
        level = [inner for group in groups for inner in group]
    if any(map(_nests, level)):
        raise too_deep


def _nests(value: object) -> bool:
    return isinstance(value, dict | list)
