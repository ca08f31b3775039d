"""Counts, sums, means and distinct counts per key, over a sliding window."""

from streamens.features.windows.window import Windows

__all__ = ["Windows"]
