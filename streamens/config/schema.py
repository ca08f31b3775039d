"""The whole configuration."""

from typing import Annotated, Any

from msgspec import Meta, field
from msgspec.structs import force_setattr, replace

from streamens.config.anomaly import AnomalySettings
from streamens.config.cluster import ClusterSettings
from streamens.config.decisions import DecisionSettings
from streamens.config.duration import seconds
from streamens.config.incidents import IncidentSettings
from streamens.config.kafka import KafkaSettings
from streamens.config.labels import LabelSettings
from streamens.config.metrics import MetricsSettings
from streamens.config.notify import NotifySettings
from streamens.config.predict import PredictSettings
from streamens.config.prometheus import SERIES, TIME, PrometheusSettings
from streamens.config.reading import FieldSettings, FileSettings
from streamens.config.rules import RuleSettings, WindowSettings
from streamens.config.section import Section
from streamens.config.serve import ServeSettings
from streamens.errors import ConfigError


class Config(Section, frozen=True):
    """The fields that have a role, and the seed."""

    label: Annotated[
        str | None, Meta(description="The field to predict. Naming one turns prediction on.")
    ] = None
    id: Annotated[str | None, Meta(description="The field that identifies a record.")] = None
    time: Annotated[str | None, Meta(description="The field that holds a record's time.")] = None
    event: Annotated[
        str | None,
        Meta(
            description="The field that marks a `label`, `withdrawal`, `feedback` or `erasure` among records."
        ),
    ] = None
    keep: Annotated[
        tuple[str, ...],
        Meta(description="Input fields to copy, as text, into results, alerts and incidents."),
    ] = ()
    model_version: Annotated[
        bool, Meta(description="Say in each result which version of the models gave it.")
    ] = False
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="The seed of every random choice.")] = 0

    file: FileSettings = field(default_factory=FileSettings)
    fields: FieldSettings = field(default_factory=FieldSettings)
    labels: LabelSettings = field(default_factory=LabelSettings)
    predict: PredictSettings = field(default_factory=PredictSettings)
    decisions: DecisionSettings | None = None
    anomaly: AnomalySettings = field(default_factory=AnomalySettings)
    incidents: IncidentSettings = field(default_factory=IncidentSettings)
    clusters: ClusterSettings = field(default_factory=ClusterSettings)
    rules: dict[str, RuleSettings] = field(default_factory=dict)
    windows: dict[str, WindowSettings] = field(default_factory=dict)
    derived: Annotated[
        dict[str, str],
        Meta(description="Further fields, each a formula by its name, such as `amount / usual`."),
    ] = field(default_factory=dict)
    kafka: KafkaSettings | None = None
    prometheus: PrometheusSettings | None = None
    notify: NotifySettings | None = None
    serve: ServeSettings | None = None
    metrics: MetricsSettings = field(default_factory=MetricsSettings)

    def __post_init__(self) -> None:
        if self.prometheus:  # its rows have these fields, wherever they are read
            force_setattr(self, "time", self.time or TIME)
            force_setattr(self, "anomaly", replace(self.anomaly, per=self.anomaly.per or SERIES))
        if isinstance(self.labels.delay, str):
            seconds(self.labels.delay, "labels.delay")
            if self.time is None:
                raise ValueError("labels.delay is a time, so name the time field with `time` (--time)")
        if self.labels.final_after is not None:
            seconds(self.labels.final_after, "labels.final_after")
            if self.time is None or self.predict.positive is None:
                raise ValueError("labels.final_after needs `time` (--time) and predict.positive (--positive)")
        if self.labels.truth is not None and self.label in (None, self.labels.truth):
            raise ValueError("labels.truth needs another field to learn from: name it with `label` (--label)")
        if self.incidents.enabled and not self.anomaly.enabled:
            raise ValueError("incidents are made of anomalies, and anomaly detection is off (--no-anomaly)")
        if self.incidents.needs_time and self.time is None:
            raise ValueError(
                f"{self.incidents.needs_time} is a time, so name the time field with `time` (--time)"
            )
        if self.labels.share and self.label is None:
            raise ValueError("labels.share needs a field to predict: name it with `label` (--label)")
        if self.labels.ask_rate is not None and self.label is None:
            raise ValueError("labels.ask_rate needs a field to predict: name it with `label` (--label)")
        if self.labels.ask_rate is not None and self.predict.is_regression:
            raise ValueError("labels.ask_rate is for classes, and the task is regression")
        if self.labels.ask_rate is not None and self.labels.fraction < 1:
            raise ValueError(
                "labels.ask_rate and labels.fraction both choose the labels to learn: set only one"
            )
        if self.kafka and self.kafka.label_requests is not None and self.labels.ask_rate is None:
            raise ValueError("kafka.label_requests needs a budget: set labels.ask_rate")
        if self.kafka and self.incidents.enabled:
            self.kafka.with_incidents()  # another topic may have the default's name
        elif self.kafka and self.kafka.incidents is not None:
            raise ValueError("kafka.incidents needs incidents: set incidents.enabled = true")
        if self.event is not None and self.id is None:
            raise ValueError("events are joined to records by id, so name the id field with `id` (--id)")
        if self.predict.threshold is not None and self.predict.positive is None:
            raise ValueError("predict.threshold needs a class: set predict.positive (--positive)")
        if self.predict.review_rate is not None and self.predict.positive is None:
            raise ValueError("predict.review_rate needs a class: set predict.positive (--positive)")
        if self.acts and not (self.predicts and self.predict.positive is not None):
            raise ValueError(
                f"{'[decisions]' if self.decisions else 'predict.amount'} needs a class to look out for: "
                "set `label` (--label) and predict.positive (--positive)"
            )
        if self.predict.case_by is not None and not self.reviews:
            raise ValueError("predict.case_by groups reviews: set predict.review_rate (--review-rate)")
        if isinstance(self.predict.review_rate, str) and self.time is None:
            raise ValueError("predict.review_rate has a period, so name the time field with `time` (--time)")
        if self.predict.explain and not self.predicts:
            raise ValueError("predict.explain needs a prediction to explain: name the `label` (--label)")
        if self.kafka and self.shares:
            self.kafka.with_examples()  # another topic may have the default's name
        elif self.kafka and self.kafka.examples is not None:
            raise ValueError("kafka.examples is for sharing, which needs a `label`, and labels.share left on")
        if self.kafka and self.reviews:
            self.kafka.with_reviews()  # another topic may have the default's name
        elif self.kafka and self.kafka.reviews is not None:
            raise ValueError("kafka.reviews needs a budget: set predict.review_rate")
        if self.label is not None and self.label in (self.id, self.time, self.event):
            raise ValueError(f"the label {self.label!r} cannot also be the id, the time or the event field")
        for key, name in self.decision_fields():
            if name in (self.label, self.labels.truth):
                raise ValueError(
                    f"{key}: {name!r} holds the answer, which is not known when a record is scored"
                )
        unusable = {*self.roles.values(), *self.fields.ignore} - {self.time}
        if named := [name for view in self.predict.views for name in view if name in unusable]:
            raise ValueError(f"predict.views names {', '.join(map(repr, named))}, which cannot be features")
        for key in ("predictions", "cluster_ids"):
            if getattr(self.predict, key) and self.predict.method != "bgcm":
                raise ValueError(f"predict.{key} is for the method 'bgcm': set predict.method (--method)")
        named = [*self.predict.opinions, *self.roles.values(), *self.fields.ignore, *self.fields.number]
        if twice := [name for name in self.predict.opinions if named.count(name) > 1]:
            raise ValueError(f"{twice[0]!r} is named twice: predictions and clusters can have no other role")

    @property
    def predicts(self) -> bool:
        """Whether there is anything to learn from."""
        return self.label is not None or bool(self.predict.warm_start or self.predict.predictions)

    @property
    def shares(self) -> bool:
        """Whether partitions learn from each other, where there are several."""
        return self.label is not None and self.labels.share is not False

    @property
    def computed(self) -> tuple[str, ...]:
        """The fields that are not read from the input."""
        return (*self.windows, *self.derived)

    @property
    def reviews(self) -> bool:
        return self.predicts and (self.predict.review_rate is not None or self.decisions is not None)

    @property
    def acts(self) -> bool:
        """Whether what is done with each record is kept, with what was at stake."""
        return self.decisions is not None or self.predict.amount is not None

    @property
    def weighs_losses(self) -> bool:
        """Whether some frauds cost more than others."""
        return self.predict.amount is not None or bool(self.decisions and self.decisions.fraud_cost)

    def decision_fields(self) -> list[tuple[str, str]]:
        """The fields that settings name for decisions, each with its key."""
        named = [("predict.amount", self.predict.amount), ("predict.case_by", self.predict.case_by)]
        for key in ("block_lists", "allow_lists") if self.decisions else ():
            named += [(f"decisions.{key}", name) for name in getattr(self.decisions, key)]
        return [(key, name) for key, name in named if name is not None]

    def check_partition_key(self, key: str, setting: str) -> None:
        """A series that is spread over partitions would miss some faults, and page for others in each."""
        per = self.anomaly.key_fields
        if self.incidents.enabled and per and key not in per:
            raise ConfigError(
                f"{setting} is {key!r}, so the records of one series would go to several partitions, and its "
                f"incidents would be wrong. Partition by a field of anomaly.per: {', '.join(per)}."
            )

    def metric_fields(self, fields: list[str]) -> list[tuple[str, str]]:
        """The fields that settings name as metrics, each with its key. A `value` is named by its labels."""
        tables: dict[str, dict[str, Any]] = {
            "anomaly.types": self.anomaly.types,
            "anomaly.limits": self.anomaly.limits,
            "incidents.direction": self.incidents.direction,
            "incidents.min_change": self.incidents.min_change,
        }
        if self.anomaly.per and "value" in fields:
            return []
        return [(key, name) for key, table in tables.items() for name in table if "*" not in name]

    @property
    def roles(self) -> dict[str, str]:
        """The fields that are never features as they stand, by the key that names each."""
        named = {
            "label": self.label,
            "id": self.id,
            "time": self.time,
            "event": self.event,
            "labels.truth": self.labels.truth,
            "anomaly.truth": self.anomaly.truth,
            "anomaly.feedback": self.anomaly.feedback,
        }
        return {key: name for key, name in named.items() if name is not None}
