"""Partitions that learn from each other. docs/sharing.md has the design."""
