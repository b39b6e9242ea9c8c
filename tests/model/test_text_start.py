import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import paddle
import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.data.features import FeatureIdentity
from ernie_vil.data.packing import Texts
from ernie_vil.model.building import ModelSettings, start_model
from ernie_vil.model.text_start import read_text_model

RECORDED = Path(__file__).parent / "text_reference"
SENTENCES = "A black Dog jumps.", "Two dogs"


def start(name, width=8, heads=2, layers=2):
    """A network whose text prefix is the whole text model."""
    network = {
        "hidden_size": width,
        "num_attention_heads": heads,
        "t_biattention_id": [layers],
        "v_biattention_id": [0],
    }
    settings = ModelSettings(config="tiny", text_encoder=str(name), network=network)
    model = start_model(settings, ["words"], FeatureIdentity(feature_size=4), Path(), 0)
    model.eval()
    return model


@paddle.no_grad()
def assert_as_recorded(model, name, tolerance=2e-5):
    expected, tokenizer = np.load(RECORDED / f"{name}.npz"), model.tokenizer
    tokens = [*tokenizer.encode(SENTENCES[0], 99), *tokenizer.ids(SENTENCES[1]), tokenizer.sep]
    assert tokens == list(expected["input_ids"])
    states = model.encoder.read_texts(Texts.pack([tokens], [expected["token_type_ids"]])).states
    np.testing.assert_allclose(states, expected["states"], atol=tolerance)
    assert ("words" in model.trained_heads) == ("logits" in expected)
    if "logits" in expected:
        logits = model.word_logits(states)[:, :100]
        np.testing.assert_allclose(logits, expected["logits"], atol=tolerance)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(RECORDED / "paddlenlp_ernie", tmp_path / "ernie")


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "name",
    [
        "transformers_bert",
        "transformers_ernie",
        "paddlenlp_ernie",
        "paddlenlp_ernie_tasks",
        "paddlenlp_bert_safetensors",
    ],
)
def test_the_text_stream_computes_what_the_library_did(name):
    assert_as_recorded(start(RECORDED / name), name)


@pytest.mark.download
@pytest.mark.parametrize(
    ("name", "width", "layers"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", 384, 6),
        ("google-bert/bert-base-uncased", 768, 12),
    ],
)
def test_published_models(name, width, layers):
    assert_as_recorded(start(name, width, 12, layers), Path(name).name, tolerance=2e-4)


@pytest.mark.parametrize("inside_a_task", [False, True])
def test_the_configuration_of_older_paddlenlp(folder, inside_a_task):
    call = json.loads((folder / "config.json").read_text()) | {"init_class": "ErnieModel"}
    del call["model_type"]
    if inside_a_task:
        call = {"init_args": [call], "init_class": "ErnieForSequenceClassification"}
    (folder / "config.json").unlink()
    (folder / "model_config.json").write_text(json.dumps(call))
    assert_as_recorded(start(folder), "paddlenlp_ernie")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "roberta"}, "type 'roberta' cannot start"),
        ({"position_embedding_type": "relative_key"}, "no relative positions"),
        ({"num_attention_heads": 4}, "num_attention_heads is 4, the network's 2"),
        ({"num_hidden_layers": 3}, "no weight encoder.layers.2.self_attn.q_proj"),
        ({"use_task_id": True}, "task_type_embeddings"),
        ({"hidden_act": "swish"}, "hidden_act"),
    ],
)
def test_a_model_that_would_compute_something_else_is_refused(folder, changes, message):
    change_config(folder, **changes)
    with pytest.raises(InputError, match=message):
        start(folder)


@pytest.mark.parametrize("name", ["config.json", "vocab.txt", "model_state.pdparams"])
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    with pytest.raises(InputError, match=f"holds neither .*{name}"):
        start(folder)


@pytest.mark.parametrize(
    ("value", "message"),
    [(np.ones((15, 8), np.uint16), "stored as uint16"), (print, "was not run")],
)
def test_weights_must_be_floats(folder, value, message):
    weights = {"embeddings.word_embeddings.weight": value}
    (folder / "model_state.pdparams").write_bytes(pickle.dumps(weights))
    with pytest.raises(InputError, match=message):
        start(folder)


def test_a_paddlenlp_name_is_fetched_once_in_another_process(tmp_path, monkeypatch):
    package = tmp_path / "paddlenlp"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "transformers.py").write_text(
        "import shutil\n"
        "class AutoModel(str):\n"
        "    from_pretrained = classmethod(lambda cls, name: cls(name))\n"
        "    def save_pretrained(self, out):\n"
        f"        shutil.copytree({str(RECORDED)!r} + '/' + self, out, dirs_exist_ok=True)\n"
        "AutoTokenizer = AutoModel\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match="could not fetch"):
        read_text_model("paddlenlp:unknown")
    read_text_model("paddlenlp:paddlenlp_ernie")

    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert_as_recorded(start("paddlenlp:paddlenlp_ernie"), "paddlenlp_ernie")
    with pytest.raises(InputError, match=r"pip install '\.\[paddlenlp\]"):
        read_text_model("paddlenlp:unknown")
