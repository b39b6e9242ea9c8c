"""Time `ernie-vil extract` beside Transformers' DETR and DINOv2, on the same photos and size.

    python tools/benchmarks/benchmark_extract.py PHOTOS [--count 64] [--peer-python PYTHON]

PYTHON is an interpreter with torch, transformers and timm. The two sides take turns, and each
prints one JSON line with its best round. Loading the networks is not timed. Ours reads, decodes,
pools and writes a store; the peer reads, decodes and runs both networks on every core.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

PEER_BATCH = 8


def ours(folder: Path, size: int) -> Callable[[], object]:
    from ernie_vil.vision.collection import extract_photos
    from ernie_vil.vision.extractor import Extractor, ExtractorSettings

    extractor = Extractor(ExtractorSettings(size=size))

    def run() -> None:
        with tempfile.TemporaryDirectory() as out:
            extract_photos(folder, Path(out) / "features.h5", extractor, strict=True)

    return run


def peer(folder: Path, size: int) -> Callable[[], object]:
    import numpy as np
    import torch
    import transformers as hf
    from PIL import Image

    detr = hf.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    dinov2 = hf.Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    paths = sorted(folder.iterdir())

    @torch.inference_mode()
    def run() -> None:
        for start in range(0, len(paths), PEER_BATCH):
            photos = [Image.open(path).convert("RGB") for path in paths[start : start + PEER_BATCH]]
            batch = torch.from_numpy(np.array([photo.resize((size, size)) for photo in photos]))
            pixels = ((batch / 255 - mean) / deviation).permute(0, 3, 1, 2).contiguous()
            detr(pixels)
            dinov2(pixels)

    return run


SIDES = {"ernie-vil": ours, "transformers": peer}


def time_side(side: str, folder: Path, size: int) -> None:
    run = SIDES[side](folder, size)
    run()  # loads the networks and warms the allocator
    wall, cpu = time.perf_counter(), time.process_time()
    run()
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))


def compare(options: argparse.Namespace) -> None:
    from ernie_vil.formats.photos import find_photos

    photos = find_photos(options.photos)[: options.count]
    pythons = {"ernie-vil": sys.executable, "transformers": options.peer_python}
    rounds: dict[str, list[list[float]]] = {side: [] for side in SIDES if pythons[side]}
    with tempfile.TemporaryDirectory() as folder:
        for number, photo in enumerate(photos):
            Path(folder, f"{number}{Path(photo.id).suffix}").write_bytes(photo.read())
        for side in list(rounds) * options.rounds:
            command = [pythons[side], __file__, folder, f"--size={options.size}", f"--side={side}"]
            result = subprocess.run(command, stdout=subprocess.PIPE, check=True)
            rounds[side].append(json.loads(result.stdout))
    for side, timings in rounds.items():
        wall, cpu = min(timings)
        line = {
            "side": side,
            "photos_per_second": round(len(photos) / wall, 2),
            "cpu_ms_per_photo": round(1000 * cpu / len(photos)),
        }
        if side == "ernie-vil" and options.peer_python:
            line["ratio"] = round(min(rounds["transformers"])[0] / wall, 2)
        print(json.dumps(line))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=64)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--peer-python")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        time_side(options.side, options.photos, options.size)
    else:
        compare(options)


if __name__ == "__main__":
    main()
