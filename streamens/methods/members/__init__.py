"""The kinds of model that a chunk can train."""
