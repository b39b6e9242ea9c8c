"""The names that a parser can give, counted from its training captions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from ernie_vil.scene_graph.lemmas import verb_stems
from ernie_vil.scene_graph.model import AS_WRITTEN, NOTHING, Lexicon
from ernie_vil.scene_graph.network import Role
from ernie_vil.scene_graph.words import join_words
from ernie_vil.tasks.parser.generating import verb_lemmas
from ernie_vil.tasks.parser.labels import Labelled
from ernie_vil.tasks.parser.spelling import misspellings

_LEAST_FOR_A_CLASS = 5
_LEAST_FOR_A_RENAMING = 2


def count_lexicon(
    captions: Sequence[Labelled], pieces: list[str], dictionary: Set[str] = frozenset()
) -> Lexicon:
    """Without a `dictionary` of real words, no spelling is mended."""
    names: dict[int, defaultdict[str, Counter[str]]] = {role: defaultdict(Counter) for role in Role}
    for caption in captions:
        for place, name in caption.names.items():
            role = caption.roles[place]
            first = place if role == Role.OTHER else caption.start(place)
            if role in names:
                names[role][join_words(caption.words[first : place + 1])][name] += 1
    wordings = [wording for caption in captions for wording in caption.relations.values()]
    return Lexicon(
        pieces=pieces,
        verbs=_classes(wording.verb_name for wording in wordings),
        links=_classes(wording.link_name for wording in wordings),
        lemmas=_lemmas(names[Role.OTHER], set(pieces), dictionary) | verb_lemmas(),
        objects=_renamings(names[Role.OBJECT]),
        attributes=_renamings(names[Role.ATTRIBUTE]),
        spellings=misspellings(captions, {*dictionary, *pieces}) if dictionary else {},
    )


def _lemmas(
    seen: Mapping[str, Counter[str]], pieces: Set[str], dictionary: Set[str]
) -> dict[str, str]:
    """A base form that is a piece comes first, since spaCy makes some up: "swinge"."""
    # `Lexicon.lemma` would leave "scattered" as it is, because it is a piece and "scatter" is not.
    options = {
        form: stems
        for past in sorted(pieces)
        if past.endswith("ed") and pieces.isdisjoint(stems := verb_stems(past)[:-1])
        for form in (past, past.removesuffix("ed") + "ing")
    }
    for form, counts in seen.items():
        options[form] = [lemma for lemma, _ in counts.most_common()] + options.get(form, [])
    real = {
        form: [lemma for known in (pieces, dictionary) for lemma in lemmas if lemma in known]
        for form, lemmas in options.items()
    }
    return {form: lemmas[0] for form, lemmas in real.items() if lemmas}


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
