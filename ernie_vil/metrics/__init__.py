"""Benchmark metrics, as plain array functions."""
