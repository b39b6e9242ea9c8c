"""Listening on a port."""

import contextlib
import ipaddress
import logging
import socket

import uvicorn
from fastapi import FastAPI

from ernie_vil.app.web.library import Library
from ernie_vil.core.errors import InputError
from ernie_vil.scene_graph.parser import parse

logger = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        listener = socket.create_server(address[:2], family=family)  # type: ignore[arg-type]
    except (OSError, UnicodeError) as error:
        problem = f"cannot listen on {host}, port {port} ({error})"
        raise InputError(problem, remedy="Choose another --port or --host.") from None
    # Connections inherit this. Without it, each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
        logger.warning("warning: there is no login. Whoever reaches this port sees the photos.")
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def warm_up(library: Library) -> None:
    """Load the parser and list the photos now, so that the first page does not wait for it."""
    parse("a dog")
    if library.has_index and library.index.photo_folder:
        try:
            library.index.photo_file(library.index.features.image_id(0)).read()
        except InputError as error:
            logger.warning(f"warning: the page may lack its photos: {error}")


def make_server(app: FastAPI) -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            ws="none",
            server_header=False,
            proxy_headers=False,
            limit_concurrency=256,
            timeout_graceful_shutdown=5,
        )
    )


def serve_until_stopped(app: FastAPI, listener: socket.socket) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        make_server(app).run([listener])
