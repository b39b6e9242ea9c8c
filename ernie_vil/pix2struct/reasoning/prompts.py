"""The conversation that asks for an answer in words (`cot`) or as a program (`pot`).

Both methods share the examples, and the last message runs table, question, method. So a server
that caches only its latest prompt still reads the examples once and each table once.
"""

from itertools import cycle

from ernie_vil.pix2struct.chart_text import SEPARATOR, Table, parse_table
from ernie_vil.pix2struct.reasoning.server import Message

_INSTRUCTION = (
    "You answer questions about a chart, from the table of its data. An answer is a label from the"
    " table, Yes or No, or a bare number in the table's own units, with no % sign, unit or"
    " thousands separator. A ratio is a decimal number. A program is plain Python, and copies the"
    " values that it needs from the table."
)
_ORDERS = {
    "cot": 'Reason briefly in words, and end with "The answer is".',
    "pot": "Write only a Python program that sets ans.",
}

_LOANS = """TITLE | Library loans in thousands
Year | Novels | Comics
2021 | 64 | 18
2020 | 41.5 | 25
2019 | 58 | 12"""
_TRAVEL = """Characteristic | Share of pupils
Bus | 42%
Bicycle | 27%
On foot | 21%
Car | 10%"""

# Table, question, reasoning, program.
_EXAMPLES = (
    (
        _LOANS,
        "How many comics were lent in 2020?",
        "The row for 2020 has 25 under Comics. The answer is 25.",
        "comics_2020 = 25\nans = comics_2020",
    ),
    (
        _TRAVEL,
        "What is the second most common way to get to school?",
        "The largest share is Bus with 42, then Bicycle with 27. The answer is Bicycle.",
        'shares = {"Bus": 42, "Bicycle": 27, "On foot": 21, "Car": 10}\n'
        "ans = sorted(shares, key=shares.get)[-2]",
    ),
    (
        _LOANS,
        "What is the average of the novels in 2019 and 2021?",
        "Novels are 58 in 2019 and 64 in 2021. (58 + 64) / 2 = 61. The answer is 61.",
        "novels = [58, 64]\nans = sum(novels) / len(novels)",
    ),
    (
        _TRAVEL,
        "Is the sum of the two smallest bars greater than the largest?",
        "The two smallest are 10 and 21, and 10 + 21 = 31. The largest is 42. The answer is No.",
        "shares = sorted([42, 27, 21, 10])\nans = shares[0] + shares[1] > shares[-1]",
    ),
    (
        _TRAVEL,
        "What percentage of pupils walk?",
        "The row for On foot has 21%. The answer is 21.",
        "on_foot = 21\nans = on_foot",
    ),
)


def conversation(method: str, table: Table, question: str) -> list[Message]:
    messages = [{"role": "system", "content": _INSTRUCTION}]
    # There is an odd number of examples, so taking turns shows each in both ways.
    for shown, (text, asked, reasoning, program) in zip(cycle(_ORDERS), _EXAMPLES * 2):
        solution = reasoning if shown == "cot" else f"```python\n{program}\n```"
        messages.append(_request(shown, parse_table(text), asked))
        messages.append({"role": "assistant", "content": solution})
    return [*messages, _request(method, table, question)]


def _request(method: str, table: Table, question: str) -> Message:
    lines = [f"Title: {table.title}"] if table.title else []
    for number, row in enumerate(table.rows):
        lines.append(f"{f'Row {number}' if number else 'Header'}: {SEPARATOR.join(row)}")
    lines += ["", f"Question: {question}", _ORDERS[method]]
    return {"role": "user", "content": "\n".join(lines)}
