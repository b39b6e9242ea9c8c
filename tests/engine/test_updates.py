import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ernie_vil.core import runtime
from ernie_vil.engine import devices, optimizer, processes
from ernie_vil.engine.settings import TrainSettings
from ernie_vil.engine.stepper import Stepper
from ernie_vil.engine.task import Peers
from tests.engine.toy import Toy, paddle
from tests.support import REFERENCE


def settings(**options):
    return TrainSettings(**{"output": "unused", "steps": 10, "learning_rate": 1e-3, **options})


def test_rates_are_the_originals():
    manual = settings(
        schedule="manual_warmup_decay", warmup_steps=3, decay_steps=[6, 9], decay_ratio=0.5
    )
    expected = json.loads((REFERENCE / "expected/training.json").read_text())["vcr"]
    rates = [manual.rate_at(step) for step in range(10)]
    assert rates == pytest.approx(expected["learning_rate"], abs=1e-8)


@pytest.mark.parametrize(
    ("schedule", "warmup", "rates"),
    [
        ("linear_warmup_decay", 2, [0, 0.5, 0.8, 0.2]),
        ("noam_decay", 2, [0, 0.5, 1, 0.5]),
        ("linear_warmup_decay", 0, [1, 1, 1, 1]),
    ],
)
def test_other_schedules(schedule, warmup, rates):
    chosen = settings(schedule=schedule, warmup_steps=warmup, learning_rate=1)
    assert [chosen.rate_at(step) for step in (0, 1, 2, 8)] == pytest.approx(rates)


@given(st.integers(0, 50), st.integers(1, 9))
def test_shares_hold_each_item_once_and_are_even(size, parts):
    shares = [processes.share_of(range(size), index, parts) for index in range(parts)]
    assert [item for share in shares for item in share] == list(range(size))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


@pytest.mark.parametrize(
    ("threads", "clip", "flat"), [(1, 1.0, False), (3, 1.0, False), (1, 0.0, False), (1, 1.0, True)]
)
def test_updates_follow_the_formulas(threads, clip, flat, monkeypatch):
    """Against AdamW in float64, with idle heads, rate scales and frozen parameters."""
    monkeypatch.setattr(runtime, "thread_count", lambda: threads)
    monkeypatch.setattr(optimizer, "_CACHED_VALUES", 70)
    monkeypatch.setattr(devices, "on_gpu", lambda: flat)
    monkeypatch.setattr(devices, "resolve_precision", lambda _: "float32")
    task, twin, rate, decay = Toy(), Toy(), 0.05, 0.3
    stepper = Stepper(task, settings(learning_rate=rate, weight_decay=decay, clip_norm=clip))
    weights = {name: weight.astype("float64") for name, weight in twin.weights().items()}
    moments = dict.fromkeys(weights, (0, 0.0, 0.0))
    for step in range(9):
        batch = task.collate(task.plan(step))
        twin.model.set_state_dict({name: w.astype("float32") for name, w in weights.items()})
        loss = sum(s / batch.counts[n] for n, s in twin.losses(batch.inputs, Peers()).items())
        loss.backward()
        named = twin.model.named_parameters()
        gradients = {name: w.grad.numpy().astype(float) for name, w in named if w.grad is not None}
        twin.model.clear_gradients(set_to_zero=False)
        norm = np.sqrt(sum(np.square(gradient).sum() for gradient in gradients.values()))
        for name, gradient in gradients.items():
            gradient *= min(1, clip / norm) if clip else 1
            count, mean, square = moments[name]
            count, mean = count + 1, 0.9 * mean + 0.1 * gradient
            square = 0.999 * square + 0.001 * gradient**2
            moments[name] = count, mean, square
            adam = np.sqrt(1 - 0.999**count) / (1 - 0.9**count) * mean / (np.sqrt(square) + 1e-8)
            shrink = decay * weights[name] if gradient.ndim == 2 else 0
            weights[name] -= rate * (adam * task.rate_scales().get(name, 1) + shrink)
        update = stepper.update(step, [batch])
        assert (update.loss, update.gradient_norm) == pytest.approx((loss.item(), norm), rel=1e-4)
    assert len({count for count, _, _ in moments.values()}) >= 4
    for name, weight in task.weights().items():
        np.testing.assert_allclose(weight, weights[name], atol=2e-5)


def test_a_step_reads_from_the_device_once(monkeypatch):
    task, reads = Toy(), []
    stepper = Stepper(task, settings())
    batches = [task.collate(task.plan(0)[:3]), task.collate(task.plan(0)[3:])]
    for name in ("numpy", "item", "tolist", "__bool__", "__float__", "__int__", "__array__"):

        def spy(*arguments, name=name, read=getattr(paddle.Tensor, name), **options):  # noqa: B008
            reads.append(name)
            return read(*arguments, **options)

        monkeypatch.setattr(paddle.Tensor, name, spy)
    assert stepper.update(0, batches).applied
    assert reads == ["numpy"]


def test_a_gradient_that_overflows_is_retried_with_a_lower_scale():
    plain, scaled = Toy(), Toy()
    # As in fp16, whose largest value is 65504.
    scaled.model["trunk"].weight.register_hook(lambda g: g / (g.abs() < 5000).astype("float32"))
    steppers = Stepper(plain, settings()), Stepper(scaled, settings(precision="fp16"))
    for step in range(3):
        first, second = (s.update(step, [plain.collate(plain.plan(step))]) for s in steppers)
        assert second.gradient_norm == pytest.approx(first.gradient_norm)
    assert 1 < steppers[1].loss_scale < 5000
    np.testing.assert_allclose(scaled.weights()["trunk.weight"], plain.weights()["trunk.weight"])


@pytest.mark.parametrize("precision", ["float32", "fp16"])
def test_a_non_finite_gradient_under_a_finite_loss_changes_nothing(precision):
    task = Toy()
    task.model["trunk"].bias.register_hook(lambda gradient: gradient * float("nan"))
    stepper = Stepper(task, settings(precision=precision))
    scale = stepper.loss_scale
    update = stepper.update(0, [task.collate(task.plan(0))])
    assert np.isfinite(update.loss) and not update.applied
    np.testing.assert_equal(task.weights(), Toy().weights())
    assert stepper.loss_scale == scale
    assert not any(stepper.optimizer.update_counts().values())


def test_dropout_follows_seed_and_step_alone():
    def loss(seed, step):
        task = Toy(rate=0.5)
        return Stepper(task, settings(seed=seed)).update(step, [task.collate(task.plan(0))]).loss

    assert loss(1, 2) == loss(1, 2)
    assert len({loss(1, 2), loss(2, 2), loss(1, 4)}) == 3
