"""What a GPU would run, as far as a CPU can tell: the Python branches, and Paddle's choices."""

import json
import os
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import onnxruntime
import paddle
import pytest
from paddle.nn.functional import sdpa

from ernie_vil.core import runtime
from ernie_vil.core.onnx_session import open_session
from ernie_vil.engine import devices, loader, processes
from ernie_vil.engine.buckets import Bucket, Parameter, Reducer
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.engine.stepper import Stepper
from ernie_vil.model.config import read_config
from ernie_vil.model.heads import HEADS
from ernie_vil.nn import kernels
from ernie_vil.pix2struct.task import Pix2StructTask
from ernie_vil.tasks import workflows
from tests.engine.toy import Toy
from tests.scenes import recipe_for
from tests.support import ROOT, run

CAPTION_TASKS = {
    "pretrain": ["pretraining.contrast=true"],
    "align": [],
    "retrieval": ["retrieval.negatives=[ei,ec]", "retrieval.contrast=true"],
}
ORIGINAL_TASKS = {"vcr": "vcr", "refcoco": "refcoco_plus"}


def take_gpu_branches(monkeypatch):
    """In float32, since Paddle has no half-precision products on a CPU."""
    monkeypatch.setattr(kernels, "on_cpu", lambda _: False)
    monkeypatch.setattr(devices, "on_gpu", lambda: True)
    monkeypatch.setattr(devices, "resolve_precision", lambda _: "float32")
    monkeypatch.setattr(paddle, "is_autocast_enabled", lambda: True)


def stepper_for(recipe):
    task = workflows.workflow_of(recipe.task).build(recipe)
    return Stepper(task, recipe.train.in_steps(task.steps_per_epoch))


def trace(recipe):
    stepper = stepper_for(recipe)
    task = stepper.task
    updates = [stepper.update(step, [task.collate(task.plan(step))]) for step in range(3)]
    return [value for one in updates for value in (one.loss, one.gradient_norm)]


@pytest.mark.parametrize("task", [*CAPTION_TASKS, *ORIGINAL_TASKS, "vqa"])
def test_every_task_gives_the_cpu_paths_losses(task, scenes, reference, monkeypatch):
    if name := ORIGINAL_TASKS.get(task):
        settings = ["model.init=model", "model.dropout=0", "WARMUP_STEPS=0"]
        recipe = workflows.read_recipe(reference / f"conf/{name}/model_conf_{name}", settings)
    else:
        rows = "".join(f"train_000{n}.png,{'a box ' * n}?,{n % 3}\n" for n in range(1, 9))
        (reference / "q.csv").write_text("image,question,answer\n" + rows)
        settings = CAPTION_TASKS.get(task, [f"data.splits.train={reference}/q.csv"])
        recipe = recipe_for(task, scenes, "run", *settings)
    expected = trace(recipe)
    take_gpu_branches(monkeypatch)
    assert trace(recipe) == pytest.approx(expected, rel=1e-3)


def test_a_base_update_seldom_waits_for_the_device_and_makes_few_calls(scenes, monkeypatch):
    widths = ("hidden_size", "v_hidden_size", "co_hidden_size", "v_intermediate_size")
    heads = ("num_attention_heads", "v_num_attention_heads", "co_num_attention_heads")
    narrow = {"config": "base", "network": dict.fromkeys(widths, 8) | dict.fromkeys(heads, 1)}
    recipe = recipe_for("pretrain", scenes, "unused", "model.dropout=0.1", model=narrow)
    take_gpu_branches(monkeypatch)
    # One call on a GPU, and a dozen in the CPU's stand-in.
    monkeypatch.setattr(paddle.nn.functional, "scaled_dot_product_attention", lambda q, *_, **__: q)
    stepper, calls = stepper_for(recipe), Counter()
    batches = [stepper.task.collate(stepper.task.plan(0))]
    stepper.update(0, batches)

    def count(frame, event, function):
        if event == "c_call" and (function.__module__ or "").endswith(".ops"):
            calls["operators"] += 1
        elif (event == "c_call" and function.__qualname__ == "Tensor.numpy") or (
            event == "call" and frame.f_code.co_name == "to_tensor"
        ):
            calls["blocking"] += 1

    sys.setprofile(count)
    try:
        stepper.update(1, batches)
    finally:
        sys.setprofile(None)
    assert 1 <= calls["blocking"] <= 5
    assert 500 < calls["operators"] <= 1200


def test_a_task_that_overflows_in_fp16_keeps_float32_on_an_older_gpu(monkeypatch):
    monkeypatch.setattr(devices, "on_gpu", lambda: True)
    monkeypatch.setattr(paddle.device.cuda, "get_device_capability", lambda: (7, 0))
    task, settings = Toy(), TrainSettings(output="unused", steps=1)
    assert Stepper(task, settings).precision == "fp16"
    task.overflows_in_fp16 = Pix2StructTask.overflows_in_fp16
    assert Stepper(task, settings).precision == "float32"


