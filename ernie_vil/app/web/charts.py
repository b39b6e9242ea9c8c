"""Reading a chart's table, which takes long enough that it must be possible to stop."""

from collections.abc import Sequence

import cachetools
import numpy as np

from ernie_vil.app.web.lanes import stop_if_abandoned
from ernie_vil.app.web.messages import ChartTable
from ernie_vil.app.web.photos import Photos
from ernie_vil.pix2struct.decoding import Array, Backend, Step
from ernie_vil.pix2struct.patches import Patches
from ernie_vil.pix2struct.reader import Pix2Struct
from ernie_vil.pix2struct.table_formats import as_csv, rectangle

_REMEMBERED = 256


class Charts:
    """For the one thread of a lane."""

    def __init__(self, reader: Pix2Struct, photos: Photos) -> None:
        self._reader = Pix2Struct(reader.description, _Stoppable(reader.backend), batch_size=1)
        self._photos = photos
        self.table = cachetools.cached(cachetools.LRUCache(_REMEMBERED))(self._table)

    def _table(self, photo_id: str, max_tokens: int) -> ChartTable:
        found = self._reader.table(self._photos.content(photo_id), max_tokens=max_tokens)
        table = found.as_table()
        return ChartTable(
            table=found.text,
            complete=found.complete,
            tokens=found.tokens,
            title=table.title,
            rows=rectangle(table),
            uneven_rows=table.uneven_rows,
            csv=as_csv(table),
        )


class _Stoppable:
    """A backend that writes no further token once the client has gone."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self.config = backend, backend.config

    def zeros(self, shape: Sequence[int], like: Array | None = None) -> Array:
        return self._backend.zeros(shape, like)

    def read(self, patches: Patches, length: int) -> Sequence[Array]:
        stop_if_abandoned()
        return self._backend.read(patches, length)

    def step(
        self, tokens: np.ndarray, buckets: np.ndarray, past: list[Array], memory: list[Array]
    ) -> Step:
        stop_if_abandoned()
        return self._backend.step(tokens, buckets, past, memory)
