"""Reading the checkpoints that a new pipeline begins from."""

from pathlib import Path

from streamens.predict.transfer.source import Source
from streamens.runtime.checkpoint import CheckpointError, restoring
from streamens.runtime.checkpoint_folder import read_checkpoint


def read_sources(path: str) -> list[Source]:
    """One source, or one for each partition that has learnt a label."""
    try:
        state = read_checkpoint(Path(path)).state
    except CheckpointError as error:
        raise CheckpointError(f"cannot warm-start from {error}") from None
    with restoring(path, "cannot warm-start from it"):
        engine = state["engine"]
        partitions = {f"{path} (partition {at})": own for at, own in enumerate(engine.get("partitions", ()))}
        found = [Source.of(name, own) for name, own in (partitions or {path: engine}).items()]
        if not any(found):
            raise CheckpointError("its pipeline had learnt no label")
        return [source for source in found if source]
