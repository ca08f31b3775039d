"""A sharing group's run, done again from its topics alone, by the steps that docs/sharing.md describes."""

import json

from streamens.config.loading import load_config
from streamens.run.kafka.labels import with_label_events
from streamens.run.kafka.scorer import Scorer
from streamens.run.sharing.incoming import Incoming
from streamens_connectors.kafka.interface import Messages
from streamens_connectors.messages import encode


def reproduced(site, path, partitions):
    """The results, by partition. The workers must have stopped, so that they have written all their steps."""
    config = with_label_events(load_config(path))
    names = site.input, config.kafka.labels, f"{site.group}.examples"
    inputs, labels, examples = (site.read(name) if name else [] for name in names)
    return [
        result
        for number in range(partitions)
        for result in _partition(Scorer(config), number, _of(inputs, number), _of(labels, number), examples)
    ]


def _of(messages, partition):
    own = [each[1:] for each in messages if each.partition == partition]
    return Messages(*map(list, zip(*own, strict=True) if own else [()] * 4), 2**62)


def _partition(scorer, number, inputs, labels, written):
    examples, incoming, row, taken = _of(written, 0), Incoming(0), 0, 0
    for offset, label_offset, example_offset in _ends(written, number):
        due, inputs = inputs.split(offset)
        for scored in scorer.score(due, row) if due.offsets else ():
            yield from map(json.loads, encode(scored.outcome.table))
        row += len(due.offsets)
        due, labels = labels.split(label_offset)
        if due.offsets:
            scorer.learn(due)
        due, examples = examples.split(example_offset)
        incoming.add(due)
        if shared := incoming.between(taken, example_offset, number):
            scorer.engine.learn_shared(shared)
        taken = example_offset


def _ends(written, number):
    for stretch in (each.json for each in written if each.key == b"steps:%d" % number):
        end = _offsets(stretch["from"])
        for step in stretch["steps"]:
            yield (end := [at + more for at, more in zip(end, step, strict=True)])
        yield _offsets(stretch["to"])


def _offsets(position):
    return position["offset"], position["label_offset"], position.get("example_offset", 0)
