import re

import pytest

pytest_plugins = ["tests.broker.fixtures", "tests.signatures"]

# Every kind of result through the golden files, and the parts whose own tests are fast.
QUICK = re.compile(
    r"tests/(config/|connectors/test_|anomaly/consensus/|anomaly/test_(detectors|rules|stage)"
    r"|evaluation/test_|golden/|models/(test_adaptive|trees/)|methods/test_(combiners|members)|decisions/"
    r"|features/|state/test_envelope|stream/|cli/test_replay|test_docs"
    r"|run/metrics/test_server)"
)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if QUICK.match(item.nodeid) and "broker" not in item.fixturenames:
            item.add_marker(pytest.mark.quick)
