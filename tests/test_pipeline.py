"""The Python interface."""

import copy
import doctest
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import streamens.pipeline
from streamens import ConfigError, InputError, Pipeline, StreamensError
from tests.cli.running import SAMPLES, first_lines, summary_of
from tests.contract.streams import as_events, awkward_records, with_numbers

QUICK = {"label": "label", "id": "key", "anomaly": {"enabled": False}}
EVERY_STAGE = {
    "label": "label",
    "id": "key",
    "time": "at",
    "event": "kind",
    "predict": {"chunk_size": 100, "positive": "up"},
    "anomaly": {"feedback": "seen", "alert_rate": 0.01},
    "clusters": {"count": 2},
    "windows": {"run": {"aggregate": "mean", "field": "x", "per": "colour", "over": "10m"}},
    "rules": {"high": {"when": "run > 1 and colour != 'red'"}},
}
RECORDS = awkward_records(700)
EVENTS = as_events(RECORDS)
STREAMS = {
    "late classes": (QUICK | {"labels": {"delay": 7}}, RECORDS),
    "numbers": (QUICK | {"predict": {"task": "regression"}}, with_numbers(RECORDS)),
    "every stage": (EVERY_STAGE, EVENTS),
}
every_stream = pytest.mark.parametrize(("settings", "events"), STREAMS.values(), ids=STREAMS)
FRAMES = {"pandas": pd.DataFrame, "polars": pl.from_dicts, "arrow": pa.Table.from_pylist}


def rows(results):
    return results.table.to_pylist()


def after(events, **settings):
    pipeline = Pipeline(**settings)
    pipeline.process(events)
    return pipeline


def reloaded(pipeline, folder, **settings):
    pipeline.save(folder / "saved")
    return Pipeline.load(folder / "saved", **settings)


def test_the_docstring_example_runs():
    assert doctest.testmod(streamens.pipeline) == (0, 4)


def test_dicts_a_data_frame_and_a_table_give_the_same_results():
    records = awkward_records(600)
    frame = pd.DataFrame(records, index=range(5, 605))
    table = pa.Table.from_pandas(frame.astype({"early": "str"}), preserve_index=False)
    expected = Pipeline(**QUICK).process(records)
    assert expected.table.column_names == ["row", "id", "prediction", "probability"]
    for events in (frame, table, iter(records)):
        assert Pipeline(**QUICK).process(events) == expected


def test_rows_count_on_across_calls_and_past_rejections():
    pipeline = Pipeline(event="kind", **QUICK)
    assert pipeline.process([]).table.num_rows == 0
    pipeline.process([{"key": 1, "x": 1}])
    table, [rejection], _ = pipeline.process([{"kind": "label"}, {}, {"key": 2}])
    assert table["row"].to_pylist() == [2, 3]
    assert (rejection.row, rejection.cause) == (1, "a label event with no 'label'")


def test_keywords_override_the_file(tmp_path):
    path = tmp_path / "pipeline.toml"
    path.write_text('label = "y"\n[labels]\ndelay = 5\n[anomaly]\nenabled = false\n')
    results = Pipeline(path, labels={"delay": 1}).process([{"y": "a"}] * 3)
    assert results.table["prediction"].to_pylist() == [None, None, "a"]


def test_a_misspelt_label_is_refused_rather_than_never_learnt():
    with pytest.raises(ConfigError, match=r"no field 'label'\. Did you mean 'lable'"):
        Pipeline(**QUICK).process(pa.table({"key": [1], "lable": ["a"]}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lable": "y"}, "unknown key 'lable'. Did you mean 'label'?"),
        ({"delay": 5}, "Did you mean 'labels.delay'?"),
        ({"predict": {"windw": 5}}, "unknown key 'predict.windw'. Did you mean 'window'?"),
        ({"predict": {"window": 0}}, "predict.window: Expected `int` >= 1"),
        ({"label": "y", "predict": {"method": "adaptiv"}}, "Did you mean 'adaptive'?"),
        ({"label": "y", "labels": {"delay": "2h"}}, "name the time field"),
        ({"label": "y", "predict": {"threshold": 0.5}}, "needs a class"),
        ({"anomaly": {"enabled": False}}, "nothing to do"),
    ],
)
def test_a_wrong_setting_is_refused_with_what_to_do(settings, message):
    with pytest.raises(ConfigError) as refusal:
        Pipeline(**settings)
    assert message in str(refusal.value)


