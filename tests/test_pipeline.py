"""The Python interface."""

import doctest

import pandas as pd
import pyarrow as pa
import pytest

import streamens.pipeline
from streamens import ConfigError, Pipeline
from tests.contract.streams import awkward_records

QUICK = {"label": "label", "id": "key", "anomaly": {"enabled": False}}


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
    table, [rejection] = pipeline.process([{"kind": "label"}, {}, {"key": 2}])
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
