"""Whether a worker is alive, and whether it is doing its share."""

from time import monotonic


class Health:
    """The loop assigns whole values and the server's threads read them, so there is no lock."""

    def __init__(self, stuck_after: float) -> None:
        self._stuck_after = stuck_after
        self._beat_at = monotonic()
        self.joined = False
        self.restoring: frozenset[int] = frozenset()

    def beat(self) -> None:
        self._beat_at = monotonic()

    def why_unhealthy(self) -> str | None:
        """Only what a restart would mend: a worker that waits for its brokers is healthy."""
        silence = monotonic() - self._beat_at
        return f"stuck: the loop last came round {silence:.0f} s ago" if silence > self._stuck_after else None

    def why_unready(self) -> str | None:
        if stuck := self.why_unhealthy():
            return stuck
        if not self.joined:
            return "waiting to join the consumer group"
        if restoring := self.restoring:
            return f"restoring partitions: {', '.join(map(str, sorted(restoring)))}"
        return None
