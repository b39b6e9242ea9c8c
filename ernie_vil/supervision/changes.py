"""Changes that make a caption false. Several are proposed, for `balance` to choose from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice
from random import Random
from typing import NamedTuple

from ernie_vil.supervision import word_classes as classes
from ernie_vil.supervision.caption import Caption, Mention
from ernie_vil.supervision.english import Edit, verb_form, verb_lemma
from ernie_vil.supervision.facts import Facts, Thing, alike, is_symmetric
from ernie_vil.supervision.slots import Filler, Slot, Slots
from ernie_vil.supervision.statistics import CorpusStatistics, Counts

_DRAWS = 16
_CANDIDATES = 4
_MOST_PAIRS = 60
_MOST_MOVED = 8
_BOUND = {
    "and",
    ",",
    "&",
    "-",
    "light",
    "dark",
    "bright",
    "very",
    "colored",
    "haired",
    *classes.COLOURS,
}
_PRONOUNS = (
    ({"he", "his", "him", "himself"}, classes.PEOPLE - classes.FEMALE | classes.ANIMALS),
    ({"she", "her", "herself"}, classes.PEOPLE - classes.MALE | classes.ANIMALS),
    ({"its", "itself"}, classes.ANIMALS),
    ({"who"}, classes.PEOPLE | classes.ANIMALS),
)


class Change(NamedTuple):
    edits: tuple[Edit, ...]
    fit: float = 0.0
    """How much better the new words suit their neighbours in the graph than the old."""
    twin: tuple[Edit, ...] = ()
    """Edits that make the true caption to compare with, if that is not the original."""


@dataclass(frozen=True, slots=True)
class Scene:
    """One caption, with all that is known of its photo and of the corpus."""

    caption: Caption
    slots: Slots
    others: list[Slots]
    facts: Facts
    corpus: CorpusStatistics
    counts: Counts

    def draw(self, slot: Slot, random: Random) -> Filler | None:
        """Words that other captions have in such a place, and that are false of this photo."""
        pools = [self.corpus.fillers(slot.form, context) for context in slot.contexts]
        # Of two contexts, the rarer says more.
        pool = min(random.choice(pools), random.choice(pools), key=len)
        if slot.form == "preposition":
            opposites = classes.OPPOSITES.get(slot.filler.text, ())
            pool = [Filler(word, word, word) for word in opposites]
        if not pool or (new := random.choice(pool)) == slot.filler:
            return None
        return new if self.counts.attested(new, slot.contexts) and self._false(slot, new) else None

    def lacks(self, noun: str) -> bool:
        """Whether no caption names the thing, nor another that usually comes with it."""
        if noun in classes.VAGUE_NOUNS or noun in classes.BODY or self.facts.has_noun(noun):
            return False
        return not any(self.corpus.implies(m.lemma, noun) for m in self.caption.mentions)

    def keeps_pronouns(self, old: str, new: str) -> bool:
        return all(
            new in nouns or old not in nouns or pronouns.isdisjoint(self.caption.words)
            for pronouns, nouns in _PRONOUNS
        )

    def _false(self, slot: Slot, new: Filler) -> bool:
        old = slot.filler
        if slot.form == "preposition":
            assert slot.link
            worn = slot.link.object.lemma in classes.CLOTHES and new.text != "without"
            return not worn and not self.facts.has_preposition(new.text, slot.link.object.lemma)
        if alike(old.lemma, new.lemma):
            return False
        listed = slot.form in classes.FAMILY.values() or old.lemma in classes.PEOPLE
        implies = self.corpus.implies
        if not listed and (implies(old.lemma, new.lemma) or implies(new.lemma, old.lemma)):
            return False
        if slot.form in ("singular", "plural"):
            if slot.mention.animate != (
                new.lemma in classes.PEOPLE or new.lemma in classes.ANIMALS
            ):
                return False
            sure = (context for context in slot.contexts if context.startswith(("is ", "after")))
            if not self.counts.attested(new, sure, 2):
                return False
            if old.lemma in classes.BODY and new.lemma in classes.BODY:
                return new.lemma not in self.facts.words
            return self.lacks(new.lemma) and self.keeps_pronouns(old.lemma, new.lemma)
        if slot.form.startswith("VB"):
            vague = not classes.VAGUE_VERBS.isdisjoint((old.lemma, new.lemma))
            return not vague and not self.facts.has_verb(new.lemma)
        if slot.form == "colour" and slot.mention.lemma in classes.PEOPLE:
            return False  # of hair or skin, or the parser's slip
        if slot.form == "adjective" and not self.counts.attested(new, slot.contexts, 3):
            return False
        if slot.form == "number":
            numbers = (classes.NUMBERS.get(new.lemma, new.lemma), new.lemma)
            same_style = old.lemma.isdigit() == new.lemma.isdigit()
            return same_style and self.facts.words.isdisjoint(numbers)
        if not listed or slot.mention.lemma in classes.COLOURS:
            return not any(alike(new.lemma, word) for word in self.facts.words)
        return not self.facts.has_quality(slot.mention.lemma, new.lemma)


def _replace(scene: Scene, slots: list[Slot], random: Random) -> Iterator[Change]:
    for _ in range(_DRAWS if slots else 0):
        slot = random.choice(slots)
        if new := scene.draw(slot, random):
            yield Change((Edit(*slot.span, new.text),), _gain(scene, slot, new))


def _gain(scene: Scene, slot: Slot, new: Filler) -> float:
    return scene.counts.fit(new, slot.contexts) - scene.counts.fit(slot.filler, slot.contexts)


def _exchange(scene: Scene, first: Slot, second: Slot) -> Change:
    edits = (Edit(*first.span, second.filler.text), Edit(*second.span, first.filler.text))
    return Change(edits, _gain(scene, first, second.filler) + _gain(scene, second, first.filler))


def _pairs(slots: list[Slot], random: Random) -> list[tuple[Slot, Slot]]:
    pairs = list(islice(combinations(slots, 2), _MOST_PAIRS))
    random.shuffle(pairs)
    return [(a, b) for a, b in pairs if a.mention is not b.mention and a.span != b.span]


def _may_be_true(scene: Scene, changed: dict[Mention, Thing]) -> bool:
    """Whether the photo's captions bear out all that is now said of the changed things."""
    facts = scene.facts
    return all(map(facts.has_thing, changed.values())) and all(
        facts.has_link(
            changed.get(link.subject) or Thing.of(link.subject),
            link,
            changed.get(link.object) or Thing.of(link.object),
        )
        for link in scene.caption.links
        if link.subject in changed or link.object in changed
    )


