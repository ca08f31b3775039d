"""One small stream that brings out every field and metric."""

import json
import random

RECORDS = 1200
CLASSES = """label = "outcome"
id = "id"
[labels]
ask_rate = 1.0
[predict]
positive = "yes"
[anomaly]
truth = "odd"
feedback = "verdict"
[rules.large]
when = "x > 2"
always_alert = true
"""
MEMBERS = 'label = "outcome"\n[predict]\nmethod = "vote"\nmembers = ["naive-bayes"]\nchunk_size = 100\n'
NUMBERS = 'label = "amount"\n[predict]\ntask = "regression"\n[clusters]\ncount = 2\nchunk_size = 128\n'


def records(seed=0):
    """The rule for `outcome` is reversed part-way, which is a drift."""
    generator = random.Random(seed)
    for row in range(RECORDS):
        x, y = generator.gauss(0, 1), generator.gauss(0, 1) + 6 * (row % 2)
        yield {
            "id": f"r{row}",
            "site": "ab"[row % 2],
            "x": x,
            "y": y,
            "amount": x + y,
            "odd": int(x > 2),
            "verdict": 1 if x > 2.5 else None,
            "outcome": "yes" if (x > 0) == (row < 900) else "no",
        }


def write_stream(path, seed=0):
    """With a last line that is rejected."""
    path.write_text("".join(json.dumps(record) + "\n" for record in records(seed)) + "not json\n")
    return path
