"""One anomaly score from many detectors and rules, with no labels."""

from collections.abc import Collection

from streamens.anomaly.consensus.adaptive import Adaptive
from streamens.anomaly.consensus.base import Consensus
from streamens.anomaly.consensus.columns import VoteColumns
from streamens.anomaly.consensus.dawid_skene import DawidSkene
from streamens.anomaly.consensus.graph import Graph
from streamens.anomaly.consensus.plain import Majority, Maximum, Mean
from streamens.anomaly.consensus.votes import Votes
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
