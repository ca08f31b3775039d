"""Every metric. A name that has been released stays; docs/metrics.md lists them all."""

from streamens.run.metrics.store import PARTITION, Metric

# Fine around the 250 ms that a healthy worker stays under, and on to the hour that a backlog can add.
LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 900, 3600)
STAGE_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
RESTORE_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
# In records.
DELAY_BUCKETS = (0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1e6, 3e6, 1e7, 3e7)

METRICS: list[Metric] = []


def _declare(metric: Metric) -> Metric:
    METRICS.append(metric._replace(name=f"streamens_{metric.name}"))
    return METRICS[-1]


def _counter(name: str, meaning: str, *labels: str) -> Metric:
    return _declare(Metric("counter", name, labels, meaning))


def _gauge(name: str, meaning: str, *labels: str) -> Metric:
    return _declare(Metric("gauge", name, labels, meaning))


def _histogram(name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Metric:
    return _declare(Metric("histogram", name, labels, meaning, buckets))


# The worker
BUILD = _gauge("build_info", "Always 1.", "version")
HEALTHY = _gauge("healthy", "1 if /healthz passes.")
READY = _gauge("ready", "1 if /readyz passes.")
INTERRUPTIONS = _counter("interruptions_total", "Broker or transaction failures that forced a reconnection.")
ASSIGNMENTS = _counter("assignments_total", "Times that the group shared out its partitions.")

# Flow
RECORDS = _counter("records_total", "Input records, by what became of them.", "outcome")
REPEATS = _counter("repeats_total", "Scored records whose id had come before.")
LAG = _gauge("lag_offsets", "Offsets still to be read.", PARTITION, "topic")
LATENCY = _histogram("latency_seconds", "From an input's timestamp to its result's commit.", LATENCY_BUCKETS)
STAGE = _histogram("stage_seconds", "Time that one batch spent in a stage.", STAGE_BUCKETS, "stage")
UNUSABLE_CELLS = _counter("unusable_cells_total", "Cells that were missing or unreadable.", "field", "cause")
BROKEN_FIELD = _gauge("field_broken", "1 while a field is unlike its past.", PARTITION, "field")
OVER_CAP = _counter("over_cap_total", "What a bounded table had no room for.", "table")

# Partitions and their state
INPUT_PARTITIONS = _gauge("input_partitions", "How many partitions the input has.")
PARTITION_READY = _gauge("partition_ready", "1 while this worker scores it, 0 while restoring.", PARTITION)
MODEL_RECORDS = _gauge("model_records", "Records that the models have scored, under any worker.", PARTITION)
SNAPSHOT_SIZE = _gauge("snapshot_bytes", "The size of the current snapshot.", PARTITION)
SNAPSHOT_TIME = _gauge("snapshot_timestamp_seconds", "When the current snapshot was written.", PARTITION)
RESTORE = _histogram("restore_seconds", "Time taken to bring a partition up to date.", RESTORE_BUCKETS)
RESTORE_MESSAGES = _counter("restore_messages_total", "Messages that restores had to read again.", "outcome")

# Prediction
PREDICTIONS = _counter("predictions_total", "Predictions, by the class predicted.", "class")
JUDGED = _counter("judged_total", "Records whose label has become known.", PARTITION)
CORRECT = _counter("correct_total", "Judged records that were predicted rightly.", PARTITION, "predictor")
CLASS_RESULTS = _counter("class_results_total", "Hits and misses among judged records.", "class", "result")
ABSOLUTE_ERROR = _counter("absolute_error_total", "Summed over judged records.", PARTITION, "predictor")
SQUARED_ERROR = _counter("squared_error_total", "Summed over judged records.", PARTITION, "predictor")
INTERVALS = _counter("intervals_total", "Judged records, by where the label fell.", PARTITION, "result")
LABELS = _counter("labels_total", "Labels, by what became of them.", "outcome")
LABEL_REQUESTS = _counter("label_requests_total", "Records marked wants_label.")
LABEL_DELAY = _histogram("label_delay_records", "Records scored while a label was awaited.", DELAY_BUCKETS)
SILENCE_AGE = _gauge("silence_age", "When a record with no label is learnt or judged.", PARTITION, "use")
YOUNG_RECORDS = _gauge("young_records", "Records too young for their silence to be judged.", PARTITION)
DRIFTS = _counter("drifts_total", "Lasting rises in the model's error.", PARTITION)
EXPERT_WEIGHT = _gauge("expert_weight", "An expert's weight in the prediction.", PARTITION, "expert")
MEMBER_WEIGHT = _gauge("member_weight", "The weight of a place in the window.", PARTITION, "member")

# The review budget
REVIEWS = _counter("reviews_total", "Records marked review.")
REVIEW_RESULTS = _counter("review_results_total", "Hits and misses of review among judged records.", "result")
REVIEW_THRESHOLD = _gauge("review_threshold", "About the lowest score that is reviewed now.", PARTITION)

# Anomalies
VERDICTS = _counter("anomaly_verdicts_total", "Scored records, by verdict.", PARTITION, "verdict")
ALERT_BUDGET = _gauge("alert_budget_ratio", "The configured anomaly.alert_rate.")
ALERT_MESSAGES = _counter("alert_messages_total", "Alerts sent to their topic, or held back.", "outcome")
FEEDBACK = _counter("feedback_total", "Anomaly feedback, by what became of it.", "outcome")
VOTER_WEIGHT = _gauge("voter_weight", "A detector's or a rule's weight in the score.", PARTITION, "voter")
VOTER_FIRING = _gauge("voter_firing_ratio", "The share of records that it fires on.", PARTITION, "voter")

# Incidents
INCIDENTS_OPENED = _counter("incidents_opened_total", "Incidents, by their kind when they opened.", "kind")
OPEN_INCIDENTS = _gauge("open_incidents", "Incidents that are open.", PARTITION, "kind", "severity")

# Clusters
CLUSTER_RECORDS = _counter("cluster_records_total", "Scored records, by cluster.", PARTITION, "cluster")
COHESION = _gauge("cluster_cohesion_ratio", "How well a cluster stands apart.", PARTITION, "cluster")
