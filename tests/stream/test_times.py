import math
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.errors import ConfigError, InputError
from streamens.stream.parsing.times import Times

MOMENT = datetime(2024, 1, 31, 14, 5, tzinfo=UTC)


def times(**fields):
    return Times(load_config(overrides={"time": "at", "fields": fields}))


@pytest.mark.parametrize(
    "text",
    [
        *["2024-01-31T14:05:00", "2024-01-31 14:05", "2024-01-31T14:05:00.000Z", "2024-01-31 14:05:00 UTC"],
        *["2024-01-31T19:35:00+05:30", "2024-01-31T09:05:00-0500", "20240131T140500Z", "20240131140500"],
        *[
            "2024/1/31 14:05",
            "31.01.2024 14:05:00",
            "31/01/2024 14:05",
            "1/31/24 2:05 PM",
            "31-Jan-2024 14:05",
        ],
        *["January 31, 2024 2:05 pm", "Wed, 31 Jan 2024 14:05:00 GMT", "31/Jan/2024:14:05:00 +0000"],
        *["1706709900", "1706709900.0", "1706709900000", "1706709900000000", "1706709900000000000"],
    ],
)
def test_spellings_of_one_moment(text):
    reader = times()
    assert [reader.seconds(pa.array([text]))[0] for _ in range(2)] == [MOMENT.timestamp()] * 2


def test_arrow_timestamps_and_dates():
    assert times().seconds(pa.array([MOMENT], pa.timestamp("ms", "Asia/Tokyo"))) == MOMENT.timestamp()
    assert times().seconds(pa.array([MOMENT.date()])) == MOMENT.replace(hour=0, minute=0).timestamp()


@pytest.mark.parametrize("text", ["01/02/2024", "1/2/24 3:04 PM", "01-02-2024 03:04:05.678"])
def test_an_ambiguous_date_is_refused_with_the_formats_that_settle_it(text):
    with pytest.raises(InputError, match="'at'") as refusal:
        times().seconds(pa.array(["01/01/2024", text]))
    formats = re.findall(r"'(%[^']*)'", str(refusal.value))
    read = [datetime.fromtimestamp(times(time_format=codes).second(text), UTC) for codes in formats]
    assert [(moment.day, moment.month) for moment in read] == [(1, 2), (2, 1)]


def test_an_earlier_date_settles_the_order_and_a_restore_keeps_it():
    first, second = times(), times()
    first.seconds(pa.array(["31/01/2024"]))
    second.restore(first.state())
    seconds = second.seconds(pa.array(["01/02/2024", "02/13/2024"]))
    np.testing.assert_equal(seconds, [datetime(2024, 2, 1, tzinfo=UTC).timestamp(), math.nan])


def test_one_ambiguous_date_does_not_stop_a_running_stream():
    seconds = times().seconds(pa.array(["2024-01-31 14:05", "01/02/2024", "soon", "2024-02-30", "NA"]))
    np.testing.assert_equal(seconds, [MOMENT.timestamp(), *[math.nan] * 4])


@pytest.mark.parametrize(
    "spell", [datetime.isoformat, datetime.timestamp, lambda moment: f"{moment:%F %T.%f}"]
)
def test_the_fast_paths_agree_with_the_slow_one_to_the_bit(spell):
    offsets = np.random.default_rng(0).uniform(-2e9, 2e9, 500)
    values = [spell(MOMENT + timedelta(seconds=offset)) for offset in offsets]
    reader = times()
    one_by_one = list(map(reader.second, values))
    assert reader.seconds(pa.array(values)).tolist() == one_by_one


@pytest.mark.parametrize("codes", ["dd/MM/yyyy", "%Q", "%d %d"])
def test_a_bad_time_format_is_refused(codes):
    with pytest.raises(ConfigError, match="strptime"):
        times(time_format=codes)


@pytest.mark.parametrize(
    "text", ["2016-12-31T23:59:60Z", "2016-12-31T24:00:00", "2017-01-01T01:00+01:00[Europe/Paris]"]
)
def test_rarer_spellings_of_a_midnight(text):
    assert times().seconds(pa.array([text])) == datetime(2017, 1, 1, tzinfo=UTC).timestamp()
