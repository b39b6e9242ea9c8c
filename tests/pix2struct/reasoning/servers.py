"""Servers on loopback: a scripted one, and llama.cpp with a real model."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx


def completion(text, finish_reason="stop"):
    return 200, {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}


@contextmanager
def scripted(respond, models=("toy",)):
    """`respond(request)` gives a status, a body (a dict, or blocks of bytes) and maybe headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=None))
            self.send(200, {"data": [{"id": name} for name in models]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(
                request := SimpleNamespace(path=self.path, headers=self.headers, body=body)
            )
            self.send(*respond(request))

        def send(self, status, body, headers=None):
            with suppress(ConnectionError):
                self.send_response(status)
                for header in (headers or {}).items():
                    self.send_header(*header)
                self.end_headers()
                for block in [json.dumps(body).encode()] if isinstance(body, dict) else body:
                    self.wfile.write(block)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@contextmanager
def silent(*, listening):
    """A port of our own, which refuses connections or else never answers them."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def llama_server(program, model, key):
    with silent(listening=False) as address:
        port = address.rpartition(":")[2]
    options = ["--host", "127.0.0.1", "--port", port, "--api-key", key, "-t", "1", "-c", "4096"]
    with subprocess.Popen([program, "-m", model, *options], stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                assert process.poll() is None, "llama-server ended"
                with suppress(httpx.TransportError):
                    if httpx.get(f"{address}/health", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield address
        finally:
            process.kill()