@every_stream
def test_a_score_is_what_the_record_gets_next(settings, events):
    pipeline = after(events[:-100], **settings)
    for event in events[-100:]:
        scored, scored_alone = pipeline.score([event]), pipeline.score_one(event) if "x" in event else None
        processed = pipeline.process([event])
        assert scored == processed
        assert "kind" in event or [scored_alone] == rows(processed)


@every_stream
def test_scoring_changes_nothing(settings, events, tmp_path):
    asked, left_alone = Pipeline(**settings), Pipeline(**settings)
    odd = [record | {"colour": "mauve", "novel": 1, "label": 9, "at": 2e9} for record in RECORDS[::50]]
    for start in range(0, len(events), 150):
        asked.score(odd + events[start : start + 20])
        asked.score_one(odd[0])
        assert asked.process(events[start : start + 150]) == left_alone.process(events[start : start + 150])
    asked.save(tmp_path / "asked")
    left_alone.save(tmp_path / "left alone")
    assert (tmp_path / "asked").read_bytes() == (tmp_path / "left alone").read_bytes()


def test_the_records_of_one_score_do_not_see_each_other(monkeypatch):
    monkeypatch.setattr(streamens.pipeline, "BATCH_ROWS", 16)
    pipeline, first = after(EVENTS, **EVERY_STAGE), len(EVENTS)
    alone = [pipeline.score_one(record) | {"row": row} for row, record in enumerate(RECORDS[-40:], first)]
    assert rows(pipeline.score(RECORDS[-40:])) == alone


def test_a_score_takes_what_was_never_seen_as_unknown():
    pipeline, record = after(RECORDS, **QUICK), RECORDS[-1]
    assert pipeline.score_one(record | {"novel": 5}) == pipeline.score_one(record)
    assert pipeline.score_one(record | {"colour": "mauve"}) == pipeline.score_one(record | {"colour": "teal"})


@every_stream
def test_one_dict_at_a_time_gives_the_rows_of_a_batch(settings, events):
    expected, pipeline = Pipeline(**settings).process(events), Pipeline(**settings)
    causes, found = dict(expected.rejections), []
    for row, event in enumerate(copy.deepcopy(events)):
        if row in causes:
            with pytest.raises(InputError, match=f"row {row}: {causes[row]}"):
                pipeline.process_one(event)
        elif row % 100 == 50:
            found += rows(pipeline.process([event]))
        elif "kind" in event:
            assert pipeline.process_one(event) == {}
        else:
            found.append(pipeline.process_one(event))
        assert event == events[row]
    assert found == rows(expected)


def test_one_dict_is_read_as_it_is_in_a_list():
    start = datetime(2024, 1, 1)
    records = [
        {"KEY": n, "Label": n % 3 == 0, "card": {"sums": [n % 3, 0.5]}, 7: " x ", "at": start + timedelta(n)}
        for n in range(60)
    ]
    pipeline = Pipeline(time="at", **QUICK)
    found = [*map(pipeline.process_one, records)]
    assert found == rows(Pipeline(time="at", **QUICK).process(records))
    assert (found[57]["id"], found[57]["prediction"]) == ("57", "true")


def test_the_wrong_form_of_input_is_refused_and_takes_no_row():
    pipeline = Pipeline(event="kind", **QUICK)
    for many, one in (pipeline.process, pipeline.process_one), (pipeline.score, pipeline.score_one):
        with pytest.raises(TypeError, match="_one"):
            many({"x": 1})
        with pytest.raises(InputError, match="is a list, not a dict"):
            one([{"x": 1}])
    with pytest.raises(InputError, match="a label event with no 'label'"):
        pipeline.score_one({"kind": "label"})
    with pytest.raises(ConfigError, match="Did you mean 'lable'"):
        pipeline.process_one({"lable": "a"})
    assert pipeline.process_one({"x": 1})["row"] == 0


def test_threads_that_score_see_only_the_states_between_two_batches():
    probes, batches = RECORDS[::70], [EVENTS[start : start + 40] for start in range(0, len(EVENTS), 40)]
    alone, shared = Pipeline(**EVERY_STAGE), Pipeline(**EVERY_STAGE)
    expected, scores_by_row = [], {0: rows(alone.score(probes))}
    for batch in batches:
        expected.append(alone.process(batch))
        scores = rows(alone.score(probes))
        scores_by_row[scores[0]["row"]] = scores

    def keep_scoring(processing, score):
        seen = [score()]
        while not processing.done():
            seen.append(score())
        return seen

    ways = [lambda: rows(shared.score(probes)), lambda: [shared.score_one(probes[0])]] * 2
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # so that threads also change over inside a call
    try:
        with ThreadPoolExecutor(1 + len(ways)) as threads:
            processing = threads.submit(lambda: [*map(shared.process, batches)])
            scoring = [threads.submit(keep_scoring, processing, way) for way in ways]
    finally:
        sys.setswitchinterval(interval)
    assert processing.result() == expected
    for scores in (scores for thread in scoring for scores in thread.result()):
        assert scores == scores_by_row[scores[0]["row"]][: len(scores)]


