"""An awkward stream, and ways to feed it to an engine."""

import copy
from functools import cache

import numpy as np
import pyarrow as pa

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.methods.transfer.stored import source_of
from streamens.state.envelope import pack, unpack
from streamens_connectors.messages import table_from_dicts


def awkward_records(count, seed=0):
    """Drift, gaps, a stray word, a field that vanishes, and a late field, category and class."""
    random = np.random.default_rng(seed)
    records = []
    for row in range(count):
        x, y, z = random.normal(size=3).round(3).tolist()
        label = "up" if x + (y if row < count / 2 else -y) > 0 else "down"
        record = {
            "key": f"k{row}",
            "at": 1_700_000_000 + 60 * row + int(random.integers(-90, 90)),
            "x": x * (30 if row % 211 == 210 else 1),
            "y": None if random.random() < 0.05 else y,
            "colour": ["red", "green", "blue", "grey"][random.integers(2 if row < 300 else 4)],
            "level": round(np.sin(row / 30) + z / 50, 3),
            "flag": bool(z > 1),
            "label": "sideways" if row > 420 and z > 1.2 else label,
            "seen": int(row % 211 == 210) if row % 7 == 0 else None,
        }
        if row < 350:
            record["early"] = "oops" if row == 90 else z
        if row >= 275:
            record["late"] = 2 * z
        if random.random() < 0.05:
            del record["label"]
        records.append(records[-1] | {"key": record["key"]} if 700 < row < 730 else record)  # a flood
    return records


def with_numbers(records):
    """A number in place of each class. It is often negative, and once absurd."""
    offsets = {"up": 1.0, "down": -1.0, "sideways": 0.0}
    return [
        record | {"label": offsets[record["label"]] + record["level"] * (1e9 if row == 333 else 1)}
        if "label" in record
        else record
        for row, record in enumerate(records)
    ]


def with_entities(records):
    """Shops of which a few decide the label, a note that hints at it, and a second date."""
    random = np.random.default_rng(1)
    shops = random.integers(np.where(random.random(len(records)) < 0.5, 6, 400)).tolist()
    return [
        record
        | {"shop": f"s{shop}", "opened": f"2020-01-{1 + shop % 28:02}"}
        | ({"label": "up"} if shop < 3 and "label" in record else {})
        | ({"note": f"Größe {row} 届いた is {record.get('label')}"} if row > 150 and row % 5 else {})
        for row, (record, shop) in enumerate(zip(records, shops, strict=True))
    ]


def as_events(records, seed=0):
    """The same records with labels and feedback as events: late, early, repeated, self-contained or lost."""
    random = np.random.default_rng(seed)
    timed = []
    for row, record in enumerate(records):
        record = dict(record)
        label, seen = record.pop("label", None), record.pop("seen")
        timed.append((row, record))
        answer = {"kind": "label", "key": record["key"], "label": label}
        timed += [(row + random.uniform(-5, 60), answer)] * random.choice([0, 1, 1, 1, 1, 2])
        if row % 97 == 0:
            timed.append((row + 0.5, {**record, **answer, "key": f"old{row}", f"extra{row // 300}": 1.5}))
        if seen is not None:
            timed.append(
                (row + random.uniform(0, 40), {"kind": "feedback", "key": record["key"], "seen": seen})
            )
    return [event for _, event in sorted(timed, key=lambda pair: pair[0])]


def as_reports(records, seed=0):
    """Only `up` is reported, and late. Some reports are overturned or withdrawn, and some records repeat."""
    random = np.random.default_rng(seed)
    timed = []
    for row, record in enumerate(records):
        record = dict(record)
        record["truth"], at = record.pop("label", None), row + random.lognormal(3)
        timed += [(row, record)] + [(row + random.uniform(0, 30), record)] * (row % 41 == 40)
        if record["truth"] == "up":
            timed.append((at, {"kind": "label", "key": record["key"], "label": "up"}))
            later = [{"kind": "withdrawal"}, {"kind": "label", "label": "down"}][row % 2]
            timed += [(at + random.uniform(0, 90), later | {"key": record["key"]})] * (
                row % 7 == 0 and row > 300
            )
    return [event for _, event in sorted(timed, key=lambda pair: pair[0])]


