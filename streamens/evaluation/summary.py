"""What a replay found. These names are the fields of `--json`; None means that a figure is undefined."""

from collections.abc import Sequence

from msgspec import Struct

from streamens.config.anomaly import DEFAULT_DETECTORS


class ClassFigures(Struct):
    name: str
    records: int
    precision: float | None
    recall: float | None
    f1: float


class CurvePoint(Struct):
    threshold: float
    precision: float
    recall: float


class PositiveFigures(Struct):
    name: str
    records: int
    precision: float | None
    recall: float | None
    average_precision: float | None
    roc_auc: float | None
    curve: list[CurvePoint] = []
    left_out: int = 0


class PredictionFigures(Struct):
    judged: int
    unpredicted: int
    accuracy: float | None
    balanced_accuracy: float | None
    macro_f1: float | None
    kappa: float | None
    kappa_temporal: float | None
    log_loss: float | None
    majority_accuracy: float | None
    no_change_accuracy: float | None
    positive: PositiveFigures | None
    classes: list[ClassFigures]
    left_out: int = 0  # with a positive class, the records that came before the first label


class BudgetFigures(Struct):
    share: float
    per_period: float | None
    threshold: float
    precision: float
    recall: float


class ReviewFigures(Struct):
    budget: float | str
    reviewed: int
    share: float | None
    per_period: float | None
    judged: int  # reviewed records whose label is known
    caught: int  # the positives among them
    precision: float | None
    recall: float | None
    other_budgets: list[BudgetFigures]


class ErrorFigures(Struct):
    mae: float | None
    rmse: float | None
    r2: float | None


class RegressionFigures(Struct):
    judged: int
    unpredicted: int
    mae: float | None
    rmse: float | None
    r2: float | None
    coverage: float | None
    interval_width: float | None
    mean_baseline: ErrorFigures
    last_value_baseline: ErrorFigures


class AnomalyFigures(Struct):
    scored: int
    alerts: int
    alert_rate: float | None
    anomalies: int | None
    roc_auc: float | None
    average_precision: float | None
    precision: float | None
    recall: float | None


class IncidentFigures(Struct):
    opened: int
    by_kind: dict[str, int]
    still_open: int
    true_incidents: int | None = None
    found: int | None = None
    false_pages: int | None = None
    median_seconds_to_detect: float | None = None
    median_records_to_detect: float | None = None


class Cluster(Struct):
    id: int
    records: int
    cohesion: float | None
    traits: list[str]
    partition: int | None

    @property
    def name(self) -> str:
        return f"{self.id}" if self.partition is None else f"{self.id} in partition {self.partition}"


class DriftEvent(Struct):
    record: int
    error_before: float
    error_after: float
    moved: list[str]


class Rejected(Struct):
    row: int
    place: str
    cause: str


class Field(Struct):
    name: str
    kind: str
    missing: int
    unreadable: int
    over_cap: int
    note: str


class Voter(Struct):
    name: str
    weight: float
    firing_rate: float
    duplicates: list[str]


class SilenceFigures(Struct):
    """Ages are in seconds, or in records with no time field."""

    learnt_after: float
    judged_after: float
    too_young: int


class Summary(Struct, omit_defaults=True):
    complete: bool
    records: int
    rejected: int
    seconds: float
    records_per_second: float | None
    prediction: PredictionFigures | None
    regression: RegressionFigures | None
    anomaly: AnomalyFigures | None
    clusters: list[Cluster] | None
    drifts: int
    drift_events: list[DriftEvent]
    expert_weights: dict[str, float]
    voters: list[Voter]
    roles: dict[str, str]
    fields: list[Field]
    label_requests: int | None
    label_outcomes: dict[str, int]
    feedback_outcomes: dict[str, int]
    over_cap: dict[str, int]
    warnings: list[str]
    rejections: list[Rejected]
    incidents: IncidentFigures | None = None  # left out of the JSON unless they are on
    review: ReviewFigures | None = None  # likewise
    repeats: int = 0  # records whose id had come before. They are not among `records`
    silence: SilenceFigures | None = None  # if a record with no label was taken as negative
    assumptions: list[str] = []
    failure: str | None = None  # why the run taught the models nothing of use


def worth_showing(voters: Sequence[Voter]) -> list[Voter]:
    """Less the built-in detectors that found nothing to vote on. A rule that never fires is worth seeing."""
    return [each for each in voters if each.firing_rate or each.name not in DEFAULT_DETECTORS]


def largest(clusters: Sequence[Cluster], count: int) -> list[Cluster]:
    """In the order that they had."""
    places = sorted(range(len(clusters)), key=lambda at: -clusters[at].records)
    return [clusters[at] for at in sorted(places[:count])]


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
