import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.pix2struct.reasoning import interpreter
from ernie_vil.pix2struct.reasoning.interpreter import run_program
from ernie_vil.pix2struct.reasoning.operations import ProgramError

DATA = 'd = {"oak": 4.5, "elm": 9, "ash": -2}\n'


def python(source):
    """Python itself is the reference, for programs that these tests wrote."""
    exec(source, scope := {})
    return scope["ans"]


@pytest.mark.parametrize(
    "program",
    [
        "ans = max(d, key=d.get), sorted(d.items(), key=lambda p: -p[1])[1][0]",
        "ans = round(sum(d.values()) / len(d), 2), abs(-7) // 2 % 2, 2 ** -1",
        "ans = [k.upper() for k, v in d.items() if 0 < v <= 9 and k not in ('elm',)]",
        "ans = {v: k for k, v in zip(d, range(3))}, {len(k) for k in d} | {1}",
        "ans = next(k for k in d if d[k] < 0), any(v > 8 for v in d.values()), 0 or '' or None",
        "ans = f'{d[\"oak\"]:.2f}%', ', '.join(map(str, reversed(list(d.values()))))[1:-1:2]",
        "ans = float('1,200%'.replace(',', '').strip('%')) if d else 0",
        "import math\nfrom statistics import median as m\nans = math.sqrt(9), m(d.values())",
        "ans = []\nfor i, k in enumerate(d):\n  if i == 0: continue\n  ans.append(k)\n  break",
        "ans = 0\nwhile ans < 5:\n  ans += 2\nelse:\n  d['oak'] -= 1\n  ans *= d['oak']",
        "def f(n, by=1):\n  return 1 if n < 2 else n * f(n - by)\nans = f(5), f(6, by=2)",
        "a = b = [3, 1]\na += [2]\nb.sort(reverse=True)\nans = a, b",
        "names, values = zip(*d.items())\nans = round(max(*values) / 7, ndigits=2), [*names]",
        "k = 1\nrows = [k + j for k in range(3) for j in range(k)]\nans = k, rows",
    ],
)
def test_programs_give_what_python_gives(program):
    assert run_program(DATA + program) == python(DATA + program)


_EXPRESSIONS = st.recursive(
    st.sampled_from(["0", "3", "-7", "2.5", "True"]),
    lambda inner: st.builds(
        "({} {} {})".format, inner, st.sampled_from([*"+-*/%<", "//", "==", "and", "or"]), inner
    ),
    max_leaves=8,
)


@given(_EXPRESSIONS)
def test_arithmetic_is_pythons(expression):
    try:
        expected = python(f"ans = {expression}")
    except ZeroDivisionError:
        with pytest.raises(ProgramError, match="ZeroDivisionError"):
            run_program(f"ans = {expression}")
    else:
        assert run_program(f"ans = {expression}") == expected


def test_print_and_numpy_stand_ins():
    assert run_program("if __name__ == '__main__': print(3)") == 3
    assert run_program("import numpy as np\nprint('Mean:', np.mean([1, 2]))") == 1.5


@pytest.mark.parametrize(
    ("program", "limit"),
    [
        ("while True: pass", "more work"),
        ("ans = [0 for a in range(999) for b in range(999)]", "more work"),
        ("a = 'x' * 9000\nwhile True: b = a + 'x'", "more work"),
        ("def f(): return f()\nf()", "nested"),
        ("a = []\na.append(a)\nans = a", "nested"),
        ("ans = " + "-" * 9000 + "1", "nested"),
        ("ans = 9 ** 9 ** 9", "larger"),
        ("ans = pow(2, 10 ** 12)", "larger"),
        ("ans = 'a' * 10 ** 12", "larger"),
        ("ans = 10 ** 12 * [0]", "larger"),
        ("ans = math.prod([[0], 10 ** 15])", "larger"),
        ("ans = sum(range(10 ** 12))", "larger"),
        ("ans = round(1, -10 ** 9)", "larger"),
        ("a = 'x' * 3000\nans = a.replace('x', a)", "larger"),
        ("a = 'x' * 3000\nans = a.join(a)", "larger"),
        ("a = 3\nwhile True: a *= a", "larger"),
        ("a = (1,)\nfor _ in range(40): a = (a, a)\nans = {a}", "larger"),
        ("a = []\nb = [a] * 3000\na.extend(range(3000))\nans = str(b)", "larger"),
        ("ans = f'{1:999999999}'", "places"),
        ("ans = 1\n" * 2000, "10,000 characters"),
    ],
    ids=lambda text: text[:40],
)
def test_runaway_programs_stop(program, limit):
    with pytest.raises(ProgramError, match=limit):
        run_program(program)


def test_the_clock_stops_a_program(monkeypatch):
    monkeypatch.setattr(interpreter, "MAX_STEPS", 10**12)
    monkeypatch.setattr(interpreter, "MAX_SECONDS", 0.05)
    started = time.monotonic()
    with pytest.raises(ProgramError, match="seconds"):
        run_program("while True: pass")
    assert time.monotonic() - started < 5


@pytest.mark.parametrize(
    "program",
    [
        "import os",
        "from pathlib import Path",
        "open('written', 'w')",
        "ans = eval('1')",
        "ans = __import__('math')",
        "ans = ().__class__",
        "ans = len.call",
        "ans = math.__loader__",
        "ans = '{0.real}'.format(1)",
        "ans = '%999999999d' % 1",
        "ans = 1 << 10 ** 12",
        "class A: pass",
        "math.sqrt = 1",
        "ans = len",
        "ans = (-1) ** 0.5",
        "ans = [1][3]",
        "x = 1",
        "The answer is 5.",
        "ans = 1\0",
    ],
)
def test_anything_else_is_an_error(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ProgramError):
        run_program(program)
    assert not list(tmp_path.iterdir())
