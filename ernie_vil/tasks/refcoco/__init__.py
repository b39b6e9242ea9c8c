"""Referring expressions: choosing the region that a phrase describes."""
