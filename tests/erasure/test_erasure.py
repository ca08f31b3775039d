from itertools import pairwise

import numpy as np
import pytest

from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.errors import InputError
from streamens.run.partitions.engines import Partitioned
from streamens.state.components import snapshot_of
from streamens.state.envelope import pack, unpack
from streamens.state.folder import read_checkpoint
from tests.contract.streams import engine_for, feed, run, score, stored
from tests.erasure.people import DEVICE, NOTE, PERSON, orders, traces_in

SHOP = {"label": "label", "id": "order", "time": "at", "event": "kind", "anomaly": {"enabled": False}}
FRAUD = SHOP | {"predict": {"positive": "fraud", "chunk_size": 100}}
SPENT = {"aggregate": "sum", "field": "amount", "over": "90d"}
WINDOWS = {
    "spent": SPENT | {"per": "customer"},
    "spent_on_device": SPENT | {"per": "device"},
    "spent_here": SPENT | {"per": ["customer", "shop"]},
    "frauds": SPENT | {"per": "customer", "field": "label"},
    "customers": {"aggregate": "distinct", "field": "customer", "per": "shop", "over": "90d"},
}
EVERYTHING = FRAUD | {
    "predict": FRAUD["predict"] | {"explain": True, "review_rate": 0.02},
    "anomaly": {},
    "windows": WINDOWS,
    "clusters": {"count": 3},
}
CASES = {
    "the default": FRAUD,
    "everything": EVERYTHING,
    "decisions": FRAUD | {"predict": FRAUD["predict"] | {"amount": "amount"}, "decisions": {}},
    "no id": FRAUD | {"id": None, "event": None, "fields": {"ignore": ["order"]}},
    "a series each": SHOP | {"anomaly": {"per": "customer"}, "incidents": {"enabled": True}},
    "bgcm": SHOP | {"predict": {"method": "bgcm", "chunk_size": 100}},
    "co-training": SHOP | {"predict": {"method": "co-training", "chunk_size": 100}},
    "a foreign member": SHOP
    | {"predict": {"method": "average", "members": ["sklearn:naive_bayes.GaussianNB"], "chunk_size": 100}},
}
ERASURE = {"kind": "erasure", "customer": PERSON}
THEIRS = [3, 200, 450, 640, 699]


def traces(pipeline, tmp_path):
    pipeline.save(tmp_path / "saved")
    return traces_in(read_checkpoint(tmp_path / "saved"))


def checkpoint_of(engines, run=None):
    return unpack(pack([each.snapshot() for each in engines], snapshot_of(run or {}), engines[0].config), "")


@pytest.mark.parametrize("case", CASES)
def test_the_next_checkpoint_holds_none_of_their_values(case, tmp_path):
    pipeline = Pipeline(**CASES[case])
    pipeline.process(orders(700, 150, THEIRS))
    assert traces(pipeline, tmp_path)
    assert pipeline.erase("customer", PERSON) == len(THEIRS)
    assert traces(pipeline, tmp_path) == {}
    assert len(pipeline.process(orders(1000, 150, [])[700:]).table) == 300


def test_it_reaches_records_on_disk_and_a_customer_past_the_cap_of_categories(tmp_path):
    pipeline = Pipeline(**FRAUD, windows=WINDOWS)
    pipeline.process(orders(38_000, 3000, [3000, 3500, 20_000, 37_990]))
    before = traces(pipeline, tmp_path)
    assert "predict/pending.archive" in before
    assert pipeline.process_one(ERASURE) == {}
    assert traces(pipeline, tmp_path) == {}


def test_they_come_back_as_a_stranger_and_others_keep_their_history():
    kept = ["customer.history.count", "device.history.count", "shop.history.count", "spent", "frauds"]
    engine, events = engine_for(FRAUD | {"windows": WINDOWS, "keep": kept}), orders(701, 150, [*THEIRS, 700])
    feed(engine, events[:700])
    probes = [events[700], events[698] | {"order": "new", "at": events[700]["at"]}]
    theirs, other = ([float(each[name]) for name in kept] for each in score(engine, probes))
    assert theirs[:2] == [5, 5] and theirs[4] == 5

    (erasure,) = feed(engine, [ERASURE]).erasures
    assert erasure == ("customer", PERSON, 5, (DEVICE, NOTE, PERSON))
    after = [[float(each[name]) for name in kept] for each in score(engine, probes)]
    assert after == [[0, 0, theirs[2], events[700]["amount"], 0], other]


def test_a_device_that_others_use_too_is_kept(tmp_path):
    events = orders(700, 150, THEIRS)
    events[300]["device"] = DEVICE
    pipeline = Pipeline(**FRAUD)
    pipeline.process([*events, ERASURE])
    assert {mark for marks in traces(pipeline, tmp_path).values() for mark in marks} == {DEVICE}


def test_a_late_label_or_a_redelivery_does_not_bring_them_back(tmp_path):
    events, pipeline = orders(700, 150, THEIRS), Pipeline(**FRAUD)
    late = {"kind": "label", "order": "o450", "label": "fine"}
    pipeline.process([*events, ERASURE, late, events[450] | late, events[640]])
    assert traces(pipeline, tmp_path) == {}


def test_one_record_can_be_erased_by_its_id(tmp_path):
    pipeline = Pipeline(**FRAUD)
    pipeline.process([*orders(700, 150, [640]), {"kind": "erasure", "order": "o640"}])
    assert traces(pipeline, tmp_path) == {}


@pytest.mark.parametrize("seed", range(2))
def test_batches_and_restarts_change_nothing(seed):
    events = orders(700, 150, THEIRS[:3], seed)
    events[500:500] = [ERASURE, {"kind": "erasure", "shop": "s3"}]
    events[20:20] = [{"kind": "erasure", "customer": events[5]["customer"]}]
    whole, engine = run(EVERYTHING, events)
    cuts = sorted({501, 502, *np.random.default_rng(seed).integers(1, 700, 4).tolist()})
    in_pieces, other = run(EVERYTHING, events, cuts, restart=True)
    assert in_pieces == whole and len(whole["output"]) == 700
    assert stored(engine) == stored(other)


def test_it_reaches_every_partition_that_has_learnt_from_them(tmp_path):
    config = load_config(None, FRAUD | {"anomaly": {"per": "customer"}, "incidents": {"enabled": True}})
    events, outputs = orders(900, 400, THEIRS), []
    events[700:700] = [{"kind": "erasure", "device": DEVICE}]
    for cuts in ([0, 700, 901], [0, 333, 700, 701, 901]):
        group = Partitioned(config, "customer", 3)
        outputs.append([])
        for start, stop in pairwise(cuts):
            assert start != 700 or all(traces_in(checkpoint_of([each])) for each in group.engines)
            outputs[-1] += feed(group, events[start:stop], start).table.to_pylist()
        assert traces_in(checkpoint_of(group.engines, {"partitions": group})) == {}
    assert outputs[0] == outputs[1] and len(outputs[0]) == 900


@pytest.mark.parametrize(("fields", "named"), [({}, "none"), ({"a": 1, "b": 2}, "'a', 'b'")])
def test_an_erasure_must_name_one_field(fields, named):
    with pytest.raises(InputError, match=f"a value for one field, and this gives {named}"):
        Pipeline(**FRAUD).process_one({"kind": "erasure", "at": 1_700_000_000, **fields})
