"""One anomaly score from many detectors and rules, with no labels."""

from collections.abc import Collection

from streamens.detect.consensus.adaptive import Adaptive
from streamens.detect.consensus.base import Consensus
from streamens.detect.consensus.columns import VoteColumns
from streamens.detect.consensus.dawid_skene import DawidSkene
from streamens.detect.consensus.graph import Graph
from streamens.detect.consensus.plain import Majority, Maximum, Mean
from streamens.detect.consensus.votes import Votes
from streamens.errors import ConfigError, suggest

__all__ = ["CONSENSUS", "Consensus", "VoteColumns", "Votes", "make_consensus"]

CONSENSUS: dict[str, type[Consensus]] = {
    "adaptive": Adaptive,
    "majority": Majority,
    "mean": Mean,
    "maximum": Maximum,
    "graph": Graph,
    "dawid-skene": DawidSkene,
}


def make_consensus(name: str, team: Collection[str] = ()) -> Consensus:
    """`team` names the voters that are known to be sound, and were chosen to work together."""
    if name not in CONSENSUS:
        raise ConfigError(f"anomaly.consensus: unknown method {name!r}. {suggest(name, CONSENSUS)}")
    return CONSENSUS[name](team)
