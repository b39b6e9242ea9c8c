"""Record what Transformers' LiLT computes, for the tests to compare with.

    python tools/recorders/record_lilt_reference.py tests/lilt/reference

Run it where PyTorch and Transformers are installed. It saves tiny random models, one for each form
of checkpoint, with their outputs, and how three published tokenizers split some words.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers

PAGES = (["Invoice", "No:", "4711", "Date:", "3", "May", "Total:", "12.50"], ["Name:", "Ada"])
TAGS = ["O", "B-HEADER", "I-HEADER", "B-QUESTION", "I-QUESTION", "B-ANSWER", "I-ANSWER"]
TINY: dict[str, Any] = {
    "hidden_size": 24,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "max_position_embeddings": 66,
    "type_vocab_size": 1,
    "pad_token_id": 1,
    "layer_norm_eps": 1e-5,
}
PUBLISHED = (
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-MiniLM-L6-v2",
)
AWKWARD_WORDS = ["Fax", "No.:", "(212)", "555-0199", "Müller's", "R&D", "受理时间", "☐"]


def tiny_tokenizer(text: list[str]) -> Any:
    inner = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    inner.train_from_iterator(text, 290, 1, show_progress=False, special_tokens=special)
    inner.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return tokenizers.Tokenizer.from_str(inner.to_str())


def scrambled(model: Any) -> Any:
    """Norms and biases too, so that none can be left out unnoticed."""
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.normal_(float(name.endswith("LayerNorm.weight")), 0.3)
    return model.eval()


def padded_inputs(tokenizer: Any) -> dict[str, Any]:
    rows = [torch.tensor(tokenizer.encode(" " + " ".join(words)).ids) for words in PAGES]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=1)
    boxes = torch.randint(0, 1001, (*ids.shape, 2, 2)).sort(2).values.flatten(2)
    return {"input_ids": ids, "bbox": boxes, "attention_mask": ids != 1}


def both_streams(lilt: Any, inputs: dict[str, Any]) -> Any:
    """Transformers returns only the text stream, so the other is caught on its way out."""
    caught = []
    hook = lilt.encoder.layer[-1].register_forward_hook(lambda *call: caught.extend(call[2][:2]))
    lilt(**inputs)
    hook.remove()
    return torch.cat(caught, -1)[inputs["attention_mask"]]


def save(model: Any, tokenizer: Any, folder: Path) -> None:
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def record_models(out: Path) -> dict[str, Any]:
    tokenizer = tiny_tokenizer([" " + word for words in PAGES for word in words])
    inputs = padded_inputs(tokenizer)
    real, sizes = inputs["attention_mask"], TINY | {"vocab_size": tokenizer.get_vocab_size()}
    found = {
        "ids": inputs["input_ids"][real],
        "boxes": inputs["bbox"][real],
        "lengths": real.sum(1),
    }

    config = transformers.LiltConfig(**sizes, id2label=dict(enumerate(TAGS)))
    tagger = scrambled(transformers.LiltForTokenClassification(config))
    save(tagger, tokenizer, out / "tagger")
    found["states"] = both_streams(tagger.lilt, inputs)
    found["tags"] = tagger(**inputs).logits[real]
    torch.nn.functional.cross_entropy(found["tags"], found["ids"] % len(TAGS)).backward()
    attention = tagger.lilt.encoder.layer[0].attention.self
    for part in ("query", "key", "value"):
        found[f"text.{part}.gradient"] = getattr(attention, part).weight.grad.T
        found[f"layout.{part}.gradient"] = getattr(attention, f"layout_{part}").weight.grad.T

    # The original's tagger reads both streams. Its files are the above with this head.
    head = scrambled(torch.nn.Linear(found["states"].shape[1], len(TAGS)))
    torch.save(head.state_dict(prefix="classifier."), out / "original_head.bin")
    found["original_tags"] = head(found["states"])

    config = transformers.LiltConfig(**sizes, id2label={0: "invoice", 1: "letter", 2: "memo"})
    classifier = scrambled(transformers.LiltForSequenceClassification(config))
    save(classifier, tokenizer, out / "classifier")
    found["classes"] = classifier(**inputs).logits

    # Joining as the original does it: another text model's weights laid over a LiLT's.
    text = scrambled(transformers.RobertaModel(transformers.RobertaConfig(**sizes)))
    save(text, tiny_tokenizer([" Rechnung Nummer Datum Summe Betrag Straße"]), out / "roberta")
    layout = {name: x for name, x in tagger.state_dict().items() if "layout" in name}
    torch.save(layout, out / "layout_only.bin")
    tagger.lilt.load_state_dict(text.state_dict(), strict=False)
    found["joined_states"] = both_streams(tagger.lilt, inputs)

    sizes |= {"type_vocab_size": 2, "max_position_embeddings": 64}
    bert = scrambled(transformers.BertModel(transformers.BertConfig(**sizes)))
    save(bert, tokenizer, out / "bert")
    found["bert_states"] = bert(inputs["input_ids"], real).last_hidden_state[real]
    return found


def record_tokens(name: str) -> dict[str, list[int]]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    found = tokenizer(AWKWARD_WORDS, is_split_into_words=True, add_special_tokens=False)
    first = [found.word_ids().index(number) for number in range(len(AWKWARD_WORDS))]
    return {"ids": found["input_ids"], "first": first}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    torch.manual_seed(0)
    arrays = {name: x.detach().numpy() for name, x in record_models(out).items()}
    np.savez(out / "outputs.npz", **arrays)
    tokens = {"words": AWKWARD_WORDS, "models": {name: record_tokens(name) for name in PUBLISHED}}
    (out / "tokens.json").write_text(json.dumps(tokens) + "\n")


if __name__ == "__main__":
    main()
