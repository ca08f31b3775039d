"""The consensus functions, by family."""
