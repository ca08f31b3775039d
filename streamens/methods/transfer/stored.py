"""What a stored pipeline can give to a new one. Each component is read by its own class."""

from zlib import crc32

import numpy as np

from streamens.arrays import Flags, Floats, Ints
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.features.encoder import Encoder
from streamens.features.matrix import Feature
from streamens.methods.members.tree_kinds import Trees
from streamens.methods.transfer.source import SourceModel, stand_in
from streamens.models.classifier.exemplars import Examples, Exemplars
from streamens.models.classifier.trees import LONG_CHUNKS, LiveTrees
from streamens.models.history import Chunk, HistoryBuffer
from streamens.models.shape import stored_settings
from streamens.models.targets import ClassTargets
from streamens.state.components import Snapshot, restore
from streamens.state.regrouping import regrouped
from streamens.stream.intake import Intake

RECORDS_KEPT = 2000  # of the source's latest labelled ones, however large its chunks were


def source_of(name: str, snapshot: Snapshot) -> SourceModel | None:
    """None if that engine had learnt no label."""
    if "predict/shape" not in snapshot:
        return None
    snapshot = regrouped(snapshot)
    settings = stored_settings(snapshot, "predict/shape")
    if settings.is_regression:
        raise ConfigError(f"predict.warm_start: {name} predicts a number, and has no classes to transfer")
    intake, encoder = Intake(Config()), Encoder(Config())
    targets = ClassTargets(intake.classes, None)
    restore({"intake": intake, "encoder": encoder, "predict/classes": targets}, snapshot)

    history, exemplars, trees = HistoryBuffer(settings.chunk_size), Exemplars(), LiveTrees(settings.window)
    for part in (history, exemplars, trees):
        part.grow(targets.schema(encoder.layout))
    restore({"predict/history": history}, snapshot)
    if not history.learnt:
        return None
    if "predict/model/trees" in snapshot:
        restore({"predict/model/exemplars": exemplars, "predict/model/trees": trees}, snapshot)

    counts = targets.counts()
    latest, examples = history.now().latest(RECORDS_KEPT), exemplars.examples()
    grown_on = latest.labels[-LONG_CHUNKS * settings.chunk_size :]
    is_rare = _is_rare(grown_on, counts, examples)
    records = _topped_up(latest, examples, is_rare, encoder.layout)
    forest, shares = trees.frozen()
    # Trees that were grown with a rare class's exemplars overrate it, and only new labels correct them.
    own = Trees(forest, shares) if len(shares) and not is_rare.any() else stand_in(records)
    weights = _class_weights(records, counts) if is_rare.any() else np.ones(targets.count)
    return SourceModel(name, targets.names(), encoder.layout, records, own, weights)


def _is_rare(labels: Ints, counts: Ints, exemplars: Examples) -> Flags:
    """By class: whether it has more exemplars than these labels hold of it, or usually would."""
    found = np.bincount(labels, minlength=len(counts))
    usual = np.ceil(counts * len(labels) / counts.sum())
    return np.asarray(np.minimum(found, usual) < np.bincount(exemplars.labels, minlength=len(counts)))


def _topped_up(latest: Chunk, exemplars: Examples, is_rare: Flags, layout: tuple[Feature, ...]) -> Chunk:
    """The latest records, and the older exemplars of the rare classes."""
    known = {row.tobytes() for row in latest.values}
    is_older = np.array([row.tobytes() not in known for row in exemplars.values], np.bool_)
    values, labels = (each[is_older & is_rare[exemplars.labels]] for each in exemplars)
    # No common record is kept from their hours and weekdays, which would seem to belong to the rare class.
    from_time = np.array([feature.from_time for feature in layout], np.bool_)
    drawn = np.random.default_rng(crc32(labels.tobytes())).integers(len(latest.labels), size=len(labels))
    values[:, from_time] = latest.values[drawn][:, from_time]
    return latest._replace(values=np.vstack([latest.values, values]), labels=np.append(latest.labels, labels))


def _class_weights(records: Chunk, counts: Ints) -> Floats:
    """Each class's share of the source's labels, over its share of the records."""
    found = np.bincount(records.labels, minlength=len(counts))
    return np.asarray(np.maximum(counts, 1) / counts.sum() * len(records.labels) / np.maximum(found, 1))
