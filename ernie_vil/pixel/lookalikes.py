"""Spelling attacks: Latin letters swapped for characters that a reader takes for them."""

import random

# Cyrillic and Greek twins, which a font may draw exactly alike, and accented or phonetic letters.
_ALIKE = (
    "aаαá bЬḃƅ cсϲç dԁḋđ eеéė fƒḟ gɡġğ hһḣħ iіíı jјϳĵ kκкķ lӏĺł mṃṁм nпñη oоοó pрρṗ qԛɋ rгŕṛ "
    "sѕśş tţṭτ uυúù vνѵṿ wԝẁω xхχẋ yуγý zżźẓ AАΑÁ BВΒḂ CСϹÇ DĎḊĐ EЕΕÉ FϜḞ GԌĠĞ HНΗḢ IІΙÍ JЈĴ "
    "KКΚĶ LĹĻŁ MМΜṂ NΝŃÑ OОΟÓ PРΡṖ QԚǪ RŔṚŖ SЅŚŞ TТΤŢ UÚÙỤ VѴṾ WԜẀẈ XХΧẊ YҮΥÝ ZΖŻŹ"
)
LOOK_ALIKES = {group[0]: group[1:] for group in _ALIKE.split()}


def respell(text: str, share: float, chance: random.Random) -> str:
    """Each letter from a to z, in either case, is swapped with the probability `share`."""
    return "".join(
        chance.choice(LOOK_ALIKES[x]) if x in LOOK_ALIKES and chance.random() < share else x
        for x in text
    )
