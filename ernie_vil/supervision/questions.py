"""Questions that a caption answers, worded and answered as in VQA v2."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from ernie_vil.supervision import word_classes as classes
from ernie_vil.supervision.caption import Caption, Link, Mention
from ernie_vil.supervision.changes import Scene
from ernie_vil.supervision.english import article, conjugate, noun_lemma, plural, verb_lemma
from ernie_vil.supervision.facts import alike
from ernie_vil.supervision.rewording import be
from ernie_vil.supervision.slots import Filler, Slot

_TRIES = 8
_ENDINGS = ("", "", " in the picture", " in the photo", " in this picture", " in this photo")
_COUNTING = (
    *("are there", "are there", "are in the picture", "are in the photo", "are in this picture"),
    *("are shown", "can be seen", "are visible", "are pictured", "can you see", ""),
)
_SPELLINGS = {"grey": "gray", "wooden": "wood", "blond": "blonde", "golden": "gold"}
_STATES = {"be", "have", "do", "get", "go", "make", "take", "seem", "appear", "try", "dress"}


class Question(NamedTuple):
    text: str
    answer: str
    kind: str
    """what, colour, count, doing, where, who or yes_no."""


def ask(scene: Scene, random: Random) -> list[Question]:
    found = [
        *(q for mention in scene.caption.mentions for q in _about(scene, mention, random)),
        *(q for link in scene.caption.links for q in _about_link(scene.caption, link, random)),
        *_yes_and_no(scene, random),
    ]
    worded = [
        Question(f"{text[0].upper()}{text[1:].rstrip()}?", answer, kind)
        for text, answer, kind in found
    ]
    answers: dict[str, set[str]] = {}
    for question in worded:
        answers.setdefault(question.text, set()).add(question.answer)
    return [question for question in dict.fromkeys(worded) if len(answers[question.text]) == 1]


def _the(caption: Caption, mention: Mention) -> str:
    """With its attributes only where they tell it from another."""
    start = mention.span[0] if caption.is_only(mention) else mention.bare_start
    return f"the {caption.lower((start, mention.end))}"


def _about(scene: Scene, mention: Mention, random: Random) -> Iterator[Question]:
    caption = scene.caption
    if not mention.concrete:
        return
    yield from _count(scene, mention, random)
    if not caption.is_only(mention):
        return
    noun, verb = caption.lower(mention.span), be(mention)
    words = {
        family: [_SPELLINGS.get(m.word, m.word) for m in mention.modifiers if m.family == family]
        for family in ("colour", "material", "noun", "action")
    }
    if 0 < len(words["colour"]) < 3 and mention.lemma not in classes.PEOPLE:
        owners = [k.subject for k in caption.links if k.object is mention and k.verb == "wear"]
        named = f"the {noun}"
        if owners and not owners[0].plural and random.random() < 0.6:
            named = f"the {caption.lower(owners[0].span)}'s {noun}"
        opening = f"what color {verb}" if random.random() < 0.85 else "what is the color of"
        yield Question(f"{opening} {named}", " and ".join(sorted(words["colour"])), "colour")
    if len(words["material"]) == 1:
        yield Question(f"what {verb} the {noun} made of", words["material"][0], "what")
    first, _, head = noun.rpartition(" ")
    if (sort := first or "".join(words["noun"][-1:])) and not mention.animate:
        asked = f"what {random.choice(('kind', 'type'))} of {head}"
        yield Question(f"{asked} {'are these' if mention.plural else 'is this'}", sort, "what")
    if mention.lemma in classes.ANIMALS and mention.lemma != "animal":
        others = {m.lemma for m in scene.facts.mentions if m.lemma in classes.ANIMALS}
        if all(alike(mention.lemma, other) for other in others):
            asked = "animals are these" if mention.plural else "animal is this"
            yield Question(f"what {random.choice(('', 'kind of '))}{asked}", head, "what")
    actions = [verb_lemma(word) for word in words["action"]] + [
        link.verb
        for link in caption.links
        if link.subject is mention and link.form not in ("", "VBN") and link.preposition
    ]
    if mention.animate and actions and actions[0] not in _STATES:
        yield Question(f"what {verb} the {noun} doing", conjugate(actions[0], "VBG"), "doing")


def _count(scene: Scene, mention: Mention, random: Random) -> Iterator[Question]:
    """A number that no caption disputes. Some things that are not there get a count of 0."""
    counts = {_total(caption, mention.lemma) for caption in scene.facts.captions} - {0}
    own = _total(scene.caption, mention.lemma)
    if own == 1 and not scene.facts.is_single(mention):  # "a boy" may be one of "two children"
        return
    if not own or counts - {None} != {own} or (own == 1 and None in counts):
        return
    if mention.lemma in classes.BODY or mention.lemma in classes.CLOTHES:
        return
    if own == 1 and random.random() < (
        0.5 if mention.animate else 0.85
    ):  # or nearly all answers are 1
        return
    noun = scene.caption.lower(mention.span) if scene.caption.is_only(mention) else mention.lemma
    people = {m.lemma for m in scene.facts.mentions if m.lemma in classes.PEOPLE}
    if mention.lemma in people:
        alone = {m.lemma for m in scene.caption.mentions} & people == {mention.lemma}
        alone = alone and all(alike(mention.lemma, other) for other in people)
        if alone and scene.facts.is_single(mention) and random.random() < 0.6:
            noun = "people"
        elif not alone and mention.lemma == "person":
            return
    yield Question(f"how many {_plural(noun)} {random.choice(_COUNTING)}", str(own), "count")
    slot = next(slot for slot in scene.slots.objects if slot.mention is mention)
    if random.random() < 0.25 and (absent := _false_filler(scene, slot, random)):
        yield Question(f"how many {_plural(absent.text)} {random.choice(_COUNTING)}", "0", "count")


def _plural(noun: str) -> str:
    first, space, head = noun.lower().rpartition(" ")
    return first + space + plural(noun_lemma(head))


def _total(caption: Caption, lemma: str) -> int | None:
    """How many the caption has. None if it does not say."""
    total = 0
    for mention in caption.mentions:
        if mention.lemma != lemma:
            continue
        numbers = [
            classes.NUMBERS.get(m.word, m.word) for m in mention.modifiers if m.family == "number"
        ]
        if len(numbers) == 1 and numbers[0].isdecimal() and len(numbers[0]) < 3:
            total += int(numbers[0])
        elif not mention.plural and mention.determiner in ("a", "an", "another"):
            total += 1
        elif mention.plural or not caption.is_only(mention):
            return None
    return total


def _doing(link: Link, filler: Filler | None = None) -> str:
    """The relation as it would follow "is"."""
    verb, preposition = (
        (filler.lemma, filler.preposition) if filler else (link.verb, link.preposition)
    )
    if not link.form:
        return "wearing" if link.verb == "wear" else link.preposition
    return f"{conjugate(verb, 'VBN' if link.form == 'VBN' else 'VBG')} {preposition}".strip()


def _about_link(caption: Caption, link: Link, random: Random) -> Iterator[Question]:
    subject, target = link.subject, link.object
    if not (link.direct and subject.concrete and target.concrete and target.whole):
        return
    if link.form and link.verb in _STATES:
        return
    doing, answer = _doing(link), caption.lower(target.span)
    named = f"{be(subject)} {_the(caption, subject)}"
    if subject.lemma in classes.PEOPLE and caption.is_only(subject) and random.random() < 0.2:
        named = "are the people" if subject.plural else "is the person"
    if link.form or doing == "wearing":
        opening = "who" if target.lemma in classes.PEOPLE else "what"
        if link.verb == "play" and not link.preposition and not target.determiner:
            opening = random.choice(("what sport", "what game"))
        if link.preposition not in ("in", "through", "during", "as") or doing == "wearing":
            yield Question(f"{opening} {named} {doing}", answer, opening.split()[0])
    is_place = target.lemma not in classes.CLOTHES | classes.BODY and not target.animate
    is_place &= link.verb not in ("look", "wear", "talk", "chew", "smile", "point", "stare")
    if link.preposition in ("in", "on", "at", "through", "inside") and is_place:
        yield Question(f"where {named}", answer, "where")
    if doing and doing not in ("of", "with", "for", "to", "from"):
        owner = target.determiner if target.determiner in classes.POSSESSIVES else "the"
        asked = f"is {doing} {owner} {answer}"
        if subject.lemma in classes.PEOPLE and subject.lemma != "person" and link.form:
            yield Question(f"who {asked}", caption.lower(subject.span), "who")
        elif subject.lemma not in classes.PEOPLE and target.lemma not in classes.CLOTHES:
            asked = asked.replace(" its ", " the ")
            yield Question(f"what {asked}", caption.lower(subject.span), "what")


def _false_filler(scene: Scene, slot: Slot, random: Random) -> Filler | None:
    return next(filter(None, (scene.draw(slot, random) for _ in range(_TRIES))), None)


def _yes_and_no(scene: Scene, random: Random) -> Iterator[Question]:
    """Always in pairs that differ in one node, so that a question's form says nothing."""
    slots, asked = scene.slots, {""}
    for slot in (*slots.objects, *slots.attributes, *slots.relations):
        # One draw only: trying again would make rare words likelier in a no than in a yes.
        if false := scene.draw(slot, random):
            style = random.random(), random.choice(_ENDINGS)
            pair = [_closed(scene, slot, filler, *style) for filler in (slot.filler, false)]
            if asked.isdisjoint(pair):
                asked.update(pair)
                yield Question(pair[0], "yes", "yes_no")
                yield Question(pair[1], "no", "yes_no")


