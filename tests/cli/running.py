"""Running the command line from a test."""

import io
import json
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from streamens.cli import main

SAMPLES = Path(__file__).parents[2] / "replay_data"
PROGRAM = [sys.executable, "-m", "streamens"]


class Ran(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    """In this process, which saves loading the kernels each time."""
    out, err, log = io.StringIO(), io.StringIO(), logging.getLogger("streamens")
    handlers, level = log.handlers, log.level
    try:
        with redirect_stdout(out), redirect_stderr(err):
            main([str(argument) for argument in arguments])
    except SystemExit as ended:
        return Ran(ended.code, out.getvalue(), err.getvalue())
    finally:
        log.handlers = handlers
        log.setLevel(level)
    raise AssertionError("the program did not exit")


def summary_of(*arguments):
    """The summary of a replay that succeeds, less its timings."""
    ran = run("replay", *arguments, "--json")
    assert ran.status == 0, ran.err
    return {key: value for key, value in json.loads(ran.out).items() if "second" not in key}


def refusal(*arguments):
    ran = run(*arguments)
    assert (ran.status, ran.out) == (2, ""), ran
    return ran.err


def first_lines(name, count, path):
    """The start of a sample stream, as a file of its own."""
    lines = (SAMPLES / name).read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:count]))
    return path
