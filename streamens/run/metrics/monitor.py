"""The observer that keeps the metrics and the health checks up to date."""

from collections.abc import Callable, Iterator
from importlib.metadata import version
from time import monotonic

from prometheus_client.core import Metric as Family

from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.outcome import Status
from streamens.run.metrics import catalogue
from streamens.run.metrics.figures import Totals, record_condition, record_outcome, totals
from streamens.run.metrics.health import Health
from streamens.run.metrics.observer import Observer, Restored, Step
from streamens.run.metrics.store import MetricStore

# Asking the models for their condition costs more with each field and partition. So they are asked once a
# second, or less often if that would take more than this share of the loop's time.
SURVEY_SECONDS = 1.0
SURVEY_SHARE = 0.01


class Monitor(Observer):
    def __init__(self, config: Config) -> None:
        self.health = Health(seconds(config.metrics.stuck_after, "metrics.stuck_after"))
        self._store = store = MetricStore()
        self._topics = config.kafka.topics if config.kafka else {}
        self._status_of: dict[int, Callable[[], Status]] = {}
        self._counted: dict[int, Totals] = {}
        self._changed: set[int] = set()
        self._survey_at = 0.0

        store.set(catalogue.BUILD, 1, version("streamens"))
        if config.anomaly.enabled:
            store.set(catalogue.ALERT_BUDGET, config.anomaly.alert_rate)
        for kind in ("anomaly", "absent", "empty", "frozen") if config.incidents.enabled else ():
            store.add(catalogue.INCIDENTS_OPENED, 0, kind)
        store.add(catalogue.INTERRUPTIONS, 0)
        store.add(catalogue.ASSIGNMENTS, 0)
        for outcome in ("scored", "rejected", "tombstone", "lost"):
            store.add(catalogue.RECORDS, 0, outcome)

    def describe(self) -> list[Family]:
        """Lets a scrape ask by name for a metric that had no value at the start."""
        return [Family(each.name.removesuffix("_total"), each.help, each.kind) for each in catalogue.METRICS]

    def collect(self) -> Iterator[Family]:
        """The one method for a scrape's thread."""
        checks = MetricStore()
        checks.set(catalogue.HEALTHY, self.health.why_unhealthy() is None)
        checks.set(catalogue.READY, self.health.why_unready() is None)
        yield from checks.collect()
        yield from self._store.collect()

    def heartbeat(self) -> None:
        self.health.beat()
        if self._changed and (began := monotonic()) >= self._survey_at:
            while self._changed:
                self._survey(self._changed.pop())
            self._survey_at = began + max(SURVEY_SECONDS, (monotonic() - began) / SURVEY_SHARE)

    def joined(self, partitions: int) -> None:
        self._store.set(catalogue.INPUT_PARTITIONS, partitions)
        self._store.add(catalogue.ASSIGNMENTS, 1)
        self.health.joined = True

    def disconnected(self) -> None:
        self.health.joined = False
        self._store.add(catalogue.INTERRUPTIONS, 1)

    def restoring(self, partition: int) -> None:
        self.health.restoring |= {partition}
        self._forget(partition)
        self._store.set(catalogue.PARTITION_READY, 0, str(partition))

    def owned(self, partition: int, status: Callable[[], Status], restored: Restored) -> None:
        self._status_of[partition] = status
        self._counted.pop(partition, None)
        self._survey(partition)
        self._store.observe(catalogue.RESTORE, restored.seconds)
        self._store.add(catalogue.RESTORE_MESSAGES, restored.replayed, "replayed")
        self._store.add(catalogue.RESTORE_MESSAGES, restored.missing, "missing")
        self._store.add(catalogue.RECORDS, restored.skipped, "lost")
        self._store.set(catalogue.PARTITION_READY, 1, str(partition))
        self.health.restoring -= {partition}

    def revoked(self, partition: int) -> None:
        self._forget(partition)
        self.health.restoring -= {partition}

    def committed(self, steps: dict[int, Step], seconds: float) -> None:
        self._store.observe(catalogue.STAGE, seconds, "commit")
        for partition, step in steps.items():
            self.stepped(partition, step)

    def stepped(self, partition: int, step: Step) -> None:
        """Count a step that will not be undone."""
        store = self._store
        store.add(catalogue.RECORDS, step.results, "scored")
        store.add(catalogue.RECORDS, step.dead_letters, "rejected")
        store.add(catalogue.RECORDS, step.tombstones, "tombstone")
        if "alerts" in self._topics:
            store.add(catalogue.ALERT_MESSAGES, step.alerts_sent, "sent")
            store.add(catalogue.ALERT_MESSAGES, step.alerts_held, "held")
        if len(step.latencies):
            store.observe_all(catalogue.LATENCY, step.latencies)
        if step.outcomes:  # a step that only writes a snapshot has no batch to time
            self._changed.add(partition)
            for stage, spent in step.seconds.items():
                store.observe(catalogue.STAGE, spent, stage)
        for outcome in step.outcomes:
            record_outcome(store, str(partition), outcome)

    def lag(self, partition: int, messages: int, labels: int) -> None:
        self._store.set(catalogue.LAG, messages, str(partition), "input")
        if "labels" in self._topics:
            self._store.set(catalogue.LAG, labels, str(partition), "labels")

    def snapshot(self, partition: int, size: int, written_at: float) -> None:
        self._store.set(catalogue.SNAPSHOT_SIZE, size, str(partition))
        self._store.set(catalogue.SNAPSHOT_TIME, written_at, str(partition))

    def _survey(self, partition: int) -> None:
        """Read a partition's models. The counts that they arrived with are not this worker's to report."""
        status = self._status_of[partition]()
        record_condition(self._store, str(partition), status)
        now = totals(status)
        before = self._counted.get(partition, now)
        for (counter, labels), total in now.items():
            # A field's counts can fall when its kind is settled, and a counter must not.
            self._store.add(counter, max(total - before.get((counter, labels), 0), 0), *labels)
        self._counted[partition] = now

    def _forget(self, partition: int) -> None:
        """There is no last survey: after a failure, the models hold what was never committed."""
        self._status_of.pop(partition, None)
        self._counted.pop(partition, None)
        self._changed.discard(partition)
        self._store.forget(str(partition))