def _closed(scene: Scene, slot: Slot, filler: Filler, chance: float, ending: str) -> str:
    caption, mention, link = scene.caption, slot.mention, slot.link
    word = filler.text.lower()
    if slot.form in ("singular", "plural"):
        counted = mention.determiner in ("a", "an")
        noun = f"{article(word)} {word}" if counted else word
        if not counted and not mention.plural:
            noun = f"the {word}" if mention.determiner else word
        for known in caption.links:
            fits = known.object is mention and known.direct and known.subject.concrete
            if fits and chance < 0.6 and known.verb not in _STATES and (doing := _doing(known)):
                return f"{be(known.subject)} {_the(caption, known.subject)} {doing} {noun}"
        if mention.lemma in classes.BODY:
            return ""
        if mention.plural:
            return f"are there {'any ' if chance > 0.7 else ''}{word}{ending}"
        if counted:
            return f"is this {noun}" if chance < 0.15 else f"is there {noun}{ending}"
        return f"can you see {noun}{ending}"
    if not mention.concrete:
        return ""
    if link:
        if link.verb in _STATES:
            return ""
        if slot.form == "preposition":
            if not link.form and not {slot.filler.text} <= classes.PLACE_LINKS:
                return ""
            doing = _doing(link, Filler("", link.verb, word)) if link.form else word
        else:
            doing = _doing(link, filler)
        target = caption.phrase(link.object).lower()
        return f"{be(mention)} {_the(caption, mention)} {doing} {target}"
    if not caption.is_only(mention):
        return ""
    noun = caption.lower(mention.span)
    if slot.form.startswith("VB"):
        return f"{be(mention)} the {noun} {conjugate(filler.lemma, 'VBG')}"
    if slot.form == "number":
        return f"are there {word} {noun}{ending}"
    if slot.form != "noun" and chance < 0.7:
        return f"{be(mention)} the {noun} {word}"
    if mention.plural:
        return f"are these {word} {noun}"
    return f"is this {article(word)} {word} {noun}" if mention.determiner in ("a", "an") else ""
