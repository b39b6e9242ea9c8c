import numpy as np
import paddle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ernie_vil.data.packing import Images, PackedBatch, Texts
from ernie_vil.data.ragged import positions_of
from ernie_vil.model.building import load_model
from tests.support import REFERENCE


@pytest.fixture(scope="module")
def encoder():
    return load_model(REFERENCE / "model").encoder


def random_batch(random, texts, images, pairs):
    words, boxes = random.integers(2, 12, texts), random.integers(1, 9, images)
    return PackedBatch(
        Texts(random.integers(0, 85, words.sum()), random.integers(0, 2, words.sum()), words),
        Images(
            random.random((boxes.sum(), 2048), np.float32),
            random.random((boxes.sum(), 5), np.float32),
            boxes,
        ),
        np.column_stack([random.integers(0, texts, pairs), random.integers(0, images, pairs)]),
    )


def alone(batch, text, image):
    words = np.repeat(np.arange(len(batch.texts.lengths)), batch.texts.lengths) == text
    boxes = np.repeat(np.arange(len(batch.images.lengths)), batch.images.lengths) == image
    return PackedBatch.one_to_one(
        Texts(batch.texts.tokens[words], batch.texts.segments[words], batch.texts.lengths[[text]]),
        Images(
            batch.images.features[boxes],
            batch.images.locations[boxes],
            batch.images.lengths[[image]],
        ),
    )


@pytest.mark.parametrize("gradients", [True, False])
def test_states_and_pooled_outputs_match_the_original(encoder, gradients):
    expected = np.load(REFERENCE / "expected" / "encoder.npz")
    words, boxes = expected["text_mask"] > 0, expected["region_mask"] > 0
    batch = PackedBatch.one_to_one(
        Texts(expected["token_ids"][words], expected["segment_ids"][words], words.sum(1)),
        Images(
            expected["region_features"][boxes], expected["region_locations"][boxes], boxes.sum(1)
        ),
    )
    with paddle.set_grad_enabled(gradients):
        states, pooled = encoder(batch), encoder.pool(encoder(batch, "first", "first"))
    np.testing.assert_allclose(states.text, expected["text_states"][words], atol=1e-4)
    np.testing.assert_allclose(states.regions, expected["region_states"][boxes], atol=1e-4)
    np.testing.assert_allclose(pooled[0], expected["text_pooled"], atol=1e-4)
    np.testing.assert_allclose(pooled[1], expected["image_pooled"], atol=1e-4)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 4), st.integers(1, 6))
def test_a_result_does_not_depend_on_the_rest_of_its_batch(encoder, seed, texts, images, pairs):
    batch = random_batch(np.random.default_rng(seed), texts, images, pairs)
    together, each = encoder(batch), [encoder(alone(batch, *pair)) for pair in batch.pairs]
    np.testing.assert_allclose(together.text, paddle.concat([x.text for x in each]), atol=1e-4)
    np.testing.assert_allclose(
        together.regions, paddle.concat([x.regions for x in each]), atol=1e-4
    )


def test_chosen_slots_equal_those_of_the_whole_result(encoder):
    random = np.random.default_rng(0)
    batch = random_batch(random, 3, 3, 6)
    whole = encoder(batch)
    slots = random.random(whole.text.shape[0]) < 0.15
    some = encoder(batch, slots, "first")
    firsts = positions_of(batch.images.lengths[batch.pairs[:, 1]]) == 0
    np.testing.assert_allclose(some.text, whole.text.numpy()[slots], atol=1e-4)
    np.testing.assert_allclose(some.regions, whole.regions.numpy()[firsts], atol=1e-4)
    assert encoder(batch, "none", "all").text is None
