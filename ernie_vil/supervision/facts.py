"""What a photo's captions say between them, to tell whether a new claim may be true."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ernie_vil.supervision import word_classes as classes
from ernie_vil.supervision.caption import Caption, Link, Mention
from ernie_vil.supervision.english import noun_lemma, verb_lemma

alike = lru_cache(1 << 18)(classes.alike)


class Thing(NamedTuple):
    noun: str
    qualities: frozenset[str] = frozenset()

    @classmethod
    def of(cls, mention: Mention) -> "Thing":
        return cls(mention.lemma, mention.qualities)

    def fits(self, known: "Thing") -> bool:
        return alike(self.noun, known.noun) and all(
            any(alike(quality, other) for other in known.qualities) for quality in self.qualities
        )


class Facts:
    def __init__(self, captions: Sequence[Caption]) -> None:
        self.captions = captions
        self.mentions = [mention for caption in captions for mention in caption.mentions]
        self.links = [link for caption in captions for link in caption.links]
        self._things = {Thing.of(mention) for mention in self.mentions}
        self.nouns = {thing.noun for thing in self._things}
        # Every word counts, since the parser misses some nodes.
        words = {word for caption in captions for word in caption.words}
        self.words = words | set(map(noun_lemma, words))
        self.verbs = set(map(verb_lemma, words)) - {""}

    def has_noun(self, lemma: str) -> bool:
        # "A person" may be a woman, but says no more than another caption's "a man" does.
        known = self.nouns
        if lemma in _SEXED and not known.isdisjoint(_SEXED):
            known = known & _SEXED
        return lemma in self.words or any(alike(lemma, noun) for noun in known)

    def has_verb(self, lemma: str) -> bool:
        return any(alike(lemma, verb) for verb in self.verbs)

    def has_thing(self, thing: Thing) -> bool:
        return any(map(thing.fits, self._things))

    def has_quality(self, noun: str, quality: str) -> bool:
        return self.has_thing(Thing(noun, frozenset([quality])))

    def has_preposition(self, preposition: str, noun: str) -> bool:
        same = (preposition, *classes.SYNONYMS.get(preposition, ()))
        return any(k.preposition in same and alike(k.object.lemma, noun) for k in self.links)

    def has_link(self, subject: Thing, link: Link, target: Thing) -> bool:
        """Whether some caption joins such things as `link` joins its own."""
        for known in self.links:
            if known.name == link.name or (link.verb and alike(known.verb, link.verb)):
                ends = Thing.of(known.subject), Thing.of(known.object)
                orders: Iterable[tuple[Thing, Thing]] = (
                    (ends, ends[::-1]) if is_symmetric(known) else (ends,)
                )
                if any(subject.fits(first) and target.fits(second) for first, second in orders):
                    return True
        return False

    def is_single(self, mention: Mention) -> bool:
        """Whether all captions agree that there is one such thing, or one such group."""
        for caption in self.captions:
            kin = [other for other in caption.mentions if alike(other.lemma, mention.lemma)]
            if len(kin) > 1 or (kin and kin[0].plural != mention.plural):
                return False
        return True


def is_symmetric(link: Link) -> bool:
    return link.preposition in classes.SYMMETRIC or link.verb in classes.MUTUAL_VERBS


_SEXED = classes.MALE | classes.FEMALE
