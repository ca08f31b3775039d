"""What the long-term experts are for, each on a stream that the short term alone gets wrong."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.contract.streams import engine_for, reopened

DAY = 86_400
START = 1_700_000_000


def engine(**settings):
    return engine_for({"label": "label", "anomaly": {"enabled": False}, **settings})


def step(engine, columns):
    table = pa.table(columns)
    return engine.step(table, engine.status().records + np.arange(len(table))).table


def scores(columns, **settings):
    return np.nan_to_num(step(engine(predict={"positive": "1"}, **settings), columns)["score"].to_numpy())


def named(codes):
    return np.char.add("v", codes.astype(str))


def runs(engine):
    return "boosted trees" in engine.status().expert_weights


@pytest.mark.parametrize("classes", [2, 5])
def test_each_of_thousands_of_categories_is_learnt(classes):
    random = np.random.default_rng(0)
    shops = random.integers(3000, size=40_000)
    labels = named(random.integers(classes, size=3000)[shops])
    predicted = step(engine(), {"shop": named(shops), "label": labels})["prediction"].to_numpy()
    assert (predicted == labels)[20_000:].mean() > 0.97


def test_a_number_is_learnt_for_each_of_thousands_of_categories():
    random = np.random.default_rng(0)
    shops = random.integers(3000, size=40_000)
    labels = 1000 + 50 * random.normal(size=3000)[shops] + random.normal(size=len(shops))
    found = step(engine(predict={"task": "regression"}), {"shop": named(shops), "label": labels})
    assert np.abs(found["prediction"].to_numpy() - labels)[20_000:].mean() < 8  # and 40 without the shop


def test_an_amount_is_judged_against_its_own_customers():
    random = np.random.default_rng(0)
    customers, labels = random.integers(500, size=30_000), random.random(30_000) < 0.01
    amounts = np.exp(2 * random.normal(size=500)[customers] + random.normal(size=30_000) / 5) * (
        1 + 4 * labels
    )
    found = scores({"customer": customers, "amount": amounts, "label": 1 * labels}, labels={"delay": 1000})
    assert average_precision_score(labels[15_000:], found[15_000:]) > 0.9


def test_a_terminal_is_judged_by_the_labels_that_have_come():
    random = np.random.default_rng(0)
    terminals, days = random.integers(400, size=40_000), np.arange(40_000) / 1000
    since = days - random.uniform(0, 400, 400)[terminals]
    labels = (since > 0) & (since < 10)
    columns = {"at": START + DAY * days, "terminal": terminals, "label": 1 * labels}
    found = scores(columns, time="at", labels={"delay": "1d"})
    known, unknown = ((since > low) & (since < low + 1) & (days > 15) for low in (3, 0))
    assert found[known].mean() > 0.6
    assert found[unknown].mean() < 0.05


@pytest.mark.parametrize("delay", [0, 300, "2h"])
def test_random_labels_cannot_be_predicted(delay):
    random = np.random.default_rng(0)
    shops, labels = random.integers(1500, size=(2, 12_000)), random.random(12_000) < 0.2
    notes = [f"order {one} of {other} sent" for one, other in shops.T]
    columns = {
        "at": START + 60 * np.arange(12_000),
        "shop": named(shops[0]),
        "note": notes,
        "label": 1 * labels,
    }
    found = scores(columns, time="at", labels={"delay": delay})
    assert roc_auc_score(labels[2000:], found[2000:]) == pytest.approx(0.5, abs=0.025)
    assert found[2000:].mean() == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize(
    ("first", "space"),
    [("a", " "), ("ж", " "), ("ب", " "), ("一", ""), ("ก", "")],
    ids=lambda text: ascii(text),
)
def test_text_is_learnt_in_any_script(first, space):
    random = np.random.default_rng(0)
    words = ["".join(chr(ord(first) + at) for at in random.integers(16, size=4)) for _ in range(300)]
    chosen = random.integers(300, size=(3000, 8))
    labels = (chosen < 6).any(axis=1)
    notes = [space.join(words[at] for at in row) for row in chosen]
    notes = [note.upper() if row > 1500 else note for row, note in enumerate(notes)]
    assert average_precision_score(labels[1500:], scores({"note": notes, "label": 1 * labels})[1500:]) > 0.9


def test_a_field_can_be_declared_text():
    random = np.random.default_rng(0)
    labels = random.random(2000) < 0.2
    codes = [f"{random.integers(10**9)}-{'burner' if bad else 'office'}" for bad in labels]
    columns = {"tag": codes, "label": 1 * labels}
    assert roc_auc_score(labels[500:], scores(columns, fields={"text": ["tag"]})[500:]) > 0.99
    assert roc_auc_score(labels[500:], scores(columns)[500:]) < 0.6


def test_a_second_date_is_an_age():
    random = np.random.default_rng(0)
    at, ages = START + 3000 * np.arange(4000), random.uniform(0, 30, 4000)
    opened = (at - DAY * ages).astype("datetime64[s]").astype(str)
    found = scores({"at": at, "opened": opened, "label": 1 * (ages < 7)}, time="at")
    assert roc_auc_score(ages[1000:] < 7, found[1000:]) > 0.99


def rare_stream(rows, seed, feature=0):
    """One in about a thousand, and each record's true chance."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(6, rows))
    chances = expit(3 * (values[feature] + np.abs(values[5])) - 14.5)
    columns = {f"x{at}": column for at, column in enumerate(values)}
    return columns | {"label": 1 * (random.random(rows) < chances)}, chances


