"""Clients that go away or stall cost the others nothing."""

import threading

from ernie_vil.app.index import Index
from ernie_vil.app.web.guard import Limits
from ernie_vil.app.web.library import Library
from tests.app.web.support import Dictation, serving


def hang_up(client, connection):
    """The server's loop takes events in order, so it has seen this once it answers again."""
    client.api("status")
    connection.close()
    client.api("status")


def test_waiting_work_is_dropped_with_its_client(home, monkeypatch):
    index, searched = Index(home / "index"), []
    is_busy, may_go_on = threading.Event(), threading.Event()

    def search(text, **_):
        searched.append(text)
        is_busy.set()
        assert may_go_on.wait(120)
        return []

    monkeypatch.setattr(index, "search", search)
    with serving(Library(index, [], Limits())) as client:
        with client.begin("/api/search", {"text": "first"}):
            assert is_busy.wait(120)
            for _ in range(3):
                hang_up(client, client.begin("/api/search", {"text": "gone"}))
            may_go_on.set()
        client.api("search", {"text": "last"})
    assert searched == ["first", "last"]


def test_a_chart_holds_up_no_search_and_stops_with_its_client(home):
    network = Dictation()
    network.may_write.clear()
    with serving(Library(Index(home / "index"), [], Limits(), network.reader)) as client:
        connection = client.begin("/api/chart/table", {"photo": "a.jpg"})
        assert network.is_writing.wait(120)
        assert client.api("search", {"text": "a dog"})["photos"]
        hang_up(client, connection)
        network.may_write.set()
        # Had the first reading gone on, its table would be remembered.
        assert client.api("chart/table", {"photo": "a.jpg"})["rows"] == [["k", "v"]]
    assert network.charts == 2


def test_a_stalled_upload_is_dropped():
    with (
        serving(Library(None, [], Limits(stall_seconds=0.05))) as client,
        client.begin("/api/uploads", b"the start", length=1000) as connection,
    ):
        reply = connection.makefile("rb").read()  # to its end, so the server has closed it
    assert reply.startswith(b"HTTP/1.1 408") and b"nothing more arrived" in reply
