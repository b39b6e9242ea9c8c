"""Making labels from different sources agree."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ernie_vil.scene_graph.coreference import PRONOUNS
from ernie_vil.scene_graph.model import AS_WRITTEN
from ernie_vil.scene_graph.network import Role
from ernie_vil.tasks.parser.labels import UNSURE, Labelled, Wording

_LEAST_USES = 5
_DENIAL = re.compile(r"\b(no|not|never|without|neither|nor|none|nobody|cannot)\b|n't\b")
_PICTURE = r"(photo|photograph|picture|image|scene|shot|close-?up|close up|view)"
_ABOUT_THE_PICTURE = re.compile(
    rf"^(this is )?(\S+ ){{0,4}}{_PICTURE} (of|shows|showing)\b|\b(in|of) (the|this) {_PICTURE}\b"
)


def conforming(captions: Iterable[Labelled]) -> Iterator[Labelled]:
    """Without the captions that take a denial for a fact, or the picture itself for a thing."""
    for caption in captions:
        text, objects = " ".join(caption.words), caption.places(Role.OBJECT)
        if objects and _DENIAL.search(text):
            continue
        names_picture = any(re.fullmatch(_PICTURE, caption.words[place]) for place in objects)
        if names_picture and _ABOUT_THE_PICTURE.search(text):
            continue
        yield caption


def open_leading_pronouns(caption: Labelled) -> Labelled:
    """A lone caption's labels skip "its" in "its tail is long". In a description, it counts."""
    for place, word in enumerate(caption.words):
        if caption.roles[place] == Role.OBJECT:
            break
        if word in PRONOUNS:
            caption.roles[place] = UNSURE
    return caption


def defer_link_names(captions: Iterable[Labelled], authority: Iterable[Labelled]) -> None:
    """Leave open the links that `authority` often renames, as FACTUAL's "under" for "beneath"."""
    uses, kept = Counter[str](), Counter[str]()
    for caption in authority:
        for _, link, wording in _links(caption):
            uses[link] += 1
            kept[link] += wording.link_name == AS_WRITTEN
    renamed = {link for link in uses if uses[link] >= _LEAST_USES and 2 * kept[link] < uses[link]}
    for caption in captions:
        for ends, link, wording in list(_links(caption)):
            if link in renamed and wording.link_name == AS_WRITTEN:
                caption.relations[ends] = replace(wording, link_name=None)


def _links(caption: Labelled) -> Iterator[tuple[tuple[int, int], str, Wording]]:
    for ends, wording in caption.relations.items():
        if (last := wording.link) is not None:
            yield ends, " ".join(caption.words[caption.start(last) : last + 1]), wording
