"""Print the table of the runs that scripts/train_funsd.sh left in a folder."""

import argparse
from pathlib import Path

from ernie_vil.core.files import read_json

RUNS = {
    "none": "No layout: every box is zeros",
    "word": "Word boxes",
    "segment": "Segment boxes",
    "plain": "Segment boxes, `model.neighbours=false`",
    "given": "The annotation's boxes and order",
    "xfund": "Chinese XFUND, after `join`; boxes cut from the annotated entities'",
}
MEASURES = {
    "entities": "Entities",
    "relations": "Relations",
    "nearest_question": "Nearest question",
    "pairs": "Pairs",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(f"| F1 | {' | '.join(MEASURES.values())} |\n{'|---' * (len(MEASURES) + 1)}|")
    for run, title in RUNS.items():
        if (file := folder / run / "metrics.json").exists():
            scores = read_json(file)
            cells = (f"{scores[measure]['f1']:.1f}" for measure in MEASURES)
            print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
