"""Record what BERT and ERNIE compute in their own libraries, for the tests to compare with.

    python tools/recorders/record_text_reference.py transformers tests/model/text_reference
    python tools/recorders/record_text_reference.py paddlenlp tests/model/text_reference

Run each where that library is installed. It saves tiny random models, one for each form of
checkpoint, with their outputs. Transformers also records two published models.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

SENTENCES = "A black Dog jumps.", "Two dogs"
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] a A black dog Dog jump ##s . two Two"
TINY = {
    "vocab_size": len(WORDS.split()),
    "hidden_size": 8,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 16,
    "type_vocab_size": 2,
}
PUBLISHED = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"


def record(model: Any, tokenizer: Any, to_tensor: Any, path: Path) -> None:
    encoded = tokenizer(*SENTENCES)
    inputs = {name: to_tensor([encoded[name]]) for name in ("input_ids", "token_type_ids")}
    model.eval()
    result = model(**inputs, output_hidden_states=True, return_dict=True)
    outputs = {"states": result.hidden_states[-1]}
    if "MaskedLM" in type(model).__name__:
        outputs["logits"] = result.logits[:, :, :100]
    np.savez(path, **{name: x[0].detach().numpy() for name, x in (inputs | outputs).items()})


def with_transformers(out: Path, vocabulary: Path) -> None:
    import torch
    import transformers as hf

    torch.manual_seed(0)
    for name, model in {
        "transformers_bert": hf.BertForMaskedLM(hf.BertConfig(**TINY)),
        "transformers_ernie": hf.ErnieModel(hf.ErnieConfig(**TINY, use_task_id=True)),
    }.items():
        for weight in model.parameters():
            torch.nn.init.normal_(weight, std=0.5)
        tokenizer = hf.BertTokenizer(str(vocabulary), do_lower_case="ernie" in name)
        model.save_pretrained(out / name)
        tokenizer.save_pretrained(out / name)
        record(model, tokenizer, torch.tensor, out / f"{name}.npz")
    for name, kind in zip(PUBLISHED, (hf.AutoModel, hf.AutoModelForMaskedLM), strict=True):
        model, tokenizer = kind.from_pretrained(name), hf.AutoTokenizer.from_pretrained(name)
        record(model, tokenizer, torch.tensor, out / f"{Path(name).name}.npz")


def with_paddlenlp(out: Path, vocabulary: Path) -> None:
    import paddle
    import paddlenlp.transformers as nlp

    paddle.seed(0)
    with_tasks = nlp.ErnieConfig(**TINY, use_task_id=True, task_id=1)
    for name, model in {
        "paddlenlp_ernie": nlp.ErnieModel(nlp.ErnieConfig(**TINY, hidden_act="relu")),
        "paddlenlp_ernie_tasks": nlp.ErnieForMaskedLM(with_tasks),
        "paddlenlp_bert_safetensors": nlp.BertForMaskedLM(nlp.BertConfig(**TINY)),
    }.items():
        for weight in model.parameters():
            weight.set_value(paddle.normal(std=0.5, shape=weight.shape))
        kind = nlp.BertTokenizer if "bert" in name else nlp.ErnieTokenizer
        tokenizer = kind(str(vocabulary), do_lower_case="ernie" in name)
        model.save_pretrained(str(out / name), safe_serialization="safetensors" in name)
        tokenizer.save_pretrained(str(out / name))
        record(model, tokenizer, paddle.to_tensor, out / f"{name}.npz")


def main() -> None:
    recorders = {"transformers": with_transformers, "paddlenlp": with_paddlenlp}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=recorders)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        vocabulary = Path(folder, "vocab.txt")
        vocabulary.write_text("\n".join(WORDS.split()) + "\n")
        recorders[arguments.library](arguments.out, vocabulary)


if __name__ == "__main__":
    main()