def test_a_class_of_one_in_a_thousand_is_ranked_and_calibrated():
    columns, chances = rare_stream(200_000, 0)
    labels, found, chances = (each[100_000:] for each in (columns["label"], scores(columns), chances))
    assert 0.0005 < labels.mean() < 0.003
    assert average_precision_score(labels, found) > 0.6 * average_precision_score(labels, chances)
    assert found.mean() == pytest.approx(labels.mean(), rel=0.25)
    assert found[found > 0.2].mean() == pytest.approx(labels[found > 0.2].mean(), abs=0.12)


def test_it_recovers_soon_after_a_drift():
    random = np.random.default_rng(0)
    values = random.normal(size=43_000)
    labels = (values > 0) ^ (np.arange(43_000) >= 40_000)
    columns = {"shop": named(random.integers(500, size=43_000)), "x": values, "label": 1 * labels}
    assert ((scores(columns) > 0.5) == labels)[40_300:].mean() > 0.95


def test_it_runs_only_while_the_stream_needs_it():
    plain, (columns, _) = engine(), rare_stream(20_000, 0)
    step(plain, columns | {"colour": named(np.arange(20_000) % 50), "label": 1 * (columns["x0"] > 1)})
    assert not runs(plain)

    rare = engine()
    step(rare, columns)
    assert runs(rare)
    step(rare, columns | {"label": 1 * (columns["x0"] > 0)})
    assert not runs(rare)


def test_a_checkpoint_without_it_starts_it_from_the_history():
    random = np.random.default_rng(0)
    shops = random.integers(300, size=2300)
    columns = {"shop": named(shops), "label": 1 * (shops % 2)}
    old, new = engine(), engine()
    step(old, {name: cells[:2000] for name, cells in columns.items()})
    new.restore({name: each for name, each in old.snapshot().items() if name != "predict/model/long term"})
    assert new.snapshot()["predict/model/long term"].state["experts"]["labels"] == 2000
    later = {name: cells[2000:] for name, cells in columns.items()}
    assert (step(new, later)["prediction"].to_numpy() == later["label"].astype(str)).mean() > 0.95


def test_a_new_positive_class_keeps_what_was_learnt():
    random = np.random.default_rng(0)
    shops = random.integers(2000, size=12_000)
    columns, trained = {"shop": named(shops), "label": 1 * (shops % 2)}, engine(predict={"positive": "1"})
    step(trained, columns)
    changed = reopened(
        trained, {"label": "label", "anomaly": {"enabled": False}, "predict": {"positive": "0"}}
    )
    np.testing.assert_allclose(
        step(changed, columns)["score"], 1 - step(trained, columns)["score"].to_numpy(), atol=1e-5
    )
