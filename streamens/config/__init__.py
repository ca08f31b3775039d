"""Typed configuration: the one source for TOML keys, flags and the reference page."""