def _side_by_side(caption: Caption, first: Mention, second: Mention) -> bool:
    """Whether all that is said of one may be meant of both, whatever the graph has."""
    ends = {first, second}
    if any({k.subject, k.object} == ends and is_symmetric(k) for k in caption.links):
        return True
    if " ".join(caption.within((first.end, second.start))) in classes.SYMMETRIC:
        return True
    if first.after == "," and second.before in (",", "and"):
        return True
    listed = [m for m in caption.mentions if first.span <= m.span <= second.span]
    return all(map(caption.conjoined, listed, listed[1:]))


def _swap_attributes(scene: Scene, random: Random) -> Iterator[Change]:
    found = [*islice(_exchange_attributes(scene, random), _CANDIDATES), *_move_attributes(scene)]
    random.shuffle(found)
    return iter(found)


def _exchange_attributes(scene: Scene, random: Random) -> Iterator[Change]:
    """Few captions have two colours, so the photo's other captions lend theirs."""
    lent = {(slot.span, slot.filler): slot for slot in _lent_attributes(scene)}.values()

    def put(slot: Slot, filler: Filler) -> Edit:
        edit = slot in lent and attribute_edit(scene.caption, slot.mention, filler)
        return edit or Edit(*slot.span, filler.text)

    for first, second in _pairs([*scene.slots.attributes, *lent], random):
        one, other = first.mention, second.mention
        old, new = first.filler.lemma, second.filler.lemma
        if first.form != second.form and (first in lent or second in lent):
            continue
        if first.form != second.form and {first.form, second.form} & {"number", "noun"}:
            continue
        if first.form in ("adjective", "noun") and not (
            scene.counts.attested(second.filler, first.contexts)
            and scene.counts.attested(first.filler, second.contexts)
        ):
            continue
        if alike(old, new) or new in one.qualities or old in other.qualities:
            continue
        if alike(one.lemma, other.lemma) and _side_by_side(scene.caption, one, other):
            continue
        if first.form != second.form and not (
            scene.counts.attested(second.filler, first.contexts)
            and scene.counts.attested(first.filler, second.contexts)
            # Nothing says that "a small boy, a red ball" has no small ball, but the boy is not red.
            and "colour" in (first.form, second.form)
        ):
            continue
        changed = {one: _repainted(one, old, new), other: _repainted(other, new, old)}
        if not _may_be_true(scene, changed):
            edits = put(first, second.filler), put(second, first.filler)
            twin = tuple(put(slot, slot.filler) for slot in (first, second) if slot in lent)
            yield Change(edits, _exchange(scene, first, second).fit, twin)


