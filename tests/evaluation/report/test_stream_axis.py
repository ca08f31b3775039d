import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.evaluation.report import plots
from streamens.evaluation.report.recording import Recording, Replayed
from streamens.evaluation.report.stream_axis import StreamAxis
from streamens.outcome import Status
from tests.evaluation.outcomes import anomalies

START = 1_700_000_000.0


def axis_for(times):
    config = load_config(None, {"time": "at"})
    recording = Recording(config, lambda: Status(len(times), [], {}, {}, 0, [], {}, {}, {}, []))
    recording(anomalies(np.zeros(len(times)), np.zeros(len(times)))._replace(times=times))
    return StreamAxis(Replayed([], config, None, recording, None, None))


def test_records_stand_at_their_times_whatever_the_pace_and_despite_a_stray():
    times = START + np.append(np.arange(500), 500 + 100 * np.arange(500))
    wanted = plots.as_days(times[[249, 749, 999]])
    times[[100, 600]] = 1e11, np.nan
    axis = axis_for(times)
    assert axis.at([250, 750, 1000]) == pytest.approx(wanted, abs=1e-6)
    assert axis.evenly(3)[1] == pytest.approx(750, abs=5)


@pytest.mark.parametrize(
    "times", [np.full(900, np.nan), np.full(900, START), START + np.tile(np.arange(300), 3)]
)
def test_records_are_counted_where_their_times_give_no_order(times):
    assert axis_for(times).at([250, 750]).tolist() == [250, 750]
