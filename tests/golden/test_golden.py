import pytest

from tests.golden.pinning import ANOMALY_FIELDS, FILE, NAMES, only, read, results, roughly, without

PINNED = read(FILE)


def unworded(rows):
    """The anomaly fields. Which rows have `reasons` is pinned, and their wording is not."""
    return [row | {"reasons": bool(row["reasons"])} for row in only(rows, ANOMALY_FIELDS)]


@pytest.mark.parametrize("name", NAMES)
def test_results_are_those_pinned(name):
    assert without(results(name)["rows"], ANOMALY_FIELDS) == roughly(
        without(PINNED[name]["rows"], ANOMALY_FIELDS)
    )


@pytest.mark.parametrize("name", [name for name in NAMES if "alert" in PINNED[name]["rows"][0]])
def test_anomaly_fields_are_those_pinned(name):
    found = results(name)
    assert unworded(found["rows"]) == roughly(unworded(PINNED[name]["rows"]))
    assert found["alerts"] == PINNED[name]["alerts"]
