import pytest

from ernie_vil.pix2struct.reasoning.prompts import _EXAMPLES
from ernie_vil.pix2struct.reasoning.server import Reply
from ernie_vil.pix2struct.reasoning.voting import read_reply, vote


@pytest.mark.parametrize(
    ("method", "reply", "answer"),
    [
        ("cot", "So the answer is 5. No, the answer is 6.80.", "6.8"),
        ("cot", "Add them.\n\n**The answer is: $1,200.**\nI hope that helps.", "1200"),
        ("cot", "The answer is 42%.\n\nQuestion: And B?\nThe answer is 7.", "42"),
        ("cot", '<think>The answer is 1</think>Answer: "St. Lucia".', "St. Lucia"),
        ("cot", "The answer is 12. It is the largest.", "12"),
        ("cot", r"The final answer is $\boxed{25}$.", "25"),
        ("cot", "The answer is:\n\\[\n\\boxed{25\\%}\n\\]", "25"),
        ("cot", "The answer is Germany. It has the largest bar.", "Germany"),
        ("cot", "The answer is Yes, because 5 > 3.", "Yes"),
        ("cot", "The answer is \N{MINUS SIGN}5.\n\nThis answer is based on row 2.", "-5"),
        ("pot", "print(3, 'countries')", "3"),
        ("pot", "print(f'The answer is {3}')", "3"),
        ("cot", "Yes.", "Yes"),
        ("cot", "The answer is 007.", "007"),
        ("cot", "Let me see.\nIt is hard to say.", ""),
        ("cot", "", ""),
        ("pot", "Here:\n```python\nans = 0.1 + 0.2\n```\nDone.", "0.3"),
        ("pot", "#Python\nans = 3 > 4", "No"),
        ("pot", "ans = ['oak', 2.0, 1e-7]", "oak, 2, 0.0000001"),
        ("pot", "ans = -0.0", "0"),
        ("pot", "ans = float('nan')", ""),
        ("pot", "ans = 10 ** 5000", ""),
        ("pot", "while True: pass", ""),
    ],
)
def test_the_answer_in_a_reply(method, reply, answer):
    attempt = read_reply(method, Reply(reply, False))
    assert attempt.answer == answer
    assert bool(attempt.problem) == (not answer)


def test_a_reply_cut_short_does_not_vote():
    assert read_reply("cot", Reply("The answer is 12", True)).answer == ""


def test_voting():
    assert vote(["", "", "", "Oak", "elm", "oak"]) == ("Oak", 2)
    assert vote(["elm", "oak"]) == ("elm", 1)
    assert vote([""]) == ("", 0)


def test_the_prompts_programs_agree_with_their_reasoning():
    for *_, reasoning, program in _EXAMPLES:
        said, computed = (
            read_reply("cot", Reply(reasoning, False)),
            read_reply("pot", Reply(program, False)),
        )
        assert said.answer == computed.answer != ""
