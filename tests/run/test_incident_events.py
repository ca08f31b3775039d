import json
import math

import pytest

from streamens.evaluation.times import duration, iso_time
from streamens.outcome import Cause
from streamens.run.incident_events import as_json
from tests.evaluation.outcomes import event


def test_an_event_is_valid_json_whatever_its_numbers():
    cause = Cause("x", 3.0, math.nan, -math.inf, 2.0, "x=3")
    written = as_json(event("a", peak_score=math.inf, fields=[cause]))
    assert json.loads(json.dumps(written, allow_nan=False)) == written
    assert written["fields"] == [{"field": "x", "observed": 3.0, "expected": None, "low": None, "high": 2.0}]


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (1.5, "1970-01-01T00:00:01.500000Z"),
        (-6e10, "0068-09-03T13:20:00Z"),
        (-1e300, "0001-01-01T00:00:00Z"),
        (1e300, "9999-12-31T23:59:59Z"),
        (math.nan, None),
    ],
)
def test_any_time_can_be_written(seconds, text):
    assert iso_time(seconds) == text


def test_durations_round_up_into_the_next_unit():
    texts = [*map(duration, [0, 0.25, 59.99, 90, 3599.7, 7500, 90_000])]
    assert texts == ["0 s", "0.25 s", "1 min", "1 min 30 s", "1 h", "2 h 5 min", "1 d 1 h"]
