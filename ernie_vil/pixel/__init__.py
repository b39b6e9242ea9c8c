"""PIXEL: a language model that reads rendered text."""
