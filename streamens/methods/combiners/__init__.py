"""The ways to combine the members of a window."""
