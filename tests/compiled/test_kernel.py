"""Compiled code: its cache, its clock, its plain form, and the program that hosts it."""

import json
import os
import shutil
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import numba
import pandas as pd
import pytest
from numba.extending import overload

import streamens.compiled.kernel
from streamens.compiled.kernel import clock
from tests.cli.running import SAMPLES, first_lines, summary_of

HEADER = "from streamens.compiled.kernel import kernel\n"
CALL = "from streamens.caller import call; print(call())"


def python(*arguments, cwd=None, **variables):
    """A new interpreter, with no settings for numba but these."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-B", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def package(tmp_path):
    """A package of two kernels, one of which calls the other."""
    package = tmp_path / "streamens"
    for folder in (package, package / "compiled"):
        folder.mkdir()
        (folder / "__init__.py").touch()
    for name in ("kernel.py", "fingerprint.py", "simd.py"):
        shutil.copy(Path(streamens.compiled.kernel.__file__).with_name(name), package / "compiled")
    (package / "callee.py").write_text(f"{HEADER}@kernel\ndef one(): return 1")
    (package / "caller.py").write_text(
        f"{HEADER}from streamens.callee import one\n@kernel\ndef call(): return one()"
    )
    return package


def beside(package, code, **variables):
    return python("-c", code, cwd=package.parent, PYTHONPATH=package.parent, **variables)


def test_compiling_is_announced_once_and_repeated_when_a_callee_in_another_file_changes(package):
    def run(value):
        (package / "callee.py").write_text(f"{HEADER}@kernel\ndef one(): return {value}")
        done = beside(package, CALL)
        return int(done.stdout), done.stderr.count("Compiling")

    assert [run(1), run(1), run(2)] == [(1, 1), (1, 0), (2, 1)]


def test_a_kernel_is_compiled_again_only_when_something_that_it_uses_changes(package):
    (package / "user.py").write_text(
        f"{HEADER}from streamens import facts\nfrom streamens.facts import Box, SCALE\n"
        "@kernel\ndef size_of(box: Box): return box.size * SCALE + facts.EXTRA"
    )

    def run(fields="size: int; age: int", scale=1, extra=0, unused=0):
        (package / "facts.py").write_text(
            f"from typing import NamedTuple\nclass Box(NamedTuple): {fields}\n"
            f"SCALE, EXTRA, UNUSED = {scale}, {extra}, {unused}"
        )
        done = beside(package, "from streamens.user import *; print(size_of(Box(size=7, age=3)))")
        return int(done.stdout), done.stderr.count("Compiling")

    assert [run(), run(unused=1), run(scale=2), run(scale=2, extra=1)] == [(7, 1), (7, 0), (14, 1), (15, 1)]
    assert run("age: int; size: int", scale=2, extra=1) == (15, 1)


def test_a_cache_that_names_a_class_since_renamed_is_replaced(package):
    def run(name):
        (package / "sized.py").write_text(
            f"{HEADER}from typing import NamedTuple\nclass {name}(NamedTuple): size: int\n"
            "@kernel\ndef size_of(box): return box.size"
        )
        done = beside(package, f"from streamens.sized import *; print(size_of({name}(7)))")
        return int(done.stdout), done.stderr.count("Compiling")

    assert [run("Old"), run("New"), run("New")] == [(7, 1), (7, 1), (7, 0)]


def test_with_no_cache_folder_kernels_compile_in_memory_and_warn_once(package):
    blocked = package / "__pycache__"
    blocked.touch()  # not even root can make a folder where a file is
    done = beside(package, CALL, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR=blocked)
    assert done.stdout == "1\n"
    [warning] = done.stderr.splitlines()
    assert "NUMBA_CACHE_DIR" in warning


def test_a_cache_folder_that_fails_after_the_import_costs_only_a_warning(package):
    spoil = "import os, streamens.caller; os.rmdir(c := 'streamens/__pycache__'); open(c, 'w').close()"
    done = beside(package, f"{spoil}; {CALL}")
    assert (done.stdout, done.stderr.count("NUMBA_CACHE_DIR")) == ("1\n", 1)


def test_the_host_can_compile_a_function_of_no_module_and_is_told_nothing(package):
    done = beside(
        package,
        "import numba, streamens.caller\n"
        "exec('def double(x): return 2 * x', names := {})\n"
        "assert names['double'].__module__ is None\n"
        "print(numba.njit(names['double'])(21))",
    )
    assert (done.stdout, done.stderr) == ("42\n", "")


@pytest.fixture
def readings_around_compiling(monkeypatch, tmp_path):
    """The clock before a decorator compiles, twice meanwhile from another thread, and afterwards."""
    ticks = count()
    monkeypatch.setattr(streamens.compiled.kernel, "perf_counter", lambda: next(ticks))
    monkeypatch.setattr(streamens.compiled.kernel, "_CLOCK", streamens.compiled.kernel._PausableClock())
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    readings = []

    def probe():
        raise NotImplementedError

    @overload(probe)
    def while_compiling():
        reader = threading.Thread(target=lambda: readings.extend([clock(), clock()]))
        reader.start()
        reader.join()
        for _ in range(100):
            next(ticks)
        return lambda: 1

    def read(decorator):
        readings.append(clock())
        assert decorator(lambda: probe())() == 1
        return readings[0], *readings[1:3], clock()

    return read


def test_the_clock_stands_still_in_every_thread_while_a_kernel_compiles(readings_around_compiling):
    assert readings_around_compiling(streamens.compiled.kernel.kernel) == (0, 1, 1, 2)


def test_the_clock_runs_on_while_the_host_compiles(readings_around_compiling):
    *before, after = readings_around_compiling(numba.njit)
    assert before == [0, 1, 2] and after > 100


def test_with_the_compiler_off_lanes_are_values_and_their_bounds_are_checked():
    code = """
import json
import numpy as np
from streamens.compiled.simd import aligned_zeros, load, splat, store, where_less

def error(function, *arguments):
    try:
        function(*arguments)
    except Exception as raised:
        return type(raised).__name__

array = aligned_zeros(32).reshape(2, 16)
array[0] = np.arange(16)
kept = changed = load(array, 0)
changed += splat(100)
array[0] = -1
store(array, 16, where_less(kept, splat(2), changed, kept))
errors = [error(load, array, start) for start in (-32, -1, 16, 17, 32)]
errors += [error(store, array, 17, kept), error(load, array.T, 0)]
print(json.dumps([array[1].tolist(), array.ctypes.data % 64, errors]))
"""
    stored, misalignment, errors = json.loads(python("-c", code, NUMBA_DISABLE_JIT=1).stdout)
    assert (stored, misalignment) == ([100, 101, *range(2, 16)], 0)
    assert errors == ["IndexError", "IndexError", None, "IndexError", "IndexError", "IndexError", "TypeError"]


def test_with_the_compiler_off_a_replay_gives_the_same_results(tmp_path):
    arguments = [first_lines("payments.csv", 401, tmp_path / "in.csv"), "-c", SAMPLES / "payments.toml"]
    outputs = tmp_path / "plain.csv", tmp_path / "compiled.csv"
    done = python("-m", "streamens", "replay", *arguments, "--output", outputs[0], NUMBA_DISABLE_JIT=1)
    summary_of(*arguments, "--output", outputs[1])

    plain, compiled = map(pd.read_csv, outputs)
    assert done.stderr == ""
    assert plain[["score", "anomaly_score"]].notna().sum().min() > 100
    # numpy keeps float32 beside a Python float, where numba widens it.
    pd.testing.assert_frame_equal(plain, compiled, rtol=0, atol=1e-3)