def _move_attributes(scene: Scene) -> Iterator[Change]:
    """From "a brown dog with a ball" to "a dog with a brown ball"."""
    caption = scene.caption
    for slot in scene.slots.attributes[:_MOST_MOVED]:
        owner, (start, end), moved = slot.mention, slot.span, slot.filler
        beside = {caption.word_before(start), caption.word_after(end)}
        if not slot.addable or slot.form == "noun" or not beside.isdisjoint(_BOUND):
            continue
        for other in caption.mentions[:_MOST_MOVED]:
            contexts = [f"of {other.lemma}"]
            if (
                not alike(other.lemma, owner.lemma)
                and scene.counts.attested(moved, contexts, 2)
                and (edit := attribute_edit(caption, other, moved))
                and not caption.conjoined(owner, other)  # "a red hat and scarf"
                and not scene.facts.has_quality(other.lemma, moved.lemma)
                and not _usual(scene, other, moved)
            ):
                gain = scene.counts.fit(moved, contexts) - scene.counts.fit(moved, slot.contexts)
                yield Change((Edit(start, end + 1, ""), edit), gain)


def _repainted(mention: Mention, old: str, new: str) -> Thing:
    if mention.lemma == old:  # "a man in red"
        return Thing(new, mention.qualities)
    return Thing(mention.lemma, mention.qualities - {old} | {new})


def _exchangeable(scene: Scene, first: Slot, second: Slot, skipped: tuple[str, ...]) -> bool:
    """Whether each noun is known in the other's place, but for contexts that move with it."""
    one, other = first.mention, second.mention
    if not (
        scene.keeps_pronouns(one.lemma, other.lemma)
        and scene.keeps_pronouns(other.lemma, one.lemma)
    ):
        return False
    if (
        one.animate
        and other.animate
        and (one.lemma in classes.PEOPLE) == (other.lemma in classes.PEOPLE)
    ):
        skipped = (*skipped, "does", "gets", "has")  # what one person does, another can
    return all(
        scene.counts.attested(new.filler, (c for c in slot.contexts if not c.startswith(skipped)))
        for slot, new in ((first, second), (second, first))
    )


def _swap_objects(scene: Scene, random: Random) -> Iterator[Change]:
    """The nouns change places, and leave their attributes and relations behind."""
    for first, second in _pairs(scene.slots.objects, random):
        one, other = first.mention, second.mention
        if first.form != second.form or alike(one.lemma, other.lemma):
            continue
        changed = {one: Thing(other.lemma, one.qualities), other: Thing(one.lemma, other.qualities)}
        if _side_by_side(scene.caption, one, other):
            may_be_true = all(map(scene.facts.has_thing, changed.values()))
        else:
            may_be_true = _may_be_true(scene, changed)
        if not may_be_true and _exchangeable(scene, first, second, ("has",)):
            yield _exchange(scene, first, second)


