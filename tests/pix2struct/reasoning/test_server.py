import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.pix2struct.reasoning import server
from ernie_vil.pix2struct.reasoning.server import LanguageModel
from tests.pix2struct.reasoning.servers import completion, scripted, silent

KEY = "sk-not-a-real-key"


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(server, "RETRY_SECONDS", (0, 0))


def reply(address, name="toy", **options):
    with closing(LanguageModel(address, name, api_key=KEY, **options)) as model:
        return model.reply([{"role": "user", "content": "Hello"}], temperature=0, seed=1)


def failure(address, **options):
    with pytest.raises(InputError) as caught:
        reply(address, **options)
    assert KEY[:8] not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_the_address_in_any_usual_form(path):
    with scripted(lambda _: completion("Hi")) as (address, requests):
        assert reply(address + path, None) == ("Hi", False)
    assert [request.path for request in requests] == ["/v1/models", "/v1/chat/completions"]
    assert requests[1].body["model"] == "toy"
    assert requests[1].headers["Authorization"] == f"Bearer {KEY}"


def test_one_of_several_models_must_be_named():
    with scripted(None, models=("small", "large")) as (address, _):
        assert "small, large" in failure(address, name=None)


def test_a_proxy_that_cannot_be_used(monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    with silent(listening=False) as address:
        monkeypatch.setenv("all_proxy", address.replace("http", "socks"))
        with pytest.raises(InputError, match="proxy cannot be used"):
            LanguageModel("https://llm.invalid")


def test_a_server_that_refuses_connections():
    with silent(listening=False) as address:
        assert "connection failed" in failure(address)


@pytest.mark.parametrize("first", [(408, {}), (529, {}), (200, [b"{"], {"Content-Length": "99"})])
def test_an_overloaded_server_or_a_dropped_connection_is_tried_again(first):
    replies = iter([first, completion("Hi")])
    with scripted(lambda _: next(replies)) as (address, _):
        assert reply(address) == ("Hi", False)


def test_a_server_that_never_answers():
    with silent(listening=True) as address:
        assert "within 0.1 seconds" in failure(address, timeout=0.1)


def test_a_reply_that_trickles_for_ever():
    trickle = (time.sleep(0.01) or b" " for _ in itertools.count())
    with scripted(lambda _: (200, trickle)) as (address, _):
        assert "within 0.2 seconds" in failure(address, timeout=0.2)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, {"error": {"message": f"Wrong key {KEY[:10]}***"}}), "refused the API key"),
        ((400, {"error": {"message": f"No\x1b[2J {KEY}"}}), "status 400: No [2J [API key]"),
        ((503, [b"Loading"]), "status 503: Loading"),
        ((200, [b"<html>"]), "did not reply with a chat completion"),
        ((200, {"choices": []}), "did not reply with a chat completion"),
        (completion(["part"]), "did not reply with a chat completion"),
        ((200, itertools.repeat(b" " * 65536)), "sent over"),
    ],
)
def test_refusals_and_nonsense(response, message):
    with scripted(lambda _: response) as (address, _):
        assert message in failure(f"{address}/v1?key={KEY}")


def test_a_busy_server_is_asked_again():
    responses = iter([(429, {}, {"Retry-After": "0"}), (503, {}), completion(f"Hi {KEY}")])
    with scripted(lambda _: next(responses)) as (address, _):
        assert reply(address).text == "Hi [API key]"


def test_options_that_a_model_does_not_take_are_dropped():
    def respond(request):
        refused = [name for name in ("max_tokens", "temperature") if name in request.body]
        return (400, {"error": {"param": refused[0]}}) if refused else completion("Hi")

    with scripted(respond) as (address, requests):
        assert reply(address).text == "Hi"
    assert requests[-1].body["max_completion_tokens"] == 512


def test_two_threads_are_refused_the_same_option():
    both = threading.Barrier(2)

    def respond(request):
        if "max_tokens" not in request.body:
            return completion("Hi")
        both.wait(10)
        return 400, {"error": {"param": "max_tokens"}}

    with (
        scripted(respond) as (address, _),
        closing(LanguageModel(address, "toy")) as model,
        ThreadPoolExecutor(2) as pool,
    ):
        replies = pool.map(lambda seed: model.reply([], temperature=0, seed=seed), (0, 1))
        assert [one.text for one in replies] == ["Hi", "Hi"]


def test_neither_a_redirect_nor_a_proxy_gets_the_key(monkeypatch):
    with scripted(lambda _: completion("Hi")) as (other, overheard):
        for variable in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(variable, other)
        monkeypatch.setenv("no_proxy", "")
        with scripted(lambda _: (307, {}, {"Location": other})) as (address, _):
            assert "redirects" in failure(address)
    assert not overheard


@pytest.mark.parametrize("address", ["", "localhost:8080", KEY, f"http://me:{KEY}@localhost"])
def test_a_wrong_address_is_refused_and_not_quoted(address):
    with pytest.raises(InputError, match="the server's address") as caught:
        LanguageModel(address)
    assert KEY not in str(caught.value)
