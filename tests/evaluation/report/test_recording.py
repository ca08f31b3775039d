import pickle

import numpy as np
import pytest
from sklearn import calibration, metrics

from streamens.config.loading import load_config
from streamens.config.schema import Config
from streamens.evaluation.prequential import Evaluation
from streamens.evaluation.report.page import replay_page
from streamens.evaluation.report.recording import Recording, Replayed
from streamens.outcome import Drift, Status, VoterStatus
from tests.evaluation.outcomes import anomalies, noisy_guesses, predictions


class Stream:
    """Stands for a pipeline with a long list of everything."""

    def __init__(self):
        self.records = 0
        self.recording = Recording(Config(), self.status)

    def status(self):
        weights = {f"name {number}": 1 / (number + 1 + self.records % 7) for number in range(200)}
        voters = [VoterStatus(name, weight, 0.1, ["a"] * 9) for name, weight in weights.items()]
        return Status(self.records, [], weights, weights, 1000, voters, {}, {}, {}, [])

    def add(self, outcome):
        self.records += outcome.table.num_rows
        self.recording(outcome)


def test_confusion_and_calibration_agree_with_scikit_learn():
    truth, said = noisy_guesses(np.random.default_rng(0), 3000, 3, skill=0.4)
    stream = Stream()
    for part in np.array_split(np.arange(3000), 7):
        stream.add(predictions(truth[part], said[part]))
    np.testing.assert_array_equal(stream.recording.confusion, metrics.confusion_matrix(truth, said.argmax(1)))
    records, given, right = stream.recording.calibration[0]
    expected = calibration.calibration_curve(truth == said.argmax(1), said.max(1), n_bins=10)
    assert np.array([right, given])[:, records > 0] / records[records > 0] == pytest.approx(
        np.array(expected)
    )


def test_the_top_alerts_are_the_highest_but_one_burst_cannot_fill_the_list():
    scores = np.zeros(4000)
    scores[1990:2030], scores[[100, 3900]] = np.linspace(9, 8, 40), (4, 5)
    stream = Stream()
    for part in np.array_split(np.arange(4000), 8):
        stream.add(anomalies(scores[part] > 5, scores[part], first_row=part[0]))
    assert [each["row"] for each in stream.recording.top_alerts()] == [1990, 1991, 1992, 3900, 100]


def test_ten_million_records_leave_memory_bounded_and_the_page_small():
    config = load_config(None, {"label": "y", "anomaly": {"truth": "bad"}})
    random, stream, evaluation, sizes = np.random.default_rng(2), Stream(), Evaluation(config), []
    scores = random.exponential(size=10_000)
    judged = predictions(*noisy_guesses(random, 10_000, 256, 0.5), [f"{n:&^60}" for n in range(256)]).judged
    outcome = anomalies(random.random(10_000) < scores / 10, scores)._replace(judged=judged)
    evaluation.add(outcome)
    for batch in range(1, 1001):
        stream.add(outcome._replace(drifts=[Drift(stream.records, 0.1, random.random(), ["x"])] * 3))
        if batch in (256, 1000):
            sizes.append(len(pickle.dumps(stream.recording)))
    assert stream.recording.stop == 10_000_000
    assert sizes[1] < 1.1 * sizes[0]
    summary, ranking = evaluation.summary(stream.status(), 1.0), evaluation.anomaly.ranking
    assert (
        len(replay_page(Replayed(["big"], config, summary, stream.recording, ranking, None)).encode()) < 3e6
    )
