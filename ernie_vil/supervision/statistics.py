"""What a corpus says about its words: which stand where, and which name the same things.

Everything is counted once for each photo. A photo's own share can then be taken out, without
which its true captions would always look likelier than any false one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise
from math import log

from ernie_vil.scene_graph.graph import SceneGraph
from ernie_vil.supervision.caption import Caption
from ernie_vil.supervision.facts import Facts
from ernie_vil.supervision.slots import Filler, Slot, find_slots

Key = tuple[str, ...]
_MOST_PAIRED = 40  # words of one photo: pairs grow with the square
_IMPLIED_SHARE = 0.2


class Photo:
    """A photo's captions, read once for all the generators."""

    def __init__(self, graphs: Sequence[SceneGraph]) -> None:
        self.captions = [Caption(graph) for graph in graphs]
        self.slots = [find_slots(caption) for caption in self.captions]
        self.facts = Facts(self.captions)
        self.keys: set[Key] = set()
        for caption in self.captions:
            words = padded(caption.words)
            self.keys.update(zip(words), pairwise(words))
            self.keys.update(zip(words, words[1:], words[2:], strict=False))
        for slot in self.all_slots():
            self.keys.update(_fit_key(context, slot.filler) for context in ("", *slot.contexts))
        for slots in self.slots:
            self.keys.update(_fit_key(f"tail {m.head}", filler) for m, filler in slots.tails)

    def all_slots(self) -> Iterator[Slot]:
        for slots in self.slots:
            yield from (*slots.objects, *slots.attributes, *slots.relations)


def padded(words: Iterable[str]) -> list[str]:
    return ["<", "<", *(word for word in words if word != "."), ">"]


class CorpusStatistics:
    def __init__(self) -> None:
        self.photos = 0
        self._counts: Counter[Key] = Counter()
        self._followers: Counter[Key] = Counter()
        """For a history, the sum of the counts of the n-grams that go on from it."""
        self._texts: set[str] = set()
        self._fillers: dict[Key, list[Filler]] = defaultdict(list)
        self._lemmas: Counter[str] = Counter()
        self._rivals: Counter[Key] = Counter()

    def add(self, photo: Photo) -> None:
        self.photos += 1
        self._counts.update(photo.keys)
        self._followers.update(key[:-1] for key in photo.keys if len(key) < 4)
        self._texts.update(caption.text for caption in photo.captions)
        for slot in photo.all_slots():
            for context in slot.contexts:
                self._fillers[slot.form, context].append(slot.filler)
        for slots in photo.slots:
            for mention, filler in slots.tails:
                self._fillers["tail", mention.head].append(filler)
            for slot in slots.attributes:
                if slot.addable:
                    self._fillers["attribute", slot.mention.lemma].append(slot.filler)
        for kind in ("objects", "attributes", "relations"):
            self._count_rivals([getattr(slots, kind) for slots in photo.slots])

    def fillers(self, form: str, context: str) -> Sequence[Filler]:
        """All that the corpus has there, with repeats, so that a draw follows their frequency."""
        return self._fillers.get((form, context), ())

    def implies(self, said: str, other: str) -> bool:
        """Whether people often write `other` where somebody wrote `said`: ocean, water."""
        together = self._rivals.get((said, other) if said < other else (other, said), 0)
        if together < 3:
            return False
        share = together / self._lemmas[said]
        return share > max(_IMPLIED_SHARE, 1.5 * self._lemmas[other] / self.photos)

    def without(self, photo: Photo) -> "Counts":
        # Most, not all: a caller may have added a rewording to the photo's captions.
        known = sum(caption.text in self._texts for caption in photo.captions)
        counted = 2 * known >= len(photo.captions)
        return Counts(self._counts, self._followers, photo.keys if counted else set())

    def _count_rivals(self, by_caption: list[list[Slot]]) -> None:
        """Words of one photo that no caption uses together may be two names for one thing."""
        users: dict[str, int] = defaultdict(int)
        for number, slots in enumerate(by_caption):
            for slot in slots:
                users[slot.filler.lemma] |= 1 << number
        lemmas = sorted(list(users)[:_MOST_PAIRED])
        self._lemmas.update(lemmas)
        self._rivals.update((a, b) for a, b in combinations(lemmas, 2) if not users[a] & users[b])


class Counts:
    """The corpus as it would be without one photo."""

    def __init__(self, counts: Counter[Key], followers: Counter[Key], own: set[Key]) -> None:
        self._counts, self._followers, self._own = counts, followers, own
        self._known: dict[Key, float] = {}

    def count(self, key: Key) -> int:
        return max(0, self._counts.get(key, 0) - (key in self._own))

    def attested(self, filler: Filler, contexts: Iterable[str], photos: int = 1) -> bool:
        """Whether so many photos have it in each context. One may be a slip of the parser."""
        if not self._counts:  # no corpus, so nothing can be ruled out
            return True
        return all(self.count(_fit_key(context, filler)) >= photos for context in contexts)

    def fit(self, filler: Filler, contexts: Sequence[str]) -> float:
        """Its log probability given its neighbours, by naive Bayes, plus a constant."""
        alone = log(self.count(_fit_key("", filler)) + 1)
        seen = sum(log(self.count(_fit_key(context, filler)) + 0.3) for context in contexts)
        return seen - alone * (len(contexts) - 1)

    def log_probability(self, trigram: Key) -> float:
        """Of the last word after the other two, each order smoothed by the one below."""
        if (known := self._known.get(trigram)) is None:
            chance = (self.count(trigram[2:]) + 0.5) / (self._followers.get((), 0) + 1)
            for gram, weight in ((trigram[1:], 20), (trigram, 8)):
                total = self._followers.get(gram[:-1], 0)
                chance = (self.count(gram) + weight * chance) / (total + weight)
            known = self._known[trigram] = log(chance)
        return known


def _fit_key(context: str, filler: Filler) -> Key:
    """Four long, which no n-gram is."""
    return ("", context, filler.lemma, filler.preposition)
