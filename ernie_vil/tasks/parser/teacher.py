"""Labels for long captions, read off the dependency trees of a trained spaCy pipeline.

FACTUAL's captions are short, and its labellers skip much of a long one. These labels cover every
noun. Where FACTUAL has a convention that syntax cannot tell ("baseball player" as one name or two,
which way "of" points, "in a hat" as "wear"), they leave the choice to FACTUAL.
"""

from collections import Counter
from collections.abc import Sequence

from spacy.tokens import Doc, Token

from ernie_vil.scene_graph.model import AS_WRITTEN, NOTHING
from ernie_vil.scene_graph.network import Role
from ernie_vil.scene_graph.words import passages
from ernie_vil.tasks.parser.labels import (
    MODIFIER,
    PLACES,
    PREPOSITIONS,
    UNSURE,
    Labelled,
    Wording,
)
from ernie_vil.tasks.parser.syntax import (
    LINKS,
    after_of,
    children,
    governing_verb,
    is_place,
    is_quantity,
    with_conjuncts,
)

_NOUNS = ("NOUN", "PROPN")
_MODIFIERS = ("amod", "compound", "nmod", "nummod", "npadvmod")
_CONTENT = (*_NOUNS, "ADJ", "VERB")
_SUBJECTS = ("nsubj", "nsubjpass")
_PERSONS = ("someone", "somebody", "something")
_NOT_ATTRIBUTES = ("other", "several", "many", "few", "same", "own", "one", "next", "ready")
_PLACING = ("put", "place", "throw", "toss", "pour", "stick", "dip")
_LINK_STARTS = PREPOSITIONS | {"close", "full"}
_NAMED_BY_CONTEXT = ("in", "with", "of", "dressed")


def label_trees(docs: Sequence[Doc]) -> list[Labelled]:
    """Labels for those captions whose trees look sound."""
    words = Counter(token.lower_ for doc in docs for token in doc)
    tags = Counter((token.lower_, token.pos_) for doc in docs for token in doc)
    often_verbs = {word for word in words if tags[word, "VERB"] > 0.25 * words[word]}
    nouns = {word for word in words if tags[word, "NOUN"] > 0.9 * words[word]} - PLACES
    sound = (doc for doc in docs if _merge_words(doc) and _looks_sound(doc, often_verbs))
    return [each for doc in sound if not _misses(each := _Tree(doc).caption, nouns)]


def _misses(caption: Labelled, nouns: set[str]) -> bool:
    return any(caption.words[place] in nouns for place in caption.places(Role.OTHER))


def _merge_words(doc: Doc) -> bool:
    """Make spaCy's tokens the parser's words, if they can be."""
    parts = list(passages(doc.text))
    if len(parts) != 1:
        return False
    spans = [span for ends in parts[0].spans if (span := doc.char_span(*ends)) is not None]
    with doc.retokenize() as retokenizer:
        for span in spans:
            if len(span) > 1:
                retokenizer.merge(span)
    return [token.idx for token in doc[: len(spans)]] == [start for start, _ in parts[0].spans]


def _looks_sound(doc: Doc, verbs: set[str]) -> bool:
    """The usual mistake on captions is to read "a dog jumps" as a compound noun."""
    for token in doc:
        follows_noun = token.i > 0 and doc[token.i - 1].pos_ in (*_NOUNS, "CCONJ")
        if token.pos_ in _NOUNS and token.lower_ in verbs and follows_noun:
            return False
        if token.dep_ == "dep" or (
            token.dep_ in _MODIFIERS and token.head.pos_ == "VERB" and token.i < token.head.i
        ):
            return False
        if token.dep_ in ("pobj", "dobj", *_SUBJECTS) and token.pos_ in ("VERB", "ADJ", "ADP"):
            return False
    return True


