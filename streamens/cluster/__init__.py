"""Clusterings of a matrix of numbers."""
