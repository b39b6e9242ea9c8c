import json

from tests.support import ernie_vil


def test_the_demo_learns_far_above_chance_offline(tmp_path):
    result = ernie_vil(
        "demo", "--out", tmp_path / "demo", cwd=tmp_path, env={"HF_HUB_OFFLINE": "1"}
    )
    metrics = json.loads(result.stdout)
    assert metrics == json.loads((tmp_path / "demo" / "metrics.json").read_text())
    assert metrics["photos"] == 100
    assert metrics["image_retrieval"]["r1"] > 60
    assert metrics["text_retrieval"]["r1"] > 60
