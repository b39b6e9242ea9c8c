"""The documented name of `score_texts`, which lives with Pix2Struct."""

from ernie_vil.pix2struct.metrics.generated import score_texts

__all__ = ["score_texts"]
