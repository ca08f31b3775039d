"""Keeps streamens/compiled/signatures.jsonl true: a test fails if the product calls a kernel in another way.

After changing a kernel's arguments, delete its line and run the tests with `--declare`.
"""

import json
import traceback
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

from streamens.compiled.declared import FILE
from streamens.compiled.notation import spelt

PRODUCT = str(FILE.parents[1])
# The other tests hand the product's parts arrays that it would never make.
WHOLE_RUNS = {
    "cli",
    "contract",
    "estimators",
    "fixtures",
    "golden",
    "replay_data",
    "run",
    "test_pipeline.py",
}
CALLED = set()


def pytest_addoption(parser):
    parser.addoption("--declare", action="store_true", help="add the signatures that the tests call for")


def pytest_configure():
    compile_for = Dispatcher._compile_for_args

    def noting(dispatcher, *arguments):
        function = dispatcher.py_func
        if traceback.extract_stack(limit=2)[0].filename.startswith(PRODUCT):
            kinds = [spelt(dispatcher.typeof_pyval(each)) for each in arguments]
            CALLED.add(json.dumps([f"{function.__module__}:{function.__name__}", kinds]))
        return compile_for(dispatcher, *arguments)

    Dispatcher._compile_for_args = noting


@pytest.fixture(autouse=True)
def _only_declared_signatures(request):
    yield
    called = {CALLED.pop() for _ in range(len(CALLED))}
    if called and request.path.relative_to(Path(__file__).parent).parts[0] in WHOLE_RUNS:
        declared = {*FILE.read_text().splitlines()}
        if request.config.option.declare:
            FILE.write_text("".join(f"{line}\n" for line in sorted(declared | called)))
        else:
            assert called <= declared, "run the tests with --declare"
