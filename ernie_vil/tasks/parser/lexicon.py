"""The names that a parser can give, counted from its training captions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ernie_vil.scene_graph.model import AS_WRITTEN, NOTHING, Lexicon
from ernie_vil.scene_graph.network import Role
from ernie_vil.scene_graph.words import join_words
from ernie_vil.tasks.parser.generating import verb_lemmas
from ernie_vil.tasks.parser.labels import Labelled

_LEAST_FOR_A_CLASS = 5
_LEAST_FOR_A_RENAMING = 2


def count_lexicon(captions: Sequence[Labelled], pieces: list[str]) -> Lexicon:
    names: dict[int, defaultdict[str, Counter[str]]] = {role: defaultdict(Counter) for role in Role}
    for caption in captions:
        for place, name in caption.names.items():
            role = caption.roles[place]
            first = place if role == Role.OTHER else caption.start(place)
            if role in names:
                names[role][join_words(caption.words[first : place + 1])][name] += 1
    wordings = [wording for caption in captions for wording in caption.relations.values()]
    lemmas = {form: seen.most_common(1)[0][0] for form, seen in names[Role.OTHER].items()}
    known = set(pieces)  # spaCy's rules make some words up: "swinge" for "swinging"
    return Lexicon(
        pieces=pieces,
        verbs=_classes(wording.verb_name for wording in wordings),
        links=_classes(wording.link_name for wording in wordings),
        lemmas=verb_lemmas() | {form: lemma for form, lemma in lemmas.items() if lemma in known},
        objects=_renamings(names[Role.OBJECT]),
        attributes=_renamings(names[Role.ATTRIBUTE]),
    )


def _classes(names: Iterable[str | None]) -> list[str]:
    counts = Counter(name for name in names if name and name != AS_WRITTEN)
    return [NOTHING, AS_WRITTEN, *sorted(n for n in counts if counts[n] >= _LEAST_FOR_A_CLASS)]


def _renamings(names: dict[str, Counter[str]]) -> dict[str, str]:
    usual = {phrase: seen.most_common(1)[0] for phrase, seen in names.items()}
    return {
        phrase: name
        for phrase, (name, count) in usual.items()
        if name != phrase and count >= max(_LEAST_FOR_A_RENAMING, names[phrase][phrase] + 1)
    }
