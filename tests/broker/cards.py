"""A generated stream of card payments with rare fraud, whose cards have a past that matters."""

import csv
from datetime import UTC, datetime

import numpy as np

START, SECONDS_APART = 1_740_960_000, 60
ROLES = 'label = "outcome"\nid = "payment_id"\ntime = "time"\n'
PIPELINE = f"""{ROLES}
[predict]
positive = "fraud"
review_rate = "48/1d"

[windows.card_payments]
aggregate = "count"
per = "card"
over = "1h"
"""


def card_payments(count, seed=0):
    """About 3% are fraud, which is mostly gift cards, bought without a PIN and far from home."""
    random = np.random.default_rng(seed)
    records = []
    for row in range(count):
        is_fraud = random.random() < 0.03
        moment = datetime.fromtimestamp(START + SECONDS_APART * row, UTC)
        records.append(
            {
                "payment_id": f"p{row:05}",
                "time": f"{moment:%Y-%m-%dT%H:%M:%SZ}",
                "card": f"card-{random.integers(40)}",
                "merchant": "gift_cards" if random.random() < (0.9 if is_fraud else 0.02) else "grocery",
                "channel": "contactless" if random.random() < (0.9 if is_fraud else 0.3) else "chip",
                "amount": round(random.lognormal(4.5 if is_fraud else 3, 0.6), 2),
                "km_from_home": round(random.lognormal(3.7 if is_fraud else 2, 0.8), 1),
                "outcome": "fraud" if is_fraud else "genuine",
            }
        )
    return records


def unlabelled(records):
    return [{name: value for name, value in record.items() if name != "outcome"} for record in records]


def outcomes(records):
    return [{name: record[name] for name in ("payment_id", "card", "outcome")} for record in records]


def write_csv(path, records):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path
