"""Settings for prediction."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from streamens.config.budget import budget_of
from streamens.config.section import Section

DEFAULT_METHOD = "adaptive"
CLASSIFICATION_KEYS = (
    "warm_start", "predictions", "cluster_ids", "views", "positive", "threshold", "class_weight",
    "review_rate", "amount", "case_by",
)  # fmt: skip


class PredictSettings(Section, frozen=True):
    """The classifier or regressor."""

    task: Annotated[
        Literal["classification", "regression"],
        Meta(description="`regression` predicts a number, and not a class."),
    ] = "classification"
    method: Annotated[str, Meta(description="How the window's members are combined.")] = DEFAULT_METHOD
    members: Annotated[
        tuple[str, ...],
        Meta(
            description="The kinds of model that each chunk trains, by name or by a path such as "
            "`sklearn:svm.SVC`. They join `adaptive` as experts. Other methods default to `random-forest`."
        ),
    ] = ()
    parameters: Annotated[
        dict[str, dict[str, Any]], Meta(description="A table of parameters for each member, by its name.")
    ] = field(default_factory=dict)
    chunk_size: Annotated[int, Meta(ge=2, le=100_000, description="Labelled records in a chunk.")] = 500
    window: Annotated[int, Meta(ge=1, le=100, description="Chunks whose members are kept.")] = 10
    warm_start: Annotated[
        tuple[str, ...],
        Meta(description="Checkpoints of other streams, whose models a new pipeline begins from."),
    ] = ()
    predictions: Annotated[
        tuple[str, ...], Meta(description="Fields that hold other systems' predictions, for `bgcm`.")
    ] = ()
    cluster_ids: Annotated[
        tuple[str, ...], Meta(description="Fields that hold other systems' cluster ids, for `bgcm`.")
    ] = ()
    views: Annotated[
        tuple[tuple[str, ...], ...],
        Meta(
            description="Two lists of fields, for the two-view methods. By default, halves drawn by the seed."
        ),
    ] = ()
    disagreement: Annotated[
        Literal["squared", "exponential", "bhattacharyya"],
        Meta(description="How `co-regularization` measures the views' disagreement on unlabelled records."),
    ] = "squared"
    diversity: Annotated[
        float, Meta(ge=0, le=1, description="How far `ncl` rewards a member for differing from the others.")
    ] = 0.5
    positive: Annotated[str | None, Meta(description="The class whose probability is the `score`.")] = None
    threshold: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(description="Predict the positive class when its probability is at least this."),
    ] = None
    review_rate: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | str | None,
        Meta(description="Mark the top scores `review`: this share of records, or a count like `200/1d`."),
    ] = None
    amount: Annotated[
        str | None, Meta(description="The field with the money at stake. Reviews then go by expected loss.")
    ] = None
    case_by: Annotated[
        str | None, Meta(description="Give one `case` to a day's reviews that share this field's value.")
    ] = None
    explain: Annotated[
        bool, Meta(description="Add `because`: the fields that raised each prediction, or each reviewed one.")
    ] = False
    class_weight: Annotated[
        Literal["none", "balanced"],
        Meta(description="`balanced` trades accuracy for recall of rare classes."),
    ] = "none"
    last_label: Annotated[
        bool, Meta(description="Use the latest labels as evidence. Turn off where the order is an artefact.")
    ] = True

    def __post_init__(self) -> None:
        for key in CLASSIFICATION_KEYS if self.is_regression else ():
            if getattr(self, key) != getattr(PredictSettings(), key):
                raise ValueError(f"{key} is for classes, and the task is regression")
        if self.review_rate is not None:
            budget_of(self.review_rate)
        if self.views and (len(self.views) != 2 or not all(self.views)):
            raise ValueError('views must be two lists of fields, such as [["a", "b"], ["c"]]')
        if self.views and (shared := sorted({*self.views[0]} & {*self.views[1]})):
            raise ValueError(f"views must not overlap, but both have {', '.join(map(repr, shared))}")

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    @property
    def opinions(self) -> tuple[str, ...]:
        """The fields that other systems filled in."""
        return self.predictions + self.cluster_ids
