"""A tiny SigLIP of random weights that Transformers saved."""

from pathlib import Path

REFERENCE = Path(__file__).parent / "reference"
TOWERS = str(REFERENCE / "siglip")
