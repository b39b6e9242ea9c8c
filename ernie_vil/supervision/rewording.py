"""Other ways to say what a caption says, or part of it. Each rule yields lists of edits."""

from collections.abc import Callable, Iterator

from ernie_vil.supervision import word_classes as classes
from ernie_vil.supervision.caption import Caption, Link, Mention
from ernie_vil.supervision.english import Edit, conjugate, plural, verb_form, verb_lemma

Edits = Iterator[list[Edit]]
_CLAUSE_WORDS = {"while", "as", "and", "that", "who", "which", "where", "when", "but", ",", "."}
_PASSIVE_VERBS = {
    *("hold", "carry", "ride", "chase", "catch", "throw", "kick", "hit", "pull", "push", "eat"),
    *("climb", "watch", "read", "drive", "feed", "pet", "lift", "cut", "bite", "follow", "hug"),
}


def be(mention: Mention) -> str:
    return "are" if mention.plural else "is"


def _synonyms(caption: Caption) -> Edits:
    for mention in caption.mentions:
        if caption.is_only(mention) and len(caption.within(mention.span)) == 1:
            for word in classes.SYNONYMS.get(mention.lemma, ()):
                yield [Edit(*mention.span, plural(word) if mention.plural else word)]
        for modifier in mention.modifiers:
            if modifier.family not in ("noun", "action"):
                for word in classes.SYNONYMS.get(modifier.word, ()):
                    yield [Edit(*modifier.span, word)]
    for link in caption.links:
        if link.span and link.form:
            start, written = link.span[0], caption.word_after(link.span[0])
            for word in classes.VERB_SYNONYMS.get(link.verb, ()):
                yield [Edit(start, start + len(written), conjugate(word, link.form))]
        if link.span and link.direct:
            for word in classes.SYNONYMS.get(link.preposition, ()):
                yield [Edit(link.span[1] - len(link.preposition), link.span[1], word)]
            if link.object.lemma in classes.CLOTHES and _follows_subject(caption, link):
                other = {"in": "wearing", "wearing": "in"}.get(caption.lower(link.span))
                if other:
                    yield [Edit(*link.span, other)]


def _follows_subject(caption: Caption, link: Link) -> bool:
    return link.span is not None and not caption.within((link.subject.end, link.span[0]))


def _conjuncts(caption: Caption) -> Edits:
    for first, second in zip(caption.mentions, caption.mentions[1:], strict=False):
        # In "a man and a woman in red", the colour would pass to the man.
        closed = second.after in ("", ".", "are") or (
            verb_lemma(second.after) and second.after not in ("wearing", "holding", "dressed")
        )
        starts_clause = first.before and second.after not in ("", ".")
        shares = bool(first.determiner) != bool(second.determiner) or (
            first.modifiers and not second.modifiers and not second.determiner
        )
        free = second.determiner not in (*classes.POSSESSIVES, "another") and first.whole
        if caption.conjoined(first, second) and closed and free and not (starts_clause or shares):
            yield [
                Edit(first.start, first.end, caption.phrase(second)),
                Edit(second.start, second.end, caption.phrase(first)),
            ]
    for mention in caption.mentions:
        for one, other in zip(mention.modifiers, mention.modifiers[1:], strict=False):
            joined = caption.within((one.span[1], other.span[0])) == ["and"]
            if joined and one.family == other.family == "colour":
                yield [Edit(*one.span, other.word), Edit(*other.span, one.word)]


def _subject(caption: Caption) -> Mention | None:
    """The phrase that opens a caption of one clause."""
    if not caption.mentions or caption.mentions[0].before:
        return None
    if not _CLAUSE_WORDS.isdisjoint(_outside_phrases(caption)):
        return None
    return caption.mentions[0]


def _outside_phrases(caption: Caption) -> Iterator[str]:
    done = 0
    for mention in caption.mentions:
        yield from caption.within((done, mention.start))
        done = mention.end
    yield from caption.within((done, caption.end))


