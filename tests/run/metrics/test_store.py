import threading

import numpy as np
import pytest
from prometheus_client import CollectorRegistry, Histogram

from streamens.run.metrics import catalogue
from streamens.run.metrics.store import MOST_VALUES, OTHER, MetricStore
from tests.run.metrics.scraping import Scrape


def test_batches_are_bucketed_as_the_library_buckets_single_values():
    metric, store = catalogue.LATENCY, MetricStore()
    library = Histogram(metric.name, metric.help, buckets=metric.buckets, registry=CollectorRegistry())
    values = np.concatenate([np.random.default_rng(0).lognormal(0, 5, 2000), metric.buckets, [0]])
    for value in values:
        library.observe(value)
    for batch in np.split(values, [0, 1, 700]):
        store.observe_all(metric, batch)
    for value in [*metric.buckets, 0, 1e9]:
        library.observe(value)
        store.observe(metric, value)

    ours, theirs = Scrape(store.collect()), Scrape(library.collect())
    assert ours.by("le", "latency_seconds_bucket") == theirs.by("le", "latency_seconds_bucket")
    assert ours.total("latency_seconds_count") == theirs.total("latency_seconds_count")
    assert ours.total("latency_seconds_sum") == pytest.approx(theirs.total("latency_seconds_sum"), rel=1e-12)


def test_names_past_the_cap_share_a_counter_and_get_no_gauge():
    store, names = MetricStore(), [f"name {number}" for number in range(3 * MOST_VALUES)]
    for name in names:
        store.add(catalogue.PREDICTIONS, 1, name)
    store.set_all(catalogue.VOTER_WEIGHT, dict.fromkeys(names, 0.5), "0")

    scrape = Scrape(store.collect())
    assert scrape.by("class", "predictions_total") == dict.fromkeys(names[:MOST_VALUES], 1) | {
        OTHER: 2 * MOST_VALUES
    }
    assert list(scrape.by("voter", "voter_weight")) == names[:MOST_VALUES]


def test_partitions_have_no_cap_and_are_forgotten_one_at_a_time():
    store = MetricStore()
    for partition in range(2 * MOST_VALUES):
        store.set(catalogue.LAG, 1, str(partition), "input")
    store.add(catalogue.PREDICTIONS, 5, "1")
    store.forget("1")

    scrape = Scrape(store.collect())
    assert scrape.by("partition", "lag_offsets").keys() == set(map(str, range(2 * MOST_VALUES))) - {"1"}
    assert scrape.total("predictions_total") == 5


def test_a_voter_that_has_gone_loses_its_series():
    store = MetricStore()
    store.set_all(catalogue.VOTER_WEIGHT, {"old": 1.0}, "0")
    store.set_all(catalogue.VOTER_WEIGHT, {"old": 1.0}, "1")
    store.set_all(catalogue.VOTER_WEIGHT, {"new": 1.0}, "0")
    assert Scrape(store.collect()).by("partition", "voter_weight", voter="old") == {"1": 1.0}


def test_a_scrape_during_writes_sees_whole_batches():
    store = MetricStore()

    def write():
        for number in range(5000):
            store.observe_all(catalogue.LATENCY, np.array([1.0, 3.0]))
            store.set(catalogue.LAG, 1, str(number), "input")
            store.forget(str(number - 20))

    store.observe_all(catalogue.LATENCY, np.empty(0))
    writer = threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        scrape = Scrape(store.collect())
        assert scrape.total("latency_seconds_sum") == 2 * scrape.total("latency_seconds_count")
    assert Scrape(store.collect()).total("latency_seconds_count") == 10_000
