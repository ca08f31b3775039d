"""What a stored pipeline can lend to a new one. Each component is read by its own class."""

import numpy as np

from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.models.catalogue.members.grove import Trees
from streamens.models.catalogue.transfer.source import SourceModel, stand_in
from streamens.models.classifier.exemplars import Exemplars
from streamens.models.classifier.trees import LiveTrees
from streamens.predict.classification import Numbering
from streamens.predict.shape import stored_settings
from streamens.schema.encoder import Encoder
from streamens.snapshot.components import Snapshot, restore
from streamens.stream.history import HistoryBuffer
from streamens.stream.intake import Intake

RECORDS_KEPT = 2000  # of the source's latest labelled ones, however large its chunks were


def source_of(name: str, snapshot: Snapshot) -> SourceModel | None:
    """None if that engine had learnt no label."""
    if "predict/shape" not in snapshot:
        return None
    settings = stored_settings(snapshot, "predict/shape")
    if settings.is_regression:
        raise ConfigError(f"predict.warm_start: {name} predicts a number, and has no classes to lend")
    intake, encoder = Intake(Config()), Encoder(Config())
    numbering = Numbering(intake.classes)
    restore({"intake": intake, "encoder": encoder, "predict/classes": numbering}, snapshot)

    history, exemplars, trees = HistoryBuffer(settings.chunk_size), Exemplars(), LiveTrees(settings.window)
    for part in (history, exemplars, trees):
        part.grow(numbering.schema(encoder.layout, numbering.count))
    restore({"predict/history": history}, snapshot)
    if not history.learnt:
        return None
    if "predict/model/trees" in snapshot:
        restore({"predict/model/exemplars": exemplars, "predict/model/trees": trees}, snapshot)

    latest, (values, labels) = history.now().latest(RECORDS_KEPT), exemplars.examples()
    records = latest._replace(
        values=np.vstack([latest.values, values]), labels=np.append(latest.labels, labels)
    )
    forest, shares = trees.frozen()
    own = Trees(forest, shares) if len(shares) else stand_in(records)
    return SourceModel(name, numbering.names(), encoder.layout, records, own)
