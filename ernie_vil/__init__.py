"""Scene-graph vision-language pretraining on PaddlePaddle."""

__version__ = "0.1.0"