@every_stream
@pytest.mark.parametrize("cut", [0, 450])
def test_a_saved_pickled_or_copied_pipeline_goes_on_as_the_original_does(settings, events, cut, tmp_path):
    original = after(events[:cut], **settings)
    copies = [reloaded(original, tmp_path), pickle.loads(pickle.dumps(original)), copy.deepcopy(original)]
    expected = original.process(events[cut:])
    assert [each.process(events[cut:]) for each in copies] == [expected] * 3
    assert [path.name for path in tmp_path.iterdir()] == ["saved"]


def test_a_replays_checkpoint_folder_can_be_loaded(tmp_path):
    source, settings = first_lines("payments.csv", 801, tmp_path / "in.csv"), SAMPLES / "payments.toml"
    summary_of(source, "--config", settings, "--limit", 500, "--checkpoint", tmp_path / "saved")
    payments = pyarrow.csv.read_csv(source)
    expected = rows(Pipeline(settings).process(payments))[500:]
    assert rows(Pipeline.load(tmp_path / "saved").process(payments[500:])) == expected


def test_a_checkpoint_of_several_partitions_routes_records_by_its_key(tmp_path):
    source, output = first_lines("payments.csv", 801, tmp_path / "in.csv"), tmp_path / "out.parquet"
    flags = "--config", SAMPLES / "payments.toml", "--key", "card", "--partitions", 2
    summary_of(source, *flags, "--output", output)
    summary_of(source, *flags, "--limit", 700, "--checkpoint", tmp_path / "saved")
    payments, expected = pyarrow.csv.read_csv(source), pyarrow.parquet.read_table(output).to_pylist()
    pipeline = Pipeline.load(tmp_path / "saved")
    assert rows(pipeline.process(payments[700:750])) == expected[700:750]

    pipeline.save(tmp_path / "again")
    pipeline, records = Pipeline.load(tmp_path / "again"), payments[750:].to_pylist()
    scored = pipeline.score([*records, {"amount": 3}])
    assert rows(scored) == [pipeline.score_one(each) | {"row": row} for row, each in enumerate(records, 750)]
    assert scored.rejections == [(800, "no value in 'card', the partition key")]
    assert [*map(pipeline.process_one, records)] == expected[750:]


def test_keywords_override_the_stored_settings_and_keep_the_models(tmp_path):
    original = after(RECORDS, **QUICK, predict={"chunk_size": 100})
    loaded = reloaded(original, tmp_path, predict={"positive": "up"}, anomaly={"enabled": True})
    expected, found = original.score_one(RECORDS[0]), loaded.score_one(RECORDS[0])
    assert found.keys() - expected.keys() == {"score", "anomaly_score", "alert", "reasons"}
    assert expected.items() <= found.items()
    assert rows(loaded.process([each | {"key": None} for each in RECORDS]))[-1]["anomaly_score"] is not None


def test_prediction_can_be_turned_on_at_a_load(tmp_path):
    unlabelled = [{"x": record["x"]} for record in RECORDS]
    loaded = reloaded(after(unlabelled), tmp_path, label="label")
    loaded.process([record | {"label": record["x"] > 0} for record in unlabelled])
    assert [row["prediction"] for row in rows(loaded.score([{"x": -1}, {"x": 1}]))] == ["false", "true"]


def test_a_stage_that_is_turned_off_for_a_while_keeps_its_models(tmp_path):
    original = after(RECORDS, label="label", id="key")
    without = reloaded(original, tmp_path, anomaly={"enabled": False})
    assert "anomaly_score" not in without.score_one(RECORDS[0])
    assert reloaded(without, tmp_path, anomaly={"enabled": True}).score(RECORDS) == original.score(RECORDS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": "colour"}, "label is 'colour'"),
        ({"predict": {"window": 3}}, "predict.window is 3"),
        ({"predict": {"windw": 3}}, "Did you mean 'window'"),
    ],
)
def test_an_override_that_cannot_be_absorbed_is_named(settings, message, tmp_path):
    with pytest.raises(StreamensError, match=message):
        reloaded(after(RECORDS[:50], **QUICK), tmp_path, **settings)


