"""What a checkpoint holds, told without restoring it. These names are the fields of `inspect --json`."""

from collections import Counter
from typing import Any

from streamens.runtime.checkpoint import Checkpoint
from streamens.state import size_in_bytes


def contents(checkpoint: Checkpoint) -> dict[str, Any]:
    state = checkpoint.state
    engine = state.get("engine", {})
    sizes: Counter[str] = Counter()
    for pipeline in engine.get("partitions", [engine]):
        sizes.update({stage: size_in_bytes(held) for stage, held in pipeline.items()})
    sizes["other"] = size_in_bytes(state) - sizes.total()
    return {
        "version": checkpoint.version,
        "written_by": checkpoint.written_by,
        "sources": [source["name"] for source in state.get("sources", [])],
        "rows": state["read"][1] if "read" in state else None,
        "config": checkpoint.config,
        "sizes": dict(sizes.most_common()),
    }
