import sys

import pytest
from PIL import Image

from tests.support import run

WITHOUT_PADDLE = (
    "import sys; sys.modules['paddle'] = None; from ernie_vil.cli.main import main; main()"
)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("finetune deep.yaml", "nest"),
        ("ask --model m --photo huge.png what", "limit of 250,000,000 pixels"),
    ],
)
def test_input_past_a_limit_is_refused_before_paddle_loads(tmp_path, arguments, message):
    (tmp_path / "deep.yaml").write_text("a: " + "[" * 1000)
    if "huge.png" in arguments:
        Image.new("1", (16_000, 16_000)).save(tmp_path / "huge.png")
    result = run(sys.executable, "-c", WITHOUT_PADDLE, *arguments.split(), status=2, cwd=tmp_path)
    assert message in result.stderr
