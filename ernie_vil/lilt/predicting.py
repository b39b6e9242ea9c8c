"""A network's view of pages: their entities, the scores of links, and their classes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import paddle
import paddle.nn.functional as F

from ernie_vil.core.chunks import chunked_by_size
from ernie_vil.lilt import links, tagging
from ernie_vil.lilt.encoder import States
from ernie_vil.lilt.formats.pages import Mention, Page
from ernie_vil.lilt.network import Lilt
from ernie_vil.lilt.windows import Tokens, pack, tokenise

LINKED_KINDS = ("question", "answer")
MIN_LINK_SCORE = 0.1
_TOKENS_AT_ONCE, _PAIRS_AT_ONCE = 1500, 1 << 14


@dataclass(frozen=True)
class Linking:
    """How an answer's questions are chosen. See `links.choose_links`."""

    min_score: float = MIN_LINK_SCORE
    one_question: bool = False


@dataclass(frozen=True)
class Reading:
    """One page, encoded."""

    network: Lilt
    page: Page
    tokens: Tokens
    states: States
    rows: np.ndarray
    """Each token's row in `states`."""
    class_logits: np.ndarray | None

    @paddle.no_grad()
    def entities(self) -> list[tuple[Mention, float]]:
        if not self.page.words:
            return []
        words = self.tokens.order[self.tokens.leads]
        logits = self.network.tag_logits(self.states, self.rows[self.tokens.first[words]])
        scores = F.log_softmax(logits.astype("float32")).numpy()
        tags = tagging.plain_tags(self.network.card.heads.tags)
        return tagging.find_entities(scores, self.tokens, tags)

    @paddle.no_grad()
    def links(
        self, entities: Sequence[Mention], linking: Linking
    ) -> dict[tuple[int, int], float | None]:
        """Scores by (question, answer). Without a relation head: the nearest, with no score."""
        kinds = self.network.card.heads.links
        pairs = links.candidate_pairs(entities, kinds or LINKED_KINDS, self.tokens)
        if not kinds or not len(pairs.answers):
            return dict.fromkeys(pairs.as_list(links.nearest_links(pairs)))
        head = self.network.links
        sides = head.sides(self.network.read(self.states, self.rows[pairs.tokens]))
        cuts = range(_PAIRS_AT_ONCE, len(pairs.answers), _PAIRS_AT_ONCE)
        blocks = (np.split(x, cuts) for x in (pairs.questions, pairs.answers, pairs.features))
        logits = paddle.concat([head(sides, *block) for block in zip(*blocks, strict=True)])
        scores = F.sigmoid(logits).numpy()
        chosen = links.choose_links(
            pairs, scores, linking.min_score, one_question=linking.one_question
        )
        return dict(zip(pairs.as_list(chosen), scores[chosen].tolist(), strict=True))


def read_all(network: Lilt, pages: Iterable[Page]) -> Iterator[Reading]:
    """In order, encoding a few pages at a time."""
    tokenised = ((page, tokenise(page, network.tokenizer, network.inputs)) for page in pages)
    for some in chunked_by_size(tokenised, lambda one: len(one[1].ids) + 2, _TOKENS_AT_ONCE):
        yield from _read(network, some)


@paddle.no_grad()
def _read(network: Lilt, pages: list[tuple[Page, Tokens]]) -> list[Reading]:
    batch = pack([tokens for _, tokens in pages], network.tokenizer, network.inputs)
    states = network(batch)
    classifies = network.card.heads.classes
    logits = network.class_logits(states, batch).numpy() if classifies else [None] * len(pages)
    return [
        Reading(network, page, tokens, states, rows, own)
        for (page, tokens), rows, own in zip(pages, batch.rows, logits, strict=True)
    ]
