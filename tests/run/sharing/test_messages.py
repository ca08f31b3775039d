"""What a partition sends, and what another takes."""

import numpy as np
import pyarrow as pa
import pytest

from streamens.models.examples import CLASS, DRAW, IS_EXTRA, IS_POSITIVE
from streamens.run.kafka.outbox import MOST_RESULT_BYTES, Outbox
from streamens.run.sharing.incoming import MOST_OFFSETS, MOST_TAKEN, Incoming
from streamens.run.sharing.outgoing import Outgoing
from streamens.run.sharing.wire import packed, unpacked
from streamens_connectors.kafka.interface import Messages
from tests.contract.cases import CASES, events_for
from tests.contract.streams import engine_for, feed


def sent(share, quota=100):
    random, outgoing = np.random.default_rng(0), Outgoing()
    for _ in range(100):
        is_positive = random.random(100) < share
        table = pa.table(
            {CLASS: np.where(is_positive, "1", "0"), IS_POSITIVE: is_positive, DRAW: random.random(100)}
        )
        outgoing.add([table], quota)
        assert sum(map(len, outgoing.tables)) < 20 * quota
    return outgoing.take(quota).to_pandas()


def test_the_sample_is_bounded_and_has_all_of_a_rare_class():
    examples = sent(0.005)
    assert (~examples[IS_EXTRA]).sum() == 100 and 35 < (examples[CLASS] == "1").sum() < 65
    assert (examples[CLASS][examples[IS_EXTRA]] == "1").all()
    assert sent(0.05)[IS_EXTRA].sum() == 100


def test_a_common_class_gets_no_extras():
    assert len(sent(0.3)) == 100


def test_wide_examples_are_thinned_to_fit_a_message():
    outbox = Outbox()
    outbox.add_examples(3, pa.table({f"number:{at}": np.arange(500.0) for at in range(900)}))
    (value,) = outbox.values["examples"]
    assert len(value) <= MOST_RESULT_BYTES and len(unpacked(value)) >= 60


def messages(offsets, size):
    values = [packed(pa.table({"number:at": np.full(size, 1.0 * at)})) for at in offsets]
    return Messages(offsets, [b"%d" % (at % 3) for at in offsets], values, offsets, offsets[-1] + 1)


@pytest.mark.parametrize(("size", "gap"), [(1000, 1), (1, 100)])
def test_what_is_taken_is_bounded_and_the_same_however_much_was_read_before(size, gap):
    offsets = [*range(0, 200 * gap, gap)]
    whole, end = Incoming(0), offsets[-1] + 1
    whole.add(messages(offsets, size))
    taken = whole.between(0, end, 1)["number:at"].to_numpy()
    assert len(taken) <= MOST_TAKEN and taken.min() >= end - MOST_OFFSETS and not (taken % 3 == 1).any()

    covering = 0
    for first in range(0, 200, 7):
        late = Incoming(offsets[first])
        late.add(messages(offsets[first:], size))
        covering += late.covers(0, end)
        assert not late.covers(0, end) or late.between(0, end, 1) == whole.between(0, end, 1)
    assert 0 < covering < 200 / 7


@pytest.mark.parametrize("case", ["entities in time", "entities with numbers"])
def test_examples_that_make_no_sense_do_no_harm(case):
    engine, events = engine_for(CASES[case]), events_for(case)
    feed(engine, events[:800])
    odd = [np.inf, -np.inf, np.nan, 1e308, -5.0, 0.5]
    names = ["number:x", "number:at.weekday", "hash:shop", "time:", "sparse:", "target:"]
    columns = dict.fromkeys(names, odd) | {
        "category:shop": [None] * 5 + ["x" * 9999],
        CLASS: ["up"] * 5 + [None],
    }
    columns |= {"number:y": ["text"] * 6, "text:": [b"\xff" * 5000] * 6, 'entity:[["a"]]': [b""] * 6}
    incoming = Incoming(0)
    incoming.add(Messages([0, 1, 2], [b"1"] * 3, [b"junk", None, packed(pa.table(columns))], [0] * 3, 3))
    engine.learn_shared(incoming.between(0, 3, 0))

    assert incoming.unreadable == 2
    results = feed(engine, events[800:], 800).table
    assert results["prediction"].null_count == 0
    assert "score" not in results.column_names or results["score"].null_count == 0
