"""What the pipeline gives back: the results of a batch, and its own condition."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens_connectors.batch import Rejection

NO_CLASS = -1

ACTIONS = ("allow", "review", "block")
ALLOW, REVIEW, BLOCK = range(3)
# What was at stake with a record, and what was done. `reason` is the code of `decided_by`, and `label` says
# what becomes of its label. All are NaN for a record that was scored before these were kept.
RECORD_ACTION = np.dtype(
    [
        (name, "f8")
        for name in ("row", "amount", "fraud_cost", "false_block_cost", "action", "reason", "label")
    ]
)


class Judged(NamedTuple):
    """Predictions beside the true classes, as codes into `classes`.

    A record that carries its label is judged at once, even if the label is held back from learning.
    Any other is judged when its label arrives or, where silence is negative, when it is old enough.
    Every guess is the one made when the record was scored.
    """

    classes: list[str]
    truth: NDArray[np.int64]
    predicted: NDArray[np.int64]  # NO_CLASS before any label was known, like the two baselines
    probabilities: NDArray[np.float32]  # [record, class]; all zero where nothing was predicted
    majority: NDArray[np.int64]
    no_change: NDArray[np.int64]
    positive: int  # the code of the positive class, or NO_CLASS while there is none
    reviewed: NDArray[np.bool_] | None = None  # under a review budget
    times: NDArray[np.float64] | None = None  # the stream's clock at each record, or its serial with no time
    actions: NDArray[Any] | None = None  # of RECORD_ACTION, with an amount or with `[decisions]`


class JudgedNumbers(NamedTuple):
    """`Judged`, for a regression. All but the truth is NaN in warm-up."""

    truth: NDArray[np.float64]
    predicted: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    mean: NDArray[np.float64]  # the two baselines: the mean of the labels learnt, and the last of them
    last_value: NDArray[np.float64]

    def answered(self) -> "JudgedNumbers":
        """Less the records that had no prediction."""
        kept = ~np.isnan(self.predicted)
        return self if kept.all() else JudgedNumbers(*(column[kept] for column in self))


class Drift(NamedTuple):
    """A clear rise in the error: the share of wrong predictions, or a regression's mean absolute error."""

    record: int  # how many records had been scored when it was noticed
    error_before: float
    error_after: float
    moved: list[str]  # the features whose values moved most, if any did


class Cause(NamedTuple):
    """A field behind an alert."""

    field: str
    observed: float | str | None
    expected: float | str | None
    low: float | None  # the usual range of a number
    high: float | None
    text: str  # all that, for people


class Member(NamedTuple):
    """A series in an incident, at its peak."""

    labels: dict[str, str]
    key: str | None
    field: str | None  # None for a key's records as a whole
    kind: str
    observed: float | str | None
    expected: float | str | None
    low: float | None
    high: float | None
    since: float | None
    score: float | None
    reasons: str


class Opening(NamedTuple):
    """When an incident paged, and the series that it began with."""

    time: float | None  # None if nothing can join it
    step: float
    labels: dict[str, str]


class Rank(NamedTuple):
    target: str
    metric: str
    weight: float  # how likely the target is to be the cause


class Standing(NamedTuple):
    """What it takes to merge an incident with those of other partitions."""

    row: int  # of the input, that gave the event
    opening: Opening
    headline: str  # the summary, less the other targets
    noun: str  # for what a target is
    targets: int
    series: list[Rank]  # one for each of the event's


class IncidentEvent(NamedTuple):
    """An incident as it stood when it opened, grew clearly worse or closed. Times are seconds since 1970."""

    id: str
    event: str  # opened, worse or closed
    kind: str  # anomaly, frozen, limit, empty, absent or unwatched
    key: str | None
    time: float | None  # when this became known
    start: float | None
    end: float | None  # its last sign, once it has closed
    resolution: str | None  # once it has closed: ended, accepted as the new normal, or dismissed
    severity: str  # warning or critical
    peak_score: float | None
    peak_time: float | None
    peak_record: dict[str, Any]  # its `row`, and its `id` and kept fields if there are any
    fields: list[Cause]
    reasons: str
    detectors: Sequence[str] = ()
    labels: Mapping[str, str] = {}  # those that all its series share
    summary: str = ""
    series: Sequence[Member] = ()  # the likeliest cause first
    series_total: int = 0  # of which `series` has the first few
    strength: float = 0.0  # what the budget judged it by; infinite for a plain fault
    standing: Standing | None = None


class Band(NamedTuple):
    """Where a number was expected, for each record. NaN where nothing was."""

    value: NDArray[np.float64]  # a counter's rate
    expected: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