def _swap_roles(scene: Scene, random: Random) -> Iterator[Change]:
    """Whole noun phrases change places: a subject and its object, or two that act differently."""
    caption = scene.caption
    for first, second in _pairs(scene.slots.objects, random):
        one, other = first.mention, second.mention
        if not (one.whole and other.whole) or one.end > other.start:
            continue
        if {one.determiner, other.determiner} & {*classes.POSSESSIVES, "another"}:
            continue
        if one.plural != other.plural and (_agrees(caption, one) or _agrees(caption, other)):
            continue
        if _side_by_side(caption, one, other):
            continue
        if _may_be_true(scene, {one: Thing.of(other), other: Thing.of(one)}):
            continue
        if _exchangeable(scene, first, second, ("is ", "after", "has")):
            edits = (
                Edit(one.start, one.end, caption.phrase(other)),
                Edit(other.start, other.end, caption.phrase(one)),
            )
            yield Change(edits, _exchange(scene, first, second).fit)


def _agrees(caption: Caption, mention: Mention) -> bool:
    """Whether a verb or a pronoun may show the noun's number."""
    if mention.before in classes.PREPOSITIONS:
        return False
    later = caption.within((mention.end, len(caption.text)))
    if mention.before in classes.AUXILIARIES or {"is", "are", *classes.POSSESSIVES} & {*later}:
        return True
    if verb_lemma(mention.after) and verb_form(mention.after) in ("VB", "VBZ"):
        return True
    return any(k.subject is mention and k.form in ("VB", "VBZ") for k in caption.links) or any(
        m.family == "action" and verb_form(m.word) != "VBG" for m in mention.modifiers
    )


def attribute_edit(caption: Caption, mention: Mention, new: Filler) -> Edit | None:
    """Put the attribute before the noun, if English has it after those that are there."""
    families = {modifier.family for modifier in mention.modifiers if modifier.leads}
    if not mention.concrete or classes.FAMILY.get(new.lemma) in ("number", *families):
        return None
    if new.lemma in classes.COLOURS and mention.lemma in classes.PEOPLE and "blon" not in new.lemma:
        return None
    if families <= {"number", "size", "age", "amount"}:
        early = classes.FAMILY.get(new.lemma) in ("size", "age") and families & {"size", "age"}
        if early:
            return None
        # Rewriting the noun takes its capital away when it began the caption.
        end = mention.end if mention.span[0] == caption.starts[0] else mention.span[0]
        return Edit(mention.span[0], end, f"{new.text} {caption.piece(mention.span[0], end)}")
    return None


def tail_edit(caption: Caption, mention: Mention, new: Filler) -> Edit | None:
    """Put the phrase after the noun, if nothing there depends on standing next to it."""
    follows = mention.after in ("", ".", "is", "are") or (
        verb_lemma(mention.after) and mention.after not in classes.PREPOSITIONS
    )
    if not follows or mention.after == new.preposition or new.lemma in caption.words:
        return None
    if any(0 <= other.start - mention.end <= 1 for other in caption.mentions):
        return None
    if new.lemma in classes.CLOTHES and mention.animate:
        if any(other.lemma in classes.CLOTHES for other in caption.mentions):
            return None
    elif mention.end != caption.end and mention is not caption.mentions[0]:
        return None  # "a ball [near a fence] tucked under his arm"
    if new.preposition == "and":
        if mention.before == "and" or (not mention.plural and _agrees(caption, mention)):
            return None
    elif mention.before == new.preposition:
        return None
    return Edit(mention.end, mention.end, f" {new.text}")


