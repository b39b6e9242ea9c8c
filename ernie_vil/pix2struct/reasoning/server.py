"""A language model behind an OpenAI-compatible address."""

import json
import logging
import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import httpx

from ernie_vil.core.errors import InputError, list_some

MAX_REPLY_BYTES = 4 << 20
RETRY_SECONDS = (1.0, 4.0, 15.0)
MAX_WAIT_SECONDS = 60
_BUSY = {408, 429, 500, 502, 503, 504, 529}
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
_CHECK_ADDRESS = "Give the API's address, such as http://localhost:8080/v1."

Message = dict[str, str]


class TooLongError(InputError):
    """One request does not fit the model's context. Others may."""


class Reply(NamedTuple):
    text: str
    cut_short: bool


class LanguageModel:
    """`api_key` goes to `address` alone: no redirect is followed, and no proxy can read it."""

    def __init__(
        self,
        address: str,
        name: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 120,
        max_tokens: int = 512,
    ) -> None:
        self._url = _base_url(address)
        self.address = str(self._url.copy_with(query=None))
        self._key = (api_key or "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError("the API key holds spaces or odd characters", remedy="Copy it again.")
        self._name, self._timeout, self.max_tokens = name, timeout, max_tokens
        self._limit = {"max_tokens": max_tokens}
        self._unsupported: set[str] = set()
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each address, query and all
        own_machine = re.fullmatch(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0", self._url.host)
        direct = own_machine or self._url.scheme == "http"
        try:
            self._client = httpx.Client(
                headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                timeout=timeout,
                follow_redirects=False,
                # With a transport of its own, a client ignores the environment's proxies.
                transport=httpx.HTTPTransport() if direct else None,
            )
        except (ImportError, ValueError, httpx.InvalidURL):  # their text may hold a password
            remedy = "Correct ALL_PROXY or HTTPS_PROXY. For socks5://, install 'httpx[socks]'."
            raise self._error("the environment's proxy cannot be used", remedy) from None

    @property
    def name(self) -> str:
        """The name that was given, or else that of the server's only model."""
        if self._name is None:
            listing = self._accepted(*self._send("models"))
            try:
                names = [str(model["id"]) for model in listing["data"]]
            except (LookupError, TypeError):
                raise self._error("did not list its models", _CHECK_ADDRESS) from None
            if len(names) != 1:
                problem = f"offers {len(names)} models: {list_some(names)}"
                raise self._error(problem, "Name the one to use, with --llm.")
            self._name = names[0]
        return self._name

    def reply(self, messages: Sequence[Message], *, temperature: float, seed: int) -> Reply:
        while True:
            options = {**self._limit, "temperature": temperature, "seed": seed}
            options = {key: value for key, value in options.items() if key not in self._unsupported}
            request = {"model": self.name, "messages": messages, **options}
            status, body = self._send("chat/completions", request)
            # OpenAI's reasoning models name the option that they do not take.
            refused = str(_fault(body).get("param")) if status == 400 else None
            if refused not in options or refused == "max_completion_tokens":
                break
            if refused == "max_tokens":
                self._limit = {"max_completion_tokens": self.max_tokens}
            self._unsupported.add(refused)
        try:
            choice = self._accepted(status, body)["choices"][0]
            text = self._without_key(choice["message"]["content"] or "")
            return Reply(text, choice.get("finish_reason") == "length")
        except (LookupError, TypeError, AttributeError):
            raise self._error("did not reply with a chat completion", _CHECK_ADDRESS) from None

    def close(self) -> None:
        self._client.close()

    def _send(self, route: str, request: object = None) -> tuple[int, Any]:
        """The status and the body as JSON, or as text. A busy or lost server is asked again."""
        url = self._url.copy_with(path=f"{self._url.path}/{route}")
        for pause in (*RETRY_SECONDS, None):
            try:
                response, content = self._exchange(url, request)
            except _DROPPED as error:
                if pause is None:
                    raise self._error(f"the connection failed: {error}", "Try again.") from None
                time.sleep(pause)
                continue
            if response.status_code not in _BUSY or pause is None:
                break
            asked = response.headers.get("Retry-After", "")
            time.sleep(min(float(asked), MAX_WAIT_SECONDS) if asked.isdecimal() else pause)
        text = content.decode(errors="replace")
        try:
            return response.status_code, json.loads(text)
        except (ValueError, RecursionError):
            return response.status_code, text

    def _exchange(self, url: httpx.URL, request: object) -> tuple[httpx.Response, bytearray]:
        deadline, content = time.monotonic() + self._timeout, bytearray()
        try:
            with self._client.stream("POST" if request else "GET", url, json=request) as response:
                for block in response.iter_bytes():
                    content += block
                    if time.monotonic() > deadline:  # httpx only limits the wait for each block
                        raise httpx.ReadTimeout("")
                    if len(content) > MAX_REPLY_BYTES:
                        raise self._error(f"sent over {MAX_REPLY_BYTES:,} bytes", _CHECK_ADDRESS)
            return response, content
        except httpx.TimeoutException:
            problem = f"did not answer within {self._timeout:g} seconds"
            raise self._error(problem, "Check the server, or raise --timeout.") from None
        except _DROPPED:
            raise
        except httpx.HTTPError as error:
            remedy = f"Check that the server is running. {_CHECK_ADDRESS}"
            raise self._error(f"the connection failed: {error}", remedy) from None

    def _accepted(self, status: int, body: Any) -> Any:
        if status == 200:
            return body
        if status in (401, 403):  # such a body often quotes part of the key
            problem = "refused the API key" if self._key else "wants an API key"
            remedy = "Put a valid key in an environment variable, and name it with --key-variable."
            raise self._error(f"{problem} (status {status})", remedy)
        if 300 <= status < 400:
            raise self._error("redirects elsewhere, which is not followed", _CHECK_ADDRESS)
        if status in (400, 413, 422) and re.search(r"context.(size|length|window)", str(body)):
            remedy = "Raise the server's context size, or lower --reply-tokens."
            raise TooLongError("the request does not fit the model's context", remedy=remedy)
        remedy = "Try again later." if status in _BUSY else "Check the address and --llm."
        raise self._error(f"status {status}: {_fault(body).get('message', body)}", remedy)

    def _error(self, problem: str, remedy: str) -> InputError:
        printable = "".join(c if c.isprintable() else " " for c in self._without_key(problem)[:400])
        return InputError(printable, self.address, remedy=remedy)

    def _without_key(self, text: str) -> str:
        """A short key, such as the `x` that a local server is given, would match ordinary words."""
        text = text.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
        return text.replace(self._key, "[API key]") if len(self._key) >= 6 else text


def _fault(body: Any) -> dict[str, Any]:
    fault = body.get("error") if isinstance(body, dict) else None
    return fault if isinstance(fault, dict) else {}


def _base_url(address: str) -> httpx.URL:
    """The messages leave the address out, since a wrong one may hold a secret."""
    try:
        url = httpx.URL(address.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise InputError("the server's address is not an http(s) address", remedy=_CHECK_ADDRESS)
    if url.userinfo:
        remedy = "Put the key in an environment variable, and name it with --key-variable."
        raise InputError("the server's address holds a user name or password", remedy=remedy)
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") or "/v1")
