"""Made-up outcomes, for whatever watches a pipeline."""

import numpy as np
import pyarrow as pa

from streamens.outcome import NO_CLASS, IncidentEvent, Judged, Outcome

NO_WAITS = np.empty(0, dtype=np.int64)


def predictions(truth, probabilities, names=None):
    predicted = probabilities.argmax(axis=1)
    names = names or [f"class {code}" for code in range(probabilities.shape[1])]
    judged = Judged(names, truth, predicted, probabilities, 0 * truth, np.roll(truth, 1), NO_CLASS)
    return Outcome(pa.table({"row": np.arange(len(truth))}), [], judged, [], NO_WAITS, None, {})


def anomalies(truth, scores, first_row=0):
    fields = {
        "row": first_row + np.arange(len(scores)),
        "anomaly_score": pa.array(scores, mask=np.isnan(scores)),
        "alert": scores > 3,
        "reasons": pa.repeat("x is high", len(scores)),
    }
    return Outcome(pa.table(fields), [], None, [], NO_WAITS, truth.astype(np.float64), {})


def event(name, **fields):
    blank = (
        dict.fromkeys(IncidentEvent._fields)
        | IncidentEvent._field_defaults
        | {
            "detectors": [],
            "peak_record": {},
            "fields": [],
            "reasons": "",
        }
    )
    return IncidentEvent(**blank | {"id": name, "event": "opened", "kind": "anomaly"} | fields)


def noisy_guesses(random, records, classes, skill):
    """The truth, and probabilities that lean towards it."""
    truth = random.integers(classes, size=records)
    leaning = random.random((records, classes)) + skill * np.eye(classes)[truth]
    return truth, (leaning / leaning.sum(axis=1, keepdims=True)).astype(np.float32)
