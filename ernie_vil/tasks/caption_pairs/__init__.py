"""Telling true captions from false ones, as in SugarCrepe. It is only evaluated."""
