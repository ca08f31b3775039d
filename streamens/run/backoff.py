"""When to try again, and when to say so."""

from time import monotonic

FIRST_SECONDS, LONGEST_SECONDS = 0.5, 15
QUIET_SECONDS = 60  # between warnings of one outage


class Backoff:
    def __init__(self) -> None:
        self.failures = 0
        self._retry_at = self._warn_at = 0.0

    @property
    def is_due(self) -> bool:
        return monotonic() >= self._retry_at

    @property
    def seconds_left(self) -> float:
        return max(self._retry_at - monotonic(), 0)

    def fail(self) -> bool:
        """Whether this failure is one to log."""
        now = monotonic()
        self._retry_at = now + min(FIRST_SECONDS * 2 ** min(self.failures, 10), LONGEST_SECONDS)
        self.failures += 1
        if is_news := self.failures == 1 or now >= self._warn_at:
            self._warn_at = now + QUIET_SECONDS
        return is_news

    def succeed(self) -> int:
        """How many failures this ends."""
        failures, self.failures, self._retry_at = self.failures, 0, 0.0
        return failures
