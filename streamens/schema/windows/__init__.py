"""Counts, sums, means and distinct counts per key, over a sliding window."""

from streamens.schema.windows.window import Windows

__all__ = ["Windows"]
