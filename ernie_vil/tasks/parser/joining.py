"""Long sentences made of short captions, whose labels carry over exactly."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ernie_vil.scene_graph.network import Role
from ernie_vil.tasks.parser.alignment import unexplained
from ernie_vil.tasks.parser.labels import AUXILIARIES, Labelled

_BETWEEN_CLAUSES = (";", "while", "as", "and", ", and", ", while")
_PRONOUNS = {"man": "he", "boy": "he", "guy": "he", "woman": "she", "girl": "she", "lady": "she"}
_PLURALS = ("people", "men", "women", "children")


def joined(captions: Sequence[Labelled], count: int, seed: int) -> Iterator[Labelled]:
    """Two or three captions in a row: as separate clauses, or sharing their subject."""
    chance = random.Random(seed)
    complete = [each for each in captions if each.relations and not unexplained(each)]
    by_subject = defaultdict(list)
    for caption in complete:
        subject = _subject(caption)
        has_verb = any(wording.verb is not None for wording in caption.relations.values())
        if has_verb and _detaches(caption, subject):
            by_subject[caption.words[subject]].append(caption)
    for _ in range(count if complete else 0):
        caption = last = chance.choice(complete)
        offset = 0
        for _ in range(chance.choice((1, 1, 2))):
            subject = _subject(last) + offset
            same = by_subject[caption.words[subject]]
            if same and chance.random() < 0.6:
                other = chance.choice(same)
                place = _subject(other)
                joint = _shared_joint(last, other.words[place], other.words[place + 1], chance)
                caption = caption.followed_by(joint, other, place + 1, {place: subject})
            else:
                last, joint = chance.choice(complete), chance.choice(_BETWEEN_CLAUSES).split()
                offset = len(caption.words) + len(joint)
                caption = caption.followed_by(joint, last)
        yield caption


def _subject(caption: Labelled) -> int:
    return caption.roles.index(Role.OBJECT)


def _detaches(caption: Labelled, subject: int) -> bool:
    """Whether what follows the subject is a predicate that stands without the words before it."""
    verbs = [wording.verb for wording in caption.relations.values()]
    places = [*verbs, *(wording.link for wording in caption.relations.values())]
    if any(place is not None and place < subject for place in places):
        return False
    return subject + 1 in verbs or (
        subject + 2 in verbs and caption.words[subject + 1] in AUXILIARIES
    )


def _shared_joint(first: Labelled, noun: str, following: str, chance: random.Random) -> list[str]:
    is_plural = noun in _PLURALS or noun.endswith("s")
    pronoun = _PRONOUNS.get(noun, "they" if is_plural else "it")
    if following.endswith(("ing", "ed")):
        joints = ["", ",", "and", "while", f"and {pronoun} {'are' if is_plural else 'is'}"]
    else:
        joints = ["and", f"as {pronoun}", f"while {pronoun}"]
    if all(wording.verb is None for wording in first.relations.values()):
        joints = ["", "", joints[-1]]  # "a man in a hat" takes a predicate as it is
    return chance.choice(joints).split()
