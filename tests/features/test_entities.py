"""Entity history: its kernel against plain Python that says the same, and its features as fields."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import average_precision_score

from streamens.errors import ConfigError
from streamens.features.entities import relations
from streamens.features.entities import table as entities
from streamens.features.entities.table import EntityHistory, Visits
from tests.contract.streams import engine_for, feed


def visits(codes, numbers, targets, start=0, replaced=None):
    times = start + np.arange(len(codes), dtype=float)
    columns = (np.asarray(each, float)[:, None].copy() for each in (codes, numbers))
    replaced = np.full(len(codes), np.nan) if replaced is None else replaced
    is_record = np.isnan(targets) & np.isnan(replaced)
    return Visits(*columns, times, targets, replaced, np.full(len(codes), 0.1), is_record, is_record)


def records(codes, start=0):
    return visits(codes, np.ones(len(codes)), np.full(len(codes), np.nan), start)


def test_an_entitys_features_come_from_its_own_earlier_records_and_labels():
    random = np.random.default_rng(0)
    codes, numbers = random.integers(30, size=1500), random.uniform(10, 11, 1500)
    targets = np.where(random.random(1500) < 0.5, np.nan, random.integers(2, size=1500))
    features = EntityHistory().visit(visits(codes, numbers, targets), learns=True)[0][:, 0]
    for step in np.flatnonzero(np.isnan(targets))[200:]:
        own = np.flatnonzero(codes[:step] == codes[step])
        seen, labels = own[np.isnan(targets[own])], targets[own][~np.isnan(targets[own])]
        expected = {entities.COUNT: len(seen), entities.RATE: (labels.sum() + 0.2) / (len(labels) + 2)}
        if len(seen) and len(labels):
            expected |= {entities.IDLE: step - seen[-1], entities.LAST_LABEL: labels[-1]}
            expected[entities.OF_ENTITY + entities.RATIO] = numbers[step] / numbers[seen].mean()
        assert features[step, [*expected]] == pytest.approx([*expected.values()], rel=1e-3)


def test_a_rush_of_new_ids_takes_bounded_memory_and_spares_the_regulars(monkeypatch):
    monkeypatch.setattr(entities, "MOST_ENTITIES", 1024)
    codes = np.where(np.arange(60_000) % 3, 1000 + np.arange(60_000), np.arange(60_000) // 3 % 100)
    whole, first, resumed = EntityHistory(), EntityHistory(), EntityHistory()
    features, _ = whole.visit(records(codes), learns=True)
    assert features[-300::3, 0, entities.COUNT].min() > 190
    assert (len(whole.state()["entities"]["hash"]), whole.evicted) == (1024, pytest.approx(39_076, abs=100))

    first.visit(records(codes[:777]), learns=True)
    first.visit(records(codes[777:30_000], 777), learns=True)
    resumed.restore(first.state())
    np.testing.assert_array_equal(
        resumed.visit(records(codes[30_000:], 30_000), learns=True)[0], features[30_000:]
    )


@pytest.mark.parametrize("new", [0.0, np.nan], ids=["replaced", "withdrawn"])
def test_a_label_that_is_taken_back_leaves_the_history_as_if_it_had_not_come(new):
    def after(targets, replaced):
        targets, replaced = (np.array([*each, np.nan]) for each in (targets, replaced))
        steps = visits(np.zeros(len(targets)), np.ones(len(targets)), targets, replaced=replaced)
        features, notes = EntityHistory().visit(steps, learns=True)
        read = [entities.LABELS, entities.RATE, entities.RECENT_RATE, entities.LAST_LABEL]
        return [*features[-1, 0, read], notes[-1, 0, entities.LATEST_LABELS]]

    right = [1, 0, 0, *([] if np.isnan(new) else [new])]
    assert after([1, 0, 0, 1, new], [np.nan] * 4 + [1]) == pytest.approx(after(right, [np.nan] * len(right)))


FOLLOWED = {
    "label": "y",
    "predict": {"positive": "bad"},
    "keep": ["card.history.count", "card.history.amount.ratio"],
    "rules": {"known": {"when": "card.history.rate > 0.5", "always_alert": True}},
}


def test_rules_and_keep_read_an_entitys_history_from_its_first_record():
    cards = ["a", "b"] * 30
    events = [{"card": card, "amount": 10, "y": "bad" if card == "a" else "good"} for card in cards]
    engine, last = engine_for(FOLLOWED), [{"card": card, "amount": 30} for card in "abc"]
    engine.check_fields(["card", "amount", "y"])
    feed(engine, events)
    scored = [engine.score_one(each, row) for row, each in enumerate(last)]
    taken = feed(engine, last).table.to_pylist()
    for rows in (scored, taken):
        found = [(row["card.history.count"], row["card.history.amount.ratio"], row["alert"]) for row in rows]
        assert found == [("30", "3", True), ("30", "3", False), ("0", None, False)]


def test_the_history_of_an_unknown_field_is_refused():
    with pytest.raises(ConfigError, match=r"there is no field 'card'\. Did you mean 'cart'"):
        engine_for(FOLLOWED).check_fields(["cart", "amount", "y"])


def test_partners_are_counted_once_and_fade():
    """One device meets eight cards twice each, in two minutes. Then one of the cards comes a day later."""
    cards, times = np.r_[np.arange(16) % 8, 0], np.r_[np.arange(16) * 8.0, 86_400]
    unknown, is_record = np.full(17, np.nan), np.ones(17, bool)
    codes, numbers = np.c_[cards, np.zeros(17)], np.empty((17, 0))
    steps = Visits(codes, numbers, times, unknown, unknown, np.zeros(17), is_record, is_record)
    features, notes = EntityHistory().visit(steps, learns=True)
    device = features[:, 1, entities.RELATIONS :]
    assert device[15, relations.PARTNERS_LATELY] == pytest.approx(np.exp((times[:8] - times[15]) / 600).sum())
    assert device[16, relations.PARTNERS_LATELY] < 1e-9 < 4 < device[16, relations.PARTNERS_IN_DAYS]
    assert notes[:, 1, entities.NEW_TO].tolist() == [0] + [1] * 7 + [0] * 9


def test_a_stolen_card_is_known_by_its_new_device_and_explained_so():
    random = np.random.default_rng(0)
    cards, is_stolen = random.integers(300, size=9000), random.random(9000) < 0.03
    devices = np.where(is_stolen, random.integers(300, size=9000), cards)
    table = pa.table({"card": cards, "device": devices, "y": 1 * is_stolen})
    settings = {"label": "y", "predict": {"positive": "1", "explain": True, "review_rate": 0.02}}
    found = engine_for(settings | {"anomaly": {"enabled": False}}).step(table, np.arange(9000)).table[6000:]
    assert average_precision_score(is_stolen[6000:], found["score"]) > 0.9
    reasons = found["because"].drop_null().to_pylist()
    assert np.mean(["first time for this" in each for each in reasons]) > 0.5
