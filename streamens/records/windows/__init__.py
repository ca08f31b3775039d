"""Counts, sums, means and distinct counts per key, over a sliding window."""

from streamens.records.windows.window import Windows

__all__ = ["Windows"]
