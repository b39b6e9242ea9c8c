"""The scores of PIXEL's tasks, as plain functions."""
