"""The text tower's outputs, remembered, since training reads each caption many times."""

import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from cachetools import LRUCache

from ernie_vil.core.files import cache_folder
from ernie_vil.data.array_cache import key_of
from ernie_vil.towers.siglip import Towers

_WAIT_SECONDS = 600
# A query is embedded for the shortlist, and then read again for each reranked photo.
_recent: LRUCache[tuple[Towers, bytes], np.ndarray] = LRUCache(512)
_lock = threading.Lock()


def text_states(towers: Towers, texts: Sequence[np.ndarray], *, remember: bool) -> list[np.ndarray]:
    """For each framed text, float16 [tokens, width]: its vector at [CLS], then each piece's state.

    Pieces past the tower's length have zeros. Only training and evaluation `remember`, so that
    users' queries are never written to disk, and only on a CPU, where the tower is slow.
    """
    keys = [text.astype(np.int32).tobytes() for text in texts]
    wanted = dict(zip(keys, texts, strict=True))
    if not remember or towers.precision == "float16":
        with _lock:
            found = {key: _recent[towers, key] for key in wanted if (towers, key) in _recent}
        new = _compute(towers, {key: text for key, text in wanted.items() if key not in found})
        with _lock:
            _recent.update({(towers, key): states for key, states in new.items()})
        found |= new
        return [found[key] for key in keys]
    path = cache_folder("text-states") / f"{key_of(towers.digest, towers.precision)}.sqlite"
    with closing(sqlite3.connect(path, _WAIT_SECONDS)) as database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS texts (tokens BLOB PRIMARY KEY, states BLOB)")
        found = {
            key: np.frombuffer(states, np.float16).reshape(-1, towers.width)
            for key in wanted
            for (states,) in database.execute("SELECT states FROM texts WHERE tokens = ?", [key])
        }
        new = _compute(towers, {key: text for key, text in wanted.items() if key not in found})
        with database:
            rows = [(key, states.tobytes()) for key, states in new.items()]
            database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
    found |= new
    return [found[key] for key in keys]


def _compute(towers: Towers, texts: dict[bytes, np.ndarray]) -> dict[bytes, np.ndarray]:
    if not texts:
        return {}
    outputs = towers.encode_texts([text[1:-1] for text in texts.values()])
    found = {}
    for (key, text), output in zip(texts.items(), outputs, strict=True):
        found[key] = states = np.zeros((len(text), towers.width), np.float16)
        states[0], states[1 : 1 + len(output)] = output[-1], output[: len(text) - 1]
    return found
