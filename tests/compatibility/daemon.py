"""What a running daemon shows: its messages, its metrics and its routes, one line for each."""

import json
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition

from tests.broker.raw import await_commit, group_offsets, split_metadata
from tests.broker.site import PATIENCE, Site, eventually
from tests.compatibility.outputs import paths
from tests.compatibility.stream import CLASSES, MEMBERS, NUMBERS, RECORDS, records
from tests.run.metrics.scraping import Scrape, get, route

# The values of these labels are the program's own words, which queries and alert rules select by.
WORDED_LABELS = ("cause", "outcome", "predictor", "result", "stage", "topic", "verdict")
ROUTES = ("metrics", "healthz", "readyz")


def daemon(broker, folder):
    for case, settings in {"classes": CLASSES, "members": MEMBERS, "numbers": NUMBERS}.items():
        with Site(broker, folder) as site:
            optional = ("labels", "alerts", "label_requests") if case == "classes" else ()
            topics = {key: f"{site.input}.{key}" for key in optional}
            url = _score(site, settings, topics)
            yield from _metrics(Scrape.of(url))
            yield from (f"GET /{name} gives {get(route(url, name))[0]}" for name in ROUTES)
            yield from paths(split_metadata(group_offsets(site)[site.input][1])[0], "offset metadata")
            yield from (
                f"state key: {each.key.decode()}" for each in site.read(site.state) if each.key.isalpha()
            )
            topics.pop("labels", None)
            for key, topic in {"output": site.results, "dead_letters": site.dead_letters, **topics}.items():
                yield from _message(site, topic, f"{key} of {case}")


def _score(site, settings, topics):
    """Returns the address of the metrics, once they tell of every record."""
    site.create()
    site.send([b"not json", *records()], keys=[b"key"] * (1 + RECORDS))
    running = site.spawn("run", site.write_config(settings, **topics))
    await_commit(site, running, site.input, 1 + RECORDS)
    url = running.logged("metrics")[0]["url"]
    eventually(lambda: Scrape.of(url).total("model_records") == RECORDS)
    return url


def _metrics(scrape):
    for family in scrape.families:
        for sample in family.samples:
            if sample.name.startswith("streamens_"):
                yield f"{family.type} {sample.name}{{{','.join(sorted(sample.labels))}}}"
                for label in sample.labels.keys() & WORDED_LABELS:
                    yield f'{family.type} {family.name} has {label}="{sample.labels[label]}"'


def _message(site, topic, name):
    """Read with the library itself, because our reader drops headers."""
    with closing(Consumer({"bootstrap.servers": site.broker.address, "group.id": "unused"})) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])
        message = consumer.poll(PATIENCE)
    yield from (f"{name}: field {field}" for field in json.loads(message.value()))
    yield from (f"{name}: header {header}" for header, _ in message.headers() or ())
    if message.key() == b"key":
        yield f"{name}: keyed like the input"
