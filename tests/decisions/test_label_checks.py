import numpy as np
import pytest

from streamens.decisions.label_checks import LabelChecks
from streamens.features.matrix import Feature, Features
from streamens.stream.parsing.classes import MAX_CLASSES

RANDOM = np.random.default_rng(0)
CLASSES = RANDOM.integers(3, size=300)
NOISE = RANDOM.random(300)
COLUMNS = {
    "leaky number": NOISE - CLASSES,
    "leaky category": CLASSES + 3 * (NOISE > 0.5),
    "wrong once": np.append(CLASSES[:-1], CLASSES[-1] + 1) % 3,
    "noise": NOISE,
    "unique category": np.arange(300),
    "mostly missing": np.where(NOISE > 0.6, CLASSES, np.nan),
}


def warnings(classes, batch):
    values, checks = np.column_stack(list(COLUMNS.values())), LabelChecks()
    layout = tuple(Feature(name, [] if "category" in name else None) for name in COLUMNS)
    for start in range(0, len(classes), batch):
        checks.watch(Features(values[start : start + batch], layout), classes[start : start + batch])
        state, checks = checks.state(), LabelChecks()
        checks.restore(state)
    return checks.warnings(layout, ["a", "b", "c"])


@pytest.mark.parametrize("batch", [1, 70, 300])
def test_only_a_feature_that_never_fails_is_named(batch):
    assert [warning.split("'")[1] for warning in warnings(CLASSES, batch)] == [
        "leaky number",
        "leaky category",
    ]


def test_one_class_or_a_few_labels_prove_nothing():
    assert warnings(np.zeros(300, dtype=np.int64), 300) == []
    assert warnings(np.where(NOISE < 0.1, CLASSES, np.nan), 300) == []


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([f"{n}.5" for n in range(20)], "probably a number"),
        ([str(n) for n in range(90)], "probably a number"),
        ([f"user{n}" for n in range(MAX_CLASSES)], "the limit"),
        (["ok", "fraud", "Fraud."], "'fraud' and 'Fraud.'"),
    ],
)
def test_doubtful_classes(names, expected):
    [warning] = LabelChecks().warnings((), names)
    assert expected in warning


def test_coded_classes_and_letters_raise_no_doubt():
    assert LabelChecks().warnings((), [*map(str, range(40)), "a", "A"]) == []
