"""The base forms of English nouns and verbs."""

import re
from functools import lru_cache

from ernie_vil.scene_graph.words import word_set

IRREGULAR_PLURALS = {
    "people": "person",
    "children": "child",
    "feet": "foot",
    "teeth": "tooth",
    "geese": "goose",
    "mice": "mouse",
    "oxen": "ox",
    "cacti": "cactus",
    "fungi": "fungus",
    "skis": "ski",
    "taxis": "taxi",
    "bikinis": "bikini",
    "kiwis": "kiwi",
    "menus": "menu",
    "tutus": "tutu",
    "emus": "emu",
}
_ONLY_PLURAL = word_set(
    "jeans pants shorts trousers scissors clothes sunglasses eyeglasses goggles binoculars "
    "tongs pliers pajamas overalls leggings tights cattle livestock police"
)
"""Plurals that have no singular."""

# The first pattern that matches the end of a word gives its singular.
_PLURAL_ENDINGS = [
    (re.compile(f"(?:{pattern})$"), ending)
    for pattern, ending in [
        (r"(ss|us|is|\b(?:canvas|gas|atlas|christmas|lens|news|series|species|\w?s|yes))", r"\1"),
        (r"(\b(?:abdo|speci|ra|o|a|sta|ye|regi)men)", r"\1"),
        (r"men", "man"),
        (r"(kni|wi|\bli)ves", r"\1fe"),
        (r"(lea|loa|el|al|ol|ar|hoo|thie)(?<!val)ves", r"\1f"),
        (r"(\b[ptl]|cook|mov|brown|hood|smooth|vegg|self|bean|zomb|prair|neckt|bowt|goal|coll"
         r"|magp|boot|hipp)ies", r"\1ie"),
        (r"ies", "y"),
        (r"(stache|\bniche|quiche|avalanche|\baxe)s", r"\1"),
        (r"(ch|sh|ss|x|zz|\bbus|minibus|cactus|octopus|walrus|circus|canvas|lens|\biris)es", r"\1"),
        (r"(tomato|potato|mango|hero|volcano|flamingo|buffalo|mosquito|domino|tornado)es", r"\1"),
        (r"(?<!')s", ""),
    ]
]  # fmt: skip


@lru_cache(1 << 16)
def singular(name: str) -> str:
    """An object's name with its noun in the singular: "coats of arms" is "coat of arms"."""
    phrase, of, rest = name.partition(" of ")
    start, space, noun = phrase.rpartition(" ")
    if noun in IRREGULAR_PLURALS:
        noun = IRREGULAR_PLURALS[noun]
    elif noun not in _ONLY_PLURAL:
        for pattern, ending in _PLURAL_ENDINGS:
            if pattern.search(noun):
                noun = pattern.sub(ending, noun)
                break
    return start + space + noun + of + rest


def is_plural(name: str) -> bool:
    return singular(name) != name or name.rpartition(" ")[2] in _ONLY_PLURAL


def verb_stems(word: str) -> list[str]:
    """What a regular verb form may come from, likeliest first, ending with the word itself."""
    stems = []
    if word.endswith(("ies", "ied")):
        stems.append(word[:-3] + "y")
    if match := re.fullmatch(r"(.*[aeiouy].*)(?:ing|ed)", word):
        stem = match[1]
        if re.search(r"([bdgmnprt])\1$", stem):
            stems.append(stem[:-1])
        lost_e = re.search(
            r"^[^aeiou]*[aeiou][^aeiouwxy]$|([cuv]|[^s]s|[^z]z|[^aeo]at|[bdgkpt]l)$", stem
        )
        stems += [stem + "e", stem] if lost_e else [stem, stem + "e"]
        if stem.endswith("ll"):
            stems.append(stem[:-1])
    elif word.endswith("s") and not word.endswith("ss"):
        stems += [word[:-1], word[:-2]] if word.endswith("es") else [word[:-1]]
    return [*stems, word]