def _finite_verb(caption: Caption, subject: Mention) -> tuple[int, str] | None:
    """Where the main verb begins, and the word."""
    for start, word in zip(caption.starts, caption.words, strict=True):
        if start < subject.end or any(m.start <= start < m.end for m in caption.mentions):
            continue
        if word in classes.AUXILIARIES or (
            verb_lemma(word)
            and word not in classes.PREPOSITIONS
            and caption.word_before(start) not in ("to", *classes.DETERMINERS)
            and verb_form(word) == ("VB" if subject.plural else "VBZ")
        ):
            return start, word
    return None


def _there_is(caption: Caption) -> Edits:
    subject = _subject(caption)
    if not subject or not (subject.determiner in ("a", "an") or subject.plural):
        return
    if subject.determiner == "the":
        return
    verb = "is" if subject.determiner in ("a", "an") else "are"
    edits = [Edit(subject.start, subject.end, f"there {verb} {caption.phrase(subject)}")]
    if finite := _finite_verb(caption, subject):
        start, word = finite
        if word in classes.AUXILIARIES:
            edits.append(Edit(start, start + len(word) + 1, ""))
        else:
            edits.append(Edit(start, start + len(word), conjugate(verb_lemma(word), "VBG")))
    yield edits


def _tense(caption: Caption) -> Edits:
    subject = _subject(caption)
    if not subject or not subject.whole or not (finite := _finite_verb(caption, subject)):
        return
    start, word = finite
    if word not in classes.AUXILIARIES:
        if (lemma := verb_lemma(word)) not in ("have", "be", "seem", "appear"):
            yield [Edit(start, start + len(word), f"{be(subject)} {conjugate(lemma, 'VBG')}")]
    elif (verb := caption.word_after(start + 1)).endswith("ing") and verb_lemma(verb):
        end = caption.text.lower().find(verb, start) + len(verb)
        if verb != "being":
            yield [Edit(start, end, conjugate(verb_lemma(verb), "VB" if word == "are" else "VBZ"))]


def _relative_clauses(caption: Caption) -> Edits:
    for mention in caption.mentions:
        pronoun = "who" if mention.lemma in classes.PEOPLE else "that"
        leading = [modifier for modifier in mention.modifiers if modifier.leads]
        closed = mention.after in ("", ".", "is", "are") or mention.after in classes.PLACE_LINKS
        if leading and closed and mention.whole:
            describing = {m.family for m in leading} in ({"colour"}, {"pattern"}, {"wetness"})
            if describing and mention.lemma not in classes.PEOPLE and mention.bare_start > 0:
                said = caption.lower((mention.bare_start, mention.span[0])).strip()
                yield [
                    Edit(mention.bare_start, mention.span[0], ""),
                    Edit(mention.end, mention.end, f" {pronoun} {be(mention)} {said}"),
                ]
    subject = _subject(caption)
    if subject and subject.whole and (finite := _finite_verb(caption, subject)):
        for link in caption.links:
            starts = link.span and link.span[0] < finite[0] and link.subject is subject
            if starts and link.form == "VBG" and _follows_subject(caption, link):
                pronoun = "who" if subject.lemma in classes.PEOPLE else "that"
                yield [Edit(subject.end, subject.end, f" {pronoun} {be(subject)}")]