class _Tree:
    def __init__(self, doc: Doc) -> None:
        passage = next(passages(doc.text))
        words = passage.words
        self.doc = doc
        self.caption = Labelled(words, [Role.OTHER] * len(words), passage.cases)
        tokens = doc[: len(words)]
        self.objects = [token for token in tokens if self._is_object(token)]
        for token in self.objects:
            self.caption.roles[token.i] = Role.OBJECT
        for token in tokens:
            if token.dep_ in LINKS and not is_place(token.head):
                self._read_preposition(token)
        for token in tokens:
            if token in self.objects or is_quantity(token):
                self._read_noun(token)
            elif token.pos_ in ("VERB", "AUX") and token.dep_ not in (
                "aux",
                "auxpass",
                *_MODIFIERS,
            ):
                self._read_verb(token)

    def _is_object(self, token: Token) -> bool:
        is_noun = token.pos_ in _NOUNS or token.lower_ in _PERSONS
        modifies = token.dep_ in _MODIFIERS or (
            token.dep_ == "conj" and token.head.dep_ in _MODIFIERS
        )
        is_each_other = token.lower_ == "other"
        return is_noun and not (modifies or is_each_other or is_place(token) or is_quantity(token))

    def _things(self, token: Token) -> list[Token]:
        """The objects that a noun phrase stands for, through conjuncts, counts and pronouns."""
        things = []
        for each in with_conjuncts(token):
            if each in self.objects:
                things.append(each)
            elif is_quantity(each) or is_place(each):
                things += self._things(after_of(each))
            elif each.tag_ in ("WP", "WDT") and each.head.dep_ == "relcl":
                things += self._things(each.head.head)[:1]
            elif each.tag_ in ("PRP", "PRP$"):
                things += self._antecedent(each)
        return things

    def _antecedent(self, pronoun: Token) -> list[Token]:
        """In a caption, a pronoun nearly always means the first thing mentioned."""
        earlier = [token for token in self.objects if token.i < pronoun.i]
        if pronoun.lower_ in ("it", "them") and pronoun.dep_ not in _SUBJECTS:
            for first in self.objects:
                self.caption.unsure |= {(first.i, token.i) for token in earlier}
            return []
        if pronoun.dep_ == "poss":
            verb = next((token for token in pronoun.ancestors if token.pos_ == "VERB"), None)
            subjects = children(verb, *_SUBJECTS) if verb is not None else []
            if subjects and subjects[0] in earlier and not subjects[0].is_ancestor(pronoun):
                return subjects[:1]
        return earlier[:1]

    def _subjects(self, token: Token) -> list[Token]:
        """What a verb, an adjective or a preposition is said of."""
        if explicit := children(token, *_SUBJECTS):
            return [thing for subject in explicit for thing in self._things(subject)]
        if token.pos_ in _NOUNS and token.dep_ not in _MODIFIERS:
            return [token] if token in self.objects else self._things(token)[:1]
        if token.head == token:
            return []
        if children(token.head, "expl"):
            return [thing for noun in children(token.head, "attr") for thing in self._things(noun)]
        return self._subjects(token.head)

    def _relate(self, subjects: list[Token], targets: list[Token], wording: Wording) -> None:
        for subject in subjects:
            for target in targets:
                if subject != target:
                    self.caption.relations.setdefault((subject.i, target.i), wording)

    def _describe(self, owners: list[Token], attribute: Token) -> None:
        for each in with_conjuncts(attribute):
            if not owners or self.caption.roles[each.i] != Role.OTHER:
                continue
            if each.lower_ in _NOT_ATTRIBUTES or each.lower_ in PREPOSITIONS:
                self.caption.roles[each.i] = UNSURE
                continue
            self.caption.roles[each.i] = Role.ATTRIBUTE
            self.caption.attributes |= {(owner.i, each.i) for owner in owners}
            for inner in children(each, *_MODIFIERS, "advmod"):
                if inner.i < each.i:
                    self._leave_open(inner)  # "dark blue", "very tall"

    def _leave_open(self, token: Token) -> None:
        for each in token.subtree:
            if each.is_alpha and each.pos_ != "CCONJ" and each not in self.objects:
                self.caption.roles[each.i] = MODIFIER if each.pos_ in _CONTENT else UNSURE

    def _read_noun(self, noun: Token) -> None:
        owners = [noun] if noun in self.objects else self._things(noun)[:1]
        if is_quantity(noun):
            self.caption.roles[noun.i : noun.i + 2] = [MODIFIER, UNSURE]
        for child in children(noun, *_MODIFIERS):
            if child.pos_ in _NOUNS or child.dep_ == "compound":
                self._leave_open(child)
            elif child.lower_ in ("hot", "teddy", "swimming", "left", "right", "front", "back"):
                self._leave_open(child)  # often the first half of a name
            else:
                self._describe(owners, child)
        for owner in children(noun, "poss"):
            link = next(iter(children(owner, "case")), owner)
            if link not in self.objects:
                self._relate(self._things(owner), owners, Wording(None, link.i, "have", NOTHING))

    def _read_verb(self, verb: Token) -> None:
        subjects = self._subjects(verb)
        for adjective in children(verb, "acomp"):
            if not children(adjective, "prep", "xcomp"):
                self._describe(subjects, adjective)
        for noun in children(verb, "attr"):
            self._doubt(subjects, self._things(noun))
        particle = next((each.i for each in children(verb, "prt") if each.i == verb.i + 1), None)
        wording = Wording(verb.i, particle, AS_WRITTEN, AS_WRITTEN if particle else NOTHING)
        for noun in children(verb, "dobj"):
            self._relate(subjects, self._things(noun), wording)
        takes_nothing = not children(verb, "dobj", "xcomp", "ccomp", "acomp", *LINKS)
        unused = all(way.verb != verb.i for way in self.caption.relations.values())
        if verb.pos_ == "VERB" and takes_nothing and unused and subjects:
            shares_object = any(children(each, "dobj", "prep") for each in children(verb, "conj"))
            self.caption.roles[verb.i] = UNSURE if shares_object else Role.ATTRIBUTE
            self.caption.attributes |= {(subject.i, verb.i) for subject in subjects}
        elif self.caption.roles[verb.i] == Role.OTHER:
            self.caption.names[verb.i] = verb.lemma_.lower()

    def _doubt(self, firsts: list[Token], seconds: list[Token]) -> None:
        for first in firsts:
            for second in seconds:
                self.caption.unsure |= {(first.i, second.i), (second.i, first.i)}

    def _read_preposition(self, link: Token) -> None:
        words = self.caption.words
        for noun in children(link, "pobj"):
            if link.lower_ == "of" and is_quantity(link.head):
                continue
            placed = self._placed_by(link, noun)
            subjects, targets = placed or self._subjects(link.head), self._things(noun)
            inner = after_of(noun) if is_place(noun) else None
            first, last = link.i, link.i if inner is None else inner.head.i
            while (
                first
                and words[first - 1] in _LINK_STARTS
                and self.doc[first - 1] not in self.objects
            ):
                first -= 1  # "out of", "next to"
            if not 0 <= last - first < 6 or Role.OBJECT in self.caption.roles[first : last + 1]:
                continue
            self.caption.mark(first, last, Role.OTHER)
            if words[first : last + 1] == ["of"]:
                self._doubt(subjects, targets)
                continue
            if link.head.pos_ in _NOUNS:  # in "a horse and a foal on the beach", both may be
                self._doubt([each for each in link.head.conjuncts if each.i < link.i], targets)
            if noun.lower_ == "other":  # "next to each other"
                self._doubt(subjects, subjects)
            verb = None if placed else governing_verb(link)
            if link.dep_ == "agent" and verb is not None and verb.lemma_ != "surround":
                self._relate(targets, subjects, Wording(verb.i, last, AS_WRITTEN, NOTHING))
            elif words[first if verb is None else verb.i] in _NAMED_BY_CONTEXT and first == last:
                self._relate(subjects, targets, Wording(verb and verb.i, last, None, None))
            else:
                verb_name = NOTHING if verb is None else AS_WRITTEN
                link_name = None if is_place(noun) else AS_WRITTEN
                self._relate(
                    subjects, targets, Wording(verb and verb.i, last, verb_name, link_name)
                )

    def _placed_by(self, link: Token, noun: Token) -> list[Token]:
        """The cat of "puts a cat on a car", or the ball of "with a ball in its mouth"."""
        before = self.doc[max(link.i - 1, 0)]
        if before not in self.objects or link.lower_ not in (
            "in",
            "on",
            "into",
            "onto",
            "over",
            "around",
        ):
            return []
        is_owned = bool(children(noun, "poss"))
        is_moved = before.dep_ == "dobj" and before.head.lemma_ in _PLACING
        is_held = before.head.lemma_ in ("hold", "carry", "have", "wear", "with")
        return [before] if (is_owned if is_held else is_moved) else []