def engine_for(settings):
    engine = _unstarted(settings)
    engine.warm_start(_sources)
    return engine


def _unstarted(settings):
    return Engine(load_config(None, copy.deepcopy(settings)))


@cache
def _sources(name):
    """In place of a file: a stream like the others, from its end, so that its codes and columns differ."""
    engine = _unstarted({"label": "label", "id": "key", "anomaly": {"enabled": False}})
    feed(engine, awkward_records(500, seed=len(name))[::-1])
    return [source_of(name, unpack(stored(engine), name).engines[0])]


def stored(engine):
    return pack([engine.snapshot()], {}, engine.config)


def reopened(engine, settings):
    successor = _unstarted(settings)
    successor.restore(unpack(stored(engine), "test").engines[0])
    return successor


def feed(engine, events, start=0):
    return engine.step(table_from_dicts(events), np.arange(start, start + len(events)))


def run(settings, events, cuts=(), restart=False):
    """All that came out, as plain values that compare exactly, and the engine."""
    engine = engine_for(settings)
    outcomes = []
    for start, stop in zip([0, *cuts], [*cuts, len(events)], strict=True):
        outcomes.append(feed(engine, events[start:stop], start))
        if restart:
            engine = reopened(engine, settings)
    judged = [outcome.judged for outcome in outcomes if outcome.judged]
    overturned = [outcome.overturned for outcome in outcomes if outcome.overturned]
    return {
        "output": pa.concat_tables(outcome.table for outcome in outcomes).to_pylist(),
        "rejections": [rejection for outcome in outcomes for rejection in outcome.rejections],
        "drifts": [drift for outcome in outcomes for drift in outcome.drifts],
        "incidents": [event for outcome in outcomes for event in outcome.incidents],
        "judged": [pair for batch in judged for pair in _pairs(batch)],
        "overturned": [pair for batch in overturned for pair in _pairs(batch)],
        "status": engine.status(),
    }, engine


def _pairs(judged):
    """Truths and predictions. Classes go by name, since their codes mean nothing outside a batch."""
    pairs = zip(judged.truth.tolist(), np.nan_to_num(judged.predicted).tolist(), strict=True)
    names = [*judged.classes, None] if hasattr(judged, "classes") else None
    return [tuple(names[each] for each in pair) if names else pair for pair in pairs]


def score(engine, events, start=0):
    table, rejections = engine.score(table_from_dicts(events), np.arange(start, start + len(events)))
    assert not rejections
    return table.to_pylist()


def records_of(events):
    """Less those that come again."""
    firsts = {
        event.get("key", row): row for row, event in reversed([*enumerate(events)]) if "kind" not in event
    }
    return sorted(firsts.values())


def check_scores(settings, events, probed):
    """Each probed record is scored in a batch with others, which must not sway it, and is then taken."""
    engine, rows, taken, scores, events = engine_for(settings), records_of(events), 0, [], [*events]
    others = [events[row] for row in rows[5::150]]
    for row in (rows[place] for place in probed):
        feed(engine, events[taken:row], taken)
        record, taken = events[row], row + 1
        if isinstance(settings.get("labels", {}).get("delay"), str) or "truth" in record:
            # Its time releases no label.
            record = events[row] = record | {"at": events[rows[rows.index(row) - 1]]["at"]}
        before = stored(engine)
        scored = score(engine, [*others, record, *others], row - len(others))[len(others)]
        assert engine.score_one(record, row) == scored
        assert stored(engine) == before
        assert [scored] == feed(engine, [record], row).table.to_pylist()
        scores.append(scored)
    return scores
