"""`replay --key --partitions --share`."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn.metrics import average_precision_score

from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.run.partitions.engines import Partitioned
from streamens.state.components import restore, snapshot_of
from streamens.state.envelope import pack, unpack
from streamens_connectors.messages import table_from_dicts
from tests.cli.running import SAMPLES, refusal, run, summary_of
from tests.contract.cases import CASES, events_for


def split(settings, key, partitions, share=True):
    labels = settings.get("labels", {}) | {"share": share}
    return Partitioned(load_config(None, settings | {"labels": labels}), key, partitions)


def replayed(table, settings, key, partitions, share):
    settings = {"label": "label", "anomaly": {"enabled": False}} | settings
    return split(settings, key, partitions, share).step(table, np.arange(len(table))).table


def test_a_bad_terminal_is_known_to_partitions_that_have_not_met_it():
    random, count = np.random.default_rng(0), 24_000
    terminal = random.integers(1500, size=count)
    is_fraud = (terminal + 30 * (np.arange(count) // 12_000)) % 1500 < 30
    columns = {"customer": random.integers(2000, size=count), "terminal": terminal, "label": 1 * is_fraud}
    settings = {"fields": {"category": ["customer", "terminal"]}, "predict": {"positive": "1"}}
    alone, sharing = (
        average_precision_score(is_fraud[6000:], results["score"].to_numpy()[6000:])
        for results in (
            replayed(pa.table(columns), settings, "customer", 8, share) for share in (False, True)
        )
    )
    assert sharing > 0.7 and alone < sharing - 0.25


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_categories_and_classes_mean_the_same_whatever_order_they_came_in(task):
    random, count = np.random.default_rng(1), 3000
    colour = random.integers(80, size=count)
    columns = {"key": np.arange(count), "colour": [f"c{each}" for each in colour], "label": colour % 5}
    settings = {"fields": {"ignore": ["key"]}, "predict": {"task": task}}
    alone, sharing = (
        np.abs(results["prediction"].cast(pa.float64()).to_numpy() - colour % 5)[2000:].mean()
        for results in (replayed(pa.table(columns), settings, "key", 16, share) for share in (False, True))
    )
    assert sharing < 0.1 and alone > 3 * sharing


@pytest.mark.parametrize(
    "case",
    [
        "defaults",
        "entities asking",
        "entities explained in events",
        "entities with numbers",
        "method bgcm",
        "incidents",
    ],
)
def test_neither_batches_nor_a_checkpoint_change_the_results(case):
    table = table_from_dicts(events_for(case))
    rows, random = np.arange(len(table)), np.random.default_rng(2)
    key = "flag" if case == "incidents" else "key"  # a series must stay in one partition
    whole = split(CASES[case], key, 3).step(table, rows).table
    assert whole != split(CASES[case], key, 3, share=False).step(table, rows).table

    parts, engine = [], split(CASES[case], key, 3)
    for own in np.split(rows, np.sort(random.choice(rows[1:], 9, replace=False))):
        parts.append(engine.step(table.take(own), own).table)
        engines = [each.snapshot() for each in engine.engines]
        stored = unpack(pack(engines, snapshot_of({"all": engine}), engine.engines[0].config), "test")
        engine = split(CASES[case], key, 3)
        for each, snapshot in zip(engine.engines, stored.engines, strict=True):
            each.restore(snapshot)
        restore({"all": engine}, stored.run)
    assert pa.concat_tables(parts) == whole


@pytest.fixture
def shops(tmp_path):
    columns = {"card": np.arange(600) % 41, "shop": np.arange(600) % 7, "y": np.arange(600) % 7 > 3}
    pyarrow.csv.write_csv(pa.table(columns), tmp_path / "in.csv")
    return tmp_path / "in.csv"


def test_only_a_partitions_own_labels_are_counted(shops):
    summary = summary_of(shops, "--label", "y", "--key", "card", "--partitions", 4)
    assert summary["label_outcomes"]["learnt"] == summary["prediction"]["judged"] == 600


def test_it_needs_partitions_and_a_label(shops):
    assert "give --key and --partitions" in refusal("replay", shops, "--label", "y", "--share")
    assert "needs a field to predict" in refusal(
        "replay", shops, "--key", "card", "--partitions", 2, "--share"
    )


def test_a_loaded_pipeline_s_partitions_share_however_the_rows_come(tmp_path):
    stream = [{"card": n % 8, "x": n % 5, "y": n % 5 > 2 if n % 8 == 0 else None} for n in range(400)]
    (source := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, stream[:20])))
    run(
        "replay",
        source,
        "--label",
        "y",
        "--key",
        "card",
        "--partitions",
        2,
        "--checkpoint",
        tmp_path / "saved",
    )
    expected = Pipeline.load(tmp_path / "saved").process(stream[20:]).table.to_pylist()
    assert {each["partition"] for each in expected[-20:]} == {0, 1}
    assert all(each["prediction"] for each in expected[-20:])

    pipeline = Pipeline.load(tmp_path / "saved")
    found = [*map(pipeline.process_one, stream[20:75])]
    pipeline = pickle.loads(pickle.dumps(pipeline))
    assert found + pipeline.process(stream[75:]).table.to_pylist() == expected


def test_init_leaves_it_at_its_default(shops):
    assert "\nshare =" not in run("init", shops, "--label", "y").out


def test_a_window_that_is_not_per_the_key_is_refused(shops):
    keys = {"of_card": ["card"], "of_both": ["shop", "card"], "of_shop": ["shop"]}
    tables = (
        f'[windows.{name}]\naggregate = "count"\nover = 9\nper = {json.dumps(per)}'
        for name, per in keys.items()
    )
    (config := shops.with_suffix(".toml")).write_text("\n".join(tables))
    said = refusal("replay", shops, "-c", config, "--key", "card", "--partitions", 2)
    assert "windows.of_shop would undercount" in said


def test_eight_partitions_rank_fraud_from_reports_alone():
    tables = SAMPLES / "shop/orders.csv", "--labels", SAMPLES / "shop/chargebacks.csv"
    flags = "--id order_id --time time --no-anomaly --key customer --partitions 8"
    figures = summary_of(*tables, *flags.split())["prediction"]
    assert figures["positive"]["average_precision"] >= 0.6 and figures["left_out"] < 1000
