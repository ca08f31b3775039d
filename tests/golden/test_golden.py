import pytest

from tests.golden.pinning import FILE, NAMES, read, results, roughly

PINNED = read(FILE)


@pytest.mark.parametrize("name", NAMES)
def test_results_are_those_pinned(name):
    found = results(name)
    assert found["rows"] == roughly(PINNED[name]["rows"])
    assert found["alerts"] == PINNED[name]["alerts"]
