"""Made-up metrics with named fields, at any step. Times are in days from a Monday's midnight."""

import numpy as np
import pyarrow as pa

from tests.anomaly.driving import START
from tests.contract.streams import engine_for

SECONDS_A_DAY = 86_400
MINUTE, HOUR = 1 / 1440, 1 / 24


def days(count, step=300):
    return np.arange(0, count * SECONDS_A_DAY, step) / SECONDS_A_DAY


def noisy(level, day, share=0.03, seed=0):
    return level * (1 + share * np.random.default_rng(seed).normal(size=len(day)))


def traffic(day, seed=0):
    return noisy(300 + 180 * np.sin(2 * np.pi * (day - 0.3)), day, seed=seed)


def during(day, start, length=np.inf):
    return (day >= start - 1e-9) & (day < start + length - 1e-9)


def day_of(seconds):
    return (seconds - START) / SECONDS_A_DAY


def engine(anomaly=None, incidents=None):
    return engine_for(
        {"time": "at", "anomaly": anomaly or {}, "incidents": {"enabled": True, **(incidents or {})}}
    )


def step(pipeline, day, **columns):
    table = pa.table({"at": np.round(START + day * SECONDS_A_DAY), **columns})
    return pipeline.step(table, pipeline.status().records + np.arange(len(day)))


def events(day, anomaly=None, incidents=None, **columns):
    return list(step(engine(anomaly, incidents), day, **columns).incidents)


def by_host(day, **hosts):
    """One row for each host and time, in the field `cpu`. An infinite value is not reported."""
    values = np.column_stack([*hosts.values()])
    rows, columns = np.nonzero(~np.isinf(values))
    return {"day": day[rows], "host": np.array([*hosts])[columns], "cpu": values[rows, columns]}


def pages(found, after=0):
    return [each for each in found if each.event == "opened" and day_of(each.time) >= after]


def paged_at(found, after=0):
    return [round(day_of(each.time), 6) for each in pages(found, after)]
