"""Compiling ahead: the declared signatures, and processes that share one cache."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from streamens.compiled.declared import declarations
from streamens.compiled.kernel import COMPILING
from streamens.compiled.notation import parsed, spelt
from tests.cli.running import SAMPLES, first_lines, run
from tests.compiled.test_kernel import python

FEW = """
from streamens.compiled.ahead import compile_ahead
from streamens.compiled.simd import aligned_zeros
print(compile_ahead(["compiled.simd", "decisions.budget"]), aligned_zeros(3).tolist())
"""
# Prints each kernel that a run has to load or compile for itself.
WATCHED = """
import sys
from numba.core.dispatcher import Dispatcher
from streamens import Pipeline
from streamens.compiled.ahead import compile_ahead
from streamens.compiled.declared import packages_for
from streamens.config.loading import load_config
from streamens.run.sources.files import open_files

config = load_config(sys.argv[1])
compile_ahead([*{*packages_for(config)} - {*sys.argv[3:]}])
compile_for = Dispatcher._compile_for_args
Dispatcher._compile_for_args = lambda self, *given: print(self.__name__) or compile_for(self, *given)
pipeline = Pipeline(sys.argv[1])
for batch in open_files([sys.argv[2]], config):
    pipeline.process(batch.table)
    pipeline.score(batch.table[:5])
"""


def test_each_declaration_names_a_kernel_and_reads_back_as_it_is_spelt():
    for each in declarations():
        assert each.dispatcher().py_func.__code__.co_argcount == len(each.arguments), each.kernel
        kinds = [*map(parsed, each.arguments)]
        assert [parsed(spelt(kind)) for kind in kinds] == kinds


def test_the_command_makes_every_declared_kernel_ready():
    assert run("compile").out == f"{len(declarations())} kernels are ready.\n"
    assert all((*map(parsed, each.arguments),) in each.dispatcher().signatures for each in declarations())


def test_two_cold_processes_fill_one_cache_and_a_third_compiles_nothing(tmp_path):
    def start(_=None):
        return python("-c", FEW, NUMBA_CACHE_DIR=tmp_path)

    with ThreadPoolExecutor() as pool:
        cold = [*pool.map(start, range(2))]
    warm = start()
    assert {each.stdout for each in (*cold, warm)} == {"3 [0.0, 0.0, 0.0]\n"}
    assert COMPILING in cold[0].stderr + cold[1].stderr
    assert warm.stderr == ""


def late_kernels(sample, folder, *left_out):
    records = first_lines(f"{sample}.csv", 4000, folder / "records.csv")
    return python("-c", WATCHED, SAMPLES / f"{sample}.toml", records, *left_out).stdout.split()


@pytest.mark.parametrize("sample", ["orders", "demand", "host_metrics"])
def test_what_is_compiled_for_a_configuration_is_all_that_it_calls(sample, tmp_path):
    assert late_kernels(sample, tmp_path) == []


def test_a_package_that_is_left_out_is_noticed(tmp_path):
    assert "_read" in late_kernels("host_metrics", tmp_path, "anomaly")
