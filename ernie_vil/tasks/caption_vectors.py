"""A corpus's captions and photos through a model: packed, and embedded."""

from collections.abc import Callable, Sequence

import numpy as np
import paddle

from ernie_vil.core.progress import progress_bar
from ernie_vil.data.corpus import Corpus
from ernie_vil.data.packing import Images, Texts
from ernie_vil.engine import processes
from ernie_vil.model.network import ErnieVil

_ENCODED_AT_ONCE = 128


def pack_texts(corpus: Corpus, captions: Sequence[int] | np.ndarray) -> Texts:
    return Texts.pack([corpus.tokens(caption) for caption in captions])


def pack_images(corpus: Corpus, positions: Sequence[int] | np.ndarray) -> Images:
    return Images.pack([corpus.features.read(int(at)) for at in positions], corpus.data.max_regions)


def caption_vectors(
    model: ErnieVil, corpus: Corpus, some: np.ndarray | None = None, *, alone: bool = False
) -> np.ndarray:
    def encode(captions: np.ndarray) -> paddle.Tensor:
        return model.text_vectors(model.encoder.read_texts(pack_texts(corpus, captions)))

    captions = np.arange(len(corpus)) if some is None else some
    return _encode_all(encode, captions, "Encoding captions", alone)


def photo_vectors(
    model: ErnieVil, corpus: Corpus, some: np.ndarray | None = None, *, alone: bool = False
) -> np.ndarray:
    def encode(positions: np.ndarray) -> paddle.Tensor:
        return model.image_vectors(model.encoder.read_images(pack_images(corpus, positions)))

    return _encode_all(
        encode, corpus.photos.positions if some is None else some, "Encoding photos", alone
    )


@paddle.no_grad()
def _encode_all(
    encode: Callable[[np.ndarray], paddle.Tensor], items: np.ndarray, activity: str, alone: bool
) -> np.ndarray:
    """The processes share the work, unless this one does it `alone`."""
    starts: Sequence[int] = range(0, len(items), _ENCODED_AT_ONCE)
    if not alone:
        starts = processes.share_of(starts, processes.rank(), processes.count())
    starts = progress_bar(starts, activity, hidden=processes.rank() > 0)  # type: ignore[assignment]
    own = [encode(items[start : start + _ENCODED_AT_ONCE]).numpy() for start in starts]
    shares = [own] if alone else processes.gather_objects(own)
    return np.concatenate([block for blocks in shares for block in blocks])
