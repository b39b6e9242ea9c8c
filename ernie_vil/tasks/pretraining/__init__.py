"""Pretraining with scene-graph masks, and the cloze test."""
