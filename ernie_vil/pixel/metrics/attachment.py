"""Attachment scores of dependency trees over the same words, in percent."""

from collections.abc import Sequence

from ernie_vil.pixel.formats.conll import Sentence


def attachment_scores(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, float]:
    """As in the CoNLL 2018 task: punctuation counts, and a relation's subtype does not."""
    words = attached = labelled = 0
    for wanted, given in zip(gold, predicted, strict=True):
        for first, second in zip(_arcs(wanted), _arcs(given), strict=True):
            words += 1
            attached += first[0] == second[0]
            labelled += first == second
    return {"las": 100 * labelled / words, "uas": 100 * attached / words}


def _arcs(sentence: Sentence) -> list[tuple[int, str]]:
    pairs = zip(sentence.heads or (), sentence.tags or (), strict=True)
    return [(head, relation.partition(":")[0]) for head, relation in pairs]
