"""Compiling kernels before they are called, on every core."""