@pytest.mark.parametrize("name", ["match", "vcr_qa", "vqa", "refcoco"])
def test_heads_predict_in_float32_under_mixed_precision(name, monkeypatch):
    head = HEADS[name](read_config("tiny"))
    last = getattr(head, "output", head)
    last.eval()
    take_gpu_branches(monkeypatch)
    assert last(paddle.ones([2, last.weight.shape[0]]).astype("bfloat16")).dtype == paddle.float32


def test_buckets_are_sent_during_the_backward_pass_and_again_if_too_soon(monkeypatch):
    layers, sent = [paddle.nn.Linear(2, 2, bias_attr=False) for _ in range(3)], []
    buckets = [Bucket([Parameter("", layer.weight, 4, 1, True)]) for layer in layers]
    monkeypatch.setattr(processes, "start_adding_up", lambda x: sent.append(x) or (lambda: None))
    reducer = Reducer(buckets)

    def step(passes):
        sent.clear()
        reducer.listen()
        for _ in range(passes):  # as when recomputation runs a block twice
            paddle.nn.Sequential(*layers)(paddle.ones([1, 2])).sum().backward()
        early = [next(i for i, b in enumerate(buckets) if b.gradient is x) for x in sent]
        reducer.finish()
        return early, reducer.sent_too_soon

    assert step(1) == ([], False)
    assert step(1) == ([2, 1, 0], False)
    assert step(2) == ([2, 1, 0], True)
    assert step(2) == ([2, 1, 0], False)
    np.testing.assert_array_equal(buckets[0].gradient, layers[0].weight.grad.flatten())


@pytest.mark.parametrize("size", ["tiny", "small", "base", "large"])
@pytest.mark.parametrize("capability", [(7, 0), (8, 0), (9, 0)])
def test_paddle_has_a_fused_attention_for_every_shipped_size(size, capability, monkeypatch):
    monkeypatch.setattr(sdpa, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(sdpa, "check_cuda_is_available", lambda: True)
    monkeypatch.setattr(sdpa, "_config", {})
    monkeypatch.setattr(paddle.device, "is_bf16_supported", lambda **_: capability >= (8, 0))
    monkeypatch.setattr(paddle.device, "get_all_device_type", lambda: ["gpu"])
    for name, function in list(vars(sdpa).items()):
        if hasattr(function, "cache_clear"):
            monkeypatch.setattr(sdpa, name, function.__wrapped__)
    sdpa.init_config()
    config = json.loads((ROOT / f"conf/ernie_vil_{size}.json").read_text())
    gpu = SimpleNamespace(is_gpu_place=lambda: True, gpu_device_id=lambda: 0)
    dtype = paddle.bfloat16 if capability >= (8, 0) else paddle.float16
    for stream in ("", "v_", "co_"):
        heads = config[f"{stream}num_attention_heads"]
        shape = [4, 24, heads, config[f"{stream}hidden_size"] // heads]
        asked = sdpa.SDPParams(
            shape, shape, shape, [4, 1, 24, 24], 0.1, False, None, False, (dtype,) * 3, (gpu,) * 3
        )
        assert sdpa.can_use_flash_attention(asked) == (capability >= (8, 0))
        assert sdpa.can_use_mem_efficient_attention(asked)


@pytest.mark.parametrize(("slurm", "cores", "workers"), [(True, 8, 4), (False, 24, 2)])
def test_only_cores_that_processes_share_are_divided(slurm, cores, workers, monkeypatch):
    monkeypatch.setattr(devices, "on_gpu", lambda: True)
    monkeypatch.setattr(devices, "gpu_count", lambda: 8)
    monkeypatch.setattr(processes, "count", lambda: 8)
    monkeypatch.setattr(runtime, "core_count", lambda: cores)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", str(cores))
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "8" if slurm else "1")
    assert loader.worker_count(TrainSettings(output="unused", steps=1)) == workers


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "350000 100000"}, 4),
        ({"cpu.max": "max 100000"}, 128),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 128),
    ],
)
def test_a_containers_quota_limits_the_threads(files, cores, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(runtime, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(128), raising=False)
    assert runtime.core_count() == cores


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_library_needs_no_fcntl_and_leaves_the_allocator_alone():
    program = """if True:
        import sys, numpy as np, ernie_vil.nn, filelock
        sys.modules["fcntl"] = None
        import ernie_vil.engine.trainer
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096
        before = resident()
        np.ones(200 << 17)
        print((resident() - before) >> 20)
    """
    assert int(run(sys.executable, "-c", program, env={runtime.KEEP_MEMORY: ""}).stdout) < 50


def test_an_export_asks_for_this_workers_gpu(monkeypatch):
    available = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda _, __, providers: providers)
    monkeypatch.setenv("FLAGS_selected_gpus", "3")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert open_session(b"", may_use_gpu=True)[0] == (available[0], {"device_id": 3})
    assert open_session(b"") == available[1:]