def _draw_additions(scene: Scene, form: str, random: Random) -> Iterator[tuple[Mention, Filler]]:
    """Nouns of the caption, each with words that the corpus has beside such a noun."""
    mentions = scene.caption.mentions
    for mention in random.choices(mentions, k=_DRAWS) if mentions else ():
        if pool := scene.corpus.fillers(form, mention.head if form == "tail" else mention.lemma):
            yield mention, random.choice(pool)


def _add_attribute(scene: Scene, random: Random) -> Iterator[Change]:
    for mention, new in _draw_additions(scene, "attribute", random):
        if (
            (edit := attribute_edit(scene.caption, mention, new))
            and scene.counts.attested(new, [f"of {mention.lemma}"], 3)
            and not any(alike(new.lemma, word) for word in scene.facts.words)
            and not _usual(scene, mention, new)
        ):
            yield Change((edit,))


def _usual(scene: Scene, mention: Mention, new: Filler) -> bool:
    """Grass is green whether or not a caption says so."""
    pool = scene.corpus.fillers("attribute", mention.lemma)
    some = pool[:: len(pool) // 32 + 1]
    return sum(filler.lemma == new.lemma for filler in some) > 0.35 * len(some)


def _add_object(scene: Scene, random: Random) -> Iterator[Change]:
    for mention, new in _draw_additions(scene, "tail", random):
        # Most people wear a shirt, though few a green one.
        likely = new.lemma in classes.CLOTHES and classes.COLOURS.isdisjoint(new.text.split())
        if likely or not scene.counts.attested(new, [f"tail {mention.head}"], 2):
            continue
        if (edit := tail_edit(scene.caption, mention, new)) and scene.lacks(new.lemma):
            yield Change((edit,))


def _lent_attributes(scene: Scene) -> Iterator[Slot]:
    """Attributes that only the other captions give, each with an empty span before its noun."""
    caption = scene.caption
    for mention in caption.mentions if caption.plain else ():
        for slot in (slot for slots in scene.others for slot in slots.attributes):
            if (
                slot.mention.lemma == mention.lemma
                and slot.addable
                and sum(m.family == slot.form for m in slot.mention.modifiers) == 1
                and slot.filler.lemma not in caption.within((mention.start, mention.end))
                and attribute_edit(caption, mention, slot.filler)
                and scene.facts.is_single(mention)
            ):
                yield slot._replace(span=(mention.span[0],) * 2, mention=mention)


def true_additions(scene: Scene, kind: str) -> list[Edit]:
    """What `kind` would add, but taken from the photo's other captions."""
    caption = scene.caption
    if kind == "add_attribute":
        edits = [attribute_edit(caption, s.mention, s.filler) for s in _lent_attributes(scene)]
    else:
        edits = [
            tail_edit(caption, mention, new)
            for slots in scene.others
            for owner, new in slots.tails
            for mention in caption.mentions
            if owner.lemma == mention.lemma and scene.facts.is_single(mention)
            if not any(alike(new.lemma, other.lemma) for other in caption.mentions)
        ]
    return [edit for edit in edits if edit]


_PROPOSERS: dict[str, Callable[[Scene, Random], Iterator[Change]]] = {
    "swap_attribute": _swap_attributes,
    "swap_object": _swap_objects,
    "swap_role": _swap_roles,
    "replace_object": lambda scene, random: _replace(scene, scene.slots.objects, random),
    "replace_attribute": lambda scene, random: _replace(scene, scene.slots.attributes, random),
    "replace_relation": lambda scene, random: _replace(scene, scene.slots.relations, random),
    "add_object": _add_object,
    "add_attribute": _add_attribute,
}
FALSE_KINDS = tuple(_PROPOSERS)


def propose(scene: Scene, kind: str, random: Random) -> list[Change]:
    if kind.startswith("add") and not scene.caption.plain:
        return []
    changes = list(islice(_PROPOSERS[kind](scene, random), _CANDIDATES))
    if changes and kind.startswith("add") and (additions := true_additions(scene, kind)):
        twin = (random.choice(additions),)
        return [change._replace(twin=twin) for change in changes]
    return changes
