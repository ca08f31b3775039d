"""Reading the checkpoints that a new pipeline begins from."""

from pathlib import Path
from typing import TYPE_CHECKING

from streamens.errors import CheckpointError
from streamens.state.components import restoring
from streamens.state.folder import read_checkpoint
from streamens.state.waiting import without_waiting

if TYPE_CHECKING:
    from streamens.methods.transfer.source import SourceModel


def read_sources(path: str) -> list["SourceModel"]:
    """One source, or one for each partition that has learnt a label."""
    from streamens.methods.transfer.stored import source_of  # it brings in the catalogue

    try:
        checkpoint = read_checkpoint(Path(path), keep=None)
    except CheckpointError as error:
        raise CheckpointError(f"cannot warm-start from {error}") from None
    is_split = "partitions" in checkpoint.run or len(checkpoint.engines) > 1
    with restoring(path, "cannot warm-start from it"):
        found = [
            source_of(f"{path} (partition {at})" if is_split else path, without_waiting(engine))
            for at, engine in enumerate(checkpoint.engines)
        ]
        if not any(found):
            raise CheckpointError("its pipeline had learnt no label")
        return [source for source in found if source]
