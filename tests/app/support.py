"""Tiny models of random weights, which read the features of the tiny extractor."""

from click.testing import CliRunner

from ernie_vil.cli.main import cli
from ernie_vil.data.tokenizer import WordPiece
from ernie_vil.model.config import read_config
from ernie_vil.model.network import TrainableModel
from ernie_vil.model.saved import save_model
from ernie_vil.nn.weights import initialise
from ernie_vil.vision.extractor import Extractor, ExtractorSettings
from tests.support import REFERENCE
from tests.vision.support import TINY

ALL_HEADS = ("words", "match", "contrast", "vqa", "refcoco")
ANSWERS = ("yes", "no", "=2", "<b>red</b>")


def write_model(folder, heads=ALL_HEADS, seed=0, features=None):
    features = features or Extractor(ExtractorSettings(**TINY)).identity
    tokenizer = WordPiece.read(REFERENCE / "model" / "vocab.txt")
    config = read_config("tiny").changed(
        vocab_size=tokenizer.size,
        feature_size=features.feature_size,
        answer_count=len(ANSWERS),
        answer_hidden_size=16,
        max_position_embeddings=48,
    )
    model = TrainableModel(config, tokenizer, heads, features=features, answers=ANSWERS)
    initialise(model, 0.15, seed)
    folder.mkdir(parents=True, exist_ok=True)
    save_model(model, folder)
    return folder


def command(*arguments):
    """Run `ernie-vil` in this process. Returns the lines that it printed."""
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()
