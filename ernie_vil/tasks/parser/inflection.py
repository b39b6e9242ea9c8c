"""Forms of English words, for making training captions."""

import re

from ernie_vil.scene_graph.lemmas import IRREGULAR_PLURALS

_PLURALS = {noun: plural for plural, noun in IRREGULAR_PLURALS.items()}
_UNCHANGED = ("sheep", "deer", "fish", "moose", "bison", "elk", "jellyfish")


def third_person(verb: str) -> str:
    if verb == "have":
        return "has"
    if re.search(r"[^aeiou]y$", verb):
        return verb[:-1] + "ies"
    return verb + ("es" if re.search(r"(s|x|z|ch|sh|[dg]o|ato)$", verb) else "s")


def plural(noun: str) -> str:
    if noun in _UNCHANGED:
        return noun
    if re.search(r"(man|lf|ife|eaf|arf)$", noun):
        return re.sub(r"fe?$", "ves", re.sub(r"man$", "men", noun))
    return _PLURALS.get(noun) or third_person(noun)


def participle(verb: str) -> str:
    if verb.endswith("ie"):
        return verb[:-2] + "ying"
    if re.fullmatch(r"(?:[^aeiou]|qu)*[aeiou][^aeiouwxy]", verb):
        return verb + verb[-1] + "ing"
    return re.sub(r"(?<=[^e])e$", "", verb) + "ing"
