"""A real server on a free loopback port, and a plain client for it."""

import http.client
import json
import socket
import threading
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ernie_vil.app.web.routes import create_app
from ernie_vil.app.web.server import listen, make_server
from ernie_vil.pix2struct.decoding import Step
from ernie_vil.pix2struct.reader import Pix2Struct
from ernie_vil.pix2struct.tokenizer import END
from tests.pix2struct.support import TINY

MARKUP = "<img src=x onerror=alert(1)>"
NAMES = ["a.jpg", f"{MARKUP}.png", "=1+1.png", "trip/é 50%#?.jpg", "trip/b.JPG"]
CAPTIONS = ["a red bus", "</script><script>alert(1)</script>", "=HYPERLINK(1)", "a dog", MARKUP]


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}/"

    def send(self, path, body=None, **headers):
        """GET, or POST bytes as they are and a dict as JSON."""
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if body is not None:
            headers.setdefault("content-type", "application/json")
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            content = json.dumps(body) if isinstance(body, dict) else body
            connection.request("GET" if body is None else "POST", path, content, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def begin(self, path, body, length=None):
        """A connection that has sent a request, or the start of one, and can hang up."""
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        connection.sendall(f"{head}Content-Length: {length or len(content)}\r\n\r\n".encode())
        connection.sendall(content)
        return connection

    def api(self, path, body=None):
        reply = self.send(f"/api/{path}", body)
        assert reply.status == 200, reply.body
        return reply.json


@contextmanager
def serving(library, hosts=(), port=0):
    with listen("127.0.0.1", port) as listener, running(create_app(library, hosts), listener) as it:
        yield it


@contextmanager
def running(app, listener):
    server, client = make_server(app), Client(listener.getsockname()[1])
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield client
    finally:
        server.should_exit = True
        thread.join()


class Dictation:
    """In place of a chart model's network: it writes `text`, as long as `may_write` is set."""

    def __init__(self):
        tiny = Pix2Struct.load(TINY)
        self.config, self.zeros, self.read = tiny.backend.config, tiny.backend.zeros, self._begin
        self.reader = Pix2Struct(tiny.description, self, batch_size=1)
        self.may_write, self.is_writing = threading.Event(), threading.Event()
        self.may_write.set()
        self.text, self.charts, self.steps = "k | v", 0, 0

    def _begin(self, patches, length):
        self._tokens = iter([*self.reader.description.tokenizer.encode(self.text), END])
        self.charts, self.steps = self.charts + 1, 0
        return []

    def step(self, tokens, buckets, past, memory):
        self.steps += 1
        self.is_writing.set()
        assert self.may_write.wait(120)
        return Step(np.array([next(self._tokens)]), np.zeros(1), [it[:, :, :1] for it in past])
