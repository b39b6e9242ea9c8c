import json
import sys

import pytest

from tests.support import ROOT, SHARED, run


def test_every_workload_runs_through_its_task():
    printed = run(sys.executable, ROOT / "tools/benchmark.py", "--config", "tiny", "--steps", "1")
    rows = [json.loads(line) for line in printed.stdout.splitlines()]
    assert [row["workload"] for row in rows] == [
        "pretrain",
        "vqa",
        "vcr",
        "refcoco",
        "retrieval",
        "score",
    ]
    assert all(row["pairs_per_second"] > 0 for row in rows)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["pretrain", "vqa", "vcr", "refcoco", "retrieval", "score"])
def test_the_model_gets_the_baselines_shapes(name, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(SHARED / "bench")
    monkeypatch.syspath_prepend(ROOT / "tools" / "benchmarks")
    import workloads
    from benchmark_tasks import Bench
    from benchmark_workloads import draw_step

    from ernie_vil.model.encoder import Encoder

    seen, join = [], Encoder.join

    def recording(self, texts, images, pairs, *slots):
        seen.extend(zip(texts.lengths[pairs[:, 0]], images.lengths[pairs[:, 1]], strict=True))
        return join(self, texts, images, pairs, *slots)

    monkeypatch.setattr(Encoder, "join", recording)
    getattr(Bench(tmp_path, "tiny", [draw_step(name, 5)]), name)()(0)
    theirs = workloads.make(name, 5)
    assert sorted(seen) == sorted(
        (len(theirs.texts[t]), len(theirs.features[i])) for t, i in theirs.pairs
    )
