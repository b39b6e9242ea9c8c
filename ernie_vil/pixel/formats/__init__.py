"""The data files of PIXEL's tasks, in and out."""