def _converses(caption: Caption) -> Edits:
    """The object becomes the subject: the passive, or "behind" for "in front of"."""
    if not (subject := _subject(caption)):
        return
    for link in caption.links:
        target = link.object
        if not (link.span and link.direct and link.subject is subject and target.whole):
            continue
        if not target.concrete or target.determiner in (*classes.POSSESSIVES, "another"):
            continue
        finite = _finite_verb(caption, subject)
        if finite and finite[0] > link.span[0]:
            continue
        auxiliary = finite and finite[1] in classes.AUXILIARIES
        if auxiliary and caption.word_before(link.span[0]) not in classes.AUXILIARIES:
            continue
        if finite and not auxiliary and finite[0] != link.span[0]:
            continue
        actor = caption.piece(subject.start, finite[0] if finite else link.span[0]).strip()
        rest = caption.within((target.end, caption.end))
        if rest and (rest[0] not in ("in", "on", "at") or classes.POSSESSIVES & {*rest}):
            continue
        converse = classes.CONVERSES.get(link.preposition)
        if link.preposition in ("next to", "beside", "near"):
            converse = link.preposition
        if link.form and not link.preposition and link.verb in _PASSIVE_VERBS:
            middle = f"{be(target)} being {conjugate(link.verb, 'VBN')} by {actor}"
        elif converse and not rest:
            doing = f" {conjugate(link.verb, 'VBG')}" if link.form not in ("", "VBN") else ""
            middle = f"{be(target)} {converse} {actor}"
            if doing:
                pronoun = "who" if subject.lemma in classes.PEOPLE else "that"
                middle += f" {pronoun} {be(subject)}{doing}"
        else:
            continue
        yield [Edit(subject.start, target.end, f"{caption.phrase(target)} {middle}")]


def _last_phrase(caption: Caption) -> tuple[Link, int] | None:
    """The prepositional phrase that ends the caption, and where it starts."""
    for link in caption.links:
        if link.span and link.direct and link.preposition and link.object.end == caption.end:
            start = link.span[1] - len(link.preposition)
            before = caption.word_before(start)
            ends_noun = any(0 < start - mention.end <= 1 for mention in caption.mentions)
            if ends_noun or (link.form and link.verb in _COMPLETE and verb_lemma(before)):
                return link, start
    return None


_COMPLETE = {"run", "walk", "play", "sit", "stand", "swim", "jump", "dance", "sleep", "ski", "surf"}


def _fronted(caption: Caption) -> Edits:
    if not (last := _last_phrase(caption)) or not (subject := _subject(caption)):
        return
    link, start = last
    place = link.object
    if not _finite_verb(caption, subject):
        return
    if link.preposition not in classes.PLACE_LINKS or place.determiner in classes.POSSESSIVES:
        return
    worn = place.lemma in classes.CLOTHES or place.lemma in classes.COLOURS
    if not worn and link.subject is subject and start > subject.end + 1:
        comma = " ," if " ." in caption.text else ","  # as the corpus spaces its punctuation
        moved = f"{caption.lower((start, caption.end))}{comma} {caption.phrase(subject)}"
        yield [Edit(subject.start, subject.end, moved), Edit(start - 1, caption.end, "")]


def _shorter(caption: Caption) -> Edits:
    for mention in caption.mentions:
        leading = [modifier for modifier in mention.modifiers if modifier.leads]
        dropped = all(m.family in classes.FAMILY.values() and m.family != "number" for m in leading)
        if (
            leading
            and dropped
            and mention.bare_start < mention.span[0]
            and caption.is_only(mention)
        ):
            yield [Edit(mention.bare_start, mention.span[0], "")]
    if (
        (last := _last_phrase(caption))
        and len(caption.within((0, last[1]))) > 2
        and last[0].preposition != "of"
    ):
        yield [Edit(last[1] - 1, caption.end, "")]
    for link in caption.links:
        target = link.object
        goes_on = target.after in classes.AUXILIARIES or verb_lemma(target.after)
        if link.direct and _follows_subject(caption, link) and goes_on and target.whole:
            worn = target.lemma in classes.CLOTHES or target.lemma in classes.COLOURS
            if worn and link.form in ("", "VBG") and caption.is_only(link.subject):
                yield [Edit(link.subject.end, target.end, "")]


RULES: dict[str, Callable[[Caption], Edits]] = {
    "synonym": _synonyms,
    "conjuncts": _conjuncts,
    "there_is": _there_is,
    "tense": _tense,
    "relative_clause": _relative_clauses,
    "converse": _converses,
    "fronted": _fronted,
    "shorter": _shorter,
}