BAGGING, BAYES = "sklearn:ensemble.BaggingClassifier", "sklearn:naive_bayes.GaussianNB"
NESTED = {"members": [BAGGING], "parameters": {BAGGING: {"estimator": BAYES, "n_estimators": 2}}}
TREES = {"detectors": ["river:anomaly.HalfSpaceTrees"]}


@pytest.mark.parametrize(
    ("paths", "too_few", "missing"),
    [
        ({"predict": {"members": [BAYES]}}, {}, BAYES),
        ({"predict": NESTED}, {"predict": {"members": [BAGGING]}}, BAYES),
        ({"anomaly": TREES}, {}, "HalfSpaceTrees"),
    ],
)
def test_import_paths_must_be_given_again_except_to_pickle(paths, too_few, missing, tmp_path):
    original = after(RECORDS[:100], **QUICK | paths)
    with pytest.raises(ConfigError, match=f"{missing}', which is never taken from a checkpoint"):
        reloaded(original, tmp_path, **too_few)
    copies = [reloaded(original, tmp_path, **paths), pickle.loads(pickle.dumps(original))]
    expected = original.process(RECORDS[100:350])
    assert [each.process(RECORDS[100:350]) for each in copies] == [expected] * 2


def test_parameters_that_json_would_change_survive_a_copy(tmp_path):
    tree = "sklearn:tree.DecisionTreeClassifier"
    predict = {"method": "average", "members": [tree], "parameters": {tree: {"class_weight": {0: 9, 1: 1}}}}
    original = after(RECORDS[:100], **QUICK, predict=predict)
    copies = [copy.deepcopy(original), reloaded(original, tmp_path, predict=predict)]
    assert [each.process(RECORDS[100:200]) for each in copies] == [original.process(RECORDS[100:200])] * 2


def test_a_warm_start_is_not_read_again_at_a_load(tmp_path):
    after(RECORDS, **QUICK).save(tmp_path / "source")
    original = after(RECORDS[:50], **QUICK, predict={"warm_start": [str(tmp_path / "source")]})
    (tmp_path / "source").unlink()
    assert reloaded(original, tmp_path).process(RECORDS[50:150]) == original.process(RECORDS[50:150])


def test_a_file_that_cannot_be_written_or_read_is_named(tmp_path):
    pipeline, path = Pipeline(**QUICK), tmp_path / "saved"
    with pytest.raises(StreamensError, match="saved: No such file"):
        pipeline.save(tmp_path / "nowhere" / "saved")
    with pytest.raises(StreamensError, match="saved: No such file"):
        Pipeline.load(path)
    pipeline.save(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(StreamensError, match="saved: damaged"):
        Pipeline.load(path)


@pytest.mark.parametrize("frame_of", FRAMES.values(), ids=FRAMES)
def test_a_frame_of_events_gives_what_its_dicts_give(frame_of):
    names = ["key", "kind", "at", "x", "y", "colour", "flag", "label", "seen"]
    events = [{name: event.get(name) for name in names} for event in EVENTS]
    framed, plain = Pipeline(**EVERY_STAGE), Pipeline(**EVERY_STAGE)
    assert framed.process(frame_of(events)) == plain.process(events)
    assert framed.score(frame_of(events)) == plain.score(events)
    assert framed.process(frame_of(events)[:0]) == plain.process([])


@pytest.mark.parametrize("frame_of", FRAMES.values(), ids=FRAMES)
def test_nested_values_and_times_in_a_frame_are_read_as_in_dicts(frame_of):
    start = datetime(2024, 1, 1)
    records = [
        {
            "KEY": n,
            "label": "ab"[n % 3 == 0],
            "card": {"age": n % 3},
            "sums": [n % 5, 1],
            "at": start + timedelta(hours=n),
        }
        for n in range(100)
    ]
    expected = Pipeline(time="at", **QUICK).process(records)
    assert Pipeline(time="at", **QUICK).process(frame_of(records)) == expected


@pytest.mark.parametrize(
    "kind", [pl.Categorical, pl.Enum(["red", "green", "blue", "grey", "label", "feedback"])]
)
def test_the_categories_of_polars_are_text(kind):
    frame = pl.from_dicts(EVENTS, infer_schema_length=None)
    coded = frame.cast({"colour": kind, "kind": kind, "label": pl.Categorical})
    assert Pipeline(**EVERY_STAGE).process(coded) == Pipeline(**EVERY_STAGE).process(frame)
