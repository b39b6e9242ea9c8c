"""Questions about a chart: its table goes to a language model, whose replies vote."""

from ernie_vil.pix2struct.reasoning.asker import ChartAnswer, ChartAsker
from ernie_vil.pix2struct.reasoning.server import LanguageModel

__all__ = ["ChartAnswer", "ChartAsker", "LanguageModel"]
