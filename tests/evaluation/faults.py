"""Hosts' readings with faults that no detector could miss."""

import csv
from datetime import UTC, datetime

import numpy as np

START, STEP = 1_740_000_000, 60
FAULT = range(700, 760)  # steps
HOSTS = ("fine", "spike", "absent", "empty", "frozen")  # each is named for what befalls it


def stamp(step):
    return datetime.fromtimestamp(START + STEP * step, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def readings(steps=1000, hosts=HOSTS):
    """The noise is bounded, so that chance opens few incidents."""
    random = np.random.default_rng(0)
    for step in range(steps):
        for host in hosts:
            load, is_fault = round(random.uniform(48, 52), 3), step in FAULT and host != "fine"
            if is_fault and host == "absent":
                continue
            if is_fault:
                load = {"empty": None, "frozen": 50.5}.get(host, load + 1000)
            # A key that is away has no records, so its truth is on the first that follows.
            is_true = step == FAULT.stop if host == "absent" else is_fault
            yield {"time": stamp(step), "host": host, "load": load, "bad": int(is_true)}


def written(path, records):
    records = list(records)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, records[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
    return path


def in_fault(events):
    """Those that began with the fault. Chance may open others."""
    return [each for each in events if stamp(FAULT.start - 2) <= each["start"] <= stamp(FAULT.start + 2)]
