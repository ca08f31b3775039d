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
    money: float | None = None  # the share of the positives' amount; the threshold is then an expected loss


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
    cases: int | None = None  # with `predict.case_by`


class Total(Struct):
    records: int
    amount: float  # with no amount field, each record counts 1


class Decider(Struct):
    by: str
    action: str
    records: int


class Example(Struct):
    result: str  # caught, missed or wrongly blocked
    row: int
    time: str | None
    amount: float | None
    score: float | None
    action: str
    id: str | None = None
    decided_by: str | None = None
    because: str | None = None


class MoneyFigures(Struct):
    """Over the records whose label is known, but for `decided`."""

    amount: str | None  # the field
    caught: Total  # positives that were blocked or reviewed
    missed: Total
    wrongly_blocked: Total
    blocked: Total  # among the caught
    unscored: Total  # among the missed: they came before the first score
    unpriced: int  # records of these kinds whose amount could not be read
    saved: float  # what the caught would have cost, less the next two
    false_blocks_cost: float
    reviews_cost: float
    decided: list[Decider]
    simulated: bool  # whether the labels of blocked records were judged, and kept from the model
    let_through: Total | None = None  # among the missed
    estimated_blocked: Total | None = None  # the model's blocks, by weighting those that it let through
    estimated_wrongly_blocked: Total | None = None
    examples: list[Example] = []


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
    money: MoneyFigures | None = None  # with an amount, or with `[decisions]`
    broken_fields: dict[str, str] = {}  # what was wrong with each. These are among the warnings too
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
