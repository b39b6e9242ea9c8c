"""Pix2Struct, MatCha and DePlot: a network that reads pixels and writes text."""
