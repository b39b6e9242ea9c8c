"""The places in a caption where other words could stand, and the phrases that could be lent."""

from collections.abc import Iterator
from typing import NamedTuple

from ernie_vil.scene_graph.graph import Span
from ernie_vil.supervision import word_classes as classes
from ernie_vil.supervision.caption import Caption, Link, Mention, Modifier
from ernie_vil.supervision.english import verb_form, verb_lemma

_REFUTABLE = ("colour", "material", "pattern", "ground", "wetness", "fullness", "noun")


class Filler(NamedTuple):
    text: str
    lemma: str
    """Of the noun, attribute or verb in it."""
    preposition: str = ""


class Slot(NamedTuple):
    span: Span
    form: str
    """Fillers of one form are inflected alike, so that any can replace any other."""
    filler: Filler
    contexts: tuple[str, ...]
    """Its neighbours in the graph."""
    mention: Mention
    link: Link | None = None

    @property
    def addable(self) -> bool:
        """Whether it is an attribute that a photo can refute, unlike "young" or "large"."""
        if self.form == "noun" and self.mention.lemma in classes.PEOPLE:
            return False
        return self.form in _REFUTABLE and self.span[1] < self.mention.span[0]


class Slots(NamedTuple):
    objects: list[Slot]
    attributes: list[Slot]
    relations: list[Slot]
    tails: list[tuple[Mention, Filler]]
    """Phrases that follow a noun and bring in another: "in a red hat", "and a dog"."""


def find_slots(caption: Caption) -> Slots:
    slots = Slots([], [], [], list(_tails(caption)))
    for mention in caption.mentions:
        if mention.concrete:
            slots.objects.append(_object_slot(caption, mention))
        elif mention.lemma in classes.COLOURS and mention.before == "in":
            colour = Filler(mention.lemma, mention.lemma)
            slots.attributes.append(Slot(mention.span, "colour", colour, ("worn",), mention))
        for modifier in mention.modifiers:
            if modifier.family == "action":
                slots.relations.append(_action_slot(mention, modifier))
            elif modifier.family != "amount" and modifier.word not in ("one", "1"):
                filler = Filler(caption.piece(*modifier.span), modifier.word)
                context = f"of {mention.lemma}"
                slots.attributes.append(
                    Slot(modifier.span, modifier.family, filler, (context,), mention)
                )
    seen: set[Span | None] = set()
    for link in caption.links:
        if link.direct and link.span not in seen:
            seen.add(link.span)
            slots.relations.extend(_relation_slots(caption, link))
    return slots


def _object_slot(caption: Caption, mention: Mention) -> Slot:
    contexts = [f"is {modifier.word}" for modifier in mention.modifiers]
    for link in caption.links:
        if link.subject is mention:
            contexts.append(f"does {link.name}")
            if not link.verb or link.verb in classes.VAGUE_VERBS:  # these fit any subject
                contexts.append(f"has {link.object.lemma}")
        elif link.object is mention:
            contexts.append(f"gets {link.name}")
    # The determiner keeps "a grass" and "on bench" out.
    determiner = "a" if mention.determiner == "an" else mention.determiner
    contexts.append(f"after {determiner or mention.before}")
    filler = Filler(caption.piece(*mention.span), mention.lemma)
    form = "plural" if mention.plural else "singular"
    return Slot(mention.span, form, filler, tuple(dict.fromkeys(contexts)), mention)


def _action_slot(mention: Mention, modifier: Modifier) -> Slot:
    filler = Filler(modifier.word, verb_lemma(modifier.word))
    contexts = (f"alone {mention.lemma}",)
    return Slot(modifier.span, verb_form(modifier.word), filler, contexts, mention)


def _relation_slots(caption: Caption, link: Link) -> Iterator[Slot]:
    assert link.span
    target = f"to {link.object.lemma}"
    if link.form:
        filler = Filler(caption.lower(link.span), link.verb, link.preposition)
        contexts = (target, f"by {link.subject.lemma}")
        yield Slot(link.span, link.form, filler, contexts, link.subject, link)
    if link.preposition and caption.lower(link.span).endswith(link.preposition):
        span = (link.span[1] - len(link.preposition), link.span[1])
        filler = Filler(link.preposition, link.preposition, link.preposition)
        contexts = (target, f"with {link.verb if link.form else ''}")
        yield Slot(span, "preposition", filler, contexts, link.subject, link)


def _tails(caption: Caption) -> Iterator[tuple[Mention, Filler]]:
    for first, second in zip(caption.mentions, caption.mentions[1:], strict=False):
        between = " ".join(caption.within((first.end, second.start)))
        linked = between in classes.PREPOSITIONS or between in ("wearing", "holding", "carrying")
        linked = linked and any(k.subject is first and k.object is second for k in caption.links)
        joined = between == "and" and first.animate == second.animate
        stands_alone = second.whole and second.determiner not in (*classes.POSSESSIVES, "another")
        if (linked or joined) and stands_alone and second.concrete:
            yield first, Filler(f"{between} {caption.phrase(second)}", second.lemma, between)
