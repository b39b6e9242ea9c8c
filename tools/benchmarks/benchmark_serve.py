"""Start `ernie-vil serve INDEX` on a free port, and time its refusals and its searches.

python tools/benchmarks/benchmark_serve.py INDEX
"""

import http.client
import io
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import click
from PIL import Image

from ernie_vil.cli.main import run

_QUERIES = [
    f"a {colour} {thing} next to a ball"
    for colour in ("red", "green", "blue", "black")
    for thing in ("dog", "kite", "tent", "box")
]


@click.command(help=__doc__)
@click.argument("index")
def benchmark(index: str) -> None:
    command = [sys.executable, "-m", "ernie_vil", "serve", index, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (url := server.stdout and server.stdout.readline().strip()):
                raise click.ClickException("the server did not start")
            click.echo(json.dumps(_measure(urlsplit(url).netloc), indent=2))
        finally:
            server.terminate()


def _measure(address: str) -> dict[str, object]:
    def post(path: str, body: bytes) -> tuple[int, bytes, float]:
        start, connection = time.perf_counter(), http.client.HTTPConnection(address)
        connection.request("POST", f"/api/{path}", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read(), round(1000 * (time.perf_counter() - start), 1)

    def search(text: str) -> tuple[int, bytes, float]:
        return post("search", json.dumps({"text": text}).encode())

    large = io.BytesIO()
    Image.new("1", (12_000, 12_000)).save(large, "PNG")
    mistakes = {
        "144 million pixels": ("uploads", large.getvalue()),
        "an upload of 40 MiB": ("uploads", bytes(40 << 20)),
        "JSON of 2 MiB": ("parse", b" " * (2 << 20)),
        "JSON nested 500,000 deep": ("parse", b"[" * 500_000 + b"]" * 500_000),
    }
    search("a warm-up")
    refusals = {name: post(*request) for name, request in mistakes.items()}
    alone = list(map(search, _QUERIES))
    with ThreadPoolExecutor(8) as clients:
        together = list(clients.map(search, _QUERIES))
    return {
        **{name: {"status": status, "ms": ms} for name, (status, _, ms) in refusals.items()},
        "search_statuses": sorted({status for status, *_ in alone + together}),
        "one_client_median_ms": statistics.median(ms for *_, ms in alone),
        "eight_clients_median_ms": statistics.median(ms for *_, ms in together),
        "same_answers": [body for _, body, _ in alone] == [body for _, body, _ in together],
    }


if __name__ == "__main__":
    run(benchmark)
