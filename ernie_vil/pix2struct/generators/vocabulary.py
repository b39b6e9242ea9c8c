"""Words for generated charts and questions."""

from random import Random

GROUPS = {
    "Country": "Brazil Canada Chile China Egypt France Germany Ghana India Indonesia Italy Japan"
    " Kenya Mexico Nepal Norway Peru Poland Spain Sweden Turkey Vietnam",
    "City": "Accra Berlin Cairo Dublin Hanoi Lagos Lima Lisbon London Madrid Mumbai Osaka Oslo"
    " Paris Quito Rome Seoul Sydney Toronto Vienna",
    "Crop": "Barley Beans Cocoa Coffee Cotton Maize Millet Oats Olives Potatoes Rice Rye Tea Wheat",
    "Sector": "Banking Defence Education Energy Farming Health Housing Media Mining Retail"
    " Software Tourism Transport",
    "Product": "Bicycles Books Cameras Chairs Games Lamps Laptops Phones Shoes Toys Watches",
    "Region": "North South East West Central Coast Islands Highlands Capital Overseas",
}
MEASURES = (
    "Sales", "Revenue", "Exports", "Imports", "Visitors", "Output", "Growth", "Net change",
    "Spending", "Employees", "Score", "Price", "Profit", "Share", "Users", "Emissions",
)  # fmt: skip
MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"


def names(draw: Random, count: int) -> tuple[str, list[str]]:
    """A heading and up to ten different names. Some are made up, so that they must be read."""
    if draw.random() < 0.3:
        heading, *others = _made_up(draw, count + 1)
        return heading, others
    heading = draw.choice(list(GROUPS))
    return heading, draw.sample(GROUPS[heading].split(), count)


def periods(draw: Random, count: int) -> tuple[str, list[str]]:
    """A heading and up to twelve consecutive years, months or quarters."""
    heading = draw.choice(["Year", "Year", "Month", "Quarter"])
    year, step = draw.randint(1960, 2020), draw.choice([1, 1, 2, 5])
    labels = {
        "Year": [str(year + step * n) for n in range(12)],
        "Month": MONTHS.split(),
        "Quarter": [f"Q{n % 4 + 1} {year + n // 4}" for n in range(12)],
    }[heading]
    start = draw.randint(0, 12 - count)
    return heading, labels[start : start + count]


def _made_up(draw: Random, count: int) -> list[str]:
    words: dict[str, None] = {}
    while len(words) < count:
        syllables = range(draw.randint(2, 4))
        word = "".join(
            draw.choice("bcdfghjklmnpqrstvwxz") + draw.choice("aeiouy") for _ in syllables
        )
        words[word.title()] = None
    return list(words)
