"""The command line: one file a command.

A command imports numpy, pyarrow and numba inside its function, so that `--help` answers at once.
"""

from streamens.cli.app import main

__all__ = ["main"]
