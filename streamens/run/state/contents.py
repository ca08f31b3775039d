"""What a checkpoint holds, told without restoring it. These names are the fields of `inspect --json`."""

from collections import Counter
from typing import Any

from streamens.run.checkpoints import stored_sources
from streamens.run.position import Position
from streamens.state.components import restore
from streamens.state.envelope import Checkpoint
from streamens.state.state import size_in_bytes

PARTS = ("records", "label", "intake", "windows", "encoder", "predict", "anomaly", "clusters")


def contents(checkpoint: Checkpoint) -> dict[str, Any]:
    sizes = Counter(dict.fromkeys(PARTS, 0))
    for engine in checkpoint.engines:
        for name, stored in engine.items():
            sizes[name.partition("/")[0]] += size_in_bytes(stored.state)
    sizes["waiting"] = sum(checkpoint.block_sizes.values())
    sizes["other"] = sum(size_in_bytes(stored.state) for stored in checkpoint.run.values())
    position = Position() if "position" in checkpoint.run else None
    if position:
        restore({"position": position}, checkpoint.run)
    return {
        "version": checkpoint.version,
        "written_by": checkpoint.written_by,
        "sources": stored_sources(checkpoint.run),
        "rows": position and position.rows,
        "config": checkpoint.config,
        "sizes": dict(sizes.most_common()),
    }
