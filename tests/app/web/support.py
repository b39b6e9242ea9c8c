"""A real server on a free loopback port, and a plain client for it."""

import http.client
import json
import threading
from contextlib import contextmanager
from typing import NamedTuple

from ernie_vil.app.web.routes import create_app
from ernie_vil.app.web.server import listen, make_server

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

    def api(self, path, body=None):
        reply = self.send(f"/api/{path}", body)
        assert reply.status == 200, reply.body
        return reply.json


@contextmanager
def serving(library, hosts=()):
    with listen("127.0.0.1", 0) as listener:
        server = make_server(create_app(library, hosts))
        thread = threading.Thread(target=server.run, args=([listener],))
        client = Client(listener.getsockname()[1])
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()
