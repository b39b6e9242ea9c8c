"""Write a small state dict with `torch.save`, and its values, for the tests of the reader.

    python tools/recorders/record_torch_file.py tests/formats/torch_reference

Run it where torch is installed.
"""

import argparse
from pathlib import Path

import numpy as np
import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    torch.manual_seed(0)
    state = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4)).state_dict()
    matrix = torch.randn(4, 6)
    state.update(
        tied=state["0.weight"],
        transposed=matrix.T,
        part=matrix[1:3, 2::2],
        half=matrix.half(),
        bfloat=matrix.bfloat16(),
        parameter=torch.nn.Parameter(torch.randn(2)),
        position_ids=torch.arange(5).expand(1, -1),
        empty=torch.zeros(0, 3),
    )
    torch.save(state, folder / "pytorch_model.bin")
    values = {name: tensor.detach().float().numpy() for name, tensor in state.items()}
    np.savez(folder / "values.npz", allow_pickle=False, **values)


if __name__ == "__main__":
    main()
