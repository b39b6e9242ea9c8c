"""Scores of generated answers, tables and captions, as plain functions."""
