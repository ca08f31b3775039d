"""Compiled tree building and traversal."""