class Erasure(NamedTuple):
    """A request to forget the person whose records have this value."""

    field: str
    key: str
    records: int = 0  # once it is done: how many of theirs were found
    values: tuple[str, ...] = ()  # and the values that were theirs alone, with `key`


class Outcome(NamedTuple):
    """Everything that one batch of events led to."""

    table: pa.Table  # the output fields, one row per accepted record
    rejections: list[Rejection]
    judged: Judged | JudgedNumbers | None  # None without a label field
    drifts: list[Drift]
    label_waits: NDArray[np.int64]  # for each label learnt, the records scored since its own
    anomaly_truth: NDArray[np.float64] | None  # 1, 0 or NaN for each row of `table`
    seconds: dict[str, float]  # time spent by stage: encode, predict, detect, cluster
    records: pa.Table | None = None  # the cells behind each row of `table`, with the windows' values
    incidents: Sequence[IncidentEvent] = ()
    bands: Mapping[str, Band] = {}  # by field, for the numbers that are watched as series
    times: NDArray[np.float64] | None = None  # of each row of `table`, or NaN; None without a time field
    examples: Sequence[pa.Table] = ()  # for other partitions to learn from, if they were asked for
    overturned: Judged | JudgedNumbers | None = None  # earlier judgements, whose labels have been replaced
    is_new: NDArray[np.bool_] | None = None  # for each row of `table`: false if its id had come before
    notices: Sequence[IncidentEvent] = ()  # the closing of each finding that was too weak to page
    erasures: Sequence[Erasure] = ()


def all_bands(parts: Sequence[Outcome]) -> dict[str, Band]:
    """Nothing is expected of a number in a part that does not watch it."""
    bands = {}
    for name in dict.fromkeys(name for part in parts for name in part.bands):
        own = [
            part.bands.get(name) or np.full((len(Band._fields), len(part.table)), np.nan) for part in parts
        ]
        bands[name] = Band(*np.hstack(own))
    return bands


class FieldStatus(NamedTuple):
    """How a field is read."""

    name: str
    kind: str  # number, category, id, time, text, ignored or empty
    missing: int
    unreadable: int  # cells that did not fit the kind, and were taken as missing
    over_cap: int  # cells whose category came after the cap
    note: str  # what a person should know, or ""


class VoterStatus(NamedTuple):
    """What the consensus has learnt about a detector, a rule or a column of votes."""

    name: str
    weight: float  # the weights sum to 1
    firing_rate: float
    duplicates: list[str]


class ClusterStatus(NamedTuple):
    """A cluster, as the latest fit that had it found it."""

    id: int
    records: int  # given this id so far
    cohesion: float | None  # from 0 to 1: how much base clusterings keep it apart. None once it has lapsed
    traits: list[str]  # the features that set it apart
    partition: int | None = None  # each has clusters of its own


class Silence(NamedTuple):
    """Records with no label are taken as negative. Ages are in seconds, or in records with no time field."""

    ripe: float  # the age at which a record is learnt
    mature: float  # and at which it is judged
    young: int  # how many records are not yet so old


class BrokenField(NamedTuple):
    """A stretch in which a field was unlike its past. Records are counted from 1."""

    field: str
    is_missing: bool  # or else its values have changed
    since: int
    until: int | None  # None while it lasts


class Status(NamedTuple):
    """The pipeline's condition between batches."""

    records: int
    fields: list[FieldStatus]
    expert_weights: dict[str, float]
    member_weights: dict[str, float]  # by place in the window, newest first
    drifts: int
    voters: list[VoterStatus]
    label_outcomes: dict[str, int]
    feedback_outcomes: dict[str, int]
    over_cap: dict[str, int]  # by table: how much passed its cap
    warnings: list[str]
    clusters: Sequence[ClusterStatus] = ()
    incidents: Sequence[IncidentEvent] = ()  # the latest event of each that is open
    review_budget: float = 0  # the reviews that it has allowed so far
    review_threshold: float | None = None
    repeats: int = 0  # records whose id had come before. They are not among `records`
    silence: Silence | None = None
    broken_fields: Sequence[BrokenField] = ()  # the latest fault of each field that has had one


class Insight(NamedTuple):
    """A closer look at the model, from the latest labelled records."""

    importance: dict[str, float]  # by feature: its share of the gain in trees grown on those records
    members: list[str]  # the members or experts
    guesses: NDArray[Any]  # [record, member]: the class or number that each gave before the label was known
    truth: NDArray[Any]
