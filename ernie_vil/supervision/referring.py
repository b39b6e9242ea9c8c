"""A graph's parts as short texts, and phrases that point at one thing in a photo."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ernie_vil.scene_graph.graph import SceneGraph, Span
from ernie_vil.supervision import word_classes as classes
from ernie_vil.supervision.caption import Caption, Link, Mention
from ernie_vil.supervision.english import conjugate, noun_lemma, verb_lemma
from ernie_vil.supervision.facts import alike

_CLASS_NOUNS = {
    "person": classes.PEOPLE - {"couple", "group", "crowd", "family", "team", "audience", "other"},
    "sports ball": {"ball", "football", "basketball", "baseball", "volleyball", "softball"},
    "bicycle": {"bicycle", "bike"},
    "motorcycle": {"motorcycle", "motorbike", "bike", "scooter", "moped", "dirtbike"},
    "car": {"car", "automobile", "suv", "jeep", "taxi", "van", "racecar"},
    "truck": {"truck", "van", "pickup"},
    "bus": {"bus"},
    "frisbee": {"frisbee", "disc", "disk"},
    "bench": {"bench"},
    "chair": {"chair", "stool", "seat"},
    "cup": {"cup", "mug"},
    "tv": {"tv", "television", "monitor"},
    "hot dog": {"hotdog"},
    "donut": {"donut", "doughnut"},
    "teddy bear": {"teddy"},
}
"""Where a COCO class goes by other nouns than its last word and that word's synonyms."""


class Part(NamedTuple):
    text: str
    kind: str
    """object or relation."""
    spans: tuple[Span, ...]
    """Its words in the caption."""
    objects: tuple[int, ...]
    """Indices into the graph's objects."""


class Phrase(NamedTuple):
    text: str
    object: int
    """An index into the graph's objects."""
    noun: str
    """As written, in lower case: "tennis ball"."""
    span: Span
    """The noun's."""
    rivals: int
    """How many other things of its kind the caption names."""


def graph_parts(graph: SceneGraph) -> list[Part]:
    """Each object with its attributes, then each relation with both its objects."""
    caption = Caption(graph)
    parts = [
        Part(_described(caption, m), "object", _spans(m), (m.index,)) for m in caption.mentions
    ]
    for link in caption.links:
        ends = link.subject, link.object
        text = f"{_bare(caption, ends[0])} {_wording(caption, link)} {_bare(caption, ends[1])}"
        spans = {*_spans(ends[0]), *_spans(ends[1]), *([link.span] if link.span else [])}
        parts.append(Part(text, "relation", tuple(sorted(spans)), (ends[0].index, ends[1].index)))
    return parts


def referring_phrases(graph: SceneGraph) -> list[Phrase]:
    """For each single thing, its phrase alone and with each relation that it is the subject of."""
    caption = Caption(graph)
    phrases = []
    for mention in caption.mentions:
        if mention.plural or not mention.concrete:
            continue
        bare = _bare(caption, mention)
        texts = [bare, _described(caption, mention)]
        for link in caption.links:
            locates = link.preposition in classes.PLACE_LINKS or link.preposition == "with"
            if link.subject is mention and link.direct and (link.form or locates):
                target = link.object
                texts.append(f"{bare} {_wording(caption, link)} {_bare(caption, target)}")
                texts.append(
                    f"the {bare} {_wording(caption, link)} {caption.phrase(target).lower()}"
                )
                if target.lemma in classes.CLOTHES and target.modifiers:
                    texts.append(_bare(caption, target))  # people say "red shirt" for its wearer
        rivals = sum(alike(m.lemma, mention.lemma) for m in caption.mentions) - 1
        noun = caption.lower(mention.span)
        phrases += [
            Phrase(t, mention.index, noun, mention.span, rivals) for t in dict.fromkeys(texts)
        ]
    texts = [phrase.text for phrase in phrases]
    return [phrase for phrase in phrases if texts.count(phrase.text) == 1]


def tie_to_boxes(
    phrases: Sequence[Phrase],
    box_classes: Sequence[str],
    similarity: np.ndarray | None = None,
    *,
    margin: float = 0.02,
) -> list[int | None]:
    """Each phrase's box, or None where that is in doubt.

    A phrase can only take a box whose class its noun names. Among several, it takes the one that
    leads by `margin` in `similarity`, which is [phrases, boxes]. The default suits SigLIP's
    cosines. Give each thing one box: leave out the detector's duplicates and unsure boxes.
    """
    if similarity is not None and similarity.shape != (len(phrases), len(box_classes)):
        expected = (len(phrases), len(box_classes))
        raise ValueError(f"similarity has the shape {similarity.shape}, not {expected}")
    tied: list[int | None] = []
    for row, phrase in enumerate(phrases):
        boxes = [box for box, name in enumerate(box_classes) if names_class(phrase.noun, name)]
        chosen = None
        if len(boxes) == 1 and not phrase.rivals:  # with rivals, the box may be another's
            chosen = boxes[0]
        elif len(boxes) > 1 and similarity is not None:
            *_, second, best = sorted(boxes, key=similarity[row].__getitem__)
            if similarity[row, best] - similarity[row, second] >= margin:
                chosen = best
        tied.append(chosen)
    return tied


def names_class(noun: str, class_name: str) -> bool:
    """Whether a detector would give this class to a thing so called."""
    class_name = class_name.lower()
    if noun in ("hot dog", "teddy bear") or noun == class_name:
        return noun == class_name
    head = noun_lemma(noun.rpartition(" ")[2])
    if class_name in _CLASS_NOUNS:
        return head in _CLASS_NOUNS[class_name]
    last = noun_lemma(class_name.rpartition(" ")[2])
    return head == last or (alike(head, last) and head not in _TOO_WIDE)


_TOO_WIDE = {"animal", "pet", "toy", "drink", "seat", "bush", "shrub", "sunglass", "goggle", "cup"}


def _bare(caption: Caption, mention: Mention) -> str:
    return caption.lower((mention.bare_start, mention.end))


def _described(caption: Caption, mention: Mention) -> str:
    later = [
        conjugate(verb_lemma(m.word), "VBG") if m.family == "action" else m.word
        for m in mention.modifiers
        if not m.leads
    ]
    return f"{_bare(caption, mention)} {' and '.join(later)}".strip()


def _spans(mention: Mention) -> tuple[Span, ...]:
    later = (modifier.span for modifier in mention.modifiers if not modifier.leads)
    return ((mention.bare_start, mention.end), *later)


def _wording(caption: Caption, link: Link) -> str:
    if link.form == "VBN" and link.span:
        return caption.lower(link.span)
    if link.form:
        verb = "with" if link.verb == "have" else conjugate(link.verb, "VBG")
        return link.preposition if link.verb == "be" else f"{verb} {link.preposition}".strip()
    return link.preposition or (
        "with" if link.verb in ("have", "") else conjugate(link.verb, "VBG")
    )
